import { Refusal } from '../errors';
import type { KubeReader, Metadata, Ref } from '../kube';
import { deployerOf } from '../repairs/ownership';
import { isHeldByRelease } from './helm';
import { isAdoptable, isOwn } from './step';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** A step is not taken back, because its object has an owner now. */
export class Adopted extends Refusal {}

export const othersEntries = ({ managedFields = [] }: Metadata): NonNullable<Metadata['managedFields']> =>
  managedFields.filter(({ manager = '' }) => !/^(?:fleetmend|openshift)/.test(manager));

/** Whoever applies only a label to a Secret will not renew it. */
function isAppliedByOthers({ kind }: Ref, metadata: Metadata): boolean {
  const applies = othersEntries(metadata).filter(({ operation }) => operation === 'Apply');
  const lastApplied = metadata.annotations?.[LAST_APPLIED];
  if (kind !== 'Secret') return applies.length > 0 || lastApplied !== undefined;
  return (
    applies.some(({ fieldsV1 = {} }) => Object.keys(fieldsV1).some((field) => field !== 'f:metadata')) ||
    /"(?:data|stringData|type)":/.test(lastApplied ?? '')
  );
}

/** Whether something that will write it again has taken over an object that fleetmend made. An edit is not that. */
export async function isAdopted(kube: KubeReader, ref: Ref, metadata: Metadata): Promise<boolean> {
  if (!isOwn(metadata) || isAppliedByOthers(ref, metadata)) return true;
  if (metadata.ownerReferences?.some(({ controller }) => controller)) return true;
  // Helm's marks on these are fleetmend's own doing.
  return isAdoptable(metadata) ? isHeldByRelease(kube, ref, metadata) : deployerOf(metadata) !== undefined;
}
