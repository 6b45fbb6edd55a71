import type { V1LabelSelector } from '@kubernetes/client-node';
import { containerStatusesOf, type Trouble, troubleOf } from '../../findings/pods';
import { timeOf } from '../../util/time';
import { ifReadable } from '../clues/readable';
import { currentPodsOf, isBetweenCrashes, type Pod } from '../clues/workloads';
import { type AnyObject, isFields } from '../graph/references';
import { collect, type KubeReader, type Metadata, type Ref } from '../kube';

// Finds the pods of an object.

/** How many of a workload's pods are looked at closely. */
const MAX_EXAMINED = 3;
/** These make their pods themselves. */
const POD_MAKERS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'];
/** What an operator may make for a custom resource. Owners come before what they make. */
const MADE_BY_OPERATORS = ['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'ReplicaSet'];

export function troubleAt(pod: Pod, now: number): Trouble | undefined {
  const hasJustCrashed = containerStatusesOf(pod).some((status) => isBetweenCrashes(status, now));
  return troubleOf(pod) ?? (hasJustCrashed ? 'just-started' : undefined);
}

export const newestFirst = <T extends { metadata: Metadata }>(objects: T[]): T[] =>
  objects.toSorted((a, b) => timeOf(b.metadata.creationTimestamp) - timeOf(a.metadata.creationTimestamp));

export const isOwnedBy = ({ ownerReferences = [] }: Metadata, uids: (string | undefined)[]): boolean =>
  ownerReferences.some(({ uid }) => uids.includes(uid));

/** A Service and a ReplicationController have plain labels where the others have a selector. */
export function selectorOf({ spec }: AnyObject): string | undefined {
  const selector = isFields(spec) && isFields(spec.selector) ? spec.selector : {};
  const isPlain = Object.values(selector).every((value) => typeof value === 'string');
  const { matchLabels = {}, matchExpressions = [] } = (
    isPlain ? { matchLabels: selector } : selector
  ) as V1LabelSelector;
  const terms = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...Object.entries(matchLabels).map((label) => label.join('=')), ...terms].join() || undefined;
}

export interface OwnPods {
  /** The newest comes first. Nothing if they could not be read. */
  pods?: Pod[];
  /** The controllers between the object and its pods. */
  makers: (Ref<string> & { uid?: string })[];
}

export const livingPods = (pods: Pod[]): Pod[] =>
  newestFirst(pods.filter(({ metadata }) => !metadata.deletionTimestamp));

/** The pods that an object owns, itself or through other controllers. A Service has those that it selects. */
export async function podsOf(kube: KubeReader, object: AnyObject): Promise<OwnPods> {
  const { kind, apiVersion, metadata } = object;
  const isService = kind === 'Service' && apiVersion === 'v1';
  const isDirect = isService || POD_MAKERS.includes(kind);
  const usesReplicaSets = kind === 'Deployment' || kind === 'Rollout';
  const between = isDirect ? [] : usesReplicaSets ? ['ReplicaSet'] : MADE_BY_OPERATORS;
  // In any other custom kind, a selector may mean anything.
  const labelSelector = isDirect || usesReplicaSets ? selectorOf(object) : undefined;
  const options = { namespace: metadata.namespace, labelSelector };
  if (!metadata.namespace || (isService && !labelSelector)) return { pods: [], makers: [] };

  const [all, ...lists] = await Promise.all([
    ifReadable(kube.list('Pod', options)),
    ...between.map((each) => ifReadable(collect(kube.listMetadata(each, options)))),
  ]);
  const makers: OwnPods['makers'] = [];
  const uids = (): (string | undefined)[] => [metadata.uid, ...makers.map(({ uid }) => uid)];
  for (const [at, list = []] of lists.entries())
    for (const { namespace, name = '', uid } of list.filter((each) => isOwnedBy(each, uids())))
      makers.push({ kind: between[at] ?? '', namespace, name, uid });
  // Without its ReplicaSets, a Deployment's selector is all there is to go by.
  const isSelected = isService || (usesReplicaSets && labelSelector !== undefined && !lists[0]);
  const owners = uids();
  return { pods: all && livingPods(all.filter((pod) => isSelected || isOwnedBy(pod.metadata, owners))), makers };
}

/** The pods that show how an object is doing now. A Job that has succeeded is not judged by its earlier tries. */
export function currentAmong(kind: string, pods: Pod[]): Pod[] {
  if (kind !== 'Job') return currentPodsOf({ kind, namespace: '', name: '', pods });
  const alive = pods.filter(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded');
  const [newest] = pods;
  const failed = newest?.status?.phase === 'Succeeded' ? [] : pods.filter((pod) => troubleOf(pod) === 'failed');
  return alive.length > 0 ? [...alive, ...failed.slice(0, 1)] : pods.slice(0, 1);
}

/** One pod for each way of failing. Then the oldest, which may hold an old value or be the leader, and the newest. */
export function podsToExamine(pods: Pod[], now: number): Pod[] {
  const trouble = (pod: Pod): Trouble | undefined => troubleAt(pod, now);
  const failing = pods.filter(trouble);
  const ofEachKind = failing.filter((pod, at) => failing.findIndex((each) => trouble(each) === trouble(pod)) === at);
  const working = pods.filter((pod) => !trouble(pod));
  const others = failing.length > 0 ? working.slice(-1) : [...working.slice(-1), ...working];
  return [...new Set([...ofEachKind, ...others])].slice(0, MAX_EXAMINED);
}
