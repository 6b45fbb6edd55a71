import { type JsonPatch, type Kube, type Metadata, patchUnchanged, type Ref } from '../../../kube';

/**
 * This finalizer keeps a deleted Secret in place until fleetmend is ready to create it again. Without it, the Secret
 * would vanish whenever the garbage collector got to it, along with anything that was written to it in the meantime.
 */
export const HOLD_FINALIZER = 'fleetmend.io/being-replaced';

export const isHeld = ({ finalizers = [] }: Metadata): boolean => finalizers.includes(HOLD_FINALIZER);

export const otherFinalizers = ({ finalizers = [] }: Metadata): string[] =>
  finalizers.filter((finalizer) => finalizer !== HOLD_FINALIZER);

export const settingFinalizers = (finalizers: string[]): JsonPatch => [
  { op: 'add', path: '/metadata/finalizers', value: finalizers },
];

/** Fails with 409 if the Secret has changed since it was read. */
export const addHold = (kube: Kube, ref: Ref, metadata: Metadata): Promise<Metadata> =>
  patchUnchanged(kube, ref, metadata, ...settingFinalizers([HOLD_FINALIZER]));

/** Fails with 409 if the Secret has changed since it was read. A Secret that is marked for deletion goes with this call. */
export const removeHold = (kube: Kube, ref: Ref, metadata: Metadata): Promise<Metadata> =>
  patchUnchanged(kube, ref, metadata, ...settingFinalizers(otherFinalizers(metadata)));

/** The metadata as it was before fleetmend began to replace the Secret. */
export function withoutHold<M extends Metadata>(metadata: M): M {
  const managedFields = metadata.managedFields?.filter(
    ({ manager, fieldsV1 }) => manager !== 'fleetmend' || Object.keys(fieldsV1).some((field) => field !== 'f:metadata'),
  );
  const deletion = { finalizers: undefined, deletionTimestamp: undefined, deletionGracePeriodSeconds: undefined };
  return { ...metadata, ...deletion, managedFields };
}
