import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../util/time';
import { describeRef, type Kube, type KubeReader, type Live, type Metadata, type Ref, retryIfChanged } from '../kube';

// By default, Kubernetes deletes everything that a deleted object owns. The repairer cannot list every kind, so it
// cannot know what that is. It therefore always deletes with the policy Orphan, which keeps those objects.

/** The API server adds this finalizer, and the garbage collector removes it once the owned objects are safe. */
const ORPHAN_FINALIZER = 'orphan';
const COLLECTOR_PATIENCE = 5 * SECOND;

/** An object is marked for deletion, and is still there. It goes once the garbage collector runs. */
export class CollectorIsLate extends Error {}

/** Marks an object for deletion, unless it has changed since it was read. */
export const deleteAlone = (kube: Kube, ref: Ref, { uid = '', resourceVersion }: Metadata): Promise<void> =>
  kube.delete(ref, { preconditions: { uid, resourceVersion }, propagationPolicy: 'Orphan' });

/** Waits until the garbage collector has finished with a deleted object, and returns whatever has its name by then. */
export async function waitForCollector<K extends string>(kube: KubeReader, ref: Ref<K>): Promise<Live<K> | undefined> {
  const deadline = Date.now() + COLLECTOR_PATIENCE;
  for (let pause = 2; Date.now() < deadline; pause = Math.min(2 * pause, SECOND / 2)) {
    const live = await kube.get(ref);
    if (!live?.metadata.deletionTimestamp || !live.metadata.finalizers?.includes(ORPHAN_FINALIZER)) return live;
    await sleep(pause);
  }
  throw new CollectorIsLate(
    `${describeRef(ref)} is marked for deletion, and waits for the garbage collector. Check that kube-controller-manager runs.`,
  );
}

/** Deletes an object only as it was read. If it has changed since, the error is not final, so the caller reads it again. */
export async function removeUnchanged(kube: Kube, ref: Ref, metadata: Metadata): Promise<void> {
  if (!metadata.deletionTimestamp)
    await deleteAlone(kube, ref, metadata).catch(retryIfChanged(ref, 'while it was being removed'));
  await waitForCollector(kube, ref);
}
