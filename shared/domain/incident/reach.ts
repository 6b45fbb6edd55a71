import { repairNamed } from '../../engine/repairs/registry';
import { namespacesOfPlan } from '../../engine/steps/plan';
import { isApplied, isUnfinished } from '../../engine/steps/run';
import type { Territory } from '../access/authorize';
import type { NamedCluster } from '../policy/match';
import { namespacesToOwn } from '../policy/teams';
import type { Incident } from './incident';

function reachOf(incident: Incident): Territory['reaches'] {
  const { plan, runs, repair, variant } = incident;
  const written = runs.filter((run) => isApplied(run) || isUnfinished(run)).map((run) => run.plan);
  const plans = plan ? [plan, ...written] : written;
  // A denial that names no account has no scope until its plan has worked that out.
  const isClusterWide = repairNamed(repair)?.isClusterWide?.(incident) && !(variant === 'unstated' && plan);
  return isClusterWide ? [undefined] : plans.flatMap(namespacesOfPlan);
}

export const territoryOf = (incident: Incident, cluster: NamedCluster): Territory => ({
  cluster,
  namespaces: namespacesToOwn(incident),
  reaches: reachOf(incident),
});
