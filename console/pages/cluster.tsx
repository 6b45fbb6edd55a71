import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ClusterView } from '../../functions/routes/clusters';
import type { CountsView } from '../../functions/routes/groups';
import type { CheckResult } from '../../shared/engine/inspect/check-rights';
import { change, get, withQuery } from '../api';
import { Confirmation } from '../components/dialog';
import { Badge, Card, Facts, HealthBadge, PageHead, Time } from '../components/parts';
import { PauseButton } from '../components/pause';
import { ScanButton } from '../components/scan';
import { Empty, Loaded, Notice, Warnings } from '../components/states';
import { StatusCounts } from '../components/status';
import { Table } from '../components/table';
import { hasScope, useSession } from '../session';
import { useAction, useData } from '../use-data';
import { inLocalTime } from '../words';
import { labelsOf, Mode } from './clusters';

const FAULTS_POLL_MS = 15_000;

const MODE_EFFECTS = {
  enforce:
    "fleetmend may then write there, as far as the policy and the chart's own limits allow. Faults that it has only observed may be repaired at once.",
  observe:
    'Nothing more is written there. Repairs that are in place stay, and cannot be undone or renewed. Runs that are under way are not finished, and approvals are dropped.',
};

/** The warnings that came with a change of mode. They hold only while the cluster is in that mode. */
type Switched = Pick<ClusterView, 'mode'> & { warnings?: string[] };

function ModeButton({
  cluster: { name, mode },
  onSwitched,
}: {
  cluster: ClusterView;
  onSwitched(switched: Switched): void;
}): JSX.Element {
  const [wanted, setWanted] = useState<ClusterView['mode']>();
  const other = mode === 'enforce' ? 'observe' : 'enforce';
  return (
    <>
      <button type="button" onClick={() => setWanted(other)}>
        Switch to {other}
      </button>
      {wanted && (
        <Confirmation
          title={`Switch ${name} to ${wanted}?`}
          confirm="Switch it"
          onConfirm={async () => onSwitched(await change<Switched>('PATCH', `/v1/clusters/${name}`, { mode: wanted }))}
          onClose={() => setWanted(undefined)}
        >
          <p>{MODE_EFFECTS[wanted]}</p>
        </Confirmation>
      )}
    </>
  );
}

const Status = ({ of }: { of: string }): JSX.Element => (
  <Badge tone={of === 'ok' ? 'good' : ['off', 'absent', 'starting'].includes(of) ? 'quiet' : 'bad'}>{of}</Badge>
);

function Check({ name }: { name: string }): JSX.Element {
  const [action, [result, setResult]] = [useAction(), useState<{ items: CheckResult[]; pending?: boolean }>()];
  const check = (): Promise<void> => action.run(async () => setResult(await get(`/v1/clusters/${name}/check`)));
  const button = (
    <button type="button" disabled={action.isBusy} onClick={check}>
      {action.isBusy ? 'Checking' : 'Check now'}
    </button>
  );
  return (
    <Card title="What fleetmend may do there" aside={button}>
      {action.error && <Notice tone="bad">{action.error}</Notice>}
      {result?.pending && <Notice tone="warn">The agent has not answered yet. Check again in a minute.</Notice>}
      {result ? (
        <Table
          rows={result.items}
          keyOf={(each) => each.name}
          columns={{
            Check: (each) => each.name,
            Status: ({ status }) => <Status of={status} />,
            Detail: ({ detail }) => inLocalTime(detail ?? ''),
          }}
        />
      ) : (
        <p class="muted">A check asks the cluster which repairs it permits. It writes nothing.</p>
      )}
    </Card>
  );
}

