import type { Table } from '../../graph/table';
import { compact } from '../../util/compact';
import { placer } from '../graph/readers';
import type { KubeReader } from '../kube';
import { type Inventory, inventoryOf, isPlaced } from './inventory';
import { type Manifested, type Outline, outlineOf } from './outline';
import { overlay } from './overlay';

const needsPlacing = ({ references }: Outline): boolean => references.some(({ readers }) => readers);

/** Outlines of manifests. The pods that read a Secret for another object are looked for in them, and then in the cluster. */
export async function outlineManifests(
  manifests: Manifested[],
  { table, now, kube }: { table: Table; now: number; kube?: KubeReader },
): Promise<Inventory> {
  const outlines = manifests.map((manifest) =>
    Object.assign(compact(outlineOf(manifest.object, { table, now })), { manifest }),
  );
  const unplaced = outlines.filter(needsPlacing);
  if (unplaced.length > 0) {
    // A workload whose namespace is only assumed does not show where its pods will be.
    const place = placer(overlay(inventoryOf(outlines.filter(isPlaced), table), kube));
    for (const outline of unplaced) outline.references = await place(outline.references, outline.ref.namespace);
  }
  return inventoryOf(outlines, table);
}
