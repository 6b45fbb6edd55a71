import type { V1IngressServiceBackend } from '@kubernetes/client-node';
import { type Place, placesAt, textAt } from '../../graph/paths';
import { rowOf } from '../../graph/table';
import { counted, distinct, plain, some } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { type Pod, workloadsIn } from '../clues/workloads';
import { type AnyObject, as } from '../graph/references';
import { tableOf } from '../graph/served';
import { activityOf } from '../graph/workloads';
import { describeRef, type KubeReader, type Live, type Ref } from '../kube';
import type { Link } from './answer';
import { refTo } from './find';
import { currentAmong, isOwnedBy, newestFirst, podsOf, podsToExamine, troubleAt } from './pods';
import { linkTo } from './tree';
import { describePod, failedConditionsOf, podsWantedBy } from './troubles';

// Walks down from an object to its pods, and notes each object on the way.

const MAX_BRANCHES = 5;
const MAX_BACKENDS = 20;
const INGRESS_BACKENDS = ['spec.defaultBackend.service', 'spec.rules[].http.paths[].backend.service'];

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

function stopAtPod(object: AnyObject, isCopy: boolean, now: number): Stop {
  const pod = as('Pod', object);
  const link = linkTo(refTo(object), { state: describePod(pod, now) });
  return { object, link, isFailing: troubleAt(pod, now) !== undefined, makers: [], isCopy };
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

async function walkWorkload(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> {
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
  const ready = current.filter((pod) => !troubleAt(pod, now)).length;
  if (activityOf(object) === 'idle' && current.length === 0) stop.link.state = 'is suspended or scaled to 0';
  else if (isJob) stop.link.state = stop.isFailing ? 'has failed' : 'has not finished';
  else if (wanted > 0) stop.link.state = `${ready} of ${counted(wanted, 'pod')} ready`;
  if (current.length < wanted && !stop.isFailing) {
    stop.isFailing = true;
    stop.problems = [`${describeRef(stop.link)} has ${counted(current.length, 'pod')}, and should have ${wanted}.`];
  }
  const hasTemplate = rowOf(object, tableOf(kube))?.pods !== undefined;
  return withBranches(
    stop,
    podsToExamine(current, now).map((pod) => [stopAtPod(podObject(pod), hasTemplate, now)]),
  );
}

/** A CronJob is judged by its latest Job. While that one runs, the one before it counts too. */
async function walkCronJob(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> {
  const { namespace, uid } = object.metadata;
  const listed = await ifReadable(kube.list('Job', { namespace }));
  const [latest, earlier] = newestFirst((listed ?? []).filter(({ metadata }) => isOwnedBy(metadata, [uid]))).map(
    (job): AnyObject => ({ ...job, apiVersion: 'batch/v1', kind: 'Job' }),
  );
  const jobs = [latest, latest && activityOf(latest) !== 'ended' ? earlier : undefined].flatMap((job) => job ?? []);
  const stop = stopAt(object);
  if (activityOf(object) === 'idle') stop.link.state = 'is suspended';
  else if (listed && !latest) stop.link.state = 'has no Jobs';
  const branches = await Promise.all(jobs.map((job) => walkWorkload(kube, job, now)));
  for (const [job] of branches) if (job) job.isCopy = true;
  return withBranches(stop, branches);
}

/** A Service that has no pods is followed to the workloads that should have made them. */
async function walkService(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> {
  const stops = await walkWorkload(kube, object, now);
  const labels = Object.entries(as('Service', object).spec?.selector ?? {});
  const { pods } = await podsOf(kube, object);
  if (labels.length === 0 || pods?.length !== 0) return stops;
  const lists = (['Deployment', 'StatefulSet', 'DaemonSet'] as const).map(async (kind) => {
    const listed = (await ifReadable(kube.list(kind, { namespace: object.metadata.namespace }))) ?? [];
    return listed
      .filter(({ spec }) => labels.every(([label, value]) => spec?.template.metadata?.labels?.[label] === value))
      .map((each) => ({ ...each, kind, apiVersion: 'apps/v1' }));
  });
  const workloads = (await Promise.all(lists)).flat().slice(0, MAX_BRANCHES);
  const selector = plain(labels.map((label) => label.join('=')).join(','));
  const problem = `Service ${object.metadata.name} selects no pod. Its selector is ${selector}.`;
  const stop = stopAt(object, { isFailing: true, problems: [problem] });
  return withBranches(stop, await Promise.all(workloads.map((each) => walkWorkload(kube, each, now))));
}

/** The ports that an Ingress's backends ask of a Service, and that it lacks. An ExternalName Service needs to list none. */
function portsLackedBy({ metadata, spec }: Live<'Service'>, backends: Place[]): string[] {
  if (spec?.type === 'ExternalName') return [];
  const ports = (spec?.ports ?? []).flatMap(({ name, port }) => [name, port]);
  const asked = backends
    .map(({ value }) => value as V1IngressServiceBackend)
    .flatMap(({ name, port }) => (name === metadata.name ? (port?.number ?? port?.name ?? []) : []));
  return distinct(asked.filter((port) => !ports.includes(port))).map((port) => plain(String(port)));
}

async function walkIngress(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> {
  const { namespace } = object.metadata;
  const backends = INGRESS_BACKENDS.flatMap((path) => placesAt({ value: object }, path));
  // For the AWS load balancer controller, a backend with this port is an action and not a Service.
  const services = backends.filter((each) => textAt(each, 'port.name') !== 'use-annotation');
  const names = [...new Set(services.flatMap((each) => textAt(each, 'name') ?? []))];
  const stop = stopAt(object, { problems: [] });
  async function walkBackend(name: string): Promise<Stop[]> {
    const ref = { kind: 'Service', namespace, name } as const;
    const read = await ifReadable(kube.get(ref).then((service) => ({ service })));
    if (read?.service) {
      const lacked = portsLackedBy(read.service, services);
      if (lacked.length > 0) stop.problems?.push(`Its backend, Service ${plain(name)}, has no port ${some(lacked)}.`);
      stop.isFailing ||= lacked.length > 0;
      return walkService(kube, { ...read.service, apiVersion: 'v1', kind: 'Service' }, now);
    }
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
async function walkAccount(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> {
  const { namespace = '', name } = object.metadata;
  const workloads = await ifReadable(workloadsIn(kube, namespace, ({ spec }) => spec?.serviceAccountName === name));
  const pods = (workloads ?? []).flatMap((each) => podsToExamine(currentAmong(each.kind, each.pods), now).slice(0, 1));
  pods.sort((a, b) => Number(!troubleAt(a, now)) - Number(!troubleAt(b, now)));
  const branches = pods.slice(0, MAX_BRANCHES).map((pod) => [stopAtPod(podObject(pod), true, now)]);
  for (const [stop] of branches) if (stop) stop.link.via = 'runs as it';
  return withBranches(stopAt(object), branches);
}

/** The object itself is the first stop, and its link is the root of the tree. */
export function walk(kube: KubeReader, object: AnyObject, now: number): Promise<Stop[]> | Stop[] {
  const row = rowOf(object, tableOf(kube));
  if (object.kind === 'Pod') return [stopAtPod(object, false, now)];
  if (object.kind === 'CronJob') return walkCronJob(kube, object, now);
  if (object.kind === 'Ingress') return walkIngress(kube, object, now);
  if (object.kind === 'ServiceAccount') return walkAccount(kube, object, now);
  if (object.kind === 'Service' && object.apiVersion === 'v1') return walkService(kube, object, now);
  const mayHavePods = !row || row.pods || row.producesMore;
  return mayHavePods ? walkWorkload(kube, object, now) : [stopAt(object)];
}
