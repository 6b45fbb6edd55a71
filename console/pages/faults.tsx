import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import { BY_URGENCY, NEEDING_A_PERSON, STATUSES } from '../../shared/domain/incident/statuses';
import { REPAIR_WORDS } from '../../shared/domain/queries/repair-words';
import { type Listing, list } from '../api';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { GroupTable } from '../components/groups';
import { PageHead } from '../components/parts';
import { PausedClusters } from '../components/pause';
import { Empty } from '../components/states';
import { Listed, rowsWanted } from '../components/table';
import { useData } from '../use-data';
import { counted, isAlert, repairWords, TILES } from '../words';

const UNFINISHED = BY_URGENCY.filter((status) => STATUSES[status][1] !== 'good').join();

const STATUS_OPTIONS = {
  [NEEDING_A_PERSON.join()]: 'Needs anything of a person',
  all: 'Any, even if ignored',
  ...Object.fromEntries(BY_URGENCY.map((status) => [status, STATUSES[status][0]])),
};

export function Faults(): JSX.Element {
  const { search, status, state, repair, cluster, namespace } = filtersNow();
  // A search looks at faults that have ended too. So does a link that names a state.
  const byDefault = search || state ? undefined : UNFINISHED;
  const standing = status === 'all' || state === 'all' ? { ignored: true } : { state, status: status ?? byDefault };
  const query = { q: search, repair, cluster, namespace, ...standing, order: 'urgency' };
  const groups = useData<Listing<GroupView> & { total?: number }>(location.search, () =>
    list<GroupView>('/v1/groups', query, rowsWanted()),
  );
  const repairs = [
    ...Object.keys(REPAIR_WORDS).filter((each) => !isAlert(each)),
    ...(groups.value?.items.map((each) => each.repair) ?? []),
  ];
  const tile = Object.entries(TILES).find(([, statuses]) => statuses.length > 1 && statuses.join() === status);
  const statusOptions = {
    '': byDefault ? 'Not repaired' : state && state !== 'all' ? state : 'Any',
    ...(tile && { [tile[1].join()]: `${tile[0]}, of any kind` }),
    ...STATUS_OPTIONS,
  };
  const { total } = groups.value ?? {};
  const empty = location.search ? (
    <Empty title="No fault matches these filters.">
      A cluster and a namespace need their whole name, or a * for the rest. Try the search, or another state.
    </Empty>
  ) : (
    <Empty title="No fault is waiting.">
      <a href="/faults?status=all">See those that have ended.</a>
    </Empty>
  );
  return (
    <>
      <PageHead
        title="Faults"
        about={`${total ? `${counted(total, 'fault')}. ` : ''}Each is listed once, whichever clusters have it. The most urgent come first.`}
      />
      <PausedClusters />
      <Filters>
        <TextFilter name="search" label="Search" hint="A workload, words from its cause, or an id" />
        <ChoiceFilter name="status" label="State" options={statusOptions} />
        <ChoiceFilter
          name="repair"
          label="Kind of fault"
          options={{ '': 'Any', ...Object.fromEntries(repairs.map((each) => [each, repairWords(each)])) }}
        />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="namespace" label="Namespace" />
      </Filters>
      <Listed data={groups} empty={empty}>
        {(items) => <GroupTable groups={items} />}
      </Listed>
    </>
  );
}
