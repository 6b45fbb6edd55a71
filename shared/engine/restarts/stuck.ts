import { registryOf } from '../../findings/names';
import { containerStatusesOf, troubleOf } from '../../findings/pods';
import { secretUsesOf } from '../../graph/secret-uses';
import { containersOf } from '../clues/readings';
import { isFromDeployer } from '../clues/same-name';
import { currentPodsOf, isSameWorkload, type Pod, type WorkloadPods } from '../clues/workloads';
import type { Evidence, Target } from '../repairs/repair';
import { isCrashLooping, ranOutOfMemory } from './pods';

interface Fault {
  target: Target;
  evidence: Evidence[];
  now: number;
}

/** The registries of the images that a pod has been refused. The kubelet's Event comes some seconds before its status. */
function refusingRegistries(pod: Pod, evidence: Evidence[]): string[] {
  const waiting = containerStatusesOf(pod).filter(({ state }) => /ImagePull/.test(state?.waiting?.reason ?? ''));
  const isJustRefused =
    troubleOf(pod) === 'starting' &&
    evidence.some(({ fact, origin }) => fact.kind === 'pull-refused' && origin.name === pod.metadata.name);
  return containersOf(pod)
    .filter(({ name }) => isJustRefused || waiting.some((status) => status.name === name))
    .map(({ image = '' }) => registryOf(image));
}

function cannotPullBecauseOf({ target, evidence }: Fault, pod: Pod): boolean {
  const registries = refusingRegistries(pod, evidence);
  if (registries.length === 0) return false;
  if (target.kind === 'Secret') return pod.spec?.imagePullSecrets?.some(({ name }) => name === target.name) ?? false;
  return (
    pod.spec?.serviceAccountName === target.name &&
    evidence.some(({ fact }) => fact.kind === 'pull-refused' && (!fact.registry || registries.includes(fact.registry)))
  );
}

/** Whether a crash of this pod may come from the fault, though the pod has not said so. */
function dependsOn({ target, evidence }: Fault, { spec }: Pod): boolean {
  // These faults stop a deployment or a pull, and crash no program.
  if (evidence.every((each) => isFromDeployer(each) || each.fact.kind === 'pull-refused')) return false;
  if (target.kind === 'Secret') return secretUsesOf(spec).some(({ name }) => name === target.name);
  // Workloads that have nothing in common share the default account.
  return target.kind === 'ServiceAccount' && target.name !== 'default' && spec?.serviceAccountName === target.name;
}

function hasReported({ evidence }: Fault, workload: WorkloadPods): boolean {
  const isOwnPod = (name?: string): boolean => workload.pods.some(({ metadata }) => metadata.name === name);
  return evidence.some(
    ({ fact, origin }) =>
      fact.kind !== 'pull-refused' &&
      origin.namespace === workload.namespace &&
      (isSameWorkload(origin.workload, workload) || (origin.kind === 'Pod' && isOwnPod(origin.name))),
  );
}

/**
 * Whether the fault has left a workload with pods that cannot recover by themselves, or only after a long back-off.
 * A pod that waits for a Secret or a volume does not count, because the kubelet soon starts it.
 */
export function isStuckOn(fault: Fault, workload: WorkloadPods): boolean {
  const isReporter = hasReported(fault, workload);
  const isJob = workload.kind.endsWith('Job');
  return currentPodsOf(workload).some((pod) => {
    if (cannotPullBecauseOf(fault, pod)) return true;
    // A controller has replaced a failed pod already, unless it is a Job.
    const isDown =
      troubleOf(pod) === 'failed' ? isJob || workload.kind === 'Pod' : !isJob && isCrashLooping(pod, fault.now);
    return isDown && !ranOutOfMemory(pod) && (isReporter || dependsOn(fault, pod));
  });
}