function Details({ cluster }: { cluster: ClusterView }): JSX.Element {
  const { name, health, forwarder, agent, connection, pause } = cluster;
  const { me } = useSession();
  const [switched, setSwitched] = useState<Switched>();
  const warnings = switched?.mode === cluster.mode ? switched.warnings : [];
  const faults = useData(name, () => get<CountsView>('/v1/counts', { cluster: name }), FAULTS_POLL_MS).value?.next;
  return (
    <>
      <PageHead above={<a href="/clusters">Clusters</a>} title={name} about={labelsOf(cluster).join(', ')}>
        {hasScope(me, 'register') && connection !== 'local' && (
          <ModeButton cluster={cluster} onSwitched={setSwitched} />
        )}
        <ScanButton cluster={name} />
        <PauseButton cluster={name} isPaused={cluster.hasOwnPause} />
      </PageHead>
      {pause && !pause.isFleetWide && (
        <Notice tone="warn">
          <b>Repairs are paused here,</b> by {pause.by}, <Time at={pause.at} />.
          {pause.reason && ` Reason: ${pause.reason}`}
        </Notice>
      )}
      {cluster.mode === 'enforce' && cluster.agentOnlyObserves && (
        <Notice tone="warn">
          It is set to enforce, but its agent only observes, so nothing is repaired. To change that, set the chart value{' '}
          <code>agent.mode</code> to <code>enforce</code>.
        </Notice>
      )}
      <Warnings of={[...health.problems, ...(warnings ?? [])]} />
      <div class="columns">
        <div>
          <Card title="Details" aside={<HealthBadge state={health.state} />}>
            <Facts
              of={{
                Mode: <Mode cluster={cluster} />,
                Faults: faults && (faults.counts.length > 0 ? <StatusCounts of={faults} /> : 'None'),
                Connection: connection === 'agent' ? 'Through its agent' : cluster.server || 'Direct',
                'Forwarder heard': forwarder.heardAt && <Time at={forwarder.heardAt} />,
                'Agent heard': agent && <Time at={agent.heardAt} />,
                "Agent's limits": agent?.limits,
                'Findings lost':
                  forwarder.dropped + forwarder.skipped > 0 &&
                  `${forwarder.dropped} dropped, ${forwarder.skipped} skipped`,
                'Token expires': cluster.tokenExpiresAt && <Time at={cluster.tokenExpiresAt} />,
                Versions: Object.entries({
                  'back end': cluster.backendVersion,
                  forwarder: forwarder.version,
                  agent: agent?.version,
                })
                  .flatMap(([part, version]) => (version ? `${part} ${version}` : []))
                  .join(', '),
                'Last scanned': cluster.scan.finishedAt && <Time at={cluster.scan.finishedAt} />,
                Registered: <Time at={cluster.createdAt} />,
              }}
            />
            <p class="buttons">
              {Object.entries({
                faults: 'Its faults',
                credentials: 'Its credentials',
                patches: 'Its patches',
                audit: 'Its audit trail',
              }).map(([page, label]) => (
                <a key={page} class="button" href={withQuery(`/${page}`, { cluster: name })}>
                  {label}
                </a>
              ))}
            </p>
          </Card>
          {hasScope(me, 'read') && <Check key={cluster.mode} name={name} />}
        </div>
        <div>
          <Card title="Sources">
            {forwarder.sources.length > 0 ? (
              <ul class="rows">
                {forwarder.sources.map((each) => (
                  <li key={each.name}>
                    <div>
                      {each.name}
                      <small>{inLocalTime(each.problem ?? '')}</small>
                    </div>
                    <Status of={each.state} />
                  </li>
                ))}
              </ul>
            ) : hasScope(me, 'read') ? (
              <Empty title="Its forwarder has reported no sources.">
                {forwarder.heardAt
                  ? 'It is running, and may still be starting them.'
                  : 'Check that the chart is installed, and that its url is this back end.'}
              </Empty>
            ) : (
              <Empty title="Only the fleet's operators are shown a cluster's sources." />
            )}
          </Card>
        </div>
      </div>
    </>
  );
}

export function Cluster({ name }: { name: string }): JSX.Element {
  const data = useData(name, () => get<ClusterView>(`/v1/clusters/${name}`));
  return (
    <>
      {!data.value && data.error && <PageHead above={<a href="/clusters">Clusters</a>} title={name} />}
      <Loaded data={data}>{(cluster) => <Details cluster={cluster} />}</Loaded>
    </>
  );
}
