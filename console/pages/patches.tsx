import type { JSX } from 'preact';
import type { PatchView } from '../../shared/domain/patches/inventory';
import { DAY, HOUR, SECOND } from '../../shared/util/time';
import { list } from '../api';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { Badge, PageHead, PullRequestLink, Time } from '../components/parts';
import { Empty } from '../components/states';
import { Listed, RowLink, rowsWanted, Table } from '../components/table';
import { clusterUrl, incidentUrl } from '../location';
import { useData } from '../use-data';
import { repairWords, targetWords } from '../words';

const POLL_MS = 15_000;

/** Anything but days or hours is sent as it is, so that it is refused. */
function secondsIn(age: string): number | string {
  const [, count, unit] = /^(\d+)([dh])$/.exec(age) ?? [];
  return count ? (Number(count) * (unit === 'd' ? DAY : HOUR)) / SECOND : `"${age}"`;
}

const kindOf = ({ repair, owner }: PatchView): string => [repairWords(repair), owner].filter(Boolean).join(' · ');

function Standing({ patch: { drift, problem, expiresAt, renewAt } }: { patch: PatchView }): JSX.Element {
  return (
    <>
      <Badge tone={drift || problem ? 'warn' : 'good'}>
        {drift ? `Someone ${drift} it` : problem ? 'Has a problem' : 'In place'}
      </Badge>
      {(problem || expiresAt) && (
        <small>
          {problem ?? (
            <>
              {renewAt ? 'Is renewed' : 'Expires'} <Time at={renewAt ?? expiresAt ?? ''} />
            </>
          )}
        </small>
      )}
    </>
  );
}

export function Patches(): JSX.Element {
  const { owner, cluster, namespace, older } = filtersNow();
  const query = { owner, cluster, namespace, olderThanSeconds: older && secondsIn(older), live: false };
  const patches = useData(location.search, () => list<PatchView>('/v1/patches', query, rowsWanted()), POLL_MS);
  const empty = location.search ? (
    <Empty title="No patch matches these filters.">Clear them to see all.</Empty>
  ) : (
    <Empty title="No patches are in place.">A repair is listed here until its lasting fix has taken over.</Empty>
  );
  return (
    <>
      <PageHead
        title="Patches"
        about="What fleetmend has in place, oldest first. Each is waiting for its lasting fix."
      />
      <Filters>
        <TextFilter name="owner" label="Managed by" hint="A Helm release or an Argo CD Application" />
        <ChoiceFilter
          name="older"
          label="Older than"
          options={{ '': 'Any age', '1d': 'A day', '7d': 'A week', '30d': '30 days', '90d': '90 days' }}
        />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="namespace" label="Namespace" />
      </Filters>
      <Listed data={patches} empty={empty}>
        {(items) => (
          <Table
            rows={items}
            keyOf={({ id }) => id}
            columns={{
              Patch: (patch) => <RowLink href={incidentUrl(patch)} name={targetWords(patch)} about={kindOf(patch)} />,
              Cluster: (patch) => <a href={clusterUrl(patch.cluster)}>{patch.cluster}</a>,
              Made: ({ since }) => <Time at={since} />,
              By: ({ by }) => by,
              Standing: (patch) => <Standing patch={patch} />,
              'Lasting fix': ({ pullRequest }) =>
                pullRequest ? <PullRequestLink of={pullRequest} /> : <span class="muted">No pull request</span>,
            }}
          />
        )}
      </Listed>
    </>
  );
}
