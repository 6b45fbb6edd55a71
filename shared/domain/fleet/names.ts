import { SECOND } from '../../util/time';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { clusters } from './clusters';
import { removedClusters } from './identity';

/** A registration stores its cluster within this time after it has reserved the name. */
const RESERVED_FOR = 30 * SECOND;

interface Name {
  name: string;
  reservedAt?: number;
}

/** The name of each cluster, by the UID of its kube-system namespace. */
const clusterNames = collection<Name>('cluster-names');

async function isInUse(ports: CorePorts, uid: string, { name, reservedAt = 0 }: Name): Promise<boolean> {
  const [cluster, removed] = await Promise.all([clusters.get(ports, name), removedClusters.get(ports, name)]);
  if (cluster) return cluster.uid === uid;
  return reservedAt > Math.max(ports.now() - RESERVED_FOR, removed?.removedAt ?? 0);
}

export class HasAnotherName extends Problem {
  constructor(first?: string) {
    super(
      409,
      `This cluster is registered already, ${first ? `as ${first}` : 'under another name'}. Rejections, undos and pauses are kept by name, so they would not apply to a second name. Use that name, or remove it first with "fleetmend cluster remove".`,
    );
  }
}

/** Gives a cluster its one name, or throws `HasAnotherName`. Returns the other name that it had before, if any. */
export async function reserveName(ports: CorePorts, uid: string, name: string): Promise<string | undefined> {
  const earlier = await clusterNames.get(ports, uid);
  if (earlier?.name === name) return undefined;
  if (earlier && (await isInUse(ports, uid, earlier))) throw new HasAnotherName(earlier.name);
  await clusterNames.update(ports, uid, (current) => {
    if (current && current.name !== name && current.name !== earlier?.name) throw new HasAnotherName(current.name);
    return { name, reservedAt: ports.now() };
  });
  return earlier?.name;
}

/** For a cluster that was registered before its UID was known or noted. */
export async function noteName(ports: CorePorts, uid: string, name: string): Promise<void> {
  await clusterNames.create(ports, uid, { name });
}
