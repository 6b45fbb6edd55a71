import { textAt } from '../../graph/paths';
import { rowOf, type Table } from '../../graph/table';
import { type AnyObject, as, isFields, podSpecsIn } from '../graph/references';
import { describeRef, type Ref, resourceOf } from '../kube';
import { rulesAllow } from '../repairs/rbac/rules';
import { Index, type Inventory, isPlaced, keyOf } from './inventory';
import { type Outline, scriptsOf } from './outline';

// What in a set of manifests might make an object that they do not hold.

const BUILT_IN_GROUP = /^(?:v1$|(?:apps|batch|policy|autoscaling|extensions|[\w.]+\.k8s\.io)\/)/;
/** Custom kinds with no row that are common beside a workload, and make no Secret or account. */
const INERT_GROUP =
  /^(?:[\w.]*(?:cert-manager|istio|cilium|traefik|linkerd)\.io|(?:serving\.)?knative\.dev|keda\.sh|(?:apps|route|image)\.openshift\.io)\//;
const INERT_KIND = 'PrometheusRule';
const ALL_POWERFUL_ROLES = ['cluster-admin', 'admin', 'edit'];
const OPENSHIFT_ACCOUNTS = ['builder', 'deployer', 'pipeline'];
const ANYWHERE = '*';
const WORD_DEPTH = 12;

export interface Maker {
  /** Reads well before "may make it". */
  who: string;
  /** Whether it names the object, the object is named after it, or it is only able to make one. */
  clue: 'names-it' | 'named-after' | 'able';
}

function wordsIn(value: unknown, depth = 0): string[] {
  if (typeof value === 'string') return value.split(/[^\w.-]+/);
  // What a pod reads is no sign that anything makes it.
  if (!isFields(value) || Array.isArray(value.containers) || depth > WORD_DEPTH) return [];
  return Object.values(value).flatMap((part) => wordsIn(part, depth + 1));
}

/** Marks an object of Flux or Argo CD whose chart or folder was rendered in full. It makes nothing that the scan has not seen. */
export interface RenderedDeployer {
  isRendered?: boolean;
}

/** Where an object of Flux or Argo CD deploys to. A Flux Kustomization that does not say may deploy anywhere. */
function targetOf({ apiVersion, kind, spec }: AnyObject): string | undefined {
  if (!/^(?:\w+\.toolkit\.fluxcd\.io|argoproj\.io)\//.test(apiVersion)) return undefined;
  const stated = textAt({ value: spec }, 'targetNamespace') ?? textAt({ value: spec }, 'destination.namespace');
  return stated ?? (['Kustomization', 'ApplicationSet'].includes(kind) ? ANYWHERE : undefined);
}

function mayMakeObjects(object: AnyObject, table: Table): boolean {
  const { apiVersion, kind } = object;
  const row = rowOf(object, table);
  if (row) return row.producesMore ?? false;
  return !BUILT_IN_GROUP.test(apiVersion) && !INERT_GROUP.test(apiVersion) && kind !== INERT_KIND;
}

/** Gives a function that looks for one. `verb` is `create`, or `update` for what might add a key. */
export function makersIn(
  manifests: Inventory,
): (ref: Ref, user: Outline, verb?: 'create' | 'update') => Maker | undefined {
  const byWord = new Index<Outline>();
  const byName = new Index<Outline>();
  const custom = new Index<Outline>();
  const entitled = new Index<Outline>();
  const workloads = new Index<Outline>();
  const placeOf = (outline: Outline): string => (isPlaced(outline) && outline.ref.namespace) || ANYWHERE;
  const accountKey = (to: Ref<string>, user: Outline): string => keyOf(manifests.find(to, user)?.ref ?? to);

  for (const outline of manifests.all) {
    const { object } = outline.manifest ?? {};
    if (!object) continue;
    for (const { to, use } of outline.references)
      if (use === 'account' && !outline.secret) workloads.add(accountKey(to, outline), outline);
    if (!mayMakeObjects(object, manifests.table) || (outline.manifest as RenderedDeployer).isRendered) continue;
    const read = new Set(outline.references.map(({ to }) => to.name));
    for (const word of new Set(wordsIn(object.spec))) if (!read.has(word)) byWord.add(word, outline);
    byName.add(outline.ref.name, outline);
    custom.add(targetOf(object) ?? placeOf(outline), outline);
  }

  for (const binding of [...manifests.ofKind('RoleBinding'), ...manifests.ofKind('ClusterRoleBinding')]) {
    const [role, ...subjects] = binding.references;
    const running = subjects.flatMap(({ to }) => workloads.get(accountKey(to, binding)));
    if (!role || running.length === 0) continue;
    const { object } = manifests.find(role.to, binding)?.manifest ?? {};
    const rules = (object && as('Role', object).rules)?.map((rule) => ({ ...rule, resourceNames: undefined })) ?? [];
    for (const resource of ['secrets', 'serviceaccounts']) {
      for (const verb of ['create', 'update', 'patch']) {
        if (!ALL_POWERFUL_ROLES.includes(role.to.name) && !rulesAllow([{ rules }], { verb, apiGroup: '', resource }))
          continue;
        for (const workload of running)
          entitled.add(`${verb.replace('patch', 'update')} ${resource} ${placeOf(binding)}`, workload);
      }
    }
  }
  for (const outline of manifests.all) {
    const { object } = outline.manifest ?? {};
    if (!object || !['Job', 'CronJob'].includes(object.kind)) continue;
    const values = podSpecsIn(object.spec).flatMap(({ spec }) =>
      spec.containers.flatMap(({ env = [] }) => env.map(({ value }) => value)),
    );
    const read = outline.references.flatMap(({ to }) => (to.kind === 'Secret' ? to.name : []));
    for (const word of new Set(wordsIn([scriptsOf(object), values])))
      if (!read.includes(word)) byWord.add(`job ${word}`, outline);
  }

  return (ref, user, verb = 'create') => {
    const places = [ref.namespace ?? ANYWHERE, ANYWHERE];
    const isThere = (outline: Outline): boolean => places.includes(placeOf(outline)) || !isPlaced(user);
    const parts = ref.name.split(/(?=[.-])/);
    const stems = [...parts.map((_, at) => parts.slice(0, at + 1).join('')), ...ref.name.split('.')];
    const [workload] = places.flatMap((place) => entitled.get(`${verb} ${resourceOf(ref.kind)} ${place}`).slice(0, 1));
    const jobs = workload ? byWord.get(`job ${ref.name}`) : [];
    const mentions = byWord
      .get(ref.name)
      .filter((each) => isThere(each) || byWord.get(ref.namespace ?? '').includes(each));
    const mirror = verb === 'create' && ref.kind === 'Secret' ? manifests.mirrorOf(ref.name) : undefined;
    const makers = {
      'names-it': mirror ?? jobs.find(isThere) ?? mentions[0],
      'named-after': stems.flatMap((stem) => byName.get(stem)).find(isThere),
      able: workload ?? places.map((place) => custom.get(place)[0]).find(Boolean),
    };
    for (const [clue, maker] of Object.entries(makers))
      if (maker) return { who: describeRef(maker.ref), clue: clue as Maker['clue'] };
    return ref.kind === 'ServiceAccount' && OPENSHIFT_ACCOUNTS.includes(ref.name)
      ? { who: 'OpenShift', clue: 'able' }
      : undefined;
  };
}
