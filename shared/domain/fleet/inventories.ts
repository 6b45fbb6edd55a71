import type { Versions } from '../../engine/credentials/changes';
import type { CorePorts } from '../ports';
import type { Claim } from '../store/claim';
import { collection } from '../store/collection';
import { dueAgain } from '../store/wake-ups';

export const CREDENTIAL_INDEX = 'credential-index';
/** In that index: the clusters whose stored credentials are not the whole truth. */
export const GAPS_PREFIX = 'gaps/';

/** Why a cluster's stored credentials may be incomplete, or out of date. */
export type Gap =
  | { code: 'unscanned' | 'scans-off' | 'old-agent' | 'unreadable' | 'arriving' }
  | { code: 'outdated'; scannedAt: number }
  | { code: 'partial'; unreadKinds: string[]; leftOut: number };

/** What the back end knows about the list of one cluster's credentials. It is written only when that changes. */
export interface Inventory {
  cluster: string;
  /** Of the parts that are stored. Unset while there are none. */
  versions?: Versions;
  gap?: Gap;
  /** Set while its credentials wait to be given to their teams again, or to be deleted. */
  dueAt?: number;
  /** Set if they are to be deleted, because the cluster was removed, or its name means another one now. */
  isObsolete?: true;
  /** Set while a worker writes its credentials. */
  claim?: Claim;
}

export const inventories = collection<Inventory>('inventories', {
  due: ({ dueAt, claim, isObsolete }) => ({ [isObsolete ? 'remediate' : 'recheck']: claim?.until ?? dueAt }),
  index: {
    name: CREDENTIAL_INDEX,
    keysOf: ({ cluster, gap, dueAt }) => (gap || dueAt !== undefined ? [GAPS_PREFIX + cluster] : []),
  },
});

/** Notes that a cluster's credentials are not known yet, unless they are. */
export async function expectInventory(ports: CorePorts, cluster: string): Promise<void> {
  await inventories.update(ports, cluster, (current) => current ?? { cluster, gap: { code: 'unscanned' } });
}

/** Has a worker give a cluster's credentials to the teams that own them now. */
export async function reassignInventory(ports: CorePorts, cluster: string): Promise<void> {
  await inventories.amend(
    ports,
    cluster,
    ({ versions, claim, dueAt }) => (versions ?? claim) && { dueAt: dueAgain(dueAt, ports.now()) },
  );
}

/** Has a worker delete a cluster's credentials. */
export async function discardInventory(ports: CorePorts, cluster: string): Promise<void> {
  await inventories.amend(ports, cluster, ({ dueAt }) => ({
    ...{ versions: undefined, gap: { code: 'unscanned' }, isObsolete: true },
    dueAt: dueAgain(dueAt, ports.now()),
  }));
}
