import type { FactOf } from '../../findings/schema';
import { plain, some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { collect, type KubeReader, type Live, type Metadata, pathOf, type Ref, unlessForbidden } from '../kube';
import { BACKUP_LABEL, backupLabelFor } from '../steps/backup';

export type Owner = FactOf<'owner-ref-invalid'>['owner'];

/** The live owner that the collector named, wherever it is. */
export async function findOwner(kube: KubeReader, owner: Owner): Promise<Metadata | undefined> {
  const named = kube.listMetadata(owner, { fieldSelector: `metadata.name=${owner.name}` });
  const matching = collect(named, ({ uid }) => uid === owner.uid);
  return (await unlessForbidden(matching, []))[0];
}

export function collectedCause(owner: Owner, live: Metadata | undefined): Words {
  const path = pathOf({ namespace: live?.namespace, name: owner.name });
  const why = `It is collected as soon as it is made, because its owner, ${owner.kind} ${path}, is in another namespace.`;
  return joined(naming([live?.namespace], why), 'Its producer must not set that owner.');
}

export function sameNameElsewhere(kube: KubeReader, { name, namespace }: Ref): Promise<Metadata[]> {
  const named = kube.listMetadata('Secret', { fieldSelector: `metadata.name=${name}` });
  const elsewhere = collect(named, (each) => each.namespace !== namespace);
  return unlessForbidden(elsewhere, []);
}

export function describeSameName({ namespace }: Ref, sameNamed: Metadata[]): Words | undefined {
  const others = sameNamed.map((each) => each.namespace ?? '');
  if (others.length === 0) return undefined;
  return naming(others, `A Secret of that name exists in ${some(others)}, but it is wanted in ${namespace}.`);
}

/** Backups of the Secret, which mean that its real value is still to be had. */
export async function backupNamesOf(kube: KubeReader, { name, namespace }: Ref): Promise<string[]> {
  const backups = await collect(
    kube.listMetadata('Secret', { namespace, labelSelector: `${BACKUP_LABEL}=${backupLabelFor(name)}` }),
  );
  return backups.map((backup) => backup.name ?? '').filter((backup) => !backup.endsWith('-metadata'));
}

export function describeRequest({ metadata, spec, status }: Live<'CertificateSigningRequest'>, aside: string): string {
  const conditions = (status?.conditions ?? []).map(({ type }) => type);
  const request = `The CertificateSigningRequest ${plain(metadata.name)}${aside}`;
  if (conditions.includes('Denied') || conditions.includes('Failed')) return `${request} was denied or has failed.`;
  if (!conditions.includes('Approved')) return `${request} is pending. Someone must approve it; fleetmend never does.`;
  return `${request} is approved but was never issued: nothing signs for ${plain(spec.signerName)}. For a built-in signer, set kube-controller-manager's --cluster-signing-cert-file and --cluster-signing-key-file.`;
}

/** A request from the Secret's namespace, or named after it, that has no certificate yet. */
export async function stuckRequestCause(kube: KubeReader, { name, namespace }: Ref): Promise<string | undefined> {
  const requests = await unlessForbidden(kube.list('CertificateSigningRequest'), []);
  const stuck = requests.find(
    ({ metadata, spec, status }) =>
      !status?.certificate &&
      (spec.username?.startsWith(`system:serviceaccount:${namespace}:`) ||
        [name, namespace].some((part) => `-${metadata.name}-`.includes(`-${part}-`))),
  );
  return stuck && describeRequest(stuck, ', which may be for this Secret,');
}
