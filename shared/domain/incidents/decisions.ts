import { Problem } from '../errors';
import { clusterAsEnforced, identityOf } from '../fleet/clusters';
import { pauseIn } from '../fleet/pauses';
import type { ClusterPorts } from '../ports';
import type { Decision } from './decided';
import { type Incident, incidents } from './incident';
import { indexRejection } from './rejection-index';
import { transition } from './transition';

export const noSuchIncident = (id: string): Problem => new Problem(404, `There is no incident ${id}.`);

/** The one way in for the API, the command line and Slack. */
export async function decideIncident(ports: ClusterPorts, id: string, decision: Decision): Promise<Incident> {
  const incident = await incidents.get(ports, id);
  if (!incident) throw noSuchIncident(id);
  const { verb } = decision;
  const cluster = await clusterAsEnforced(ports, incident.cluster);
  if (verb === 'undo' && cluster?.mode !== 'enforce') {
    const why = cluster
      ? 'is in observe mode, so nothing is written there. Let fleetmend enforce there, and undo again'
      : 'was removed. Register it again, and undo again';
    throw new Problem(409, `Cannot undo ${id}. Its cluster, ${incident.cluster}, ${why}.`);
  }
  const pause = verb === 'approve' ? await pauseIn(ports, incident.cluster) : undefined;
  const decide = (current: Incident | undefined): Incident => {
    if (!current) throw noSuchIncident(id);
    // An alert has no evidence, and belongs to no one cluster's lifetime.
    const pinned =
      current.evidence.length > 0
        ? transition(current, { type: 'pinned', cluster: cluster && identityOf(cluster) }, ports.now())
        : current;
    return transition(pinned, { type: 'decided', ...decision, pause }, ports.now());
  };
  await indexRejection(ports, decide(incident));
  return incidents.update(ports, id, decide);
}
