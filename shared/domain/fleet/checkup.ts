import type { CheckResult } from '../../engine/inspect/check-rights';
import { iso } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { type Cluster, clusters } from './clusters';
import { engineOf } from './engines';
import { changeHealth, describeStray, failingSources, healths, updateHealthAlert } from './health';
import { ClusterDown, nextProbe, whyOutOfReach } from './reach';

const failed = (name: string, detail: string): CheckResult => ({ name, status: 'failed', detail });

async function checkForwarder(ports: ClusterPorts, cluster: string): Promise<CheckResult[]> {
  const health = await healths.get(ports, cluster);
  if (health?.strayUid) return [failed('forwarder', describeStray(health.strayUid))];
  if (!health?.heardAt) return [failed('forwarder', 'has never reported; check its URL and token')];
  const isSilent = health.alerts && (health.silentAt === undefined || health.silentAt < ports.now());
  return [
    { name: 'forwarder', status: isSilent ? 'failed' : 'ok', detail: `last reported at ${iso(health.heardAt)}` },
    ...failingSources(health.sources).map(({ name, state, problem }) => failed(`source ${name}`, problem ?? state)),
  ];
}

/** What is unreachable or not permitted. Rights are asked for one namespace, or else for all. */
export async function checkCluster(
  ports: ClusterPorts,
  cluster: Cluster,
  namespace?: string,
): Promise<{ items: CheckResult[]; pending?: true }> {
  const items = await engineOf(ports, cluster).check(namespace);
  const forwarder = await checkForwarder(ports, cluster.name);
  if (items) return { items: [...items, ...forwarder] };
  const detail = 'has not answered yet; check that its pod runs, and read its log';
  return { items: [failed('agent', detail), ...forwarder], pending: true };
}

/** The work of a health record that is due. */
export async function checkHealth(ports: ClusterPorts, name: string): Promise<void> {
  const [cluster, health] = await Promise.all([clusters.get(ports, name), healths.get(ports, name)]);
  // Silence is looked into too, so that a cluster that has gone altogether gets the one alert that says so.
  const isProbeDue = [health?.api?.probeAt, health?.silentAt].some((at = Infinity) => at <= ports.now());
  if (isProbeDue) {
    const isProbed = cluster !== undefined && !whyOutOfReach(ports, cluster);
    if (isProbed) {
      await engineOf(ports, cluster)
        .probe()
        .catch((error) => {
          if (!(error instanceof ClusterDown)) throw error;
        });
    }
    await changeHealth(ports, name, ({ api: { problem, probeAt } = {}, silentAt = Infinity }) => {
      if (!isProbed) return { api: {} };
      if (!problem) return { api: { probeAt: nextProbe(ports) } };
      return silentAt <= ports.now() ? { api: { probeAt, problem: { ...problem, isLasting: true } } } : undefined;
    });
  }
  await updateHealthAlert(ports, name);
}
