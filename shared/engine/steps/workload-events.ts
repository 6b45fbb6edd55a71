import type { Workload } from '../../findings/pods';
import { digest } from '../../util/text';
import { SECOND } from '../../util/time';
import { collect, hasStatus, type Kube, KubeError, unlessForbidden } from '../kube';
import type { ResultOf } from '../protocol/messages';
import type { QuestionOf } from '../protocol/questions';
import { ownEvent } from './own-event';

/** A slow admission webhook must not keep a worker from repairs. */
const TIME_LIMIT = 10 * SECOND;

/** The kinds of workload that the chart lets the repairer list. A pod can name anything as its owner. */
const VERSIONS = new Map([
  ['Pod', 'v1'],
  ['ReplicationController', 'v1'],
  ['Deployment', 'apps/v1'],
  ['StatefulSet', 'apps/v1'],
  ['DaemonSet', 'apps/v1'],
  ['ReplicaSet', 'apps/v1'],
  ['Job', 'batch/v1'],
  ['CronJob', 'batch/v1'],
  ['Rollout', 'argoproj.io/v1alpha1'],
  ['CloneSet', 'apps.kruise.io/v1alpha1'],
]);

export const canHaveEvent = ({ kind }: Workload): boolean => VERSIONS.has(kind);

/** False if the workload is gone, or may not be read. */
async function leaveOn(kube: Kube, { kind, name }: Workload, question: QuestionOf<'leaveEvents'>): Promise<boolean> {
  const { namespace, incident, message, at } = question;
  const apiVersion = VERSIONS.get(kind);
  if (!apiVersion) return false;
  // The repairer may list these kinds, but may not get them all.
  const found = kube.listMetadata(
    { kind, apiVersion, resource: `${kind.toLowerCase()}s` },
    { namespace, fieldSelector: `metadata.name=${name}` },
  );
  const [{ uid } = {}] = await unlessForbidden(collect(found), []);
  if (!uid) return false;
  // "kubectl describe" finds an object's Events by its UID.
  const about = { apiVersion, kind, namespace, name, uid };
  const key = `${incident}.${digest([uid, at], 12)}`;
  await kube.create(ownEvent({ key, about, reason: 'Diagnosed', message, at })).catch((error) => {
    if (!hasStatus(error, 409)) throw error;
  });
  return true;
}

/** Puts a diagnosis on each workload as an Event. It stops at the first refusal or failure, which is no error. */
export async function leaveEvents(
  kube: Kube,
  question: QuestionOf<'leaveEvents'>,
  now: () => number,
): Promise<ResultOf<'leaveEvents'>> {
  const deadline = now() + TIME_LIMIT;
  let written = 0;
  try {
    // Asking first keeps denials out of the cluster's audit log, where a forwarder would find them.
    if (!(await kube.allows({ verb: 'create', resource: 'events', namespace: question.namespace }))) return { written };
    for (const workload of question.workloads)
      if (now() < deadline && (await leaveOn(kube, workload, question))) written++;
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
  }
  return { written };
}
