import type { Inspection } from '../../engine/repairs/repair';
import { canonical } from '../../util/text';
import { type Cluster, clusterAsEnforced, identityOf } from '../fleet/clusters';
import { pauseIn } from '../fleet/pauses';
import type { Policy } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';
import type { Incident } from './incident';
import { rejectedElsewhere } from './rejection-index';

/** All that people can change, outside an incident, about whether its repair may be written. */
export interface Conditions {
  cluster: Cluster;
  policy: Policy;
  /** Why repairs are paused, if they are. */
  pause?: string;
  rejectedElsewhere: Inspection['rejectedElsewhere'];
}

/** Nothing if the incident's cluster is not registered. */
export async function conditionsOf(ports: ClusterPorts, incident: Incident): Promise<Conditions | undefined> {
  const [cluster, policy, pause, elsewhere] = await Promise.all([
    clusterAsEnforced(ports, incident.cluster),
    currentPolicy(ports),
    pauseIn(ports, incident.cluster),
    rejectedElsewhere(ports, incident),
  ]);
  return cluster && { cluster, policy, pause, rejectedElsewhere: elsewhere };
}

function essenceOf({ cluster, ...rest }: Conditions): string {
  const { mode, labels, namespace } = cluster;
  return canonical({ ...rest, mode, labels, namespace, since: identityOf(cluster).since });
}

export const areSameConditions = (a: Conditions, b: Conditions): boolean => essenceOf(a) === essenceOf(b);
