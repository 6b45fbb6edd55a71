import { randomId } from '../../util/text';
import type { CorePorts } from '../ports';
import { collection } from './collection';

/** A request to look again at every waiting incident, because policy, a mode or a pause has changed. */
interface RecheckRequest {
  cluster?: string;
  /** Also those with a run, because the name has been removed or given to another cluster. */
  withRuns?: boolean;
  /** Also each cluster's scan, because its settings have changed. */
  withScans?: boolean;
  /** Also those that have ended, because teams own other namespaces now. */
  withTeams?: boolean;
  /** Also those that have failed or are being repaired, because a page may now be due for them. */
  withSinks?: boolean;
  after?: string;
  dueAt: number;
}

export const recheckRequests = collection<RecheckRequest>('rechecks', { due: ({ dueAt }) => ({ remediate: dueAt }) });

export async function requestRecheck(ports: CorePorts, cluster?: string, withRuns?: boolean): Promise<void> {
  await recheckRequests.create(ports, randomId(), { cluster, withRuns, dueAt: ports.now() });
}

/** Whether some incidents may still be indexed for the teams that owned them before a change of policy or labels. */
export async function areTeamsBeingIndexed(ports: CorePorts): Promise<boolean> {
  for await (const { withTeams, cluster } of recheckRequests.all(ports)) if (withTeams || cluster) return true;
  return false;
}
