import { type CheckResult, checkRights } from '../../engine/inspect/check-rights';
import { messageOf } from '../../util/errors';
import { iso, SECOND } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { askAndWait } from './agent-tasks';
import { accessOf, type Cluster, hasAgent } from './clusters';
import { claimsOf } from './credentials';
import { describeStray, failingSources, healths } from './health';
import { reach, reachAgent } from './reach';

async function checkApiServer(
  ports: ClusterPorts,
  cluster: Cluster,
  namespace: string | undefined,
): Promise<CheckResult[]> {
  try {
    const { kube } = await reach(ports, cluster, { isUrgent: true });
    const results: CheckResult[] = [
      { name: 'API server', status: 'ok', detail: `${cluster.server} runs ${await kube.version()}` },
    ];
    const account = cluster.access?.expiresAt && claimsOf(await accessOf(ports, cluster))?.account;
    if (account) {
      const renews = await kube.allows({
        verb: 'create',
        resource: 'serviceaccounts',
        subresource: 'token',
        namespace: account.namespace,
        name: account.name,
      });
      const detail = `${renews ? 'renews itself' : 'may not renew itself'}; this one expires at ${iso(cluster.access?.expiresAt ?? 0)}`;
      results.push({ name: 'repairer token', status: renews ? 'ok' : 'failed', detail });
    }
    return [...results, ...(await checkRights(kube, namespace))];
  } catch (error) {
    const next = /\b401\b/.test(messageOf(error)) ? ` Run "fleetmend cluster add ${cluster.name}" again.` : '';
    return [{ name: 'API server', status: 'failed', detail: messageOf(error) + next }];
  }
}

const AGENT_WAIT = 20 * SECOND;

/** Nothing if it has been asked, and has not answered yet. */
async function checkAgent(
  ports: ClusterPorts,
  cluster: Cluster,
  namespace?: string,
): Promise<CheckResult[] | undefined> {
  try {
    await reachAgent(ports, cluster);
    return await askAndWait(ports, cluster, `check-${namespace ?? ''}`, { op: 'check', namespace }, AGENT_WAIT);
  } catch (error) {
    return [{ name: 'agent', status: 'failed', detail: messageOf(error) }];
  }
}

async function checkForwarder(ports: ClusterPorts, name: string): Promise<CheckResult[]> {
  const health = await healths.get(ports, name);
  if (health?.strayUid) return [{ name: 'forwarder', status: 'failed', detail: describeStray(health.strayUid) }];
  if (!health?.heardAt)
    return [{ name: 'forwarder', status: 'failed', detail: 'has never reported; check its URL and token' }];
  const isSilent = health.silentAt === undefined || health.silentAt < ports.now();
  const troubled = failingSources(health.sources);
  return [
    {
      name: 'forwarder',
      status: isSilent && health.alerts ? 'failed' : 'ok',
      detail: `last reported at ${iso(health.heardAt)}`,
    },
    ...troubled.map(
      ({ name, state, problem }): CheckResult => ({
        name: `source ${name}`,
        status: 'failed',
        detail: problem ?? state,
      }),
    ),
  ];
}

/** What is unreachable or not permitted. Rights are asked for one namespace, or else for all. */
export async function checkCluster(
  ports: ClusterPorts,
  cluster: Cluster,
  namespace?: string,
): Promise<{ items: CheckResult[]; pending?: true }> {
  const items = await (hasAgent(cluster) ? checkAgent : checkApiServer)(ports, cluster, namespace);
  const forwarder = await checkForwarder(ports, cluster.name);
  if (items) return { items: [...items, ...forwarder] };
  const detail = 'has not answered yet; check that its pod runs, and read its log';
  return { items: [{ name: 'agent', status: 'failed', detail }, ...forwarder], pending: true };
}
