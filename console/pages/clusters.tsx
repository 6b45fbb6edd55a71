import type { JSX } from 'preact';
import type { ClusterView } from '../../functions/routes/clusters';
import { list } from '../api';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { Badge, Card, HealthBadge, PageHead, Time } from '../components/parts';
import { Empty, Loaded } from '../components/states';
import { More, RowLink, rowsWanted, Table } from '../components/table';
import { clusterUrl } from '../location';
import { hasScope, useSession } from '../session';
import { useData } from '../use-data';
import { HEALTH_WORDS } from '../words';

const POLL_MS = 15_000;
const WORST_FIRST = Object.keys(HEALTH_WORDS);
const HEALTH_LABELS = Object.fromEntries(Object.entries(HEALTH_WORDS).map(([state, [label]]) => [state, label]));

export const labelsOf = ({ labels }: ClusterView): string[] => Object.entries(labels).map((pair) => pair.join('='));

const modeOf = ({ mode, agentOnlyObserves }: ClusterView): ClusterView['mode'] =>
  agentOnlyObserves ? 'observe' : mode;

export const Mode = ({ cluster }: { cluster: ClusterView }): JSX.Element => (
  <span class="badges">
    <span class="whole">{modeOf(cluster) === 'enforce' ? 'Enforce' : 'Observe'}</span>{' '}
    {modeOf(cluster) !== cluster.mode && <Badge tone="quiet">By its agent's limits</Badge>}
    {cluster.paused && <Badge tone="warn">Paused</Badge>}
  </span>
);

const versionsOf = ({ forwarder, agent }: ClusterView): string =>
  [...new Set([forwarder.version, agent?.version])].filter(Boolean).join(', ');

/** A whole label must match exactly, so that env=prod does not find env=production. Anything else may be part of a word. */
function hasWord(cluster: ClusterView, word: string): boolean {
  const labels = labelsOf(cluster).map((label) => label.toLowerCase());
  if (/.=./.test(word)) return labels.includes(word);
  return [cluster.name.toLowerCase(), ...labels].some((text) => text.includes(word));
}

export function Clusters(): JSX.Element {
  const { me } = useSession();
  const clusters = useData('clusters', () => list<ClusterView>('/v1/clusters', {}), POLL_MS);
  const { search = '', health, mode } = filtersNow();
  const isWanted = (each: ClusterView): boolean =>
    each.health.state === (health ?? each.health.state) &&
    modeOf(each) === (mode ?? modeOf(each)) &&
    search
      .toLowerCase()
      .split(/[\s,]+/)
      .every((word) => hasWord(each, word));
  return (
    <>
      <PageHead title="Clusters" about="Those with a problem come first.">
        {hasScope(me, 'register') && (
          <a class="button primary" href="/add-cluster">
            Add a cluster
          </a>
        )}
      </PageHead>
      <Filters>
        <TextFilter name="search" label="Search" hint="A name, or a label such as env=prod" />
        <ChoiceFilter name="health" label="Health" options={{ '': 'Any', ...HEALTH_LABELS }} />
        <ChoiceFilter name="mode" label="Mode" options={{ '': 'Any', enforce: 'Enforce', observe: 'Observe' }} />
      </Filters>
      <Loaded data={clusters}>
        {({ items }) => {
          const rows = items
            .filter(isWanted)
            .sort((a, b) => WORST_FIRST.indexOf(a.health.state) - WORST_FIRST.indexOf(b.health.state));
          return (
            <Card>
              {rows.length === 0 ? (
                items.length > 0 ? (
                  <Empty title="No cluster matches these filters.">Clear them to see all.</Empty>
                ) : (
                  <Empty title="There are no clusters yet.">Someone with the scope register can add one.</Empty>
                )
              ) : (
                <Table
                  rows={rows.slice(0, rowsWanted())}
                  keyOf={({ name }) => name}
                  columns={{
                    Cluster: (each) => (
                      <RowLink href={clusterUrl(each.name)} name={each.name} about={labelsOf(each).join(', ')} />
                    ),
                    Health: (each) => <HealthBadge state={each.health.state} />,
                    Mode: (each) => <Mode cluster={each} />,
                    Connection: ({ connection }) =>
                      ({ agent: 'Agent', direct: 'Direct', local: 'Kubeconfig' })[connection],
                    Sources: ({ forwarder: { sources } }) =>
                      sources.length > 0 &&
                      `${sources.filter(({ state }) => state === 'ok').length} of ${sources.length} ok`,
                    Version: versionsOf,
                    'Last heard': ({ forwarder: { heardAt } }) => heardAt && <Time at={heardAt} />,
                  }}
                />
              )}
              <More hasMore={rows.length > rowsWanted()} />
            </Card>
          );
        }}
      </Loaded>
    </>
  );
}
