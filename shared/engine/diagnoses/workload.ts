import { SYMPTOMS, type Symptom } from '../../findings/namespaces';
import { troubleOf, workloadOf } from '../../findings/pods';
import type { Fact } from '../../findings/schema';
import type { Purpose } from '../../findings/value-flaws';
import { distinct } from '../../util/text';
import { DAY, HOUR, MINUTE, SECOND, timeOf } from '../../util/time';
import { isLikelyDenied } from '../clues/api-calls';
import { startOf } from '../clues/old-values';
import { type ReadSecret, secretsReadBy } from '../clues/readings';
import { podBehind } from '../clues/reports';
import { type Complaint, type Rotation, staleClients, staleServer } from '../clues/rotations';
import { calledBy, containerNamed, serverIn } from '../clues/servers';
import { tlsFlawsOf } from '../clues/value-flaws';
import { type Pod, workloadsIn } from '../clues/workloads';
import { type KubeReader, pathOf, secretRef } from '../kube';
import { type Evidence, handedOn, healthy, type Repair } from '../repairs/repair';
import { absentFile, expiredValues, fittingFlaws, unsetVariable } from './workload/fitting-flaws';

// Starts from a pod that shows a symptom, and looks at what the pod uses for a flaw that fits it.

/** People often change a password at its server first, and in the Secret a little later. */
const SERVER_CHANGED_FIRST = 10 * MINUTE;

function purposeOf(symptom: Symptom): Purpose | undefined {
  if (symptom.kind === 'password-refused') return 'password';
  if (symptom.kind !== 'workload-failing' || !symptom.sign) return undefined;
  return symptom.sign === 'certificate' ? 'certificate' : 'token';
}

/** Whether a running pod was ready until about the time of a change, and has not been since. */
function stoppedBeingReady(pod: Pod, changedAt: number): boolean {
  const since = timeOf(pod.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime);
  const startedAt = Math.max(...(pod.spec?.containers ?? []).map(({ name }) => startOf(pod, name) ?? Infinity));
  const wasReady = troubleOf(pod) === 'unready' && since > startedAt + 2 * SECOND;
  return wasReady && since > changedAt - SERVER_CHANGED_FIRST && since < changedAt + HOUR;
}

/** The vaguer the symptom, and the less is known of the change, the better their times must fit. */
function isBlamed(
  { change, isSure, side, reading }: Rotation,
  { pod, purpose, firstSeen, lastSeen }: Complaint,
): boolean {
  if (!purpose) return isSure && stoppedBeingReady(pod, change.at);
  const beganSoonAfter = (time: number): boolean => firstSeen > time && firstSeen < change.at + DAY;
  if (purpose === 'password' || troubleOf(pod)) return isSure || beganSoonAfter(change.at - SERVER_CHANGED_FIRST);
  // A working program logs the odd 401 or certificate error about someone else. Renewing a mounted certificate is routine.
  if (purpose === 'certificate' && side === 'client' && reading?.how === 'file') return false;
  return isSure && beganSoonAfter(change.at) && lastSeen > firstSeen;
}

/** One restart gives a pod every new value, so only the likeliest of its Secrets is named. */
async function outdatedAmong(
  kube: KubeReader,
  read: ReadSecret[],
  complaint: Complaint,
  find: typeof staleClients,
): Promise<Fact[]> {
  const blamed: (Rotation & { name: string })[] = [];
  for (const { name, secret } of read) {
    const rotation = secret && (await find(kube, secret, complaint));
    if (rotation && isBlamed(rotation, complaint)) blamed.push({ ...rotation, name });
  }
  const { pod, purpose } = complaint;
  return blamed
    .sort((a, b) => Number(b.isSure) - Number(a.isSure) || b.change.at - a.change.at)
    .slice(0, 1)
    .map(({ name }) => ({ kind: 'secret-value-outdated', namespace: pod.metadata.namespace, name, purpose }));
}

/** The Secrets of the servers that a pod calls in its own namespace. */
async function secretsOfServers(kube: KubeReader, pod: Pod): Promise<ReadSecret[]> {
  const servers = await workloadsIn(kube, pod.metadata.namespace ?? '', await calledBy(kube, pod));
  const read = servers.slice(0, 5).flatMap(({ pods: [newest] }) => (newest ? secretsReadBy(kube, newest) : []));
  return (await Promise.all(read)).flat();
}

