import { collect } from '../../engine/kube';
import { randomId } from '../../util/text';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';

/** A request to look again at every waiting incident, because policy, a mode or a pause has changed. */
interface RecheckRequest {
  cluster?: string;
  /** Also those with a run, because the name has been removed or given to another cluster. */
  withRuns?: boolean;
  /** Also each cluster's scan, because its settings have changed. */
  withScans?: boolean;
  /** No incident at all, and only each cluster's scan, because someone has asked for that. */
  onlyScans?: boolean;
  /** Also those that have ended, because teams own other namespaces now. */
  withTeams?: boolean;
  /** With `withTeams` and no cluster: the teams whose namespaces have changed. If it is unset, any team's may have. */
  changedTeams?: string[];
  /** Also those that have failed or are being repaired, because a page may now be due for them. */
  withSinks?: boolean;
  /** Only those that have an approval, because someone has lost the right to approve. */
  onlyApproved?: boolean;
  after?: string;
  dueAt: number;
}

export const recheckRequests = collection<RecheckRequest>('rechecks', { due: ({ dueAt }) => ({ remediate: dueAt }) });

export async function requestRecheck(
  ports: CorePorts,
  cluster?: string,
  also: Pick<RecheckRequest, 'withRuns' | 'withTeams' | 'onlyApproved' | 'onlyScans'> = {},
): Promise<void> {
  await recheckRequests.create(ports, randomId(), { cluster, ...also, dueAt: ports.now() });
}

/** The changes of policy or labels after which some incidents may still be indexed for their earlier teams. */
export const pendingTeamChanges = (ports: CorePorts): Promise<Pick<RecheckRequest, 'cluster' | 'changedTeams'>[]> =>
  collect(recheckRequests.all(ports), ({ withTeams }) => withTeams === true);
