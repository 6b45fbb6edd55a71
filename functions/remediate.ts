import { alerts } from '../shared/domain/alerts/alert';
import { expireAlert } from '../shared/domain/alerts/raise';
import { tidyInventory } from '../shared/domain/credentials/update';
import { checkHealth } from '../shared/domain/fleet/checkup';
import { clusters } from '../shared/domain/fleet/clusters';
import { renewCredentials } from '../shared/domain/fleet/credentials';
import { healths } from '../shared/domain/fleet/health';
import { inventories } from '../shared/domain/fleet/inventories';
import { scans } from '../shared/domain/fleet/scans';
import { incidents } from '../shared/domain/incident/stored';
import { advanceBackfill } from '../shared/domain/jobs/backfill';
import { advanceRecheckRequest } from '../shared/domain/jobs/recheck-walk';
import { makeScan } from '../shared/domain/jobs/scheduled-scan';
import { recheckRequests } from '../shared/domain/policy/recheck-requests';
import type { ClusterPorts } from '../shared/domain/ports';
import { recheck } from '../shared/domain/reconcile/recheck';
import { reconcile } from '../shared/domain/reconcile/reconcile';
import { advanceRollout } from '../shared/domain/rollouts/rollout-steps';
import { rollouts } from '../shared/domain/rollouts/rollouts';
import { backfills } from '../shared/domain/store/backfills';
import { type QueueHandler, queueHandler } from './queue';

/** Serves both the `remediate` worker and the `recheck` worker. */
export const remediate = (ports: ClusterPorts): QueueHandler =>
  queueHandler(ports, {
    [incidents.name]: (_, id, worker) => (worker === 'recheck' ? recheck : reconcile)(ports, id),
    [alerts.name]: expireAlert,
    [rollouts.name]: advanceRollout,
    [backfills.name]: advanceBackfill,
    [clusters.name]: renewCredentials,
    [healths.name]: checkHealth,
    [recheckRequests.name]: advanceRecheckRequest,
    [scans.name]: makeScan,
    [inventories.name]: (_, id) => tidyInventory(ports, id),
  });
