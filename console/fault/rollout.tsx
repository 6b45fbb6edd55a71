import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { RolloutView } from '../../functions/routes/rollouts';
import { change, get, list } from '../api';
import { Confirmation } from '../components/dialog';
import { Badge, Card, Time } from '../components/parts';
import { Notice } from '../components/states';
import { StatusCounts } from '../components/status';
import { useData } from '../use-data';
import { counted, inLocalTime } from '../words';

const POLL_MS = 3000;
const NAMED_CLUSTERS = 6;

const isUnderWay = ({ phase }: RolloutView): boolean => !['halting', 'halted', 'done'].includes(phase);

/** The approvals that are under way, or else the last. Any other decision on a group ends in a moment, and shows in its clusters. */
async function currentRollouts(fingerprint: string): Promise<RolloutView[]> {
  const { items } = await list<RolloutView>('/v1/rollouts', { fingerprint });
  const all = items.filter(({ verb }) => verb === 'approve').sort((a, b) => a.at.localeCompare(b.at));
  const shown = all.some(isUnderWay) ? all.filter(isUnderWay) : all.slice(-1);
  return Promise.all(shown.map(({ id }) => get<RolloutView>(`/v1/rollouts/${id}`)));
}

function Progress({ rollout }: { rollout: RolloutView }): JSX.Element {
  const { id, by, at, next, waves = [], partial, leftOut, mayStop } = rollout;
  const [isAsking, setAsking] = useState(false);
  const { label, tone = 'busy', sentence } = next ?? {};
  const stopButton = isUnderWay(rollout) && mayStop && (
    <button type="button" onClick={() => setAsking(true)}>
      Stop the rollout
    </button>
  );
  return (
    <Card title="Rollout" aside={<Badge tone={tone}>{label}</Badge>}>
      <p class="muted">
        Approved by {by}, <Time at={at} />.
        {partial.length > 0 &&
          ` For ${counted(partial.length, 'cluster')} it was one of several approvals, and started nothing.`}
      </p>
      {leftOut.length > 0 && (
        <Notice tone="warn">It left out {counted(leftOut.length, 'cluster')}, where it had been rejected.</Notice>
      )}
      {waves.length > 0 && (
        <ol class="waves">
          {waves.map(({ name, clusters, next: standing }) => (
            <li key={name}>
              <b>{name}</b>
              <StatusCounts of={standing} />
              <small>
                {clusters.slice(0, NAMED_CLUSTERS).join(', ')}
                {clusters.length > NAMED_CLUSTERS && ` and ${clusters.length - NAMED_CLUSTERS} more`}
              </small>
            </li>
          ))}
        </ol>
      )}
      {(sentence || stopButton) && (
        <Notice tone={tone} action={stopButton}>
          {inLocalTime(sentence ?? 'It is under way.')}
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
