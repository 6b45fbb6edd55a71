import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { agents } from './agents';
import { type Cluster, hasAgent, isLocal } from './clusters';
import { changeHealth } from './health';

/** A token may have been installed in another cluster, whose faults must not be repaired in this one. */
export async function refuseStrayForwarder(ports: CorePorts, { name, uid }: Cluster, itsUid: string): Promise<void> {
  if (!uid || uid === itsUid) return;
  await changeHealth(ports, name, ({ strayUid }) => (strayUid ? undefined : { strayUid: itsUid }));
  throw new Problem(
    409,
    `This forwarder is not in the cluster ${name}, whose token it has: its kube-system has the UID ${itsUid}. Run "fleetmend cluster add" with this cluster's own name and context. If it is ${name}, rebuilt, add --replace.`,
  );
}

/** A cluster that was registered without its UID learns it from its agent's first poll. */
export async function refuseUntilIdentified(ports: CorePorts, cluster: Cluster): Promise<void> {
  if (cluster.uid || !hasAgent(cluster)) return;
  const hello = (await agents.get(ports, cluster.name))?.hello;
  if (hello && !hello.clusterUid) return;
  throw new Problem(
    409,
    `Findings wait until the agent of ${cluster.name} has connected, and said which cluster it is in.`,
  );
}

/** Whether a forwarder is known to be in the cluster whose token it has. That of "fleetmend run" always is. */
export const isVerified = (cluster: Cluster, itsUid: string | undefined): boolean =>
  isLocal(cluster) || (itsUid !== undefined && itsUid === cluster.uid);
