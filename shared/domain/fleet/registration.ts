import { hasStatus, readClusterUid } from '../../engine/kube';
import { messageOf } from '../../util/errors';
import { canonical, sha256 } from '../../util/text';
import { newForwarderToken } from '../../util/tokens';
import { Problem } from '../errors';
import { requestRecheck } from '../policy/recheck-requests';
import type { ClusterAccess, ClusterPorts, CorePorts } from '../ports';
import { audit } from '../timeline/audit';
import { forgetAgent } from './agent-tasks';
import { admitAgent } from './agent-tokens';
import {
  accessOf,
  type Cluster,
  clusters,
  hasAgent,
  haveLabelsChanged,
  isLocal,
  noSuchCluster,
  tokenOwners,
} from './clusters';
import { claimsOf, sealAccess } from './credentials';
import { DEFAULT_OVERLAP, reserveToken, rotated } from './forwarder-tokens';
import { healths, startHealth } from './health';
import { type Succession, successionOf } from './identity';
import { discardInventory, expectInventory } from './inventories';
import { reserveName } from './names';
import { nextProbe } from './reach';
import type { AgentRegistration, DirectRegistration, Registration } from './registration-schema';
import { requestScan } from './scans';

export interface Registered {
  cluster: Cluster;
  created: boolean;
  /** Only when one was made. It is never shown again. */
  clusterToken?: string;
  agentToken?: string;
  warnings?: string[];
}

const THROUGH_RANCHER =
  "Rancher's proxy takes a ServiceAccount's token only if JWT authentication is on for that cluster. Switch that on, give the API server's own address, or use the agent.";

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
    const hint = access.server.includes('/k8s/clusters/') ? ` ${THROUGH_RANCHER}` : '';
    throw new Problem(422, `The cluster could not be reached with these settings. ${cause}${hint}`);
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

/** If the name means another cluster now, the earlier one's credentials go, and a scan lists the new one's. */
async function startInventory(ports: CorePorts, name: string, isReplaced: boolean): Promise<void> {
  await expectInventory(ports, name);
  if (!isReplaced) return;
  await discardInventory(ports, name);
  await requestScan(ports, name);
}

/** For the audit trail. */
function describeChanges(before: Cluster | undefined, after: Cluster): string {
  if (!before) return `${hasAgent(after) ? 'Through an agent,' : after.server} in ${after.mode} mode`;
  const shown = (value: unknown): string => (typeof value === 'string' ? value : canonical(value ?? 'none'));
  const [oldToken, newToken] = [before, after].map(({ forwarderTokens }) => forwarderTokens[0]?.hash.slice(0, 8));
  const changes = [
    before.namedAt !== after.namedAt &&
      `The name now means another cluster, whose kube-system has the UID ${after.uid ?? 'that could not be read'}.`,
    hasAgent(before) !== hasAgent(after) &&
      (hasAgent(after)
        ? 'Moved to an agent, and destroyed the stored credentials.'
        : `Moved from its agent to ${after.server}.`),
    ...(['server', 'mode', 'labels', 'namespace'] as const).map(
      (field) =>
        before[field] !== '' &&
        after[field] !== '' &&
        shown(before[field]) !== shown(after[field]) &&
        `Changed ${field} from ${shown(before[field])} to ${shown(after[field])}.`,
    ),
    after.access && before.access?.caCertificate !== after.access?.caCertificate && 'Replaced the CA certificate.',
    after.access && before.access?.sealed !== after.access?.sealed && 'Replaced the credentials.',
    !isLocal(after) &&
      oldToken !== newToken &&
      `Replaced the forwarder token: its hash began with ${oldToken}, and now begins with ${newToken}.`,
  ];
  return changes.filter(Boolean).join(' ');
}

/** The part of a cluster's record that depends on how it is reached. */
interface Connection {
  succession: Succession;
  /** Set if it is reached in a new way, which is taken to work. */
  isNew: boolean;
  namespace?: string;
  fieldsOver(current: Cluster | undefined): Pick<Cluster, 'server' | 'access' | 'agentSince'>;
}

async function directConnection(
  ports: ClusterPorts,
  name: string,
  { server, caCertificate, proxyUrl, tlsServerName, credentials }: DirectRegistration,
  existing: Cluster | undefined,
): Promise<Connection> {
  const access = { server, caCertificate, proxyUrl, tlsServerName, credentials } as ClusterAccess;
  const digest = sha256(canonical(access));
  const isNew = existing?.access?.digest !== digest || (await isBroken(ports, existing));
  const uid = isNew ? await probe(ports, access) : undefined;
  const succession = await successionOf(ports, name, existing, { server, caCertificate, uid });
  const sealed = isNew ? await sealAccess(ports, name, access, digest) : undefined;
  const account = claimsOf(access)?.account;
  return {
    ...{ succession, isNew },
    namespace: account?.name.endsWith('repairer') ? account.namespace : undefined,
    fieldsOver: (current) => ({
      server,
      access: sealed ?? (current?.access?.digest === digest ? current.access : existing?.access),
    }),
  };
}

async function agentConnection(
  ports: ClusterPorts,
  name: string,
  { uid }: AgentRegistration,
  existing: Cluster | undefined,
): Promise<Connection> {
  return {
    succession: await successionOf(ports, name, existing, { server: '', uid }),
    isNew: !existing || !hasAgent(existing) || (uid ?? existing.uid) !== existing.uid,
    namespace: existing?.namespace,
    fieldsOver: (current) => ({ server: '', agentSince: current?.agentSince ?? ports.now() }),
  };
}

