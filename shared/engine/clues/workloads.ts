import type { V1ContainerStatus } from '@kubernetes/client-node';
import { type Trouble, troubleOf, type Workload, workloadOf } from '../../findings/pods';
import { MINUTE, timeOf } from '../../util/time';
import { collect, hasStatus, type KubeReader, type Live } from '../kube';

export type Pod = Live<'Pod'>;

/** The kinds that "kubectl rollout restart" takes. */
export const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** How many workloads one incident lists. */
export const MAX_WORKLOADS = 50;

/** A workload, and the pods of it that were asked for. The newest pod comes first. */
export interface WorkloadPods extends Workload {
  namespace: string;
  pods: Pod[];
}

/** How a workload is doing. */
export interface WorkloadState extends Workload {
  namespace: string;
  pods: number;
  /** Those that are ready, or have run to their end. */
  working: number;
  /** Of the newest pod that is not working. */
  trouble?: Trouble;
}

/** With no readiness probe, a container counts as ready from each start until its next crash. */
export const isBetweenCrashes = ({ state, lastState }: V1ContainerStatus, now: number, within = MINUTE): boolean =>
  Boolean(lastState?.terminated?.exitCode) && timeOf(state?.running?.startedAt) > now - within;

export const isSameWorkload = (a: Workload | undefined, b: Workload | undefined): boolean =>
  a !== undefined && a.kind === b?.kind && a.name === b.name;

/** Inspections share one list of a namespace's pods. If that is too large to hold, each keeps only the pods that it wants. */
async function podsIn(kube: KubeReader, namespace: string, keep: (pod: Pod) => boolean): Promise<Pod[]> {
  const stream = (): AsyncIterable<Pod> => kube.stream('Pod', { namespace });
  const all = await kube
    .share?.(`pods in ${namespace}`, () => collect(stream()))
    .catch((error) => (hasStatus(error, 413) ? undefined : Promise.reject(error)));
  return all?.filter(keep) ?? collect(stream(), keep);
}

/** The pods of a namespace that `keep` accepts, by workload. Pods that are being deleted are left out. */
export async function workloadsIn(
  kube: KubeReader,
  namespace: string,
  keep: (pod: Pod) => boolean,
): Promise<WorkloadPods[]> {
  const pods = await podsIn(kube, namespace, (pod) => !pod.metadata.deletionTimestamp && keep(pod));
  pods.sort((a, b) => timeOf(b.metadata.creationTimestamp) - timeOf(a.metadata.creationTimestamp));
  const workloads = new Map<string, WorkloadPods>();
  for (const pod of pods) {
    const workload = workloadOf(pod.metadata);
    const key = `${workload.name} ${workload.kind}`;
    const known = workloads.get(key) ?? { ...workload, namespace, pods: [] };
    known.pods.push(pod);
    workloads.set(key, known);
  }
  return [...workloads].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, workload]) => workload);
}

/** Those of some workloads that have pods, with all of their pods. */
export async function workloadsAmong(
  kube: KubeReader,
  namespace: string | undefined,
  wanted: (Workload | undefined)[],
): Promise<WorkloadPods[]> {
  const isWanted = ({ metadata }: Pod): boolean => wanted.some((each) => isSameWorkload(each, workloadOf(metadata)));
  return namespace ? (await workloadsIn(kube, namespace, isWanted)).slice(0, MAX_WORKLOADS) : [];
}

/** The pods that show how a workload is doing now. A Job keeps its failed pods, and a controller its evicted ones. */
export function currentPodsOf({ kind, pods }: WorkloadPods): Pod[] {
  const alive = pods.filter(({ status }) => status?.phase !== 'Failed');
  return kind.endsWith('Job') || alive.length === 0 ? pods.slice(0, 1) : alive;
}

export function stateOf(workload: WorkloadPods): WorkloadState {
  const { kind, namespace, name } = workload;
  const pods = currentPodsOf(workload);
  const troubles = pods.flatMap((pod) => troubleOf(pod) ?? []);
  return { kind, namespace, name, pods: pods.length, working: pods.length - troubles.length, trouble: troubles[0] };
}

export const TROUBLE_WORDS: Record<Trouble, string> = {
  'cannot-pull': 'cannot pull its image',
  'cannot-start': 'cannot start its container',
  crashing: 'keeps crashing',
  failed: 'has failed',
  starting: 'has not started',
  unready: 'runs, but is not ready',
  'just-started': 'has only just started',
};

/** Such as "Deployment api: 2 of 3 pods are ready, and the newest of the others keeps crashing." */
export function describeState({ kind, name, pods, working, trouble }: WorkloadState): string {
  const isJob = kind.endsWith('Job');
  if (pods === 0) return `${kind} ${name} has no pods.`;
  if (pods === 1 && (trouble || isJob))
    return `${kind} ${name}: its ${isJob ? 'last ' : ''}pod ${trouble ? TROUBLE_WORDS[trouble] : 'is working'}.`;
  const rest = trouble ? `, and the newest${working > 0 ? ' of the others' : ''} ${TROUBLE_WORDS[trouble]}` : '';
  return `${kind} ${name}: ${working} of ${pods} ${pods === 1 ? 'pod is' : 'pods are'} ready${rest}.`;
}
