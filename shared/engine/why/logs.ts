import { posix } from 'node:path';
import type { V1ContainerStatus } from '@kubernetes/client-node';
import { withoutRepeated403 } from '../../findings/messages';
import { LOGS_LABEL } from '../../findings/names';
import { containerStatusesOf, workloadOf } from '../../findings/pods';
import { scan } from '../../findings/scanner';
import type { Origin } from '../../findings/schema';
import { secretFoldersOf } from '../../graph/secret-uses';
import { MINUTE, SECOND, timeOf } from '../../util/time';
import { ifReadable } from '../clues/readable';
import { isBetweenCrashes, type Pod } from '../clues/workloads';
import { hasStatus, KubeError } from '../kube';
import type { Cluster, LogRequest } from './cluster';
import type { NearReader } from './reader';
import { merged, type Sighting } from './sightings';

// Reads what a pod's containers have said: their termination messages, and the ends of their logs.

/** What a working container logged before this says nothing about the present. */
export const RECENT = 20 * MINUTE;
const MAX_CONTAINERS = 8;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT/;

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

/** Nothing if the kubelet no longer has that log. It then answers with an error, or with words of its own. */
async function readLines({ cluster }: Sources, request: LogRequest): Promise<string[] | undefined> {
  const text = await cluster
    .readLog(request)
    .catch((error) => (hasStatus(error, 400) || hasStatus(error, 404) ? undefined : Promise.reject(error)));
  return text === '' || TIMESTAMP.test(text ?? '') ? text?.split('\n') : undefined;
}

async function linesOf(sources: Sources, request: LogRequest): Promise<string[]> {
  const log = `The log of the container ${request.container} of Pod ${request.pod}`;
  try {
    // The container may have started again since its status was read, and its log is then the other one.
    const other = { ...request, previous: request.previous ? undefined : (true as const) };
    const lines = (await readLines(sources, request)) ?? (await readLines(sources, other));
    if (!lines) sources.reader.note(`${log} is no longer on its node.`);
    return lines ?? [];
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    const forbidden = `You may not read the logs of pods in ${request.namespace}.`;
    sources.reader.note(error.status === 403 ? forbidden : `${log} could not be read. ${error.message}`);
    return [];
  }
}

/** A program can miss any file. That concerns a Secret only if the file would be in a Secret's folder. */
const isAboutOtherFile = ({ fact }: Sighting, { spec }: Pod): boolean =>
  fact.kind === 'workload-failing' &&
  fact.file !== undefined &&
  !secretFoldersOf(spec).some(({ folder }) => folder === posix.dirname(fact.file ?? ''));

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
  const hasCrashed =
    end !== undefined && (end.exitCode !== 0 || isLooping) && (!ready || isBetweenCrashes(status, now));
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
  ]).filter((sighting) => !isAboutOtherFile(sighting, pod));
  const isFailing = hasCrashed || (state?.running !== undefined && !ready);
  if (found.length > 0 || !isFailing) return merged(found);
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
