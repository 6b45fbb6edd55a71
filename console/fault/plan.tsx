import type { JSX } from 'preact';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Badge, Bullets, Card } from '../components/parts';
import { Table } from '../components/table';
import type { Right } from './granted';

export const placeOf = ({ namespace }: Right): string => (namespace ? `in ${namespace}` : 'cluster-wide');

/** What was denied comes first, and then what comes with it, by its reason. */
export function rightGroups(rights: Right[]): { key: string; denied: boolean; reason?: string; rights: Right[] }[] {
  const keyOf = ({ denied, reason = '' }: Right): string => `${denied ? 0 : 1} ${reason}`;
  return [...new Set(rights.map(keyOf))].sort().map((key) => {
    const same = rights.filter((right) => keyOf(right) === key);
    return { key, denied: same[0]?.denied ?? false, reason: same[0]?.reason, rights: same };
  });
}

export const RightKind = ({ denied }: { denied: boolean }): JSX.Element => (
  <Badge tone={denied ? 'warn' : 'busy'}>{denied ? 'Was denied' : 'Comes with that'}</Badge>
);

export function PlanCard({ incident: { plan, state, risks } }: { incident: IncidentView }): JSX.Element | null {
  if (!plan || state === 'resolved') return null;
  const isDone = state === 'repaired';
  return (
    <Card
      title={isDone ? 'What changed' : 'What the repair changes'}
      aside={<code class="muted">plan {plan.hash}</code>}
    >
      {rightGroups(plan.rights).map(({ key, denied, reason, rights }) => (
        <div key={key} class="rights">
          <p>
            <RightKind denied={denied} /> <span class="muted">{reason}</span>
          </p>
          <ul>
            {rights.map((right) => (
              <li key={right.description + right.namespace}>
                <code>{right.description}</code>{' '}
                <span class={right.namespace ? 'muted' : 'alarming'}>{placeOf(right)}</span>
              </li>
            ))}
          </ul>
        </div>
      ))}
      <div class="difference">
        <Table
          rows={plan.steps.map(({ difference }) => difference)}
          keyOf={({ object, after }) => object + after}
          columns={{
            Object: ({ object }) => <code>{object}</code>,
            Before: ({ before }) => before,
            After: ({ after }) => after,
          }}
        />
      </div>
      {risks.length > 0 && (
        <>
          <h3>Risks</h3>
          <Bullets of={risks} />
        </>
      )}
      <details>
        <summary>{isDone ? 'What was checked' : 'What is checked afterwards'}</summary>
        <Bullets of={plan.checks.map(({ description }) => description)} />
      </details>
    </Card>
  );
}
