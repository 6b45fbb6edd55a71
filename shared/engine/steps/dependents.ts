import { ACCOUNT_ANNOTATION, TOKEN_TYPE } from '../../findings/names';
import { plain } from '../../util/text';
import { SECOND, timeOf } from '../../util/time';
import { Interrupted } from '../errors';
import { collect, type KindRef, type KubeReader, type Metadata, unlessForbidden } from '../kube';
import { DEFINITION, servedKindOf } from '../kube/definitions';
import type { StepContext } from './step';

/** Kubernetes has no index from an owner to its dependents, so these kinds are searched. The chart lets it list them. */
const SEARCHED_KINDS: KindRef[] = [
  ...['Secret', 'ConfigMap', 'ServiceAccount', 'Role', 'RoleBinding', 'Service', 'Ingress'],
  ...['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job', 'PersistentVolumeClaim'],
  { apiVersion: 'batch/v1', kind: 'CronJob' },
];
/** The garbage collector looks for new kinds every 30 seconds. */
const COLLECTOR_LEARNS_WITHIN = 40 * SECOND;

async function ownedOfKind(kube: KubeReader, of: KindRef, { namespace, uid }: Metadata): Promise<Metadata[]> {
  return collect(kube.listMetadata(of, { namespace }), ({ ownerReferences = [] }) =>
    ownerReferences.some((owner) => owner.uid === uid),
  );
}

/** What an object owns, as "Kind name", among the kinds that can be searched. */
export async function dependentsOf(kube: KubeReader, owner: Metadata): Promise<string[]> {
  const byKind = SEARCHED_KINDS.map(async (kind) =>
    (await unlessForbidden(ownedOfKind(kube, kind, owner), [])).map(
      ({ name }) => `${typeof kind === 'string' ? kind : kind.kind} ${plain(name)}`,
    ),
  );
  return (await Promise.all(byKind)).flat();
}

/**
 * The garbage collector only keeps dependents of the kinds that it knows. So a delete is put off while the object may
 * own something of a kind that was defined moments ago.
 */
export async function waitForNewKinds({ kube, now }: StepContext, owner: Metadata): Promise<void> {
  const knownAt = ({ creationTimestamp }: Metadata): number => timeOf(creationTimestamp) + COLLECTOR_LEARNS_WITHIN;
  const newDefinitions = collect(kube.listMetadata(DEFINITION), (each) => knownAt(each) > now());
  for (const metadata of await unlessForbidden(newDefinitions, [])) {
    const kind = servedKindOf(await kube.get({ ...DEFINITION, name: metadata.name ?? '' }));
    const owned = kind ? await unlessForbidden(ownedOfKind(kube, kind, owner), undefined) : [];
    if (owned?.length !== 0) throw new Interrupted(knownAt(metadata));
  }
}

/** Kubernetes deletes an account's token Secrets with it, though the account is not their owner. */
export async function tokenSecretsOf(kube: KubeReader, { namespace, name }: Metadata): Promise<string[]> {
  const isMadeByControlPlane = ({ managedFields = [] }: Metadata): boolean =>
    managedFields.every(({ manager = '' }) => /^(?:kube-controller-manager|openshift)/.test(manager));
  const tokens = await collect(
    kube.listMetadata('Secret', { namespace, fieldSelector: `type=${TOKEN_TYPE}` }),
    (token) => token.annotations?.[ACCOUNT_ANNOTATION] === name && !isMadeByControlPlane(token),
  );
  return tokens.map((token) => `Secret ${token.name}`);
}
