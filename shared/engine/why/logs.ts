import type { V1ContainerStatus } from '@kubernetes/client-node';
import { withoutRepeated403 } from '../../findings/messages';
import { LOGS_LABEL } from '../../findings/names';
import { containerStatusesOf, troubleOf, workloadOf } from '../../findings/pods';
import { scan } from '../../findings/scanner';
import type { Origin } from '../../findings/schema';
import { MINUTE, SECOND, timeOf } from '../../util/time';
import { ifReadable } from '../clues/readable';
import type { Pod } from '../clues/workloads';
import { KubeError } from '../kube';
import type { Cluster, LogRequest } from './cluster';
import type { NearReader } from './reader';
import { merged, type Sighting } from './sightings';

// Reads what a pod's containers have said: their termination messages, and the ends of their logs.

/** What a working container logged before this says nothing about the present. */
export const RECENT = 20 * MINUTE;
const MAX_CONTAINERS = 8;

export interface Sources {
  cluster: Cluster;
  reader: NearReader;
  now: number;
}

async function whyNotRead({ kube }: NearReader, { metadata }: Pod): Promise<string | undefined> {
  const [label, name] = [`${LOGS_LABEL}=false`, metadata.namespace ?? ''];
  if (metadata.labels?.[LOGS_LABEL] === 'false')
    return `The log of Pod ${metadata.name} was not read, because it has the label ${label}.`;
  const namespace = await ifReadable(kube.get({ kind: 'Namespace', name }));
  if (!namespace) return `No log was read, because you may not see whether the namespace has the label ${label}.`;
  return namespace.metadata.labels?.[LOGS_LABEL] === 'false'
    ? `No log was read, because the namespace ${name} has the label ${label}.`
    : undefined;
}

async function linesOf({ cluster, reader }: Sources, request: LogRequest): Promise<string[]> {
  try {
    return (await cluster.readLog(request)).split('\n');
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    reader.note(
      error.status === 403
        ? `You may not read the logs of pods in ${request.namespace}.`
        : `The log of the container ${request.container} of Pod ${request.pod} could not be read. ${error.message}`,
    );
    return [];
  }
}

async function saidByContainer(sources: Sources, pod: Pod, status: V1ContainerStatus): Promise<Sighting[]> {
  const { now } = sources;
  const { name: container, state, lastState, ready } = status;
  const { name, namespace = '' } = pod.metadata;
  const serviceAccount = pod.spec?.serviceAccountName || 'default';
  const workload = workloadOf(pod.metadata);
  const origin: Origin = { source: 'pods', namespace, kind: 'Pod', name, serviceAccount, workload, container };
  const sightingsIn = (text: string, at: number, where: string): Sighting[] =>
    scan(text, true).map((found) => ({ ...found, origin, firstSeen: at, lastSeen: at, where }));

  const end = state?.terminated ?? lastState?.terminated;
  const endedAt = timeOf(end?.finishedAt) || now;
  const isLooping = state?.waiting?.reason === 'CrashLoopBackOff';
  // With no readiness probe, a container is ready from each start until its next crash.
  const hasCrashed = end !== undefined && (end.exitCode !== 0 || isLooping) && (!ready || endedAt > now - MINUTE);
  const request = { namespace, pod: name, container };
  const logs = await Promise.all([
    state?.running ? linesOf(sources, { ...request, sinceSeconds: ready ? RECENT / SECOND : undefined }) : [],
    hasCrashed ? linesOf(sources, { ...request, previous: state?.running ? true : undefined }) : [],
  ]);
  const found = withoutRepeated403([
    ...logs.flat().flatMap((line) => {
      const at = Date.parse(line.slice(0, line.indexOf(' '))) || now;
      return sightingsIn(line, at, `The log of Pod ${name}`);
    }),
    ...(hasCrashed ? sightingsIn(end.message ?? '', endedAt, `The termination message of Pod ${name}`) : []),
  ]);
  const isFailing = hasCrashed || (state?.running !== undefined && !ready);
  if (found.length > 0 || !isFailing || !troubleOf(pod)) return merged(found);
  const at = hasCrashed ? endedAt : now;
  return [{ fact: { kind: 'workload-failing' }, origin, firstSeen: at, lastSeen: at, where: `Pod ${name} fails.` }];
}

export async function saidByPod(sources: Sources, pod: Pod): Promise<Sighting[]> {
  const started = containerStatusesOf(pod).filter(
    ({ state, lastState }) => state?.running ?? state?.terminated ?? lastState?.terminated,
  );
  if (started.length === 0 || pod.status?.phase === 'Succeeded') return [];
  const whyNot = await whyNotRead(sources.reader, pod);
  if (whyNot) {
    sources.reader.note(whyNot);
    return [];
  }
  if (started.length > MAX_CONTAINERS)
    sources.reader.note(`The logs of only ${MAX_CONTAINERS} containers of Pod ${pod.metadata.name} were read.`);
  const failingFirst = started.toSorted((a, b) => Number(a.ready) - Number(b.ready)).slice(0, MAX_CONTAINERS);
  return (await Promise.all(failingFirst.map((status) => saidByContainer(sources, pod, status)))).flat();
}
