import { sha256 } from '../../util/text';
import { DAY } from '../../util/time';
import { newForwarderToken } from '../../util/tokens';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { audit } from '../timeline/audit';
import { type Cluster, clusters, isLocal, type TokenHash, tokenOwners } from './clusters';

export const DEFAULT_OVERLAP = DAY;
const MAX_OVERLAPPING = 4;

export async function reserveToken(ports: CorePorts, cluster: string, hash: string): Promise<void> {
  const owner = await tokenOwners.update(ports, hash, (current) => current ?? { cluster });
  if (owner.cluster !== cluster) throw new Problem(409, 'Another cluster has that forwarder token. Give each its own.');
}

/** Makes `hash` a forwarder's or an agent's current token, and lets earlier ones run until `overlapEnds` at the latest. */
export function rotated(tokens: TokenHash[], hash: string, now: number, overlapEnds: number): TokenHash[] {
  const earlier = tokens
    .map((token) => ({ ...token, expiresAt: Math.min(token.expiresAt ?? Infinity, overlapEnds) }))
    .filter((token) => token.hash !== hash && token.expiresAt > now);
  return [{ hash }, ...earlier.slice(0, MAX_OVERLAPPING)];
}

export const describeRotation = (holder: 'forwarder' | 'agent', hash: string, overlap: number): string =>
  `The new ${holder} token's hash begins with ${hash.slice(0, 8)}. Earlier tokens work for ${overlap / 1000} s more.`;

export async function rotateForwarderToken(
  ports: CorePorts,
  cluster: Cluster,
  { overlap, clusterTokenHash, by }: { overlap: number; clusterTokenHash?: string; by: string },
): Promise<{ clusterToken?: string; overlapEnds: number }> {
  const { name } = cluster;
  if (isLocal(cluster))
    throw new Problem(409, `The forwarder token of ${name} never leaves "fleetmend run". Restart it to get a new one.`);
  const clusterToken = clusterTokenHash ? undefined : newForwarderToken(name);
  const hash = clusterTokenHash ?? sha256(clusterToken ?? '');
  const overlapEnds = ports.now() + overlap;
  await reserveToken(ports, name, hash);
  await clusters.amend(ports, name, ({ forwarderTokens }) => ({
    forwarderTokens: rotated(forwarderTokens, hash, ports.now(), overlapEnds),
  }));
  await audit(ports, { action: 'rotate', by, cluster: name, detail: describeRotation('forwarder', hash, overlap) });
  return { clusterToken, overlapEnds };
}
