import type { JSX } from 'preact';
import type { GroupView } from '../../functions/routes/groups';
import type { FleetView } from '../../functions/routes/overview';
import type { Activity } from '../../shared/domain/incident/activity';
import type { Counts } from '../../shared/domain/queries/counts';
import type { State } from '../../shared/domain/timeline/timeline';
import { get, type Listing, withQuery } from '../api';
import { ActivityChart } from '../components/chart';
import { ChoiceFilter } from '../components/filters';
import { byUrgency, GroupTable } from '../components/groups';
import { Card, HealthBadge, PageHead } from '../components/parts';
import { PauseButton } from '../components/pause';
import { Empty, Loaded, Notice } from '../components/states';
import { clusterUrl, queryNow } from '../location';
import { hasScope, useSession } from '../session';
import { useData } from '../use-data';
import { counted, HEALTH_WORDS, type Health, NEEDING_A_PERSON, STATE_WORDS } from '../words';

const SHOWN_GROUPS = 8;
const TILES: State[] = [...NEEDING_A_PERSON, 'open', 'observed', 'repaired'];
const PERIODS = { day: 1, month: 30 };

const Tiles = ({ states }: { states: Counts }): JSX.Element => (
  <nav class="tiles" aria-label="Incidents by state">
    {TILES.map((state) => (
      <a key={state} href={withQuery('/faults', { state })} class={states[state] ? STATE_WORDS[state][1] : undefined}>
        <b>{(states[state] ?? 0).toLocaleString()}</b> {STATE_WORDS[state][0]}
      </a>
    ))}
  </nav>
);

function ClusterHealth({ fleet: { clusters, enforcing, health, unwell, paused } }: { fleet: FleetView }): JSX.Element {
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
      </p>
      {paused.length > 0 && (
        <Notice tone="warn">
          Repairs are paused in{' '}
          {paused.length === 1 ? (
            <a href={clusterUrl(paused.join())}>{paused}</a>
          ) : (
            <a href="/clusters">{paused.length} clusters</a>
          )}
          .
        </Notice>
      )}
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
  const state = NEEDING_A_PERSON.join();
  const now = useData('now', () =>
    Promise.all([get<{ states: Counts }>('/v1/counts'), get<Listing<GroupView>>('/v1/groups', { state, limit: 200 })]),
  );
  const activity = useData(`activity ${days}`, () => get<Listing<Activity>>('/v1/activity', { days }), 30_000);
  return (
    <>
      <PageHead title="Overview">{fleet.value && !fleet.value.pause && <PauseButton isPaused={false} />}</PageHead>
      <Loaded data={now}>
        {([{ states }, { items, next }]) => (
          <>
            <Tiles states={states} />
            <div class="columns">
              <div>
                <Card
                  title="Needs a person now"
                  aside={
                    (items.length > SHOWN_GROUPS || next) && (
                      <a href={withQuery('/faults', { state })}>See all{next ? '' : ` ${items.length}`}</a>
                    )
                  }
                >
                  {items.length > 0 ? (
                    <GroupTable groups={byUrgency(items).slice(0, SHOWN_GROUPS)} />
                  ) : NEEDING_A_PERSON.some((each) => states[each]) ? (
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
