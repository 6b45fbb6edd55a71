import { clusters } from '../../shared/domain/fleet/clusters';
import { newIncident } from '../../shared/domain/incident/incident';
import { incidents } from '../../shared/domain/incident/stored';
import { currentPolicy } from '../../shared/domain/policy/stored';
import { audienceOf } from '../../shared/domain/policy/teams';

// Records for tests of queries and commands, put straight into a workshop's store. No cluster stands behind them.

export const storeCluster = ({ ports }, name, labels = {}) =>
  clusters.create(ports, name, {
    name,
    labels,
    mode: 'observe',
    server: '',
    agentSince: 1,
    forwarderTokens: [],
    createdAt: 1,
  });

/** `path` is the target's namespace and name. */
export async function storeFault({ ports }, cluster, path, more = {}) {
  const {
    repair = 'missing-secret',
    state = 'needs-human',
    summary = 'It is broken.',
    code,
    workloads = [],
    fix,
  } = more;
  const [namespace, name] = path.split('/');
  const subject = { repair, target: { kind: repair === 'rbac' ? 'ServiceAccount' : 'Secret', namespace, name } };
  const failing = { kind: 'Deployment', namespace, pods: 1, working: 0, trouble: 'crashing' };
  const incident = {
    ...newIncident(cluster, subject, summary, ports.now()),
    ...{ state, announced: 1, count: 1 },
    description: { summary, code, fix, workloads: workloads.map((each) => ({ ...failing, name: each })) },
    audience: audienceOf(await currentPolicy(ports), await clusters.get(ports, cluster), subject),
  };
  await incidents.create(ports, incident.id, incident);
  return incident;
}
