import { clusters } from '../../shared/domain/fleet/clusters';
import { removedClusters } from '../../shared/domain/fleet/identity';
import { FLEET } from '../../shared/domain/fleet/pauses';
import type { CorePorts } from '../../shared/domain/ports';
import { plain } from '../../shared/util/text';

/** An empty list must not pass for good news when its filter names no cluster. */
export async function clusterWarnings(ports: CorePorts, name: string | undefined): Promise<string[] | undefined> {
  if (!name || name === FLEET || (await clusters.get(ports, name)) || (await removedClusters.get(ports, name)))
    return undefined;
  return [`There is no cluster ${plain(name)}. "fleetmend cluster list" shows their names.`];
}