/**
 * Creates or updates a cluster. While its credentials work, a repeat writes nothing, and needs no valid token. With
 * `mustBeNew`, a name that is taken is refused.
 */
export async function register(
  ports: ClusterPorts,
  name: string,
  registration: Registration,
  by: string,
  mustBeNew = false,
): Promise<Registered> {
  const { mode, labels, clusterTokenHash } = registration;
  const existing = await clusters.get(ports, name);
  const connection = await (registration.connection === 'agent'
    ? agentConnection(ports, name, registration, existing)
    : directConnection(ports, name, registration, existing));
  const { earlier, ...identity } = connection.succession;
  const namespace = registration.namespace ?? connection.namespace;
  const formerName = connection.isNew && identity.uid ? await reserveName(ports, identity.uid, name) : undefined;

  const made = existing || clusterTokenHash ? undefined : newForwarderToken(name);
  const hash = made ? sha256(made) : clusterTokenHash;
  if (hash) await reserveToken(ports, name, hash);
  const overlap = earlier === 'other' ? 0 : DEFAULT_OVERLAP;
  let before: Cluster | undefined;
  const cluster = await clusters.update(ports, name, (current) => {
    before = current;
    if (current && mustBeNew) throw nameTaken(name);
    const now = ports.now();
    const tokens = current?.forwarderTokens ?? [];
    const isNewToken = hash && (!current || (!made && hash !== current.broughtTokenHash));
    const next: Cluster = {
      ...{ name, mode, labels, namespace },
      ...(connection.isNew ? identity : { uid: current?.uid, namedAt: current?.namedAt }),
      ...connection.fieldsOver(current),
      forwarderTokens: isNewToken ? rotated(tokens, hash, now, now + overlap) : tokens,
      broughtTokenHash: clusterTokenHash ?? current?.broughtTokenHash,
      createdAt: current?.createdAt ?? now,
    };
    return current && canonical(current) === canonical(next) ? current : next;
  });

  const agentToken =
    registration.connection === 'agent'
      ? await admitAgent(ports, name, { hash: registration.agentTokenHash, overlap, isNew: connection.isNew, by })
      : undefined;
  if (before && hasAgent(before) && !hasAgent(cluster)) await forgetAgent(ports, name);
  if (before?.access && !cluster.access) ports.store.scrub?.();
  await startHealth(ports, cluster, connection.isNew ? nextProbe(ports) : undefined);
  await startInventory(ports, name, before !== undefined && earlier === 'other');
  if (cluster !== before) {
    await audit(ports, { action: 'register', by, cluster: name, detail: describeChanges(before, cluster) });
    const hasMoved = !before || earlier === 'other' || hasAgent(before) !== hasAgent(cluster);
    if (earlier)
      await requestRecheck(ports, name, { withRuns: hasMoved, withTeams: haveLabelsChanged(before, cluster) });
  }
  const keepsToken = earlier === 'other' && before?.forwarderTokens[0]?.hash === cluster.forwarderTokens[0]?.hash;
  const warnings = [...(keepsToken ? [tokenKept(name)] : []), ...(formerName ? [renamed(formerName, name)] : [])];
  return { cluster, created: !before, clusterToken: before ? undefined : made, agentToken, warnings };
}

const renamed = (former: string, name: string): string =>
  `This cluster was registered as ${former} before. The rejections and the pause of ${former} do not hold for ${name}.`;

const tokenKept = (name: string): string =>
  `The name ${name} now means another cluster, and keeps its forwarder token. An older forwarder that still runs in the earlier cluster would have its faults shown as this one's. Stop it, or give this cluster a new token: "fleetmend cluster rotate ${name} --overlap 0 --install".`;

export const nameTaken = (name: string): Problem =>
  new Problem(
    409,
    `The name ${name} is registered already, and enrolment never takes a name over. Choose another, or remove that cluster first.`,
  );

export async function amend(
  ports: CorePorts,
  name: string,
  changes: Partial<Pick<Cluster, 'mode' | 'labels'>>,
  by: string,
): Promise<Cluster> {
  let before: Cluster | undefined;
  const cluster = await clusters.update(ports, name, (current) => {
    before = current;
    if (!current) throw noSuchCluster(name);
    if (isLocal(current))
      throw new Problem(409, `The mode and labels of ${name} come from the flags of "fleetmend run".`);
    return { ...current, ...changes };
  });
  const detail = describeChanges(before, cluster) || 'Nothing changed.';
  await audit(ports, { action: 'amend', by, cluster: name, detail });
  await requestRecheck(ports, name, { withTeams: haveLabelsChanged(before, cluster) });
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
  if (identity.uid && cluster.mode === 'enforce') await reserveName(ports, identity.uid, cluster.name);
  const after = await clusters.update(ports, cluster.name, (current) => ({
    ...cluster,
    ...identity,
    forwarderTokens: [{ hash: sha256(token) }],
    createdAt: current?.createdAt ?? ports.now(),
  }));
  for (const { hash } of before?.forwarderTokens ?? []) await tokenOwners.update(ports, hash, () => undefined);
  await startHealth(ports, after, nextProbe(ports));
  await startInventory(ports, cluster.name, before !== undefined && earlier === 'other');
  const detail = describeChanges(before, after);
  if (detail) await audit(ports, { action: 'register', by: 'fleetmend run', cluster: cluster.name, detail });
  await requestRecheck(ports, cluster.name, {
    withRuns: !before || earlier === 'other',
    withTeams: haveLabelsChanged(before, after),
  });
  return token;
}
