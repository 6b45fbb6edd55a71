import type { V1ContainerStatus, V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import { FIELD_FORMS } from './names';

/** The kubelet may take this long to update a mounted file, and a program to notice. */
export const FILE_UPDATE = 3 * 60_000;

/** What a person would call a pod's workload. It is in the pod's namespace. */
export interface Workload {
  kind: string;
  name: string;
}

/** A CronJob names each Job after the minute for which it was scheduled. */
const SCHEDULED_JOB = /-\d{8}$/;

/** Worked out from the pod alone, so that it costs no request. A pod with no controller is its own workload. */
export function workloadOf({ name = '', labels = {}, ownerReferences = [] }: V1ObjectMeta): Workload {
  const owner = ownerReferences.find(({ controller }) => controller);
  // The API server takes any text as an owner's kind and name.
  if (!owner || owner.kind === 'Node' || !FIELD_FORMS.kind.test(owner.kind) || !FIELD_FORMS.objectName.test(owner.name))
    return { kind: 'Pod', name };
  const makers = { Deployment: labels['pod-template-hash'], Rollout: labels['rollouts-pod-template-hash'] };
  for (const [kind, hash] of Object.entries(makers))
    if (owner.kind === 'ReplicaSet' && hash && owner.name.endsWith(`-${hash}`))
      return { kind, name: owner.name.slice(0, -hash.length - 1) };
  if (owner.kind === 'Job' && SCHEDULED_JOB.test(owner.name))
    return { kind: 'CronJob', name: owner.name.replace(SCHEDULED_JOB, '') };
  return { kind: owner.kind, name: owner.name };
}

/** `just-started` is for a pod that has not been ready for long enough to show that a repair has helped. */
export const TROUBLES = [
  'cannot-pull',
  'cannot-start',
  'crashing',
  'failed',
  'starting',
  'unready',
  'just-started',
] as const;
export type Trouble = (typeof TROUBLES)[number];

export const containerStatusesOf = ({ status }: V1Pod): V1ContainerStatus[] => [
  ...(status?.initContainerStatuses ?? []),
  ...(status?.containerStatuses ?? []),
];

export const isReady = ({ status }: V1Pod): boolean =>
  status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;

const hasCrashed = ({ ready, state, lastState }: V1ContainerStatus): boolean =>
  !ready && ((state?.terminated ?? lastState?.terminated)?.exitCode ?? 0) !== 0;

/** Why a pod is not working. Nothing if it is ready, or has run to its end. */
export function troubleOf(pod: V1Pod): Trouble | undefined {
  const phase = pod.status?.phase;
  if (phase === 'Succeeded' || isReady(pod)) return undefined;
  if (phase === 'Failed') return 'failed';
  const statuses = containerStatusesOf(pod);
  const waitsFor = (reason: RegExp): boolean => statuses.some(({ state }) => reason.test(state?.waiting?.reason ?? ''));
  if (waitsFor(/ImagePull/)) return 'cannot-pull';
  if (waitsFor(/^(?:Create|Run)Container(?:Config)?Error$/)) return 'cannot-start';
  if (waitsFor(/^CrashLoopBackOff$/) || statuses.some(hasCrashed)) return 'crashing';
  return phase === 'Running' ? 'unready' : 'starting';
}
