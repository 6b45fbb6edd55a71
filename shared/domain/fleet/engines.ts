import type { ClusterPorts } from '../ports';
import { agentEngine } from './agent-engine';
import type { ClusterEngine } from './cluster-engine';
import { type Cluster, hasAgent } from './clusters';
import { directEngine } from './direct-engine';

/** The one place that decides how work reaches a cluster. */
export const engineOf = (ports: ClusterPorts, cluster: Cluster): ClusterEngine =>
  (hasAgent(cluster) ? agentEngine : directEngine)(ports, cluster);
