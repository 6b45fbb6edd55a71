import { FILE_UPDATE, troubleOf, workloadOf } from '../../findings/pods';
import type { Purpose } from '../../findings/value-flaws';
import { DAY, SECOND } from '../../util/time';
import type { KubeReader, Live } from '../kube';
import type { Evidence } from '../repairs/repair';
import { holdsOldValue, startedBefore, startOf } from './old-values';
import { containersOf, keysOf, mayHold, type Reading, readingsOf } from './readings';
import { calledBy, containerNamed, type Server, seemsToServe, serverIn } from './servers';
import { isSureAmong, lastChangeOf, type ValueChange } from './value-changes';
import { isSameWorkload, type Pod, type WorkloadPods, workloadsIn } from './workloads';

/** A report that comes this soon after a container's start may be about its run before. */
const LAST_RUN_REPORTED_WITHIN = 10 * SECOND;
const MAX_KEYS = 10;

/** A pod's complaint that a credential was refused. */
export interface Complaint extends Pick<Evidence, 'origin' | 'firstSeen' | 'lastSeen'> {
  pod: Pod;
  purpose?: Purpose;
}

/** A change of a Secret that explains a complaint. */
export interface Rotation {
  keys: string[];
  change: ValueChange;
  /** False if the write may have left these keys as they were. */
  isSure: boolean;
  /** If no server is known, the other pods that have the old value. The server may be among them. */
  otherHolders?: WorkloadPods[];
  /** Which of the two has the old value: the client that complains, or the server that refuses it. */
  side: 'client' | 'server';
  /** The pods on that side that hold it. Empty if the server is not among the pods that read the Secret. */
  stale: WorkloadPods[];
  /** How the first of them reads it. */
  reading?: Reading;
  server?: Server;
  /** Set if nothing shows that the client calls those pods. They are the only other ones that read the value, and serve something. */
  isGuessed?: true;
}

type Changes = Map<string, ValueChange>;

const timeIn = (changes: Changes, { key }: Reading): number => changes.get(key)?.at ?? 0;

/** A certificate is renewed together with its private key and its CA. */
const keysThatGoWith = (secret: Live<'Secret'>, changes: Changes, purpose: Purpose | undefined): string[] =>
  purpose === 'certificate' ? keysOf(secret).filter((key) => mayHold(purpose, { key })) : [...changes.keys()];

/** The pods with a reading of a changed key that `isStale` accepts, and what to say of them. */
async function holders(
  kube: KubeReader,
  secret: Live<'Secret'>,
  changes: Changes,
  { origin, purpose }: Complaint,
  isStale: (pod: Pod, reading: Reading) => boolean,
): Promise<Omit<Rotation, 'side'> | undefined> {
  const { namespace = '', name } = secret.metadata;
  const rank = ({ container, how }: Reading): number =>
    2 * Number(container !== origin.container) + Number(how === 'file');
  const staleIn = (pod: Pod): Reading[] =>
    readingsOf(pod, name, keysOf(secret))
      .filter((each) => changes.has(each.key) && isStale(pod, each))
      .sort((a, b) => rank(a) - rank(b));
  const stale = await workloadsIn(kube, namespace, (pod) => staleIn(pod).length > 0);
  const pods = stale.flatMap((each) => each.pods);
  const [reading] = pods[0] ? staleIn(pods[0]) : [];
  const change = reading && changes.get(reading.key);
  if (!change) return undefined;
  const keys = [...new Set(pods.flatMap(staleIn).map(({ key }) => key))].sort();
  const servers = pods.flatMap(containersOf).flatMap((container) => serverIn(container) ?? []);
  const server = servers.find(({ keepsPassword }) => keepsPassword) ?? servers[0];
  return {
    keys,
    change,
    isSure: isSureAmong(keysThatGoWith(secret, changes, purpose), change),
    stale,
    reading,
    server,
  };
}

async function changesOf(
  kube: KubeReader,
  secret: Live<'Secret'>,
  keys: string[],
  { origin }: Complaint,
): Promise<Changes> {
  const changes: Changes = new Map();
  for (const key of [...new Set(keys)].filter((each) => keysOf(secret).includes(each)).slice(0, MAX_KEYS))
    changes.set(key, await lastChangeOf(kube, secret, key, origin.relabelled));
  return changes;
}

/** What the complaining container reads, or was handed by an init container, that could be the refused credential. */
export const suspectReadings = ({ pod, origin, purpose }: Complaint, readings: Reading[]): Reading[] =>
  readings.filter(
    (each) =>
      (!purpose || mayHold(purpose, each)) &&
      (each.container === (origin.container ?? each.container) ||
        pod.spec?.initContainers?.some(({ name }) => name === each.container)),
  );

