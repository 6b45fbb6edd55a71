import { clusterLookup } from '../../fleet/clusters';
import { caseOf } from '../../incident/case';
import type { Incident } from '../../incident/incident';
import { matches, matchesAny } from '../../policy/match';
import type { Policy } from '../../policy/schema';
import type { Sink } from '../../policy/sinks';
import type { CorePorts } from '../../ports';
import { accessTo } from '../../queries/visibility';

/** The incidents that a sink's match takes. A team's sink gets them as the team may read them. */
export async function matchedBy(ports: CorePorts, policy: Policy, sink: Sink, all: Incident[]): Promise<Incident[]> {
  const { match, name } = sink;
  const lookUp = await clusterLookup(ports, match.clusterLabels ? all.map(({ cluster }) => cluster) : []);
  const matched = all.filter((incident) => {
    const cluster = lookUp(incident.cluster);
    const isAboutItself = incident.repair === 'sink' && incident.variant === name;
    return !isAboutItself && matches(match, cluster, caseOf(incident));
  });
  if (!match.team || matched.length === 0) return matched;
  const teams = (policy.teams ?? []).filter((team) => matchesAny(match.team, team.name));
  const access = await accessTo(ports, { scopes: [], teams }, matched);
  return matched.filter((incident) => access.verdict(incident, 'read') === 'allowed').map(access.shown);
}
