import type { Cluster } from '../fleet/clusters';
import { engineOf } from '../fleet/engines';
import type { ClusterPorts } from '../ports';
import { agentExecutor } from './agent-executor';
import { askForRecheck } from './agent-recheck';
import { directExecutor, recheckDirectly } from './direct-executor';
import type { Connection } from './executor';

const CONNECTIONS = {
  direct: { beginPass: directExecutor, recheck: recheckDirectly },
  agent: { beginPass: agentExecutor, recheck: askForRecheck },
};

export const connectionTo = (ports: ClusterPorts, cluster: Cluster): Connection =>
  CONNECTIONS[engineOf(ports, cluster).connection];
