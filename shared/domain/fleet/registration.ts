import { hasStatus } from '../../engine/kube';
import { messageOf } from '../../util/errors';
import { canonical, sha256 } from '../../util/text';
import { Problem } from '../errors';
import type { ClusterAccess, ClusterPorts, CorePorts } from '../ports';
import { audit } from '../store/audit';
import { requestRecheck } from '../store/recheck-requests';
import { accessOf, type Cluster, clusters, tokenOwners } from './clusters';
import { claimsOf, sealAccess } from './credentials';
import { DEFAULT_OVERLAP, newForwarderToken, reserveToken, rotated } from './forwarder-tokens';
import { healths, startHealth } from './health';
import { readClusterUid, successionOf } from './identity';
import { nextProbe } from './reach';
import type { Registration } from './registration-schema';

export interface Registered {
  cluster: Cluster;
  created: boolean;
  /** Only when one was made. It is never shown again. */
  clusterToken?: string;
}

/** Returns the cluster's UID, if these credentials may read it. */
async function probe(ports: ClusterPorts, access: ClusterAccess): Promise<string | undefined> {
  try {
    const kube = ports.connect(access);
    // Any authenticated user may ask this, and an anonymous one may not.
    await kube.allows({ verb: 'get', resource: 'namespaces' });
    return await readClusterUid(kube);
  } catch (error) {
    const cause = hasStatus(error, 403)
      ? 'The API server treated the request as anonymous. Check the token.'
      : messageOf(error);
    throw new Problem(422, `The cluster could not be reached with these settings. ${cause}`);
  }
}

async function isBroken(ports: ClusterPorts, cluster: Cluster): Promise<boolean> {
  const state = (await healths.get(ports, cluster.name))?.api?.problem?.state;
  if (state === 'unauthorized' || state === 'replaced') return true;
  return accessOf(ports, cluster).then(
    () => false,
    () => true,
  );
}

/** For the audit trail. */
function describeChanges(before: Cluster | undefined, after: Cluster): string {
  if (!before) return `${after.server} in ${after.mode} mode`;
  const shown = (value: unknown): string => (typeof value === 'string' ? value : canonical(value ?? 'none'));
  const [oldToken, newToken] = [before, after].map(({ forwarderTokens }) => forwarderTokens[0]?.hash.slice(0, 8));
  const changes = [
    before.namedAt !== after.namedAt &&
      `The name now means another cluster, whose kube-system has the UID ${after.uid ?? 'that could not be read'}.`,
    ...(['server', 'mode', 'labels', 'namespace'] as const).map(
      (field) =>
        shown(before[field]) !== shown(after[field]) &&
        `Changed ${field} from ${shown(before[field])} to ${shown(after[field])}.`,
    ),
    before.access?.caCertificate !== after.access?.caCertificate && 'Replaced the CA certificate.',
    before.access?.sealed !== after.access?.sealed && 'Replaced the credentials.',
    after.access &&
      oldToken !== newToken &&
      `Replaced the forwarder token: its hash began with ${oldToken}, and now begins with ${newToken}.`,
  ];
  return changes.filter(Boolean).join(' ');
}

/** Creates or updates a cluster. While its credentials work, a repeat writes nothing, and needs no valid token. */
export async function register(
  ports: ClusterPorts,
  name: string,
  registration: Registration,
  by: string,
): Promise<Registered> {
  const { server, caCertificate, proxyUrl, mode, labels, clusterTokenHash } = registration;
  const access = { server, caCertificate, proxyUrl, credentials: registration.credentials } as ClusterAccess;
  const digest = sha256(canonical(access));
  const existing = await clusters.get(ports, name);
  const isNewAccess = existing?.access?.digest !== digest || (await isBroken(ports, existing));
  const uid = isNewAccess ? await probe(ports, access) : undefined;
  const { earlier, ...identity } = await successionOf(ports, name, existing, { server, caCertificate, uid });
  const sealed = isNewAccess ? await sealAccess(ports, name, access, digest) : undefined;
  const account = claimsOf(access)?.account;
  const namespace = registration.namespace ?? (account?.name.endsWith('repairer') ? account.namespace : undefined);

  const made = existing || clusterTokenHash ? undefined : newForwarderToken(name);
  const hash = made ? sha256(made) : clusterTokenHash;
  if (hash) await reserveToken(ports, name, hash);
  let before: Cluster | undefined;
  const cluster = await clusters.update(ports, name, (current) => {
    before = current;
    const now = ports.now();
    const tokens = current?.forwarderTokens ?? [];
    const isNewToken = hash && (!current || (!made && hash !== current.broughtTokenHash));
    const next: Cluster = {
      ...{ name, mode, labels, server, namespace },
      ...(isNewAccess ? identity : { uid: current?.uid, namedAt: current?.namedAt }),
      access: sealed ?? (current?.access?.digest === digest ? current.access : existing?.access),
      forwarderTokens: isNewToken
        ? rotated(tokens, hash, now, earlier === 'other' ? now : now + DEFAULT_OVERLAP)
        : tokens,
      broughtTokenHash: clusterTokenHash ?? current?.broughtTokenHash,
      createdAt: current?.createdAt ?? now,
    };
    return current && canonical(current) === canonical(next) ? current : next;
  });

  await startHealth(ports, cluster, isNewAccess ? nextProbe(ports) : undefined);
  if (cluster !== before) {
    await audit(ports, { action: 'register', by, cluster: name, detail: describeChanges(before, cluster) });
    if (earlier) await requestRecheck(ports, name, !before || earlier === 'other');
  }
  return { cluster, created: !before, clusterToken: before ? undefined : made };
}

export async function amend(
  ports: CorePorts,
  name: string,
  changes: Partial<Pick<Cluster, 'mode' | 'labels'>>,
  by: string,
): Promise<Cluster> {
  let before: Cluster | undefined;
  const cluster = await clusters.update(ports, name, (current) => {
    before = current;
    if (!current) throw new Problem(404, `There is no cluster ${name}.`);
    if (!current.access)
      throw new Problem(409, `The mode and labels of ${name} come from the flags of "fleetmend run".`);
    return { ...current, ...changes };
  });
  await audit(ports, {
    action: 'amend',
    by,
    cluster: name,
    detail: describeChanges(before, cluster) || 'Nothing changed.',
  });
  await requestRecheck(ports, name);
  return cluster;
}

/** Registers the kubeconfig's cluster for `fleetmend run`, and returns its forwarder's token. */
export async function registerLocal(
  ports: ClusterPorts,
  cluster: Pick<Cluster, 'name' | 'server' | 'mode' | 'labels' | 'uid'>,
): Promise<string> {
  const token = newForwarderToken(cluster.name);
  await reserveToken(ports, cluster.name, sha256(token));
  const before = await clusters.get(ports, cluster.name);
  const { earlier, ...identity } = await successionOf(ports, cluster.name, before, cluster);
  const after = await clusters.update(ports, cluster.name, (current) => ({
    ...cluster,
    ...identity,
    forwarderTokens: [{ hash: sha256(token) }],
    createdAt: current?.createdAt ?? ports.now(),
  }));
  for (const { hash } of before?.forwarderTokens ?? []) await tokenOwners.update(ports, hash, () => undefined);
  await startHealth(ports, after, nextProbe(ports));
  const detail = describeChanges(before, after);
  if (detail) await audit(ports, { action: 'register', by: 'fleetmend run', cluster: cluster.name, detail });
  await requestRecheck(ports, cluster.name, !before || earlier === 'other');
  return token;
}
