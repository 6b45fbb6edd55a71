import { timeOf } from '../../util/time';
import { collect, describeRef, type KubeReader, type Metadata, type Ref, unlessForbidden } from '../kube';
import type { Contents } from './helm-contents';
import { decodedValue } from './secrets';
import { ADOPTABLE_LABEL, MANAGED_BY } from './step';

export const RELEASE_NAME_ANNOTATION = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE_ANNOTATION = 'meta.helm.sh/release-namespace';

export interface Release {
  name: string;
  namespace?: string;
}

/** One install, upgrade or rollback. */
interface Revision extends Release {
  status: string;
  createdAt: number;
  /** Helm keeps it in a Secret, or with HELM_DRIVER=configmap in a ConfigMap. */
  storedIn: Ref<'Secret' | 'ConfigMap'>;
}

export function releaseOf({ annotations = {}, namespace }: Metadata): Release | undefined {
  const name = annotations[RELEASE_NAME_ANNOTATION];
  return name ? { name, namespace: annotations[RELEASE_NAMESPACE_ANNOTATION] ?? namespace } : undefined;
}

/** With these, Helm takes an object over when the release's chart comes to hold it. Without them, the upgrade fails. */
export const adoptionMarks = ({ name, namespace = '' }: Release): Pick<Metadata, 'labels' | 'annotations'> => ({
  labels: { [MANAGED_BY]: 'Helm', [ADOPTABLE_LABEL]: 'true' },
  annotations: { [RELEASE_NAME_ANNOTATION]: name, [RELEASE_NAMESPACE_ANNOTATION]: namespace },
});

/** With no namespace, from every namespace. Newest first. */
async function storedRevisions(kube: KubeReader, { name, namespace }: Partial<Release>): Promise<Revision[]> {
  for (const kind of ['Secret', 'ConfigMap'] as const) {
    const stored = await collect(
      kube.listMetadata(kind, { namespace, labelSelector: 'owner=helm' }),
      ({ labels }) => labels?.name !== undefined && labels.name === (name ?? labels.name),
    );
    if (stored.length === 0) continue;
    return stored
      .sort((a, b) => Number(b.labels?.version) - Number(a.labels?.version))
      .map(({ name = '', namespace, labels = {}, creationTimestamp }) => ({
        name: labels.name ?? '',
        namespace,
        status: labels.status ?? '',
        createdAt: timeOf(creationTimestamp),
        storedIn: { kind, namespace, name },
      }));
  }
  return [];
}

/** Of one release, or of all that are stored in the namespace. Newest first. */
export const revisionsOf = (kube: KubeReader, release: Partial<Release>): Promise<Revision[]> =>
  unlessForbidden(storedRevisions(kube, release), []);

/** What a revision says of one object. Its manifests may hold Secret values, so nothing else comes out. */
export async function contentsOf(kube: KubeReader, { storedIn }: Revision, object: Ref<string>): Promise<Contents> {
  const { kind, namespace, name } = storedIn;
  // The chart lets the repairer list ConfigMaps, and not get them.
  const [stored] = await kube.list(kind, { namespace, fieldSelector: `metadata.name=${name}` });
  const encoded = kind === 'Secret' ? decodedValue(stored, 'release') : (stored?.data?.release ?? '');
  return (await import('./helm-contents')).readContents(encoded, describeRef(storedIn), object);
}

/**
 * What the release that an object is marked for says of it, in the newest revision that `counts`. Flux stores a release
 * in its HelmRelease's namespace, so one that is not stored where it installs is looked for everywhere.
 */
export async function inItsRelease(
  kube: KubeReader,
  object: Ref<string>,
  metadata: Metadata,
  counts: (status: string) => boolean,
): Promise<Contents | undefined> {
  const release = releaseOf(metadata);
  if (!release) return undefined;
  for (const namespace of [release.namespace, undefined]) {
    const read = new Set([namespace ? undefined : release.namespace]);
    for (const revision of await storedRevisions(kube, { name: release.name, namespace })) {
      if (read.has(revision.namespace) || !counts(revision.status)) continue;
      read.add(revision.namespace);
      const contents = await contentsOf(kube, revision, object);
      if ((contents.namespace ?? revision.namespace) === release.namespace) return contents;
    }
  }
  return undefined;
}
