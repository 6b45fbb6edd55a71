import type { Use } from '../graph/around';
import { collect, isKnownKind, type KubeReader, type Metadata, pathOf, type Ref } from '../kube';
import { isOwn } from '../steps/step';
import { type Binding, bindingsNaming } from './bindings';
import { releaseOf } from './helm';
import { releaseThatInstalled } from './installed';
import { areNearNames, isTypo } from './near-names';
import { editable, usesNear, usesTo } from './needs';
import { isDeployHook } from './ownership';
import { ifReadable } from './readable';
import { areSiblings } from './slips';

/** Labels whose value says which application or operator an object belongs to. */
const IDENTITY_LABELS = [
  ...['instance', 'name', 'part-of', 'managed-by', 'created-by'].map((each) => `app.kubernetes.io/${each}`),
  ...['app', 'k8s-app', 'release', 'olm.owner'],
];
/** These deploy many applications, so having one in common ties nothing together. */
const GENERAL_TOOL = /^(?:helm|tiller|kustomize|kubectl|terraform|pulumi|argocd|flux|skaffold|tilt)\b/i;
const MAX_WORKLOADS_READ = 5;

export interface MeantAccount {
  account: Metadata & { name: string };
  bindings: Binding[];
  /** Why it seems to be the one. It reads well after "it". Absent if only its name does. */
  because?: string;
  /** False if it may just as well be another application's account. */
  isSure: boolean;
  /** Set if only a person should point workloads at it: a second name is as near, or it may be another workload's own. */
  needsPerson?: boolean;
  /** The references to the missing account. */
  uses: Use[];
}

function identitiesOf(metadata: Metadata): string[] {
  const { labels = {}, ownerReferences = [] } = metadata;
  const marks = [releaseOf(metadata)?.name, ...IDENTITY_LABELS.map((label) => labels[label])];
  return [...marks, ...ownerReferences.map(({ uid }) => uid)].flatMap((each) =>
    each && !GENERAL_TOOL.test(each) ? each : [],
  );
}

async function workloadsBehind(kube: KubeReader, uses: Use[]): Promise<Metadata[]> {
  const read = editable(uses)
    .slice(0, MAX_WORKLOADS_READ)
    .map(async ({ by: { kind, namespace, name } }) => {
      if (!isKnownKind(kind) && kind !== 'CronJob') return [];
      const type = isKnownKind(kind) ? kind : { kind, apiVersion: 'batch/v1' };
      const listing = collect(kube.listMetadata(type, { namespace, fieldSelector: `metadata.name=${name}` }));
      return (await ifReadable(listing)) ?? [];
    });
  return (await Promise.all(read)).flat();
}

function cameTogether(account: Metadata, workload: Metadata): boolean {
  const [its, workloads] = [releaseOf(account), releaseOf(workload)];
  if (its && workloads) return its.name === workloads.name;
  return identitiesOf(account).some((each) => identitiesOf(workload).includes(each));
}

/** The account that the workloads of a missing one were most likely meant to run as. */
export async function meantAccount(kube: KubeReader, ref: Ref<'ServiceAccount'>): Promise<MeantAccount | undefined> {
  const others = (await kube.list('ServiceAccount', { namespace: ref.namespace }))
    .map(({ metadata }) => metadata)
    .filter((each) => each.name !== 'default' && !isOwn(each));
  if (others.length === 0) return undefined;
  const [all, bindings] = await Promise.all([usesNear(kube, ref), bindingsNaming(kube, others.map(pathOf))]);
  const uses = usesTo(all, ref);
  const candidates = others.map((account) => ({
    account,
    uses,
    bindings: bindings.filter(({ accounts, metadata }) => accounts.includes(pathOf(account)) && !isOwn(metadata)),
  }));
  const near = candidates.filter(({ account }) => areNearNames(account.name, ref.name));
  const byName = near.find((each) => each.bindings.length > 0) ?? near[0];
  const used = new Set(all.flatMap(({ to, use }) => (use === 'account' ? to.name : [])));
  if (byName) {
    const { name } = byName.account;
    const likeness = isTypo(name, ref.name) ? 'typo' : 'near-name';
    const mayBeAnothers = areSiblings(name, ref.name, likeness) || (likeness !== 'typo' && used.has(name));
    return { ...byName, isSure: true, needsPerson: near.length > 1 || mayBeAnothers };
  }

  // A hook's account has bindings and no pod by design.
  const idle = candidates.filter(
    ({ account, bindings }) => bindings.length > 0 && !used.has(account.name) && !isDeployHook(account),
  );
  if (idle.length === 0 || uses.length === 0 || (await releaseThatInstalled(kube, ref))) return undefined;
  const workloads = await workloadsBehind(kube, uses);
  const related = idle.filter(({ account }) => workloads.some((each) => cameTogether(account, each)));
  const [only, ...more] = related.length > 0 ? related : idle;
  if (!only || more.length > 0) return undefined;
  return related.length > 0
    ? { ...only, isSure: true, because: 'came with the workload, has bindings, and no pod runs as it' }
    : { ...only, isSure: false, because: 'is the only account there that has bindings and that no pod runs as' };
}
