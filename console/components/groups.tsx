import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import { withQuery } from '../api';
import { faultUrl } from '../location';
import { causeWords, clusterWords, headingOf } from '../words';
import { Time } from './parts';
import { StatusCounts } from './status';
import { RowLink, Table } from './table';

/** It leads to a cluster that the row counts. If the list cannot name one, the fault's page finds one by its status. */
const linkOf = ({ fingerprint, cluster, next }: GroupView): string =>
  cluster ? faultUrl(fingerprint, cluster) : withQuery(faultUrl(fingerprint), { status: next.code });

export const GroupTable = ({ groups }: { groups: GroupView[] }): JSX.Element => (
  <div class="groups">
    <Table
      rows={groups}
      keyOf={({ fingerprint }) => fingerprint}
      columns={{
        Fault: (group) => (
          <RowLink
            href={linkOf(group)}
            name={group.headline.title}
            about={causeWords(group.headline.cause, Object.keys(group.states)) || headingOf(group).about}
          />
        ),
        Clusters: ({ next, pausedIn }) => (
          <>
            <StatusCounts of={next} />
            {pausedIn.length > 0 && <small>Paused in {clusterWords(pausedIn.map((cluster) => ({ cluster })))}</small>}
          </>
        ),
        Newest: ({ newestAt }) => <Time at={newestAt} />,
      }}
    />
  </div>
);
