import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import { list } from '../api';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { byUrgency, GroupTable } from '../components/groups';
import { PageHead } from '../components/parts';
import { Empty } from '../components/states';
import { Listed, rowsWanted } from '../components/table';
import { useData } from '../use-data';
import { BY_URGENCY, isAlert, NEEDING_A_PERSON, REPAIR_WORDS, repairWords, STATE_WORDS } from '../words';

const UNFINISHED = BY_URGENCY.filter((state) => state !== 'repaired' && state !== 'resolved').join();

const STATE_OPTIONS = {
  '': 'Not repaired',
  [NEEDING_A_PERSON.join()]: 'Needs anything of a person',
  all: 'Any, even if ignored',
  ...Object.fromEntries(BY_URGENCY.map((state) => [state, STATE_WORDS[state][0]])),
};

export function Faults(): JSX.Element {
  const { search, state = UNFINISHED, repair, cluster, namespace } = filtersNow();
  const query = { search, repair, cluster, namespace, ...(state === 'all' ? { ignored: true } : { state }) };
  const groups = useData(location.search, () => list<GroupView>('/v1/groups', query, rowsWanted()));
  const repairs = [
    ...Object.keys(REPAIR_WORDS).filter((each) => !isAlert(each)),
    ...(groups.value?.items.map((each) => each.repair) ?? []),
  ];
  const empty = location.search ? (
    <Empty title="No fault matches these filters.">
      A cluster and a namespace need their whole name. Try the search, or another state.
    </Empty>
  ) : (
    <Empty title="No fault is waiting.">
      <a href="/faults?state=all">See those that have ended.</a>
    </Empty>
  );
  return (
    <>
      <PageHead title="Faults" about="Each is listed once, whichever clusters have it." />
      <Filters>
        <TextFilter name="search" label="Search" hint="A name, a kind or a fingerprint" />
        <ChoiceFilter name="state" label="State" options={STATE_OPTIONS} />
        <ChoiceFilter
          name="repair"
          label="Kind of fault"
          options={{ '': 'Any', ...Object.fromEntries(repairs.map((each) => [each, repairWords(each)])) }}
        />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="namespace" label="Namespace" />
      </Filters>
      <Listed data={groups} empty={empty}>
        {(items) => <GroupTable groups={byUrgency(items)} cluster={cluster} />}
      </Listed>
    </>
  );
}
