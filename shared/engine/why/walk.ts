import { troubleOf } from '../../findings/pods';
import { placesAt, textIn } from '../../graph/paths';
import { rowOf } from '../../graph/table';
import { counted, plain } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { type Pod, workloadsIn } from '../clues/workloads';
import { type AnyObject, as } from '../graph/references';
import { tableOf } from '../graph/served';
import { activityOf } from '../graph/workloads';
import { describeRef, type KubeReader, type Ref } from '../kube';
import type { Link } from './answer';
import { refTo } from './find';
import { currentAmong, isOwnedBy, newestFirst, podsOf, podsToExamine } from './pods';
import { linkTo } from './tree';
import { describePod, failedConditionsOf, podsWantedBy } from './troubles';

// Walks down from an object to its pods, and notes each object on the way.

const MAX_BRANCHES = 5;
const MAX_BACKENDS = 20;
const INGRESS_BACKENDS = ['spec.defaultBackend.service.name', 'spec.rules[].http.paths[].backend.service.name'];

/** An object that the walk has reached. */
export interface Stop {
  object: AnyObject;
  link: Link;
  /** Set if it lacks pods, or its own status says that it fails. */
  isFailing: boolean;
  /** The controllers between it and its pods. Their Events say why a pod could not be made. */
  makers: (Ref<string> & { uid?: string })[];
  /** Set for a pod whose controller is a stop too, and has the same references. */
  isCopy?: boolean;
  /** What is wrong with it, where only the walk can tell. */
  problems?: string[];
}

const podObject = (pod: Pod): AnyObject => ({ ...pod, apiVersion: 'v1', kind: 'Pod' });

function stopAtPod(object: AnyObject, isCopy: boolean): Stop {
  const pod = as('Pod', object);
  const link = linkTo(refTo(object), { state: describePod(pod) });
  return { object, link, isFailing: troubleOf(pod) !== undefined, makers: [], isCopy };
}

const stopAt = (object: AnyObject, more: Partial<Stop> = {}): Stop => ({
  object,
  link: linkTo(refTo(object)),
  isFailing: failedConditionsOf(object).length > 0,
  makers: [],
  ...more,
});

/** The first stop of each branch becomes a child of the parent. */
function withBranches(parent: Stop, branches: Stop[][]): Stop[] {
  parent.link.children.push(...branches.flatMap(([first]) => first?.link ?? []));
  return [parent, ...branches.flat()];
}

async function walkWorkload(kube: KubeReader, object: AnyObject): Promise<Stop[]> {
  const { pods, makers } = await podsOf(kube, object);
  const stop = stopAt(object, { makers });
  const isJob = object.kind === 'Job';
  if (isJob && activityOf(object) === 'ended' && !stop.isFailing) {
    stop.link.state = 'has completed';
    return [stop];
  }
  if (!pods) return [stop];
  const current = currentAmong(object.kind, pods);
  const wanted = Math.max(podsWantedBy(object), isJob ? 0 : current.length);
  const ready = current.filter((pod) => !troubleOf(pod)).length;
  if (activityOf(object) === 'idle' && current.length === 0) stop.link.state = 'is suspended or scaled to 0';
  else if (isJob) stop.link.state = stop.isFailing ? 'has failed' : 'has not finished';
  else if (wanted > 0) stop.link.state = `${ready} of ${counted(wanted, 'pod')} ready`;
  if (current.length < wanted && !stop.isFailing) {
    stop.isFailing = true;
    stop.problems = [`${describeRef(stop.link)} has ${counted(current.length, 'pod')}, and should have ${wanted}.`];
  }
  if (object.kind === 'Service' && current.length === 0 && as('Service', object).spec?.selector) {
    stop.isFailing = true;
    stop.problems = [`The selector of ${describeRef(stop.link)} matches no pod.`];
  }
  const hasTemplate = rowOf(object, tableOf(kube))?.pods !== undefined;
  return withBranches(
    stop,
    podsToExamine(current).map((pod) => [stopAtPod(podObject(pod), hasTemplate)]),
  );
}

