import { DAY } from '../../util/time';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { type Cluster, identityOf } from './clusters';

const REMEMBERED = 365 * DAY;

type Named = Pick<Cluster, 'server' | 'uid'> & { caCertificate?: string; since: number };
type Removed = Named & { removedAt: number; agentTokenHashes?: string[] };

/** So that a cluster which is registered again gets its incidents back, and another of that name does not. */
export const removedClusters = collection<Removed>('removed-clusters', {
  expiresAt: ({ removedAt }) => removedAt + REMEMBERED,
});

export const namedOf = (cluster: Cluster): Named => ({
  ...identityOf(cluster),
  server: cluster.server,
  caCertificate: cluster.access?.caCertificate,
});

export interface Succession extends Pick<Cluster, 'uid' | 'namedAt'> {
  /** Whether the name has been in use before, and for which cluster. */
  earlier?: 'same' | 'other';
}

/** Whether a registration is of the cluster that had the name before. Without both UIDs, its address and CA tell. */
export async function successionOf(
  ports: CorePorts,
  name: string,
  existing: Cluster | undefined,
  next: Omit<Named, 'since'>,
): Promise<Succession> {
  const earlier = existing ? namedOf(existing) : await removedClusters.get(ports, name);
  if (!earlier) return { uid: next.uid };
  const isSame =
    earlier.uid && next.uid
      ? earlier.uid === next.uid
      : // An agent has no address. It is held to the earlier UID when it first polls.
        !next.server || (earlier.server === next.server && earlier.caCertificate === next.caCertificate);
  if (!isSame) return { earlier: 'other', uid: next.uid, namedAt: ports.now() };
  return { earlier: 'same', uid: next.uid ?? earlier.uid, namedAt: existing ? existing.namedAt : earlier.since };
}
