import pMap from 'p-map';
import { digest } from '../../util/text';
import { RELEASE_NAME_ANNOTATION, releaseOf } from '../clues/helm';
import { deployerOf } from '../clues/ownership';
import { describeConflict } from '../diagnoses/helm-ownership';
import { describeRef, hasStatus, type KubeReader, type Metadata } from '../kube';
import { MANAGED_BY } from '../steps/step';
import { typeMismatch } from './contents';
import { correctType } from './corrections';
import type { Outline } from './outline';
import { type Check, type Suspicion, suspect } from './world';

// What the API server or Helm would refuse, were these manifests deployed to this cluster.

const READS_AT_ONCE = 8;

/** Helm deletes a hook before it makes it again. */
const isHook = ({ manifest }: Outline): boolean =>
  manifest?.object.metadata.annotations?.['helm.sh/hook'] !== undefined;

export const changedTypes: Check = ({ manifests, cluster }) =>
  (manifests?.ofKind('Secret') ?? []).flatMap((wanted) => {
    const [live, stated] = [cluster?.inventory.find(wanted.ref), wanted.secret?.type];
    if (!live || isHook(wanted) || live.secret?.type === (stated || 'Opaque')) return [];
    return typeMismatch(live, stated || 'Opaque', wanted, {
      ...{ path: ['type'], severity: stated ? 'error' : 'warning', isSettled: true },
      edits: correctType(wanted, live.secret?.type ?? 'Opaque', manifests),
      summary: `${describeRef(live.ref)} has the type ${live.secret?.type} in the cluster, and ${stated || 'none'} in the manifests.`,
      because: stated
        ? 'The API server will refuse that.'
        : 'A patch keeps the type, but a replace asks for Opaque and is refused.',
    });
  });

function conflictOf(seenIn: Outline, live: Metadata, release: string | undefined): Suspicion | [] {
  const { kind: objectKind, namespace, name } = seenIn.ref;
  const [holder, isLabelled] = [releaseOf(live), live.labels?.[MANAGED_BY] === 'Helm'];
  const { labels = {}, annotations = {} } = seenIn.manifest?.object.metadata ?? {};
  const wanted = release ?? annotations[RELEASE_NAME_ANNOTATION];
  const liveInstance = live.labels?.['app.kubernetes.io/instance'];
  // A chart's instance label is its release's name only by custom, and "helm template" has a default for it.
  const instance = labels['app.kubernetes.io/instance']?.replace(/^release-name$/i, '');
  const isOthers = wanted
    ? holder?.name !== wanted
    : instance && holder?.name !== instance && liveInstance !== instance;
  if (holder && isLabelled && !isOthers) return [];
  const claimant = wanted ?? (instance || undefined);
  const fact = { kind: 'helm-ownership', objectKind, namespace, name, release: claimant } as const;
  const deployer = !holder && !release && deployerOf(live);
  return {
    ...suspect(seenIn, fact.kind, deployer ? 'warning' : 'error'),
    path: ['metadata', 'name'],
    ...describeConflict(fact, holder && isOthers ? `Helm release ${holder.name}` : undefined),
    because: deployer
      ? `That does not matter if the ${deployer.description} deploys it, and not Helm itself.`
      : undefined,
  };
}

/** Objects that exist, and that Helm will not take over. Also gives those that may not be read. */
export async function helmConflicts(
  kube: KubeReader,
  manifests: Outline[],
  release?: string,
): Promise<{ found: Suspicion[]; unread: string[] }> {
  const unread: string[] = [];
  async function check(outline: Outline): Promise<Suspicion | []> {
    const { object, isFromChart } = outline.manifest ?? {};
    const isHelms = release !== undefined || isFromChart || object?.metadata.labels?.[MANAGED_BY] === 'Helm';
    if (!object || !isHelms || isHook(outline) || object.kind === 'CustomResourceDefinition') return [];
    const live = await kube.get({ ...outline.ref, apiVersion: object.apiVersion }).catch((error) => {
      if (!hasStatus(error, 403) && !hasStatus(error, 413)) throw error;
      unread.push(`${describeRef(outline.ref)}${error.status === 413 ? ' (too large)' : ''}`);
    });
    return live ? conflictOf(outline, live.metadata, release) : [];
  }
  return { found: (await pMap(manifests, check, { concurrency: READS_AT_ONCE })).flat(), unread };
}

/** Of the kinds that a scan reads, these are the fields besides a Secret's type that cannot change. */
export const changedImmutables: Check = ({ manifests, cluster }) =>
  (manifests?.all ?? []).flatMap((wanted): Suspicion | [] => {
    const live = isHook(wanted) ? undefined : cluster?.inventory.find(wanted.ref);
    const [role, liveRole] = [wanted, live].map((each) => each?.references.find(({ use }) => use === 'role')?.to);
    const isRebound = role && liveRole && describeRef(role) !== describeRef(liveRole);
    const isRewritten = live?.secret?.digest && live.secret.digest !== digest(wanted.manifest?.object.data ?? {}, 20);
    if (!isRebound && !isRewritten) return [];
    const what = isRebound
      ? `binds ${describeRef(liveRole)} in the cluster, and its role cannot change`
      : 'is immutable in the cluster, and the manifests give it other data';
    return {
      ...suspect(wanted, 'immutable-changed', 'error'),
      path: [isRebound ? 'roleRef' : 'data'],
      summary: `${describeRef(wanted.ref)} ${what}.`,
      advice:
        'Give the new one another name. Or save a copy of the old one, and delete it first with --cascade=orphan.',
    };
  });
