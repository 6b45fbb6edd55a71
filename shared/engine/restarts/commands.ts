import type { Workload } from '../../findings/pods';
import { plain } from '../../util/text';
import { nameOrBlank } from '../clues/advice';
import type { Pod, WorkloadPods } from '../clues/workloads';
import { ROLLING_KINDS } from '../clues/workloads';
import { controllerOf, hasEnded, isReplaceable } from './pods';

// How a person replaces pods where fleetmend may not. A command is in quotes, or else ends its text.

const MAX_NAMED_PODS = 20;

/** A Job's copy must not have the selector and labels that tie the original to its pods. */
const JOB_LABELS = ['controller-uid', 'job-name'].flatMap((label) => [label, `batch.kubernetes.io/${label}`]);

/** For pods that a controller makes again. Pods that may be serving are replaced one at a time. */
export function howToRestart(
  { kind, namespace, name }: Workload & { namespace: string },
  pods: string[],
  mayBeServing: boolean,
): string {
  const workload = `${kind} ${plain(name)}`;
  if (mayBeServing && ROLLING_KINDS.includes(kind))
    return `To replace the pods of ${workload}, run "kubectl rollout restart ${kind.toLowerCase()}/${nameOrBlank(name, 'NAME')} -n ${namespace}".${kind === 'Deployment' ? '' : ' If its update strategy is OnDelete, delete the pods in turn instead.'}`;
  const names = pods.slice(0, mayBeServing ? 1 : MAX_NAMED_PODS).map((pod) => nameOrBlank(pod, 'POD'));
  const start =
    names.length < pods.length
      ? `Replace the pods of ${workload} in turn, and wait for the new ones each time. To begin, run`
      : `To replace the pods of ${workload}, run`;
  return `${start} "kubectl delete pod ${names.join(' ')} -n ${namespace}".`;
}

function howToRecreate({ metadata: { name, namespace, uid } }: Pod): string {
  const file = `${name.slice(0, 200)}-${uid.slice(0, 8)}.yaml`;
  const save = `(set -C; kubectl get pod ${name} -n ${namespace} -o yaml > ${file})`;
  return `Nothing is certain to make Pod ${name} again. To save it and create it anew, run: ${save} && kubectl replace --force -f ${file}`;
}

function howToRunAgain({ kind, namespace, name }: WorkloadPods, { metadata }: Pod): string {
  const original = nameOrBlank(name, 'NAME');
  const copy = `${original === name ? name.slice(0, 50).replace(/[.-]+$/, '') : 'job'}-${metadata.uid.slice(0, 5)}`;
  if (kind === 'CronJob')
    return `To run CronJob ${plain(name)} before its next turn, run: kubectl create job ${copy} --from=cronjob/${original} -n ${namespace}`;
  const labels = Object.fromEntries(JOB_LABELS.map((label) => [label, null]));
  const patch = JSON.stringify({
    metadata: { name: copy, labels: null, annotations: null, ownerReferences: null },
    spec: { selector: null, manualSelector: null, template: { metadata: { labels } } },
  });
  return `A Job that has failed for good does not start again. To start a copy of Job ${plain(name)}, run: kubectl patch job ${original} -n ${namespace} --dry-run=client --type=merge -p '${patch}' -o json | kubectl create -f -`;
}

/** For the pods of any workload. */
export function howToRestartByHand(workload: WorkloadPods, mayBeServing: boolean): string {
  const [pod] = workload.pods;
  if (!pod) return '';
  const names = workload.pods.map(({ metadata }) => metadata.name);
  if (isReplaceable(pod)) return howToRestart(workload, names, mayBeServing);
  const { kind } = controllerOf(pod) ?? {};
  if (kind === 'Node')
    return `Pod ${pod.metadata.name} is a static pod. On its node, move its manifest out of the kubelet's folder, wait until the pod has stopped, and move it back.`;
  if (!kind) return howToRecreate(pod);
  if (kind !== 'Job')
    return `fleetmend does not know whether ${plain(kind)} ${plain(workload.name)} makes a deleted pod again. Restart Pod ${pod.metadata.name} through that.`;
  return hasEnded(pod)
    ? howToRunAgain(workload, pod)
    : `A Job counts a deleted pod as a failure, so check that its backoffLimit allows one more. ${howToRestart(workload, names, false)}`;
}
