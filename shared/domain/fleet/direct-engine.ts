import { type CheckResult, checkRights } from '../../engine/inspect/check-rights';
import { sharedReads } from '../../engine/kube/shared-reads';
import { review } from '../../engine/patches/review';
import { survey } from '../../engine/patches/survey';
import { listOwnObjects } from '../../engine/steps/leftovers';
import { leaveEvents } from '../../engine/steps/workload-events';
import { messageOf } from '../../util/errors';
import { iso, SECOND } from '../../util/time';
import type { ClusterPorts } from '../ports';
import type { ClusterEngine } from './cluster-engine';
import { accessOf, type Cluster, kubeOf } from './clusters';
import { claimsOf } from './credentials';
import { reach } from './reach';

const CUT_OFF =
  'Its worker stopped before it had finished. On AWS a worker has five minutes, so a cluster that takes longer needs an agent.';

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

/** Works in this process, with the cluster's stored credentials. */
export const directEngine = (ports: ClusterPorts, cluster: Cluster): ClusterEngine => ({
  connection: 'direct',
  probe: async () => void (await reach(ports, cluster)),
  check: (namespace) => checkApiServer(ports, cluster, namespace),
  listOwnObjects: async () => listOwnObjects(await kubeOf(ports, cluster)),
  leaveEvents: async (question) => leaveEvents(await kubeOf(ports, cluster), question, ports.now),
  async review({ target }, runs, secretSources) {
    const kube = await kubeOf(ports, cluster);
    const lists = sharedReads(kube, ports.now() - SECOND / 10, ports.now).kube;
    return review(target, runs, { kube, lists, secretSources });
  },
  async scan(question, isUnderWay, knownCredentials) {
    if (isUnderWay) throw new Error(CUT_OFF);
    return survey((await reach(ports, cluster)).kube, question, ports.now(), knownCredentials);
  },
});
