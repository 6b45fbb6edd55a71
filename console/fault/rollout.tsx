import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { RolloutView } from '../../functions/routes/rollouts';
import { change, get, list } from '../api';
import { Confirmation } from '../components/dialog';
import { Badge, Card, StateBadges, Time } from '../components/parts';
import { Notice } from '../components/states';
import { useData } from '../use-data';
import { counted, inLocalTime, type Tone } from '../words';

const POLL_MS = 3000;
const NAMED_CLUSTERS = 6;

const PHASE_WORDS: Record<RolloutView['phase'], [string, Tone]> = {
  starting: ['Starting', 'busy'],
  soaking: ['Soaking', 'busy'],
  canary: ['Trying one cluster', 'busy'],
  spreading: ['Under way', 'busy'],
  halting: ['Halting', 'bad'],
  halted: ['Halted', 'bad'],
  done: ['Done', 'good'],
};

const isUnderWay = ({ phase }: RolloutView): boolean => PHASE_WORDS[phase][1] === 'busy';

/** Those that are under way, or else the last. */
async function currentRollouts(fingerprint: string): Promise<RolloutView[]> {
  const all = (await list<RolloutView>('/v1/rollouts', { fingerprint })).items.sort((a, b) => a.at.localeCompare(b.at));
  const shown = all.some(isUnderWay) ? all.filter(isUnderWay) : all.slice(-1);
  return Promise.all(shown.map(({ id }) => get<RolloutView>(`/v1/rollouts/${id}`)));
}

function Progress({ rollout }: { rollout: RolloutView }): JSX.Element {
  const { id, verb, by, at, phase, reason, soakEndsAt, waves = [], partial, leftOut, mayStop } = rollout;
  const [isAsking, setAsking] = useState(false);
  const [label, tone] = PHASE_WORDS[phase];
  const stopButton = isUnderWay(rollout) && mayStop && (
    <button type="button" onClick={() => setAsking(true)}>
      Stop the rollout
    </button>
  );
  return (
    <Card title="Rollout" aside={<Badge tone={tone}>{label}</Badge>}>
      <p class="muted">
        The decision to {verb.replace('pull-request', 'open a pull request')} was made by {by}, <Time at={at} />.
        {partial.length > 0 &&
          ` For ${counted(partial.length, 'cluster')} it was one of several approvals, and started nothing.`}
      </p>
      {leftOut.length > 0 && (
        <Notice tone="warn">It left out {counted(leftOut.length, 'cluster')}, where someone had said No.</Notice>
      )}
      {waves.length > 0 && (
        <ol class="waves">
          {waves.map(({ name, clusters, states }) => (
            <li key={name}>
              <b>{name}</b>
              <StateBadges states={states} />
              <small>
                {clusters.slice(0, NAMED_CLUSTERS).join(', ')}
                {clusters.length > NAMED_CLUSTERS && ` and ${clusters.length - NAMED_CLUSTERS} more`}
              </small>
            </li>
          ))}
        </ol>
      )}
      {(reason || stopButton) && (
        <Notice tone={tone === 'bad' ? 'warn' : 'busy'} action={stopButton}>
          {soakEndsAt ? (
            <>
              The next wave begins <Time at={soakEndsAt} />, if the earlier repairs hold.
            </>
          ) : (
            inLocalTime(reason ?? 'It is under way.')
          )}
        </Notice>
      )}
      {isAsking && (
        <Confirmation
          title="Stop this rollout?"
          confirm="Stop it"
          isDangerous
          takesReason
          onConfirm={(why) => change('POST', `/v1/rollouts/${id}/stop`, { reason: why })}
          onClose={() => setAsking(false)}
        >
          <p>It reaches no more clusters. Repairs that have begun go on, and those that are done stay.</p>
        </Confirmation>
      )}
    </Card>
  );
}

export function Rollout({ fingerprint }: { fingerprint: string }): JSX.Element {
  const { value = [], error } = useData(fingerprint, () => currentRollouts(fingerprint), POLL_MS);
  return (
    <>
      {Boolean(error?.status) && <Notice tone="bad">Its rollouts cannot be read. {error?.message}</Notice>}
      {value.map((rollout) => (
        <Progress key={rollout.id} rollout={rollout} />
      ))}
    </>
  );
}
