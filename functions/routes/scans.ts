import * as z from 'zod';
import { authorize, type Caller, decidesOnlyForTeams } from '../../shared/domain/access/authorize';
import { Problem } from '../../shared/domain/errors';
import { type Cluster, clusterNamed, noSuchCluster } from '../../shared/domain/fleet/clusters';
import { clusterNameSchema } from '../../shared/domain/fleet/registration-schema';
import { requestScan } from '../../shared/domain/fleet/scans';
import { matchesCluster } from '../../shared/domain/policy/match';
import { requestRecheck } from '../../shared/domain/policy/recheck-requests';
import { scanSettingsOf } from '../../shared/domain/policy/schema';
import { currentPolicy } from '../../shared/domain/policy/stored';
import { type Route, teamDecisionRoute } from './route';

function demandRightToScan(caller: Caller, cluster: Cluster | undefined): void {
  if (!decidesOnlyForTeams(caller)) return;
  if (cluster && authorize(caller, 'read', { cluster }) === 'hidden') throw noSuchCluster(cluster.name);
  if (!cluster || !caller.teams.some((team) => team.scope === 'approve' && matchesCluster(team, cluster)))
    throw new Problem(403, 'A team may ask for a scan of one cluster in which it has the scope approve.');
}

export const SCAN_ROUTE: Route = teamDecisionRoute({
  path: '/v1/scans',
  summary: 'Scan one cluster now, or all. Two scans of a cluster are at least a minute apart',
  body: z.strictObject({ cluster: clusterNameSchema.optional() }),
  response: z.object({ cluster: z.string().optional() }),
  statuses: [202],
  async handle({ ports, caller, body: { cluster } }) {
    demandRightToScan(caller, cluster === undefined ? undefined : await clusterNamed(ports, cluster));
    if (scanSettingsOf(await currentPolicy(ports)).intervalSeconds === 0)
      throw new Problem(409, 'Policy has switched scans off. Set scan.intervalSeconds to more than 0 first.');
    await (cluster ? requestScan(ports, cluster) : requestRecheck(ports, undefined, { onlyScans: true }));
    return { cluster };
  },
});
