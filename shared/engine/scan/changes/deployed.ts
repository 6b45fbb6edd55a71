import { RELEASE_NAME_ANNOTATION } from '../../clues/helm';
import type { Ref } from '../../kube';
import { Inventory, keyOf } from '../inventory';
import { KEEP_ANNOTATION, type Outline } from '../outline';
import { detailsIn } from './change';

// The graph of a cluster as a deploy would leave it.

export interface Deploy {
  manifests: Outline[];
  /** The Helm release that the manifests are the whole of. */
  release?: string;
  /** Set if they are the whole of a chart. Their release is then the one that holds some of them already. */
  isChart?: boolean;
  /** The objects that an earlier revision had, and that the manifests no longer have. */
  pruned?: Ref<string>[];
}

const MAX_OWNERS = 5;

export interface DeployedRelease {
  name: string;
  /** Where it may be installed. */
  namespaces: Set<string | undefined>;
}

export const releaseNameOf = ({ metadata }: Outline): string | undefined =>
  metadata.annotations?.[RELEASE_NAME_ANNOTATION];

/** The Helm release that a deploy upgrades, if its manifests are the whole of one. */
export function releaseIn(cluster: Inventory, { manifests, release, isChart }: Deploy): DeployedRelease | undefined {
  const existing = manifests.flatMap(({ ref }) => cluster.find(ref) ?? []);
  const [only, other] = new Set(existing.flatMap((live) => releaseNameOf(live) ?? []));
  const name = release ?? (isChart && !other ? only : undefined);
  if (!name) return undefined;
  // Each namespace may have a release of this name. The one that is meant holds some of these objects already.
  const held = existing.filter((live) => releaseNameOf(live) === name).map((live) => detailsIn(live).releaseNamespace);
  return { name, namespaces: new Set(held.length > 0 ? held : manifests.map(({ ref }) => ref.namespace)) };
}

/** Controllers copy the annotations of their own objects to what they make, and that is no part of the release. */
const isIn = ({ name, namespaces }: DeployedRelease, live: Outline): boolean =>
  releaseNameOf(live) === name &&
  namespaces.has(detailsIn(live).releaseNamespace) &&
  !live.metadata.ownerReferences?.length;

const withKeys = (outline: Outline, keys: string[]): Outline => ({
  ...outline,
  secret: outline.secret && { ...outline.secret, keys },
});

/** A deploy removes only the keys that a deployer wrote. Those that something else added stay. */
function applied(wanted: Outline, live: Outline | undefined): Outline {
  if (!wanted.secret || !live?.secret) return wanted;
  const { appliedKeys = [], patchedKeys = [] } = detailsIn(live);
  // A patch removes a key from stringData, which the API server does not store, so that key stays in data.
  const dropped = [...appliedKeys, ...(wanted.manifest?.object.stringData ? [] : patchedKeys)];
  const kept = live.secret.keys.filter((key) => !dropped.includes(key));
  return withKeys(wanted, [...new Set([...wanted.secret.keys, ...kept])]);
}

/** What a controller will make of one of its objects, once its own object has changed from `was` to `now`. */
function remade(child: Outline, was: Outline | undefined, now: Outline): Outline | undefined {
  if (child.secret) {
    const [made, makes] = [was, now].map((each) => each?.products?.find(({ name }) => name === child.ref.name));
    if (made && !makes) return undefined;
    const dropped = made?.keys?.filter((key) => makes?.keys && !makes.keys.includes(key)) ?? [];
    return withKeys(
      child,
      child.secret.keys.filter((key) => !dropped.includes(key)),
    );
  }
  if (!detailsIn(child).images) return child;
  // A workload's manifest speaks for its pods. An operator's pods still need what their resource still names.
  if (detailsIn(now).images) return undefined;
  const words = new Set(JSON.stringify(now.manifest?.object.spec ?? '').split(/[^\w.-]+/));
  return { ...child, references: child.references.filter(({ to }) => words.has(to.name)) };
}

export function deployedTo(cluster: Inventory, deploy: Deploy): Inventory {
  const wanted = new Map(deploy.manifests.map((outline) => [keyOf(outline.ref), outline]));
  const [release, pruned] = [releaseIn(cluster, deploy), new Set(deploy.pruned?.map(keyOf))];
  const isDeleted = (live: Outline): boolean =>
    !wanted.has(keyOf(live.ref)) &&
    (pruned.has(keyOf(live.ref)) || (release !== undefined && isIn(release, live))) &&
    live.metadata.annotations?.[KEEP_ANNOTATION] !== 'keep';

  /** An object follows the nearest of its owners that the deploy changes or deletes. */
  function fateOf(live: Outline, through = live, depth = 0): Outline | undefined {
    const { ownerReferences = [] } = through.metadata;
    const named = ownerReferences.find(({ controller }) => controller) ?? ownerReferences[0];
    if (!named || depth > MAX_OWNERS) return live;
    const ref = { ...named, namespace: live.ref.namespace };
    const [was, now] = [cluster.find(ref), wanted.get(keyOf(ref))];
    if (now) return remade(live, was, now);
    if (!was) return live;
    return isDeleted(was) ? undefined : fateOf(live, was, depth + 1);
  }

  const after = new Inventory(cluster.table);
  for (const outline of deploy.manifests) after.add(applied(outline, cluster.find(outline.ref)));
  for (const live of cluster.all) {
    const left = wanted.has(keyOf(live.ref)) || isDeleted(live) ? undefined : fateOf(live);
    if (left) after.add(left);
  }
  return after;
}
