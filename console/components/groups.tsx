import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import { faultUrl } from '../location';
import { BY_URGENCY, isAlert, repairWords, targetWords } from '../words';
import { StateBadges, Time } from './parts';
import { Table } from './table';

const urgencyOf = ({ states }: GroupView): number => BY_URGENCY.findIndex((state) => states[state]);

export const byUrgency = (groups: GroupView[]): GroupView[] =>
  groups.toSorted((a, b) => urgencyOf(a) - urgencyOf(b) || b.newestAt.localeCompare(a.newestAt));

export const GroupTable = ({ groups, cluster }: { groups: GroupView[]; cluster?: string }): JSX.Element => (
  <Table
    rows={groups}
    keyOf={({ fingerprint }) => fingerprint}
    columns={{
      Fault: (group) => (
        <>
          <a class="row-link" href={faultUrl(group.fingerprint, cluster)}>
            {isAlert(group.repair) ? repairWords(group.repair) : targetWords(group)}
          </a>
          <small>
            {isAlert(group.repair)
              ? 'A problem with fleetmend itself'
              : `${group.target.kind} · ${repairWords(group.repair)}`}
          </small>
        </>
      ),
      Clusters: ({ states }) => <StateBadges states={states} />,
      Newest: ({ newestAt }) => <Time at={newestAt} />,
    }}
  />
);