/** The first kind of cause that the cluster's state confirms. */
async function causesIn(kube: KubeReader, pod: Pod, report: Evidence<Symptom>, now: number): Promise<Fact[]> {
  const { fact: symptom, origin } = report;
  const complaint = { ...report, pod, purpose: purposeOf(symptom) };
  const isPlain = symptom.kind === 'workload-failing';
  if (isPlain && !symptom.sign && !troubleOf(pod)) return [];
  // A server logs every wrong password that anyone sends it.
  const isRefusal = complaint.purpose === 'password' || complaint.purpose === 'token';
  if (isRefusal && !troubleOf(pod) && serverIn(containerNamed(pod, origin.container))) return [];

  const read = await secretsReadBy(kube, pod);
  if (isPlain && symptom.sign === 'forbidden' && (await isLikelyDenied(kube, pod, read)))
    return [{ kind: 'denied-without-detail' }];
  const mayBeOld = isPlain || symptom.kind === 'password-refused';
  const variable = symptom.kind === 'secret-value-malformed' ? symptom.variable : undefined;
  const searches = [
    async () => (isPlain && symptom.file ? absentFile(symptom.file, complaint, read) : []),
    async () => (mayBeOld ? outdatedAmong(kube, read, complaint, staleClients) : []),
    async () => fittingFlaws(symptom, complaint, read),
    async () => expiredValues(complaint, read, now),
    async () => (variable ? unsetVariable(variable, complaint, read) : []),
    async () => {
      const shared = complaint.purpose === 'certificate' ? [...read, ...(await secretsOfServers(kube, pod))] : read;
      return outdatedAmong(kube, shared, complaint, staleServer);
    },
  ];
  for (const search of searches) {
    const facts = await search();
    if (facts.length > 0) return facts;
  }
  return [];
}

async function causesOf(kube: KubeReader, report: Evidence<Symptom>, now: number): Promise<Evidence[]> {
  const { fact, origin } = report;
  if (fact.kind === 'key-pair-mismatch' && fact.name) {
    const secret = await kube.get(secretRef(fact.namespace ?? origin.namespace, fact.name));
    return (secret ? tlsFlawsOf(secret) : []).map((cause) => ({ ...report, fact: cause }));
  }
  const pod = await podBehind(kube, origin);
  if (!pod || pod.metadata.deletionTimestamp) return [];
  const known = { ...origin, workload: workloadOf(pod.metadata), serviceAccount: pod.spec?.serviceAccountName };
  return distinct(await causesIn(kube, pod, report, now)).map((cause) => ({ ...report, origin: known, fact: cause }));
}

export const workload: Repair<Symptom, never> = {
  name: 'workload',
  facts: [...SYMPTOMS],
  codes: {},
  isHidden: true,
  needs: [],

  claim(fact, { namespace, kind, name, workload }) {
    if (fact.kind === 'key-pair-mismatch' && fact.name)
      return { target: { kind: 'Secret', namespace: fact.namespace ?? namespace, name: fact.name } };
    return namespace && kind === 'Pod' && name ? { target: { kind, name, ...workload, namespace } } : undefined;
  },

  async inspect({ evidence, kube, now }) {
    const causes: Evidence[] = [];
    for (const report of evidence) causes.push(...(await causesOf(kube, report, now)));
    return causes.length > 0
      ? handedOn('Its cause has an incident of its own.', causes)
      : healthy('Nothing that it uses has a flaw that would explain this.');
  },

  explain(fact) {
    if (fact.kind === 'workload-failing') return undefined;
    if (fact.kind === 'password-refused')
      return {
        summary: 'A database or cache refused a password.',
        advice:
          'If the password is in a Secret, check whether that changed after the client or the server started. A variable keeps its old value until the pod is restarted. Check too that the value does not end in a newline.',
      };
    if (fact.kind === 'key-pair-mismatch')
      return {
        summary: `A certificate and its private key do not belong together${fact.name ? `, in Secret ${pathOf({ ...fact, name: fact.name })}` : ''}.`,
        advice:
          "Check that the server's own certificate comes first in the chain, and that the key is that certificate's.",
      };
    return {
      summary: `A client cannot use ${fact.variable ? `the variable ${fact.variable}` : 'a value that it was given'}.`,
      advice:
        'If the value comes from a Secret, check that it is not empty, does not end in a newline, and is encoded in base64 exactly once. "echo" adds a newline unless it is given -n.',
    };
  },
};
