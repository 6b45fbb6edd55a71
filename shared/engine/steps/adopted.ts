import { inItsRelease } from '../clues/helm';
import { deployerOf } from '../clues/ownership';
import { Refusal } from '../errors';
import type { KubeReader, Metadata, Ref } from '../kube';
import type { RetypeStep } from './plan';
import type { StepState } from './step';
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
  if (!isAdoptable(metadata)) return deployerOf(metadata) !== undefined;
  // Helm's marks on these are fleetmend's own doing. Flux's label is not.
  if (metadata.labels?.['helm.toolkit.fluxcd.io/name']) return true;
  const { deployed, newest } = await inItsRelease(kube, ref, metadata);
  return Boolean(deployed?.holds || newest?.holds);
}

/** Whether the manifest or chart that a retyped Secret comes from now gives the new type. */
export async function declaresNewType(
  kube: KubeReader,
  { ref, to }: RetypeStep,
  { typeDisowned }: StepState,
  metadata: Metadata,
): Promise<boolean> {
  if (metadata.annotations?.[LAST_APPLIED]?.includes(`"type":"${to}"`)) return true;
  const appliesType = othersEntries(metadata).some(
    ({ operation, fieldsV1 = {} }) => operation === 'Apply' && 'f:type' in fieldsV1,
  );
  if (typeDisowned && appliesType) return true;
  return (await inItsRelease(kube, ref, metadata)).deployed?.type === to;
}
