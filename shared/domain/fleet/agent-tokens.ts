import { sha256 } from '../../util/text';
import { newAgentToken } from '../../util/tokens';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { audit } from '../timeline/audit';
import { agents, FIRST_POLL_WITHIN } from './agents';
import { describeRotation, rotated } from './forwarder-tokens';

interface Change {
  /** Of a token that the caller brings. */
  hash?: string;
  /** How long earlier tokens go on working. */
  overlap: number;
  by: string;
}

const auditToken = (ports: CorePorts, cluster: string, hash: string, { overlap, by }: Change): Promise<unknown> =>
  audit(ports, { action: 'rotate', by, cluster, detail: describeRotation('agent', hash, overlap) });

/** Gives a registered cluster's agent its token. Returns the token if one had to be made. */
export async function admitAgent(
  ports: CorePorts,
  cluster: string,
  change: Change & { isNew: boolean },
): Promise<string | undefined> {
  const { hash: brought, overlap, isNew } = change;
  const made = newAgentToken(cluster);
  const hash = brought ?? sha256(made);
  let isReplaced = false;
  const { tokens } = await agents.update(ports, cluster, (current) => {
    const now = ports.now();
    const fresh = { cluster, broughtTokenHash: brought, absentAt: now + FIRST_POLL_WITHIN };
    isReplaced = current !== undefined && brought !== undefined && brought !== current.broughtTokenHash;
    if (!current) return { ...fresh, tokens: [{ hash }] };
    const tokens = isReplaced ? rotated(current.tokens, hash, now, now + overlap) : current.tokens;
    const broughtTokenHash = brought ?? current.broughtTokenHash;
    // Another cluster may have the name now, so what the last agent said of itself is forgotten.
    if (isNew) return { ...fresh, tokens, broughtTokenHash };
    return isReplaced ? { ...current, tokens, broughtTokenHash } : current;
  });
  if (isReplaced) await auditToken(ports, cluster, hash, change);
  return tokens[0]?.hash === sha256(made) ? made : undefined;
}

/** Returns the new token, unless the caller brought its own. */
export async function rotateAgentToken(ports: CorePorts, cluster: string, change: Change): Promise<string | undefined> {
  const made = change.hash ? undefined : newAgentToken(cluster);
  const hash = change.hash ?? sha256(made ?? '');
  await agents.update(ports, cluster, (current) => {
    if (!current) throw new Problem(409, `The cluster ${cluster} has no agent.`);
    return { ...current, tokens: rotated(current.tokens, hash, ports.now(), ports.now() + change.overlap) };
  });
  await auditToken(ports, cluster, hash, change);
  return made;
}
