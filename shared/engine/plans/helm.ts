import { timeOf } from '../../util/time';
import { collect, type KubeReader, type Metadata, type Ref, secretRef, unlessForbidden } from '../kube';
import type { Contents } from './helm-contents';
import { ADOPTABLE_LABEL, MANAGED_BY } from './step';

export const RELEASE_NAME_ANNOTATION = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE_ANNOTATION = 'meta.helm.sh/release-namespace';

export interface Release {
  name: string;
  namespace?: string;
}

/** One install, upgrade or rollback, as Helm keeps it in a Secret. */
interface Revision extends Release {
  status: string;
  createdAt: number;
  secret: string;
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

/** Of one release, or of all in the namespace. Newest first. */
export async function revisionsOf(kube: KubeReader, { name, namespace }: Partial<Release>): Promise<Revision[]> {
  const stored = await unlessForbidden(
    collect(kube.listMetadata('Secret', { namespace, labelSelector: 'owner=helm' })),
    [],
  );
  return stored
    .filter(({ labels }) => labels?.name && labels.name === (name ?? labels.name))
    .sort((a, b) => Number(b.labels?.version) - Number(a.labels?.version))
    .map(({ name: secret = '', labels = {}, creationTimestamp }) => ({
      name: labels.name ?? '',
      namespace,
      status: labels.status ?? '',
      createdAt: timeOf(creationTimestamp),
      secret,
    }));
}

/** What a revision says of one object. Its manifests may hold Secret values, so nothing else comes out. */
export async function contentsOf(kube: KubeReader, revision: Revision, object: Ref<string>): Promise<Contents> {
  const stored = await kube.get(secretRef(revision.namespace, revision.secret));
  return (await import('./helm-contents')).readContents(stored?.data?.release ?? '', object);
}

/** Whether the release that an object is marked for has come to hold it. */
export async function isHeldByRelease(kube: KubeReader, object: Ref<string>, metadata: Metadata): Promise<boolean> {
  const release = releaseOf(metadata);
  const [latest] = release ? await revisionsOf(kube, release) : [];
  if (release && !latest) {
    // With HELM_DRIVER=configmap, any revision since the object was made may hold it.
    const stored = kube.listMetadata('ConfigMap', { namespace: release.namespace, labelSelector: 'owner=helm' });
    const isSince = ({ labels, creationTimestamp }: Metadata): boolean =>
      labels?.name === release.name && timeOf(creationTimestamp) >= timeOf(metadata.creationTimestamp);
    return (await unlessForbidden(collect(stored, isSince), [])).length > 0;
  }
  return latest !== undefined && latest.status !== 'uninstalled' && (await contentsOf(kube, latest, object)).holds;
}
