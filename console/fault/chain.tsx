import type { JSX } from 'preact';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Badge, Card } from '../components/parts';
import type { Tone } from '../words';

const SHOWN_WORKLOADS = 8;
const MOST_DOTS = 20;

const LINK_WORDS: Record<IncidentView['chain'][number]['state'], [label: string, Tone]> = {
  sound: ['', 'quiet'],
  affected: ['Affected', 'warn'],
  broken: ['Broken here', 'bad'],
  mended: ['Patched', 'good'],
};

/** A dot for each pod, or for each share of many. The sentence beside it says the same. */
function Pods({ pods, working }: { pods: number; working: number }): JSX.Element {
  const dots = Math.min(pods, MOST_DOTS);
  const lit = Math.floor((working * dots) / Math.max(pods, 1));
  return (
    <span class="pods" aria-hidden="true">
      {Array.from({ length: dots }, (_, at) => (
        <i key={at} class={at < lit ? 'good' : 'bad'} />
      ))}
    </span>
  );
}

export function Chain({ incident: { chain, workloads } }: { incident: IncidentView }): JSX.Element | null {
  if (chain.length < 2) return null;
  return (
    <Card title="Where it breaks">
      <ol class="chain" aria-label="The chain of objects">
        {chain.map(({ relation, kind, name, state, note }, at) => (
          <li key={at} class={LINK_WORDS[state][1]}>
            {relation && <span class="relation">{relation} </span>}
            <div>
              <p>
                <span class="muted">{kind}</span> <b>{name}</b>
                {note && <small>{note}</small>}
              </p>
              {state !== 'sound' && <Badge tone={LINK_WORDS[state][1]}>{LINK_WORDS[state][0]}</Badge>}
            </div>
          </li>
        ))}
      </ol>
      {workloads.length > 0 && (
        <div>
          <h3>Pods, at the last look</h3>
          <ul class="rows workloads" aria-label="Workloads">
            {workloads.slice(0, SHOWN_WORKLOADS).map((each) => (
              <li key={`${each.kind} ${each.name}`}>
                {each.description}
                <Pods {...each} />
              </li>
            ))}
            {workloads.length > SHOWN_WORKLOADS && <li>And {workloads.length - SHOWN_WORKLOADS} more.</li>}
          </ul>
        </div>
      )}
    </Card>
  );
}
