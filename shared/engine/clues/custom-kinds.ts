import { collect, type KubeReader, type ListOptions, type Metadata } from '../kube';

/** A kind that a cluster may serve in one of several versions. */
export interface CustomKind {
  kind: string;
  /** In the order to try. */
  apiVersions: string[];
}

export interface Named {
  metadata: Metadata & { name: string };
}

/** The objects of a kind, in the first version that has any. A custom object can hold anything, so `T` is not checked. */
export async function listCustom<T extends Named>(
  kube: KubeReader,
  { kind, apiVersions }: CustomKind,
  options: ListOptions,
  keep?: (object: T) => boolean,
): Promise<T[]> {
  for (const apiVersion of apiVersions) {
    const objects = await collect(
      kube.stream({ kind, apiVersion }, options) as AsyncIterable<Named> as AsyncIterable<T>,
      keep,
    );
    if (objects.length > 0) return objects;
  }
  return [];
}

/** The entries of a field that should be a list of objects. */
export const entriesOf = <T>(field: T[] | undefined): T[] => (Array.isArray(field) ? field.filter(Boolean) : []);
