import { type Kube, KubeError, readClusterUid } from '../../engine/kube';
import { type SharedReads, sharedReads } from '../../engine/kube/shared-reads';
import { messageOf } from '../../util/errors';
import { HOUR, MINUTE, SECOND } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { type Claiming, whileClaimed } from '../store/claim';
import { agents, whyUnavailable } from './agents';
import { type Cluster, clusters, isLocal, kubeOf } from './clusters';
import { type ApiProblem, changeHealth, type Health, healths } from './health';
import { noteName } from './names';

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

export const nextProbe = (ports: ClusterPorts): number => ports.now() + (ports.probeIntervalMs ?? HOUR);

/** Why this process has no way to the cluster at all, if it has none. */
export const whyOutOfReach = (ports: ClusterPorts, cluster: Cluster): string | undefined =>
  !isLocal(cluster) || ports.local?.name === cluster.name
    ? undefined
    : `The cluster ${cluster.name} is reached only while "fleetmend run" has its kubeconfig.`;

async function probe(
  ports: ClusterPorts,
  cluster: Cluster,
  sharedSince: number | undefined,
): Promise<Reached | Pick<ApiProblem, 'state' | 'message'>> {
  try {
    const kube = await kubeOf(ports, cluster);
    const reads =
      sharedSince === undefined ? { kube, hasBorrowed: () => false } : sharedReads(kube, sharedSince, ports.now);
    const uid = (await readClusterUid(reads.kube)) ?? cluster.uid;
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

/** While a cluster is down, one worker at a time probes it, once its pause is over. */
const PROBING: Claiming<Health> = {
  records: healths,
  lastsMs: PROBE_CLAIM,
  take: (health, now) => ((health.api?.probeAt ?? 0) <= now ? health : undefined),
  claimOf: ({ api }) => api?.claim,
  withClaim: (health, claim) => ({ ...health, api: { ...health.api, claim, probeAt: claim.until } }),
};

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

async function probeAndRecord(ports: ClusterPorts, cluster: Cluster, sharedSince?: number): Promise<Reached> {
  const [{ name }, began] = [cluster, ports.now()];
  const result = await probe(ports, cluster, sharedSince);
  if ('state' in result) throw await recordFailure(ports, name, result, began);
  if (result.uid && !cluster.uid) {
    await noteName(ports, result.uid, name);
    await clusters.amend(ports, name, ({ uid, namedAt }) => !uid && namedAt === cluster.namedAt && { uid: result.uid });
  }
  return result;
}

/**
 * A client for a cluster that answers, and that is the one that was registered. While it is down, all its incidents share
 * one probe, with a growing pause, and get `ClusterDown` without waiting. An urgent caller probes whatever the pause.
 */
export async function reach(
  ports: ClusterPorts,
  cluster: Cluster,
  { isUrgent, sharedSince }: { isUrgent?: boolean; sharedSince?: number } = {},
): Promise<Reached> {
  const { name } = cluster;
  const outOfReach = whyOutOfReach(ports, cluster);
  if (outOfReach) throw new ClusterDown(outOfReach, ports.now() + HOUR);
  const { problem, probeAt = 0 } = (await healths.get(ports, name))?.api ?? {};
  if (!problem) return probeAndRecord(ports, cluster, sharedSince);
  async function probeAgain(): Promise<Reached> {
    const reached = await probeAndRecord(ports, cluster);
    await changeHealth(ports, name, () => ({ api: { probeAt: nextProbe(ports) } }));
    return reached;
  }
  const reached = await (isUrgent ? probeAgain() : whileClaimed(ports, PROBING, name, probeAgain));
  if (reached) return reached;
  throw new ClusterDown(problem.message, Math.max(probeAt, ports.now()) + SECOND);
}

/** The same for a cluster with an agent, which is there if it has asked for work recently. */
export async function reachAgent(ports: ClusterPorts, { name }: Cluster): Promise<void> {
  const [agent, health] = await Promise.all([agents.get(ports, name), healths.get(ports, name)]);
  const { problem, probeAt = 0 } = health?.api ?? {};
  const message = whyUnavailable(agent, ports.now());
  if (!message)
    return void (problem && (await changeHealth(ports, name, () => ({ api: { probeAt: nextProbe(ports) } }))));
  if (problem && probeAt > ports.now()) throw new ClusterDown(message, probeAt + SECOND);
  throw await recordFailure(ports, name, { state: 'agent-absent', message }, ports.now());
}
