import type { V1PodSpec } from '@kubernetes/client-node';
import type { Origin } from '../../findings/schema';
import { secretUsesOf } from '../../graph/secret-uses';
import { distinct, plain, some } from '../../util/text';
import { type Use, usesIn } from '../graph/around';
import type { KubeReader, Ref } from '../kube';
import type { Inspection } from '../repairs/repair';
import { ifReadable } from './readable';
import { podBehind } from './reports';
import { describeField } from './slips';
import { currentPodsOf, type Pod, workloadsIn } from './workloads';

// Who needs a Secret or an account, and in which field.

const MAX_NAMED = 3;
/** The kinds whose Events about a missing object come from their own spec. */
const REPORTERS = {
  Secret: ['Pod', 'Ingress'],
  ServiceAccount: ['Pod', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'],
};
/** These remove their old pods by themselves. A StatefulSet waits for a stuck pod for ever. */
const SELF_REPLACING = ['Deployment', 'Rollout'];
/** The hash of a template and five random characters, in the alphabet that Kubernetes uses for both. */
const DEPLOYMENT_POD = /-[bcdfghj-np-tv-xz24-9]{6,10}-[bcdfghj-np-tv-xz24-9]{5}$/;

/** Every reference in the namespace, or none if they cannot be read. */
export const usesNear = async (kube: KubeReader, { namespace }: Ref<string>): Promise<Use[]> =>
  (await ifReadable(usesIn(kube, namespace))) ?? [];

/** The uses of one object. A binding's subject is no use of an account. */
export const usesTo = (uses: Use[], { kind, namespace, name }: Ref<string>): Use[] =>
  uses.filter(({ to, use }) => to.kind === kind && to.namespace === namespace && to.name === name && use !== 'subject');

/** Those that the object's own team can edit. A controller's pods and ReplicaSets are only copies of its template. */
export const editable = (uses: Use[]): Use[] =>
  uses.filter(({ activity, by, to }) => activity !== 'copy' && by.namespace === to.namespace);

/** The uses that are written somewhere, as against copied from a template. There are none if one is another team's. */
export function written(uses: Use[]): Use[] {
  const originals = uses.filter(({ activity }) => activity !== 'copy');
  return editable(uses).length === originals.length ? originals : [];
}

/** Such as "spec.volumes[0].secret.secretName of Deployment web". Nothing if no use can be edited. */
export function describeFields(uses: Use[]): string | undefined {
  const fields = editable(uses).map(({ by, path }) => `${describeField(path)} of ${by.kind} ${plain(by.name)}`);
  return fields.length > 0 ? some(distinct(fields), MAX_NAMED, ', and ') : undefined;
}

interface Need {
  ref: Ref<'Secret' | 'ServiceAccount'>;
  /** For a Secret that exists, the keys that it has. Only a reader of another key then has a need. */
  heldKeys?: string[];
}

const isUnmet = ({ heldKeys }: Need, { keys = [], optional }: Pick<Use, 'keys' | 'optional'>): boolean =>
  !optional && (!heldKeys || keys.some((key) => !heldKeys.includes(key)));

function isNeededBy(need: Need, spec: V1PodSpec | undefined): boolean {
  const { kind, name } = need.ref;
  if (kind === 'ServiceAccount') return spec?.serviceAccountName === name;
  const pulls = (spec?.imagePullSecrets ?? []).map((each) => ({ name: each.name, optional: false }));
  return [...secretUsesOf(spec), ...pulls].some((use) => use.name === name && isUnmet(need, use));
}

async function isNeededByPods(kube: KubeReader, need: Need): Promise<boolean> {
  const workloads = await workloadsIn(kube, need.ref.namespace ?? '', ({ status }) => status?.phase !== 'Succeeded');
  return workloads.some((workload) => {
    const pods = SELF_REPLACING.includes(workload.kind) ? workload.pods.slice(0, 1) : currentPodsOf(workload);
    return pods.some(({ spec }) => isNeededBy(need, spec));
  });
}

/** A volume's driver may want a Secret that the pod's spec does not name. */
const hasDriverVolume = ({ spec }: Pod): boolean =>
  spec?.volumes?.some(
    (each) => !(each.secret ?? each.projected ?? each.configMap ?? each.emptyDir ?? each.hostPath ?? each.downwardAPI),
  ) ?? false;

/** Whether the report can only have come from a field that no longer names the object. */
async function isOutdated(kube: KubeReader, origin: Origin, need: Need, uses: Use[]): Promise<boolean> {
  const { kind, namespace, name = '' } = origin;
  if (kind === 'Ingress') {
    // An Ingress can also name a Secret in an annotation.
    const [ingress] = await kube.list(kind, { namespace, fieldSelector: `metadata.name=${name}` });
    const annotations = Object.values(ingress?.metadata.annotations ?? {});
    return ingress !== undefined && !annotations.some((value) => value.split('/').at(-1) === need.ref.name);
  }
  if (kind !== 'Pod') return kind === 'ReplicaSet' || uses.some(({ by }) => by.kind === kind && by.name === name);
  const pod = await podBehind(kube, origin);
  if (pod) return !hasDriverVolume(pod) || isNeededBy(need, pod.spec);
  // A pod of a controller that fleetmend does not know may yet get a successor with the same need.
  return DEPLOYMENT_POD.test(name) || uses.some(({ by, use }) => use === 'account' && name.startsWith(`${by.name}-`));
}

/** Whether the workloads that reported the object have been corrected or removed, and no other needs it. */
export async function isNoLongerNeeded({ kube, evidence }: Inspection, need: Need): Promise<boolean> {
  const { ref } = need;
  // A program can ask the API for any object, so a complaint in a log stands whatever the pod's spec says.
  if (!evidence.every(({ origin }) => origin.source === 'events' && origin.namespace === ref.namespace)) return false;
  if (!evidence.every(({ origin }) => REPORTERS[ref.kind].includes(origin.kind ?? ''))) return false;
  async function look(): Promise<boolean> {
    if (await isNeededByPods(kube, need)) return false;
    const uses = await usesIn(kube, ref.namespace);
    if (usesTo(uses, ref).some((use) => use.activity === 'active' && isUnmet(need, use))) return false;
    const outdated = await Promise.all(evidence.map(({ origin }) => isOutdated(kube, origin, need, uses)));
    return outdated.every(Boolean);
  }
  return (await ifReadable(look())) ?? false;
}
