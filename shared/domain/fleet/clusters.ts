import type { Kube } from '../../engine/kube';
import { canonical, sha256 } from '../../util/text';
import { Problem } from '../errors';
import type { ClusterFacts, NamedCluster } from '../policy/match';
import type { ClusterAccess, ClusterPorts, CorePorts } from '../ports';
import { collection } from '../store/collection';

export interface TokenHash {
  hash: string;
  expiresAt?: number;
}

export interface Cluster extends ClusterFacts {
  /** Empty for a cluster with an agent. */
  server: string;
  /** Since when an agent in the cluster has done its work. The back end then holds no credential for it. */
  agentSince?: number;
  /** The UID of its kube-system namespace. Unset until that has been read. */
  uid?: string;
  /** Since when the name has meant this cluster, if that is not since `createdAt`. */
  namedAt?: number;
  /** Absent with an agent, and for the cluster of `fleetmend run`, which is reached through the kubeconfig. */
  access?: {
    kind: 'token' | 'eks';
    caCertificate?: string;
    /** The credentials and the proxy's URL, which may hold a password. */
    sealed: string;
    /** Of what was registered, so that a repeat is known even after its token has been renewed. */
    digest: string;
    expiresAt?: number;
    renewAt?: number;
  };
  /** The current forwarder token comes first. Earlier ones work until their overlap ends. */
  forwarderTokens: TokenHash[];
  /** The last hash that a registration brought, so that repeating it does not take back a rotation. */
  broughtTokenHash?: string;
  createdAt: number;
}

export const hasAgent = ({ agentSince }: Cluster): boolean => agentSince !== undefined;
/** Whether it is the cluster of `fleetmend run`. */
export const isLocal = (cluster: Cluster): boolean => !cluster.access && !hasAgent(cluster);
export const addressOf = (cluster: Cluster): string => (hasAgent(cluster) ? 'its agent' : cluster.server);

/** A cluster that is not registered has no labels. */
export const haveLabelsChanged = (before: Cluster | undefined, after: Cluster | undefined): boolean =>
  canonical(before?.labels ?? {}) !== canonical(after?.labels ?? {});

export const isCurrentToken = (tokens: TokenHash[], hash: string, now: number): boolean =>
  tokens.some((each) => each.hash === hash && (each.expiresAt ?? Infinity) > now);

/** Which cluster a name means, and since when. */
export interface ClusterIdentity {
  uid?: string;
  since: number;
}

export const identityOf = ({ uid, namedAt, createdAt }: Cluster): ClusterIdentity => ({
  uid,
  since: namedAt ?? createdAt,
});

export const clusters = collection<Cluster>('clusters', { due: ({ access }) => ({ remediate: access?.renewAt }) });

/** Finds a cluster from the hash of a forwarder token. The cluster's own record says whether the token still holds. */
export const tokenOwners = collection<{ cluster: string }>('forwarder-tokens');

export const noSuchCluster = (name: string): Problem => new Problem(404, `There is no cluster ${name}.`);

export async function clusterNamed(ports: CorePorts, name: string): Promise<Cluster> {
  const cluster = await clusters.get(ports, name);
  if (!cluster) throw noSuchCluster(name);
  return cluster;
}

/** Reads some clusters, and gives each by its name. One that was removed, or was not asked for, has no labels. */
export async function clusterLookup(ports: CorePorts, names: string[]): Promise<(name: string) => NamedCluster> {
  const known = await clusters.getMany(ports, names);
  return (name) => known.get(name)?.record ?? { name, labels: {} };
}

/** A cluster in the mode that this process may treat it in. */
export async function clusterAsEnforced(
  ports: CorePorts & Pick<ClusterPorts, 'observeOnly'>,
  name: string,
): Promise<Cluster | undefined> {
  const cluster = await clusters.get(ports, name);
  // A mode that only a newer version knows allows no writes here.
  return cluster && (ports.observeOnly || cluster.mode !== 'enforce') ? { ...cluster, mode: 'observe' } : cluster;
}

export async function clusterOfToken(ports: CorePorts, token: string): Promise<Cluster | undefined> {
  const hash = sha256(token);
  const owner = await tokenOwners.get(ports, hash);
  const cluster = owner && (await clusters.get(ports, owner.cluster));
  return cluster && isCurrentToken(cluster.forwarderTokens, hash, ports.now()) ? cluster : undefined;
}

export async function accessOf(ports: ClusterPorts, { name, server, access }: Cluster): Promise<ClusterAccess> {
  if (!access) throw new Error(`The cluster ${name} is reached only while "fleetmend run" has its kubeconfig.`);
  const { credentials, proxyUrl, tlsServerName } = JSON.parse(
    await ports.sealer.open(name, access.sealed),
  ) as ClusterAccess;
  return { server, caCertificate: access.caCertificate, credentials, proxyUrl, tlsServerName };
}

interface Client {
  madeFrom: string;
  kube: Kube;
}

/** Unsealing is a call to KMS, so a client is found again by what it was made from. */
const clients = new WeakMap<ClusterPorts['connect'], Map<string, Client>>();

export async function kubeOf(ports: ClusterPorts, cluster: Cluster): Promise<Kube> {
  if (isLocal(cluster) && ports.local?.name === cluster.name) return ports.local.kube;
  const known = clients.get(ports.connect) ?? new Map<string, Client>();
  clients.set(ports.connect, known);
  const madeFrom = `${cluster.server} ${cluster.access?.sealed}`;
  const client = known.get(cluster.name);
  if (client?.madeFrom === madeFrom) return client.kube;
  const kube = ports.connect(await accessOf(ports, cluster));
  known.set(cluster.name, { madeFrom, kube });
  return kube;
}
