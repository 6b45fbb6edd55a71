import type { JSX } from 'preact';
import { STATUSES, USUAL_STATUS } from '../../shared/domain/incident/statuses';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { withQuery } from '../api';
import { Diff } from '../components/diff';
import { Badge, Bullets, Card, Copyable, PullRequestLink, Time } from '../components/parts';
import { Notice } from '../components/states';
import { inLocalTime, inPlaceWords, type Tone } from '../words';

type Props = { incident: IncidentView };

const SOURCE_WORDS: Partial<Record<string, string>> = {
  events: 'An Event about',
  logs: 'The log of',
  pods: 'A sample of the log of',
  status: 'The status of',
  secrets: 'The state of',
  serviceaccounts: 'The state of',
  scan: 'A scan of',
  audit: 'The audit log, on a call by',
};

function originWords({
  source,
  kind = 'an object',
  namespace,
  name,
}: IncidentView['evidence'][number]['origin']): string {
  const where = name ? `${namespace ? `${namespace}/` : ''}${name}` : namespace ? `in ${namespace}` : 'elsewhere';
  return `${SOURCE_WORDS[source] ?? 'A report on'} ${kind} ${where}`;
}

export const Evidence = ({ incident: { evidence } }: Props): JSX.Element | null =>
  evidence.length === 0 ? null : (
    <Card title="Evidence">
      <p class="muted">
        A report is only a hint, because any pod can print any line. fleetmend confirms each in the cluster.
      </p>
      <ul class="evidence">
        {evidence.toReversed().map(({ origin, phrase, trusted, lastSeen }, at) => (
          <li key={at}>
            <p>
              {originWords(origin)}, <Time at={lastSeen} />{' '}
              {!trusted && (
                <Badge tone="warn">
                  {origin.source === 'pods' ? 'Only a sample' : 'From elsewhere than its target'}
                </Badge>
              )}
            </p>
            {phrase && <pre>{phrase}</pre>}
          </li>
        ))}
      </ul>
    </Card>
  );

export function LastingFix({ incident: { fix, pullRequest, state, next } }: Props): JSX.Element | null {
  if ((!fix || state === 'resolved') && !pullRequest) return null;
  const diff = pullRequest?.diff ?? fix?.diff;
  const refusal = next.unavailable.find(({ action }) => action === 'pull-request');
  const yaml = fix?.yaml && <Copyable text={fix.yaml} what="the lasting fix" />;
  return (
    <Card title="Lasting fix" aside={pullRequest && <PullRequestLink of={pullRequest} />}>
      {fix && !refusal?.why.includes(fix.note) && <p class="muted">{inLocalTime(fix.note)}</p>}
      {pullRequest?.problem && <Notice tone="warn">{inLocalTime(pullRequest.problem)}</Notice>}
      {diff && <Diff text={diff} />}
      {diff && yaml ? (
        <details>
          <summary>As YAML</summary>
          {yaml}
        </details>
      ) : (
        yaml
      )}
      {refusal && (
        <p class="muted">
          <b>No pull request can be opened.</b> {refusal.why}
        </p>
      )}
    </Card>
  );
}

export const STANDING_WORDS: Record<IncidentView['patchObjects'][number]['standing'], [label: string, Tone]> = {
  'in-place': ['In place', 'good'],
  deleted: ['Deleted by someone else', 'warn'],
  changed: ['Changed by someone else', 'warn'],
  adopted: ['Taken over by its owner', 'good'],
  'taken-back': ['Taken back by fleetmend', 'quiet'],
};

export function PatchCard({
  incident: { patchObjects, patchCheckedAt, backups, patchNote },
}: Props): JSX.Element | null {
  if (patchObjects.length + backups.length === 0 && !patchNote) return null;
  const wordsFor = (standing: keyof typeof STANDING_WORDS): [string, Tone] =>
    standing === 'in-place' ? inPlaceWords(patchCheckedAt) : STANDING_WORDS[standing];
  const checked = patchObjects.length > 0 && patchCheckedAt && (
    <span class="muted">
      Checked <Time at={patchCheckedAt} />
    </span>
  );
  return (
    <Card title="Its patch" aside={checked}>
      {patchObjects.length > 0 && (
        <ul class="rows wrapping">
          {patchObjects.map(({ object, standing }, at) => (
            <li key={at}>
              <code>{object}</code>
              <Badge tone={wordsFor(standing)[1]}>{wordsFor(standing)[0]}</Badge>
            </li>
          ))}
        </ul>
      )}
      {patchNote && <p class="muted">{inLocalTime(patchNote)}</p>}
      {backups.length > 0 && (
        <div>
          <h3>Backups</h3>
          <Bullets
            of={backups.map(({ name, expiresAt }) => `${name}, kept until ${expiresAt ?? 'it is no longer needed'}`)}
          />
        </div>
      )}
    </Card>
  );
}

export const History = ({ incident: { id, history } }: Props): JSX.Element => (
  <Card title="History" aside={<a href={withQuery('/audit', { incident: id })}>Audit trail</a>}>
    <ol class="timeline">
      {history.toReversed().map(({ at, state, sentence }, position) => (
        <li key={history.length - position} class={STATUSES[USUAL_STATUS[state]][1]}>
          <small>
            {state !== 'open' && state !== history.at(-position - 2)?.state && `${STATUSES[USUAL_STATUS[state]][0]} · `}
            <Time at={at} />
          </small>
          {inLocalTime(sentence)}
        </li>
      ))}
    </ol>
  </Card>
);