/** The complaining pod has the old value. So have the other clients that are named with it. */
export async function staleClients(
  kube: KubeReader,
  secret: Live<'Secret'>,
  complaint: Complaint,
): Promise<Rotation | undefined> {
  const { pod, lastSeen } = complaint;
  const readings = suspectReadings(complaint, readingsOf(pod, secret.metadata.name, keysOf(secret)));
  const all = await changesOf(
    kube,
    secret,
    readings.map(({ key }) => key),
    complaint,
  );
  // A program that is still refused long after its file was updated has read the file only once.
  const old = readings.filter(
    (each) =>
      startedBefore(pod, each, timeIn(all, each)) &&
      lastSeen > timeIn(all, each) + (each.how === 'file' ? FILE_UPDATE : 0),
  );
  if (old.length === 0) return undefined;
  const changes = new Map([...all].filter(([key]) => old.some((each) => each.key === key)));
  // Clients that have not complained are named only if the value has changed for certain.
  const isSure = [...changes.values()].every((change) => isSureAmong([...changes.keys()], change));
  const found = await holders(kube, secret, changes, complaint, (other, reading) =>
    isSameWorkload(workloadOf(other.metadata), workloadOf(pod.metadata))
      ? startedBefore(other, reading, timeIn(changes, reading))
      : isSure &&
        complaint.purpose === 'password' &&
        holdsOldValue(other, reading, timeIn(changes, reading)) &&
        !containersOf(other).some(serverIn),
  );
  return found && { ...found, side: 'client' };
}

/** The complaining pod has the new value, and the server that refuses it has not. */
export async function staleServer(
  kube: KubeReader,
  secret: Live<'Secret'>,
  complaint: Complaint,
): Promise<Rotation | undefined> {
  const { pod, origin, purpose, firstSeen, lastSeen } = complaint;
  const startedAt = startOf(pod, origin.container ?? pod.spec?.containers[0]?.name ?? '') ?? 0;
  if (!purpose || (!troubleOf(pod) && lastSeen < startedAt + LAST_RUN_REPORTED_WITHIN)) return undefined;
  const readings = suspectReadings(complaint, readingsOf(pod, secret.metadata.name, keysOf(secret)));
  // A client shares a password or a token with its server, but not a certificate.
  const keys =
    purpose === 'certificate'
      ? keysOf(secret).filter((key) => /crt|cert|pem/.test(key))
      : readings.map(({ key }) => key);
  const all = await changesOf(kube, secret, keys, complaint);
  const isCurrent = (key: string): boolean =>
    !readings.some((each) => each.key === key && holdsOldValue(pod, each, timeIn(all, each)));
  const changes = new Map([...all].filter(([key, { at }]) => lastSeen > at && isCurrent(key)));
  if (changes.size === 0) return undefined;

  const isOld = (other: Pod, reading: Reading): boolean =>
    !isSameWorkload(workloadOf(other.metadata), workloadOf(pod.metadata)) &&
    startedBefore(other, reading, timeIn(changes, reading));
  const isCalled = await calledBy(kube, pod);
  const isServer = (other: Pod, { container }: Reading): boolean =>
    isCalled(other) || (purpose === 'password' && serverIn(containerNamed(other, container)) !== undefined);
  const found = await holders(
    kube,
    secret,
    changes,
    complaint,
    (other, reading) => isOld(other, reading) && isServer(other, reading),
  );
  if (found) return { ...found, side: 'server' };
  // A refused password comes from a database, and those were recognised above. Any other server may be named only in a file.
  const others = purpose === 'password' ? undefined : await holders(kube, secret, changes, complaint, isOld);
  const [only, ...more] = others?.stale ?? [];
  if (others && only && more.length === 0) {
    // Nothing outside the cluster knows a value that a chart has generated, so the server must be one of its readers.
    const couldRefuseItself = seemsToServe({ kind: workloadOf(pod.metadata).kind, pods: [pod] });
    if (others.change.helm?.isGenerated && !couldRefuseItself) return { ...others, side: 'server' };
    if (seemsToServe(only)) return { ...others, side: 'server', isGuessed: true };
  }
  // The server may keep the old value in its data, or be outside the cluster. Then only the timing speaks for the change.
  // If the pod works and its complaint is vague, the complaint counts only if it began before this pod started.
  const isClear = purpose === 'password' || (purpose === 'token' && (troubleOf(pod) || firstSeen < startedAt));
  const beganWith = (change: ValueChange): boolean =>
    isSureAmong([...changes.keys()], change) &&
    (change.helm?.isGenerated === true || (firstSeen > change.at && firstSeen < change.at + DAY));
  const [key, change] = [...changes].find(([, each]) => beganWith(each)) ?? [];
  return isClear && key && change
    ? { keys: [key], change, isSure: true, side: 'server', stale: [], otherHolders: others?.stale }
    : undefined;
}
