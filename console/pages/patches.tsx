import type { JSX } from 'preact';
import type { PatchView } from '../../shared/domain/patches/inventory';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/util/time';
import { list } from '../api';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { Badge, PageHead, PullRequestLink, Time } from '../components/parts';
import { Empty } from '../components/states';
import { Listed, RowLink, rowsWanted, Table } from '../components/table';
import { clusterUrl, incidentUrl } from '../location';
import { useData } from '../use-data';
import { FRESH_FOR, inLocalTime, inPlaceWords, repairWords, type Tone, targetWords } from '../words';

const POLL_MS = 15_000;
/** How many rows are looked up in their clusters. The others show what the last review found. */
const CHECKED_ROWS = 200;

/** Anything but days or hours is sent as it is, so that it is refused. */
function secondsIn(age: string): number | string {
  const [, count, unit] = /^(\d+)([dh])$/.exec(age) ?? [];
  return count ? (Number(count) * (unit === 'd' ? DAY : HOUR)) / SECOND : `"${age}"`;
}

const kindOf = ({ repair, owner }: PatchView): string => [repairWords(repair), owner].filter(Boolean).join(' · ');

function standingOf({ drift, problem, reviewedAt }: PatchView): [label: string, Tone] {
  if (drift) return [`Someone ${drift} it`, 'warn'];
  return problem ? ['Has a problem', 'warn'] : inPlaceWords(reviewedAt);
}

function Standing({ patch, isChecking }: { patch: PatchView; isChecking: boolean }): JSX.Element {
  const { problem, expiresAt, renewAt, reviewedAt } = patch;
  const [label, tone] = standingOf(patch);
  return (
    <>
      <Badge tone={isChecking && tone === 'good' ? 'quiet' : tone}>{label}</Badge>
      <small>
        {reviewedAt && (
          <>
            Checked <Time at={reviewedAt} />.
          </>
        )}
        {isChecking && ' Checking again.'}
      </small>
      {(problem || expiresAt) && (
        <small>
          {problem ? (
            inLocalTime(problem)
          ) : (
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
  const query = { owner, cluster, namespace, olderThanSeconds: older && secondsIn(older) };
  const patches = useData(
    location.search,
    () => list<PatchView>('/v1/patches', { ...query, live: false }, rowsWanted()),
    POLL_MS,
  );
  // Asking the clusters takes seconds, so the stored list is shown first.
  const live = useData(
    location.search,
    () => list<PatchView>('/v1/patches', { ...query, live: true }, CHECKED_ROWS),
    FRESH_FOR - MINUTE,
  );
  function latestOf(stored: PatchView): PatchView {
    const seen = live.value?.items.find(({ id }) => id === stored.id);
    return seen && (seen.reviewedAt ?? '') > (stored.reviewedAt ?? '') ? seen : stored;
  }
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
              Standing: (patch) => <Standing patch={latestOf(patch)} isChecking={!live.value && !live.error} />,
              'Lasting fix': ({ pullRequest }) =>
                pullRequest ? <PullRequestLink of={pullRequest} /> : <span class="muted">No pull request</span>,
            }}
          />
        )}
      </Listed>
    </>
  );
}
