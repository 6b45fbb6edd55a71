import { type Kube, KubeError, type Ref, readClusterUid } from '../../engine/kube';
import { readingAhead } from '../../engine/kube/read-ahead';
import type { SharedReads } from '../../engine/kube/shared-reads';
import { sharedReads } from '../../engine/kube/shared-reads';
import { messageOf } from '../../util/errors';
import { HOUR, MINUTE, SECOND } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { agents, whyUnavailable } from './agents';
import { type Cluster, clusters, hasAgent, isLocal, kubeOf } from './clusters';
import { type ApiProblem, changeHealth, healths, updateHealthAlert } from './health';

/** Longer than a probe can take. */
const PROBE_CLAIM = 9 * SECOND;
const LONGEST_PAUSE = 2 * MINUTE;
/** An outage that is shorter than this, as when an API server restarts, is no alert. */
const BLIP = 15 * SECOND;

/** The cluster cannot be worked in for now. Its health says why. */
export class ClusterDown extends Error {
  constructor(
    message: string,
    readonly retryAt: number,
  ) {
    super(message);
  }
}

export interface Reached {
  kube: Kube;
  /** For inspecting. Its reads may be shared, if that was asked for. */
  reads: SharedReads;
  uid?: string;
}

interface Reading {
  sharedSince?: number;
  /** What the caller will read first. It is asked for beside the probe, and given only if the probe succeeds. */
  ahead?: Ref[];
}

export const nextProbe = (ports: ClusterPorts): number => ports.now() + (ports.probeIntervalMs ?? HOUR);

/** Why this process has no way to the cluster at all, if it has none. */
export const whyOutOfReach = (ports: ClusterPorts, cluster: Cluster): string | undefined =>
  !isLocal(cluster) || ports.local?.name === cluster.name
    ? undefined
    : `The cluster ${cluster.name} is reached only while "fleetmend run" has its kubeconfig.`;

async function probe(
  ports: ClusterPorts,
  cluster: Cluster,
  { sharedSince, ahead = [] }: Reading,
): Promise<Reached | Pick<ApiProblem, 'state' | 'message'>> {
  try {
    const kube = await kubeOf(ports, cluster);
    const reads =
      sharedSince === undefined ? { kube, hasBorrowed: () => false } : sharedReads(kube, sharedSince, ports.now);
    const probing = readClusterUid(reads.kube);
    reads.kube = readingAhead(reads.kube, ahead);
    const uid = (await probing) ?? cluster.uid;
    if (uid === (cluster.uid ?? uid)) return { kube, reads, uid };
    return {
      state: 'replaced',
      message: `The kube-system namespace at ${cluster.server} has the UID ${uid}, and not ${cluster.uid}.`,
    };
  } catch (error) {
    const isUnreachable = error instanceof KubeError && error.status !== 401;
    return { state: isUnreachable ? 'unreachable' : 'unauthorized', message: messageOf(error) };
  }
}

/** Throws unless it is this caller's turn to probe a cluster that is down. */
async function claimProbe(ports: ClusterPorts, name: string): Promise<void> {
  let refusal: ClusterDown | undefined;
  await changeHealth(ports, name, ({ api: { problem, probeAt = 0 } = {} }) => {
    refusal = problem && probeAt > ports.now() ? new ClusterDown(problem.message, probeAt + SECOND) : undefined;
    return problem && !refusal ? { api: { problem, probeAt: ports.now() + PROBE_CLAIM } } : undefined;
  });
  if (refusal) throw refusal;
}

async function recordFailure(
  ports: ClusterPorts,
  name: string,
  failure: Pick<ApiProblem, 'state' | 'message'>,
  began: number,
): Promise<ClusterDown> {
  const health = await changeHealth(ports, name, ({ api }) => {
    const since = api?.problem?.since ?? began;
    const lasted = ports.now() - since;
    const pause = Math.round(Math.min(LONGEST_PAUSE, Math.max(SECOND, lasted / 2)));
    return { api: { problem: { ...failure, since, isLasting: lasted >= BLIP }, probeAt: ports.now() + pause } };
  });
  return new ClusterDown(failure.message, (health?.api?.probeAt ?? ports.now()) + SECOND);
}

/**
 * A client for a cluster that answers, and that is the one that was registered. While it is down, all its incidents share
 * one probe, with a growing pause, and get `ClusterDown` without waiting. An urgent caller probes whatever the pause.
 */
export async function reach(
  ports: ClusterPorts,
  cluster: Cluster,
  { isUrgent, ...reading }: Reading & { isUrgent?: boolean } = {},
): Promise<Reached> {
  const { name } = cluster;
  const outOfReach = whyOutOfReach(ports, cluster);
  if (outOfReach) throw new ClusterDown(outOfReach, ports.now() + HOUR);
  const wasDown = (await healths.get(ports, name))?.api?.problem !== undefined;
  if (wasDown && !isUrgent) await claimProbe(ports, name);

  const began = ports.now();
  const result = await probe(ports, cluster, wasDown ? {} : reading);
  if ('state' in result) throw await recordFailure(ports, name, result, began);
  if (wasDown) await changeHealth(ports, name, () => ({ api: { probeAt: nextProbe(ports) } }));
  if (result.uid && !cluster.uid) {
    await clusters.update(ports, name, (current) =>
      current && !current.uid && current.namedAt === cluster.namedAt ? { ...current, uid: result.uid } : current,
    );
  }
  return result;
}

/** The same for a cluster with an agent, which is there if it has asked for work of late. */
export async function reachAgent(ports: ClusterPorts, { name }: Cluster): Promise<void> {
  const [agent, health] = await Promise.all([agents.get(ports, name), healths.get(ports, name)]);
  const { problem, probeAt = 0 } = health?.api ?? {};
  const message = whyUnavailable(agent, ports.now());
  if (!message)
    return void (problem && (await changeHealth(ports, name, () => ({ api: { probeAt: nextProbe(ports) } }))));
  if (problem && probeAt > ports.now()) throw new ClusterDown(message, probeAt + SECOND);
  throw await recordFailure(ports, name, { state: 'agent-absent', message }, ports.now());
}

/** The work of a health record that is due. */
export async function checkHealth(ports: ClusterPorts, name: string): Promise<void> {
  const [cluster, health] = await Promise.all([clusters.get(ports, name), healths.get(ports, name)]);
  // Silence is looked into too, so that a cluster that has gone altogether gets the one alert that says so.
  const isProbeDue = [health?.api?.probeAt, health?.silentAt].some((at = Infinity) => at <= ports.now());
  if (isProbeDue) {
    const isProbed = cluster !== undefined && !whyOutOfReach(ports, cluster);
    if (isProbed) {
      await (hasAgent(cluster) ? reachAgent(ports, cluster) : reach(ports, cluster)).catch((error) => {
        if (!(error instanceof ClusterDown)) throw error;
      });
    }
    await changeHealth(ports, name, ({ api: { problem, probeAt } = {}, silentAt = Infinity }) => {
      if (!isProbed) return { api: {} };
      if (!problem) return { api: { probeAt: nextProbe(ports) } };
      return silentAt <= ports.now() ? { api: { probeAt, problem: { ...problem, isLasting: true } } } : undefined;
    });
  }
  await updateHealthAlert(ports, name);
}
