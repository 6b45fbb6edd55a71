import type { V1ContainerStatus } from '@kubernetes/client-node';
import { withoutCredentials, wordsIn } from '../../findings/credential-like';
import { containerStatusesOf, type Trouble } from '../../findings/pods';
import { placesAt, textAt } from '../../graph/paths';
import type { Condition } from '../../graph/producers';
import { counted, cut, plain } from '../../util/text';
import { nameOrBlank } from '../clues/advice';
import { isBetweenCrashes, type Pod, TROUBLE_WORDS } from '../clues/workloads';
import type { AnyObject } from '../graph/references';
import { activityOf } from '../graph/workloads';
import { describeRef, type Live } from '../kube';
import { troubleAt } from './pods';

// Says what is seen of a failure, whatever its cause. It never quotes a program, because a program can print a value.

const MAX_MESSAGE = 400;
/** Kubernetes writes the messages that go with these reasons. Any other may quote a program or a variable. */
const QUOTED_REASONS =
  /^(?:Unschedulable|SchedulingGated|Evicted|Failed(?:Scheduling|Create|Mount|AttachVolume|CreatePodSandBox)|Err\w*Image\w*|ImagePullBackOff|InvalidImageName|CreateContainerConfigError|\w*DeadlineExceeded|BackoffLimitExceeded)$/;
const BAD_IF_TRUE = ['Failed', 'ReplicaFailure', 'Stalled', 'Degraded'];
const BAD_IF_FALSE = ['Ready', 'Synced', 'Accepted', 'Programmed', 'ResolvedRefs'];
const CONDITION_LISTS = ['status.conditions[]', 'status.listeners[].conditions[]', 'status.parents[].conditions[]'];

const POD_STATES: Record<Trouble, string> = {
  ...TROUBLE_WORDS,
  'just-started': 'has just started again after a crash',
};

export function describePod(pod: Pod, now: number): string {
  const trouble = troubleAt(pod, now);
  return trouble ? POD_STATES[trouble] : pod.status?.phase === 'Succeeded' ? 'has completed' : 'ready';
}

export function podsWantedBy(object: AnyObject): number {
  if (object.kind === 'Job') return Number(!['idle', 'ended'].includes(activityOf(object)));
  const isCounted = /^(?:apps\/)?v1$/.test(object.apiVersion) || object.kind === 'Rollout';
  const path = object.kind === 'DaemonSet' ? 'status.desiredNumberScheduled' : 'spec.replicas';
  return isCounted ? Number(placesAt({ value: object }, path)[0]?.value ?? 0) : 0;
}

export function failedConditionsOf(object: AnyObject): Condition[] {
  if (object.kind === 'Pod') return [];
  return CONDITION_LISTS.flatMap((path) => placesAt({ value: object }, path))
    .map((place) => {
      const [type = '', status, reason, message] = ['type', 'status', 'reason', 'message'].map((field) =>
        textAt(place, field),
      );
      return { type, status, reason, message };
    })
    .filter(
      ({ type, status, reason }) =>
        (status === 'True' && BAD_IF_TRUE.includes(type)) ||
        (status === 'False' && (BAD_IF_FALSE.includes(type) || reason === 'ProgressDeadlineExceeded')),
    );
}

/** A reason, and its message if that is safe to show. `names` are words that are known not to be values. */
function reasonOf({ reason = 'no reason given', message }: Condition, names: string[]): string {
  if (!message || !QUOTED_REASONS.test(reason)) return `${plain(reason)}.`;
  return `${reason}: ${cut(withoutCredentials(message.trim(), names), MAX_MESSAGE).replace(/\.?$/, '.')}`;
}

function describeContainer(status: V1ContainerStatus, pod: Pod, names: string[], now: number): string[] {
  const { name, state, lastState, restartCount, ready } = status;
  const container = `The container ${name} of Pod ${pod.metadata.name}`;
  const end = state?.terminated ?? lastState?.terminated;
  const isLooping = state?.waiting?.reason === 'CrashLoopBackOff';
  if (
    (ready && !isBetweenCrashes(status, now)) ||
    (state?.terminated?.exitCode === 0 && pod.status?.phase !== 'Running')
  )
    return [];
  if (state?.waiting && !isLooping)
    return /^(?:ContainerCreating|PodInitializing)$/.test(state.waiting.reason ?? '')
      ? []
      : [`${container} waits: ${reasonOf(state.waiting, names)}`];
  const restarts = restartCount > 0 ? ` It has been restarted ${counted(restartCount, 'time')}.` : '';
  if (end?.reason === 'OOMKilled') {
    const { initContainers = [], containers = [] } = pod.spec ?? {};
    const limit = [...initContainers, ...containers].find((each) => each.name === name)?.resources?.limits?.memory;
    return [`${container} ran out of memory${limit ? `, at its limit of ${limit}` : ''}.${restarts}`];
  }
  const how = end ? `exited with code ${end.exitCode}.${restarts}` : 'runs, but is not ready.';
  const command = `kubectl logs ${nameOrBlank(pod.metadata.name, 'POD')} -n ${pod.metadata.namespace} -c ${nameOrBlank(name, 'CONTAINER')}`;
  return [`${container} ${how} "${command}${end && state?.running ? ' --previous' : ''}" shows its log.`];
}

export function troublesOfPod(pod: Pod, now: number): string[] {
  const { metadata, spec, status } = pod;
  const images = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].map(({ image }) => image);
  const names = wordsIn([metadata.name, spec?.nodeName, ...images].join(' '));
  const unscheduled = status?.conditions?.find((each) => each.type === 'PodScheduled' && each.status === 'False');
  if (unscheduled) return [`Pod ${metadata.name} cannot be given a node. ${reasonOf(unscheduled, names)}`];
  const said = [
    ...(status?.reason ? [`Pod ${metadata.name} was stopped. ${reasonOf(status, names)}`] : []),
    ...containerStatusesOf(pod).flatMap((each) => describeContainer(each, pod, names, now)),
  ];
  return said.length > 0
    ? said
    : [`Pod ${metadata.name} ${describePod(pod, now)}${spec?.nodeName ? '' : ', and has no node yet'}.`];
}

export const troublesOfConditions = (object: AnyObject): string[] =>
  failedConditionsOf(object).map(
    (each) =>
      `${object.kind} ${object.metadata.name} has the condition ${each.type}=${each.status}, for the reason ${reasonOf(each, [object.metadata.name])}`,
  );

export function describeEvent({ involvedObject: { kind = '', name = '' }, reason, message }: Live<'Event'>): string {
  return `${plain(describeRef({ kind, name }))} has the warning ${reasonOf({ reason, message }, [name])}`;
}
