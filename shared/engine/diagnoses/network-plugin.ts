import { workloadOf } from '../../findings/pods';
import { plain, some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { nameOrBlank } from '../clues/advice';
import { about } from '../clues/causes';
import { ifReadable } from '../clues/readable';
import { isStillReported, NO_LONGER_REPORTED, PODS_ARE_GONE, podBehind } from '../clues/reports';
import type { Pod } from '../clues/workloads';
import { collect, type KubeReader, pathOf } from '../kube';
import { type Evidence, handedOn, healthy, type Inspection, type Outcome } from '../repairs/repair';
import { isProtected } from '../restarts/pods';
import { mayEvictIn } from '../steps/kinds/restart';

const WHY = 'The plugin keeps a copy of its token on the node, which has expired or outlived its account.';
const PLUGIN_NAME = /calico-node|canal|multus|cilium|flannel|weave-net|aws-node|antrea|kube-router|ovnkube|istio-cni/;
const SIGNS_IN_REPORT = { multus: /multus/i, 'calico|canal': /calico|ClusterInformation|connection is unauthorized/i };

export const NETWORK_PLUGIN = {
  summary: 'Pods cannot start, because the API server rejects the token of the network plugin on their node.',
  advice: `${WHY} Restart the plugin's pod there, such as calico-node or multus, and check the node's clock.`,
};

const waitsForNetwork = ({ metadata, status }: Pod): boolean =>
  !metadata.deletionTimestamp && status?.phase === 'Pending' && !status.podIP;

/** A plugin's pod comes from a DaemonSet, and writes the plugin's settings to the node. */
function isPlugin({ metadata, spec }: Pod): boolean {
  const { kind, name } = workloadOf(metadata);
  const writesSettings = spec?.volumes?.some(({ hostPath }) => /\/cni\/net\.d|\/etc\/cni\b/.test(hostPath?.path ?? ''));
  return kind === 'DaemonSet' && !metadata.deletionTimestamp && (writesSettings || PLUGIN_NAME.test(name));
}

/** A node can have several plugins. If Multus passes on an error from Calico, the rejected token is Calico's. */
async function pluginsOn(kube: KubeReader, node: string, evidence: Evidence[]): Promise<Pod[]> {
  const listing = collect(kube.stream('Pod', { fieldSelector: `spec.nodeName=${node}` }), isPlugin);
  const plugins = (await ifReadable(listing)) ?? [];
  const [names] =
    Object.entries(SIGNS_IN_REPORT).findLast(([, sign]) => evidence.some(({ phrase = '' }) => sign.test(phrase))) ?? [];
  const named = plugins.filter(({ metadata }) => names && new RegExp(names).test(metadata.name));
  return named.length > 0 ? named : plugins;
}

function adviceOn(node: string, plugins: Pod[]): Words {
  const [only, ...others] = plugins.map(({ metadata }) => metadata);
  const clock = `If that does not help, check the clock of ${node}.`;
  if (!only) return `${WHY} Restart the plugin's pod on ${node}, such as calico-node or multus. ${clock}`;
  const command = `"kubectl delete pod ${nameOrBlank(only.name, 'NAME')} -n ${nameOrBlank(only.namespace, 'NAMESPACE')}"`;
  const restart =
    others.length > 0
      ? `Restart the one of these pods that the Event names: ${some([only, ...others].map(pathOf))}.`
      : `Restart its pod with ${command}, and its DaemonSet makes another, which writes a new token.`;
  return joined(
    WHY,
    naming(
      plugins.map(({ metadata }) => metadata.namespace),
      restart,
    ),
    clock,
  );
}

/** An Event names a pod, and not its node. So the reports of each namespace are handed on to the node's incident. */
export async function inspectNetworkPlugin(inspection: Inspection): Promise<Outcome<'token-rejected'>> {
  const { target, evidence, kube, now } = inspection;
  const pods = await Promise.all(evidence.map(({ origin }) => podBehind(kube, origin)));
  if (!pods.some(Boolean)) return PODS_ARE_GONE;
  if (!isStillReported(evidence, now)) return NO_LONGER_REPORTED;
  const stuck = evidence.flatMap((report, at) => {
    const pod = pods[at];
    const node = pod && waitsForNetwork(pod) && pod.spec?.nodeName;
    return node ? { report, node } : [];
  });
  if (stuck.length === 0) return healthy('The pods have their network.');
  if (target.kind !== 'Node')
    return handedOn(
      'The cause is the network plugin on a node, which has an incident of its own.',
      stuck.flatMap(({ report, node }) =>
        about({ kind: 'Node', name: node }, { kind: 'token-rejected', holder: 'network-plugin', node }, [report]),
      ),
    );
  if (!stuck.some(({ node }) => node === target.name)) return healthy('The pods on that node have their network.');
  const node = plain(target.name);
  const plugins = await pluginsOn(kube, target.name, evidence);
  const [only] = plugins.length === 1 ? plugins : [];
  const namespace = only?.metadata.namespace ?? '';
  // Where fleetmend may not restart the plugin, the advice has the command for this one pod already.
  const mayRestart = only && !isProtected(namespace) && (await kube.allows(mayEvictIn(namespace)));
  return {
    verdict: 'diagnosis',
    code: 'token-rejected',
    mayClear: true,
    summary: joined(
      `Pods cannot start on the node ${node}, because the API server rejects the token of its network plugin.`,
      only && naming([namespace], `The plugin's pod there is ${pathOf(only.metadata)}.`),
    ),
    advice: adviceOn(node, plugins),
    restarts: mayRestart ? [{ ...workloadOf(only.metadata), namespace, pods: [only] }] : undefined,
  };
}
