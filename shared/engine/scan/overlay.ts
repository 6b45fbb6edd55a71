import { type AnyObject, as, isFields, podSpecsIn } from '../graph/references';
import {
  collect,
  hasStatus,
  type KindRef,
  type KubeReader,
  kindIn,
  type ListOptions,
  type Live,
  type Metadata,
} from '../kube';
import type { Inventory } from './inventory';

const POD_MAKERS = ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet'];

const valueAt = (object: unknown, path: (string | number)[]): unknown =>
  path.reduce((part, key) => (isFields(part) ? part[key] : undefined), object);

/** The repairs select only by equality. */
function isSelected(object: AnyObject, { fieldSelector = '', labelSelector = '' }: ListOptions): boolean {
  const holds = (selector: string, valueFor: (key: string) => unknown): boolean =>
    selector
      .split(',')
      .filter(Boolean)
      .map((term) => term.split('='))
      .every(([key = '', value]) => valueFor(key) === value);
  return (
    holds(fieldSelector, (key) => valueAt(object, key.split('.'))) &&
    holds(labelSelector, (key) => object.metadata.labels?.[key])
  );
}

/** The pod that a workload's template stands for. */
function podsOf(workload: AnyObject): AnyObject[] {
  return podSpecsIn(workload.spec).map(({ spec, path }) => {
    const { labels } = (valueAt(workload, [...path.slice(0, -1), 'metadata']) ?? {}) as AnyObject['metadata'];
    return { apiVersion: 'v1', kind: 'Pod', metadata: { ...workload.metadata, labels }, spec };
  });
}

/** The cluster as it would be with the manifests applied, for the repairs to inspect. What may not be listed counts as empty. */
export function overlay(manifests: Inventory | undefined, cluster: KubeReader | undefined): KubeReader {
  function held(kind: string, options: ListOptions): AnyObject[] {
    const name = /^metadata\.name=([^,]+)$/.exec(options.fieldSelector ?? '')?.[1];
    const outlines = (kind === 'Pod' ? POD_MAKERS : [kind]).flatMap(
      (each) => (name ? manifests?.named(each, name) : manifests?.ofKind(each, options.namespace)) ?? [],
    );
    return outlines
      .flatMap(({ manifest }) => manifest?.object ?? [])
      .flatMap((object) => (kind === 'Pod' ? podsOf(object) : object))
      .filter(
        (object) =>
          object.metadata.namespace === (options.namespace ?? object.metadata.namespace) && isSelected(object, options),
      );
  }

  async function* over<T>(
    own: T[],
    live: AsyncIterable<T> | undefined,
    metadataOf: (item: T) => { namespace?: string; name?: string },
  ): AsyncGenerator<T> {
    const pathTo = (item: T): string => `${metadataOf(item).namespace}/${metadataOf(item).name}`;
    const replaced = new Set(own.map(pathTo));
    yield* own;
    try {
      for await (const item of live ?? []) if (!replaced.has(pathTo(item))) yield item;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
    }
  }

  function stream<K extends string>(kind: KindRef<K>, options: ListOptions = {}): AsyncIterable<Live<K>> {
    const own = held(kindIn(kind), options).map((object) => as(kindIn(kind) as K, object));
    // The pods that run now are about to be replaced.
    const live = kind === 'Pod' && own.length > 0 ? undefined : cluster?.stream(kind, options);
    return over(own, live, ({ metadata }) => metadata);
  }

  return {
    async get(ref) {
      const { object } = manifests?.find(ref)?.manifest ?? {};
      // A tenant may not read its own namespace, and a manifest's may be yet to come.
      if (ref.kind === 'Namespace')
        return as(ref.kind, { apiVersion: 'v1', kind: ref.kind, metadata: { name: ref.name } });
      return object ? as(ref.kind, object) : cluster?.get(ref);
    },
    stream,
    list: (kind, options) => collect(stream(kind, options)),
    listMetadata: (kind, options = {}) =>
      over<Metadata>(
        held(kindIn(kind), options).map(({ metadata }) => metadata),
        cluster?.listMetadata(kind, options),
        (metadata) => metadata,
      ),
    servedKinds: async (groups) => cluster?.servedKinds(groups) ?? [],
    table: cluster?.table,
    isPartial: true,
    // A scan sends nothing but reads, not even a review.
    allows: async () => false,
    userOf: async () => undefined,
    version: async () => cluster?.version() ?? '',
  };
}
