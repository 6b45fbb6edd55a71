import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import { faultUrl } from '../location';
import { BY_URGENCY, headingOf } from '../words';
import { StateBadges, Time } from './parts';
import { RowLink, Table } from './table';

const urgencyOf = ({ states }: GroupView): number => BY_URGENCY.findIndex((state) => states[state]);

export const byUrgency = (groups: GroupView[]): GroupView[] =>
  groups.toSorted((a, b) => urgencyOf(a) - urgencyOf(b) || b.newestAt.localeCompare(a.newestAt));

export const GroupTable = ({ groups, cluster }: { groups: GroupView[]; cluster?: string }): JSX.Element => (
  <Table
    rows={groups}
    keyOf={({ fingerprint }) => fingerprint}
    columns={{
      Fault: (group) => <RowLink href={faultUrl(group.fingerprint, cluster)} {...headingOf(group)} />,
      Clusters: ({ states }) => <StateBadges states={states} />,
      Newest: ({ newestAt }) => <Time at={newestAt} />,
    }}
  />
);
