import type { V1OwnerReference, V1PodSpec } from '@kubernetes/client-node';
import { PROTECTED_NAMESPACES } from '../../findings/names';
import { containerStatusesOf, isReady, troubleOf } from '../../findings/pods';
import { matchesGlob } from '../../util/text';
import { MINUTE } from '../../util/time';
import { isBetweenCrashes, type Pod } from '../clues/workloads';
import type { KubeReader } from '../kube';

/** The controllers that are certain to make a new pod for one that is evicted, with their API versions. */
const REPLACING_CONTROLLERS: Partial<Record<string, string>> = {
  ReplicaSet: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  ReplicationController: 'v1',
};

/** A container with no readiness probe is ready between two crashes. For this long, that does not count as a recovery. */
const BETWEEN_CRASHES = 2 * MINUTE;

export const controllerOf = ({ metadata }: Pod): V1OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

export const isReplaceable = (pod: Pod): boolean => Object.hasOwn(REPLACING_CONTROLLERS, controllerOf(pod)?.kind ?? '');

export const hasEnded = ({ status }: Pod): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const restartsOf = (pod: Pod): number =>
  containerStatusesOf(pod).reduce((sum, { restartCount }) => sum + restartCount, 0);

/** It gives the same answer at every point of the loop: waiting, running and just ended. */
export const isCrashLooping = (pod: Pod, now: number): boolean =>
  troubleOf(pod) === 'crashing' ||
  containerStatusesOf(pod).some((status) => status.restartCount > 1 && isBetweenCrashes(status, now, BETWEEN_CRASHES));

export const isServing = (pod: Pod, now: number): boolean => isReady(pod) && !isCrashLooping(pod, now);

export const ranOutOfMemory = (pod: Pod): boolean =>
  containerStatusesOf(pod).some(
    ({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.reason === 'OOMKilled',
  );

export interface Controller {
  /** How many pods it keeps. */
  wanted: number;
  /** Set if a pod gets its newest template only by being replaced. */
  updatesOnDelete: boolean;
  annotations?: Record<string, string>;
  template?: V1PodSpec;
}

interface ControllerFields {
  spec?: { replicas?: number; updateStrategy?: { type?: string }; template?: { spec?: V1PodSpec } };
  status?: { desiredNumberScheduled?: number };
}

/** Nothing if it is gone, is being deleted, or is of a kind that may not replace a pod. */
export async function readController(
  kube: KubeReader,
  namespace: string,
  { kind = '', name = '', uid }: Partial<V1OwnerReference> = {},
): Promise<Controller | undefined> {
  const apiVersion = REPLACING_CONTROLLERS[kind];
  // Only a kind that the client does not know needs its version.
  const live = apiVersion && (await kube.get({ kind, namespace, name, ...(apiVersion === 'v1' && { apiVersion }) }));
  if (!live || live.metadata.uid !== uid || live.metadata.deletionTimestamp) return undefined;
  const { spec, status } = live as ControllerFields;
  return {
    wanted: spec?.replicas ?? status?.desiredNumberScheduled ?? 0,
    updatesOnDelete: spec?.updateStrategy?.type === 'OnDelete',
    annotations: live.metadata.annotations,
    template: spec?.template?.spec,
  };
}

export const isProtected = (namespace: string): boolean =>
  PROTECTED_NAMESPACES.some((pattern) => matchesGlob(pattern, namespace));
