import { LAST_APPLIED } from '../../findings/names';
import { inItsRelease } from '../clues/helm';
import { deployerOf } from '../clues/ownership';
import { Refusal } from '../errors';
import type { KubeReader, Metadata, Ref } from '../kube';
import { isAdoptable, isOwn } from './step';

type Fields = Record<string, Record<string, unknown> | undefined>;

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

/** Whether someone else's manifest lists a Secret on an account. `isOwned` looks among the fields that they apply. */
export const isListedByOwner = (metadata: Metadata, secret: string, isOwned: (fields: Fields) => unknown): boolean =>
  metadata.annotations?.[LAST_APPLIED]?.includes(`{"name":"${secret}"}`) ||
  othersEntries(metadata).some(({ operation, fieldsV1 = {} }) => operation === 'Apply' && isOwned(fieldsV1));
