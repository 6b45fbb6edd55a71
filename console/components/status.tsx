import type { JSX } from 'preact';
import type { Next } from '../../shared/domain/queries/next';
import type { Summary } from '../../shared/domain/queries/next-status';
import { Badge } from './parts';

/** How one incident stands. A pause is shown beside whatever else it waits for. */
export const StatusBadge = ({ of: { code, label, tone, waitsFor } }: { of: Next }): JSX.Element => (
  <span class="badges">
    <Badge tone={tone}>{label}</Badge>
    {code !== 'paused' && waitsFor.some((wait) => wait.code === 'pause') && <Badge tone="warn">Paused</Badge>}
  </span>
);

/** How many incidents have each status. */
export const StatusCounts = ({ of: { counts } }: { of: Pick<Summary, 'counts'> }): JSX.Element => (
  <span class="badges">
    {counts.map(({ code, label, tone, count }) => (
      <Badge key={code} tone={tone}>
        {label}
        <b>{count.toLocaleString()}</b>
      </Badge>
    ))}
  </span>
);
