import type { JSX } from 'preact';
import type { CredentialView } from '../../shared/domain/credentials/page';
import type { CredentialSummary } from '../../shared/domain/credentials/summary';
import { DOUBTS } from '../../shared/engine/credentials/doubts';
import { get, type Listing, list, withQuery } from '../api';
import { SOON, Summary, VIEWS } from '../components/credential-summary';
import { ChoiceFilter, Filters, filtersNow, TextFilter } from '../components/filters';
import { Badge, PageHead, Time } from '../components/parts';
import { ScanButton } from '../components/scan';
import { Empty, Loaded, Warnings } from '../components/states';
import { Listed, rowsWanted, Table } from '../components/table';
import { clusterUrl } from '../location';
import { useData } from '../use-data';
import { counted, inLocalTime, utcDay } from '../words';

const POLL_MS = 30_000;
const USERS_SHOWN = 2;

const HOLDS: Record<CredentialView['holds'], string> = {
  certificate: 'Certificate',
  ca: 'CA',
  token: 'Token',
  'account-token': 'Long-lived token',
  'registry-login': 'Registry login',
  other: 'Secret',
};

function Expiry({ at }: { at: string }): JSX.Element {
  const left = Date.parse(at) - Date.now();
  const time = <Time at={at} />;
  return left > SOON ? (
    time
  ) : (
    <Badge tone={left > 0 ? 'warn' : 'bad'}>{left > 0 ? time : <span>Expired {time}</span>}</Badge>
  );
}

function Use({ of }: { of: CredentialView }): JSX.Element {
  const { kind, namespace, usage, doubt, users, moreUsers = 0, lastUsedOn, staleIn = [] } = of;
  const named = users
    .slice(0, USERS_SHOWN)
    .map(
      (user) =>
        `${user.kind} ${user.namespace && user.namespace !== namespace ? `${user.namespace}/` : ''}${user.name}`,
    );
  const others = users.length - named.length + moreUsers;
  const unnamed = others > 0 ? counted(others, 'other user') : kind === 'Secret' ? 'A client' : 'The API server';
  return (
    <>
      {usage === 'used' ? (
        named.length > 0 ? (
          named.join(', ') + (others > 0 ? ` and ${others} more` : '')
        ) : (
          unnamed
        )
      ) : (
        <Badge tone={doubt ? 'quiet' : 'busy'}>{doubt ? 'Unsure' : 'Unused'}</Badge>
      )}
      {doubt && <small>{DOUBTS[doubt]}</small>}
      {lastUsedOn && <small>Last used on {utcDay(lastUsedOn)}</small>}
      {staleIn.map(({ kind, name, pods, isSure }) => (
        <small key={kind + name}>
          <Badge tone="warn">{isSure ? 'Stale' : 'Maybe stale'}</Badge> in {kind} {name} ({counted(pods, 'pod')})
        </small>
      ))}
    </>
  );
}

const CredentialTable = ({ items }: { items: CredentialView[] }): JSX.Element => (
  <Table
    rows={items}
    keyOf={({ cluster, kind, namespace, name, key }) => [cluster, kind, namespace, name, key].join('/')}
    columns={{
      Credential: ({ kind, namespace, name, key, holds }) => (
        <>
          <span class="row-link">{namespace ? `${namespace}/${name}` : name}</span>
          <small>{[HOLDS[holds], kind !== 'Secret' && kind, key].filter(Boolean).join(' · ')}</small>
        </>
      ),
      Cluster: ({ cluster }) => <a href={clusterUrl(cluster)}>{cluster}</a>,
      Team: ({ team }) => team,
      Expires: ({ expiresAt }) => expiresAt && <Expiry at={expiresAt} />,
      'Used by': (credential) => <Use of={credential} />,
      Producer: ({ producer }) => producer,
    }}
  />
);

export function Credentials(): JSX.Element {
  const { team, cluster, namespace, show = '', period } = filtersNow();
  // A choice that is not known is sent as it is, so that it is refused.
  const query = { team, cluster, namespace, ...(VIEWS[show]?.query ?? { show }) };
  const summary = useData(`of ${team}`, () => get<CredentialSummary>('/v1/credentials/summary', { team }), POLL_MS);
  const read = (): Promise<Listing<CredentialView> & { unread?: string[] }> =>
    list('/v1/credentials', query, rowsWanted());
  const listing = useData(withQuery('', { ...query, rows: rowsWanted() }), read, POLL_MS);
  const unread = listing.value?.unread ?? [];
  const teams = summary.value?.teams.flatMap((each) => (each.team ? [[each.team, each.team]] : [])) ?? [];
  const views = Object.entries(VIEWS).map(([value, { label }]) => [value, label]);
  const isFiltered = team || cluster || namespace || show;
  const empty = (
    <Empty title={isFiltered ? 'No credential matches these filters.' : 'No credentials are known.'}>
      {unread.length > 0 && 'That is only as far as the scans have read. See the notice above.'}
    </Empty>
  );
  return (
    <>
      <PageHead
        title="Credentials"
        about="Secrets, certificates and tokens as of each cluster's last scan, the earliest expiry first."
      >
        <ScanButton key={cluster} cluster={cluster} />
      </PageHead>
      <Warnings of={unread.map(inLocalTime)} />
      {/* The counts are by team alone, so they would not fit a list of one cluster or namespace. */}
      {!cluster && !namespace && !listing.error && (
        <Loaded data={summary}>
          {(value) => value.total > 0 && <Summary summary={value} team={team} period={period} />}
        </Loaded>
      )}
      <Filters>
        <ChoiceFilter name="show" label="Show" options={Object.fromEntries(views)} />
        <ChoiceFilter name="team" label="Team" options={{ '': 'Any', ...Object.fromEntries(teams) }} />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="namespace" label="Namespace" />
      </Filters>
      {show === 'unused' && (
        <p class="muted">
          The right to read every Secret in a cluster does not count as a use. Before you delete one, run{' '}
          <code>fleetmend credentials --unused</code> against its cluster.
        </p>
      )}
      <Listed data={listing} empty={empty}>
        {(items) => <CredentialTable items={items} />}
      </Listed>
    </>
  );
}