/** A CronJob is judged by its latest Job. While that one runs, the one before it counts too. */
async function walkCronJob(kube: KubeReader, object: AnyObject): Promise<Stop[]> {
  const { namespace, uid } = object.metadata;
  const listed = await ifReadable(kube.list('Job', { namespace }));
  const [latest, earlier] = newestFirst((listed ?? []).filter(({ metadata }) => isOwnedBy(metadata, [uid]))).map(
    (job): AnyObject => ({ ...job, apiVersion: 'batch/v1', kind: 'Job' }),
  );
  const jobs = [latest, latest && activityOf(latest) !== 'ended' ? earlier : undefined].flatMap((job) => job ?? []);
  const stop = stopAt(object);
  if (activityOf(object) === 'idle') stop.link.state = 'is suspended';
  else if (listed && !latest) stop.link.state = 'has no Jobs';
  const branches = await Promise.all(jobs.map((job) => walkWorkload(kube, job)));
  for (const [job] of branches) if (job) job.isCopy = true;
  return withBranches(stop, branches);
}

async function walkIngress(kube: KubeReader, object: AnyObject): Promise<Stop[]> {
  const { namespace } = object.metadata;
  const names = [...new Set(INGRESS_BACKENDS.flatMap((path) => placesAt({ value: object }, path).map(textIn)))];
  const stop = stopAt(object, { problems: [] });
  async function walkBackend(name: string): Promise<Stop[]> {
    const ref = { kind: 'Service', namespace, name } as const;
    const read = await ifReadable(kube.get(ref).then((service) => ({ service })));
    if (read?.service) return walkWorkload(kube, { ...read.service, apiVersion: 'v1', kind: 'Service' });
    stop.link.children.push(linkTo(ref, { state: read ? 'does not exist' : 'could not be read' }));
    if (read) stop.problems?.push(`Its backend, Service ${plain(name)}, does not exist.`);
    stop.isFailing ||= read !== undefined;
    return [];
  }
  if (names.length > MAX_BACKENDS)
    stop.link.state = `only ${MAX_BACKENDS} of its ${names.length} backends were followed`;
  return withBranches(stop, await Promise.all(names.slice(0, MAX_BACKENDS).map(walkBackend)));
}

/** An account's faults show in the pods that run as it. Those that fail are looked at first. */
async function walkAccount(kube: KubeReader, object: AnyObject): Promise<Stop[]> {
  const { namespace = '', name } = object.metadata;
  const workloads = await ifReadable(workloadsIn(kube, namespace, ({ spec }) => spec?.serviceAccountName === name));
  const pods = (workloads ?? []).flatMap((each) => podsToExamine(currentAmong(each.kind, each.pods)).slice(0, 1));
  pods.sort((a, b) => Number(!troubleOf(a)) - Number(!troubleOf(b)));
  const branches = pods.slice(0, MAX_BRANCHES).map((pod) => [stopAtPod(podObject(pod), true)]);
  for (const [stop] of branches) if (stop) stop.link.via = 'runs as it';
  return withBranches(stopAt(object), branches);
}

/** The object itself is the first stop, and its link is the root of the tree. */
export function walk(kube: KubeReader, object: AnyObject): Promise<Stop[]> | Stop[] {
  const row = rowOf(object, tableOf(kube));
  if (object.kind === 'Pod') return [stopAtPod(object, false)];
  if (object.kind === 'CronJob') return walkCronJob(kube, object);
  if (object.kind === 'Ingress') return walkIngress(kube, object);
  if (object.kind === 'ServiceAccount') return walkAccount(kube, object);
  const mayHavePods = !row || row.pods || row.producesMore || object.kind === 'Service';
  return mayHavePods ? walkWorkload(kube, object) : [stopAt(object)];
}
