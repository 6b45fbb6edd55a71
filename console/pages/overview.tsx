import type { JSX } from 'preact';
import type { CountsView, GroupView } from '../../functions/routes/groups';
import type { FleetView } from '../../functions/routes/overview';
import type { Activity } from '../../shared/domain/incident/activity';
import { NEEDING_A_PERSON, type Status } from '../../shared/domain/incident/statuses';
import { get, type Listing, withQuery } from '../api';
import { ActivityChart } from '../components/chart';
import { ChoiceFilter } from '../components/filters';
import { GroupTable } from '../components/groups';
import { Card, HealthBadge, PageHead } from '../components/parts';
import { PauseButton, PausedClusters } from '../components/pause';
import { Empty, Loaded, Warnings } from '../components/states';
import { clusterUrl, queryNow } from '../location';
import { hasScope, useSession } from '../session';
import { useData } from '../use-data';
import { counted, HEALTH_WORDS, type Health, TILES } from '../words';

const SHOWN_GROUPS = 8;
const PERIODS = { day: 1, month: 30 };

function Tile({
  label,
  statuses,
  next,
}: { label: string; statuses: Status[] } & Pick<CountsView, 'next'>): JSX.Element {
  const own = next.counts.filter(({ code }) => statuses.includes(code));
  return (
    <a href={withQuery('/faults', { status: statuses.join() })} class={own[0]?.tone}>
      <b>{own.reduce((sum, { count }) => sum + count, 0).toLocaleString()}</b> {label}
    </a>
  );
}

function ClusterHealth({ fleet }: { fleet: FleetView }): JSX.Element {
  const { clusters, enforcing, health, unwell, pause, paused } = fleet;
  const pausedCount = pause ? clusters : paused.length;
  const { me } = useSession();
  const states = (Object.keys(HEALTH_WORDS) as Health[]).filter((state) => health[state]).reverse();
  const unwellIn = (state: Health): FleetView['unwell'] => unwell.filter((each) => each.state === state);
  if (clusters === 0)
    return (
      <Empty title="There are no clusters yet.">
        {hasScope(me, 'register') ? (
          <a href="/add-cluster">Add the first one.</a>
        ) : (
          "Ask the fleet's operators to add yours."
        )}
      </Empty>
    );
  return (
    <>
      <p class="muted">
        {counted(clusters, 'cluster')}: {enforcing} enforcing, and {clusters - enforcing} only observed.
        {pausedCount > 0 && ` Repairs are paused in ${pausedCount}.`}
      </p>
      <div class="meter" aria-hidden="true">
        {states.map((state) => (
          <i key={state} class={HEALTH_WORDS[state][1]} style={{ flexGrow: health[state] }} />
        ))}
      </div>
      <ul class="rows">
        {states.map((state) => (
          <li key={state}>
            <div>
              <a class="bare" href={withQuery('/clusters', { health: state })}>
                <HealthBadge state={state} />
              </a>
              <small>
                {unwellIn(state).map(({ name }) => (
                  <a key={name} href={clusterUrl(name)}>
                    {name}
                  </a>
                ))}
                {state !== 'ok' && unwellIn(state).length < (health[state] ?? 0) && (
                  <a href={withQuery('/clusters', { health: state })}>See all</a>
                )}
              </small>
            </div>
            <b>{health[state]}</b>
          </li>
        ))}
      </ul>
    </>
  );
}

/** Each read is one request, however large the fleet is. */
export function Overview(): JSX.Element {
  const { fleet } = useSession();
  const days = PERIODS[queryNow().period as keyof typeof PERIODS] ?? 14;
  const status = NEEDING_A_PERSON.join();
  const now = useData('now', () =>
    Promise.all([
      get<CountsView>('/v1/counts'),
      get<Listing<GroupView> & { total?: number }>('/v1/groups', { status, order: 'urgency', limit: SHOWN_GROUPS }),
    ]),
  );
  const activity = useData(`activity ${days}`, () => get<Listing<Activity>>('/v1/activity', { days }), 30_000);
  return (
    <>
      <PageHead title="Overview" about="The numbers count a fault once for each cluster that has it.">
        {fleet.value && !fleet.value.pause && <PauseButton isPaused={false} />}
      </PageHead>
      <PausedClusters />
      <Loaded data={now}>
        {([{ next }, { items, total, warnings }]) => (
          <>
            <nav class="tiles seven" aria-label="Incidents by state">
              {Object.entries(TILES).map(([label, statuses]) => (
                <Tile key={label} label={label} statuses={statuses} next={next} />
              ))}
            </nav>
            <div class="columns">
              <div>
                <Card
                  title="Needs a person now"
                  aside={
                    total !== items.length && (
                      <a href={withQuery('/faults', { status })}>
                        {total
                          ? `The ${items.length} most urgent of ${total.toLocaleString()} faults. See all`
                          : 'See all'}
                      </a>
                    )
                  }
                >
                  <Warnings of={warnings} />
                  {items.length > 0 ? (
                    <GroupTable groups={items} />
                  ) : next.needsPerson ? (
                    <Empty title="There are too many faults to pick these out here.">
                      Follow one of the counts above.
                    </Empty>
                  ) : (
                    <Empty title="Nothing needs a person.">
                      That holds for the clusters that are healthy. The others may have faults that nobody has reported.
                    </Empty>
                  )}
                </Card>
              </div>
              <div>
                <Card
                  title="Faults and repairs"
                  aside={
                    <ChoiceFilter
                      name="period"
                      label="Last"
                      options={{ day: '24 hours', '': '14 days', month: '30 days' }}
                    />
                  }
                >
                  <Loaded data={activity}>{(hours) => <ActivityChart hours={hours.items} days={days} />}</Loaded>
                </Card>
                <Card title="Clusters by health">
                  <Loaded data={fleet}>{(value) => <ClusterHealth fleet={value} />}</Loaded>
                </Card>
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
