import { rowOf } from '../../graph/table';
import { ifReadable } from '../clues/readable';
import {
  collect,
  hasStatus,
  type KindRef,
  type KubeReader,
  kindIn,
  type ListOptions,
  type Live,
  type Metadata,
  type Ref,
} from '../kube';
import { readingOnce } from './reading-once';

// The engine is written for a repairer that may read a whole cluster. This reader lets it work with a person's own
// rights, and keeps it near one object, so that a larger cluster costs no more.

const ALSO_CLUSTER_SCOPED = ['Namespace', 'Node', 'CertificateSigningRequest'];
/** Some of these grow with the cluster. The graph lists them only to name more users of an object, and no pod depends on that. */
const NOT_SEARCHED =
  /^(?:PersistentVolume|StorageClass|PodTemplate|APIService|CustomResourceDefinition|ClusterRoleBinding|\w+WebhookConfiguration)$/;

export interface NearReader {
  /** It makes each request once. A list of all namespaces covers only the near ones, unless it has a selector. */
  kube: KubeReader;
  /** The namespaces that count as near. Add to it when the trail leads to another. */
  near: Set<string>;
  /** Adds a sentence to `unread`. */
  note(sentence: string): void;
  /** What could not be read so far, in whole sentences. */
  unread(): string[];
}

type Place = { namespace?: string; isClusterScoped: boolean };

const describePlace = ({ namespace, isClusterScoped }: Place): string =>
  isClusterScoped ? '' : namespace ? ` in ${namespace}` : ' across all namespaces';

export function nearReader(client: KubeReader, home: string): NearReader {
  const kube = readingOnce(client);
  const near = new Set([home]);
  const refused = new Map<string, Set<string>>();
  const notes = new Set<string>();
  const customClusterKinds = new Set<string>();

  function isClusterScoped(of: KindRef): boolean {
    const type = typeof of === 'string' ? { kind: of } : of;
    return (
      ALSO_CLUSTER_SCOPED.includes(type.kind) ||
      customClusterKinds.has(type.kind) ||
      rowOf(type)?.clusterScoped === true
    );
  }

  /** Notes a read that was refused or too large, and still fails. */
  const noting = (of: KindRef, namespace: string | undefined) => (error: unknown) => {
    const place = describePlace({ namespace, isClusterScoped: isClusterScoped(of) });
    if (hasStatus(error, 403)) refused.set(place, (refused.get(place) ?? new Set<string>()).add(kindIn(of)));
    if (hasStatus(error, 413)) notes.add(error.message);
    return Promise.reject(error);
  };

  async function listNear<T>(of: KindRef, options: ListOptions, isMetadata: boolean): Promise<T[]> {
    const listIn = (namespace: string | undefined): Promise<T[]> => {
      // Otherwise the API server may read every object of the kind from etcd, in order to select a few.
      const fromCache = !namespace && !isClusterScoped(of);
      const items = (isMetadata ? kube.listMetadata : kube.stream)(of, { ...options, namespace, fromCache });
      return collect(items as AsyncIterable<T>).catch(noting(of, namespace));
    };
    // Only the graph's searches give a kind with its resource.
    if (typeof of !== 'string' && of.resource && NOT_SEARCHED.test(of.kind)) return [];
    if (options.namespace || isClusterScoped(of)) return listIn(options.namespace);
    const everywhere = (options.fieldSelector ?? options.labelSelector) && (await ifReadable(listIn(undefined)));
    if (everywhere) return everywhere;
    const lists = [...near].map((each) => (each === home ? listIn(each) : ifReadable(listIn(each))));
    return (await Promise.all(lists)).flatMap((list) => list ?? []);
  }

  async function* streamNear<T>(of: KindRef, options: ListOptions, isMetadata: boolean): AsyncGenerator<T> {
    yield* await listNear<T>(of, options, isMetadata);
  }

  const reader: KubeReader = {
    ...kube,
    isPartial: true,
    get: <K extends string>(ref: Ref<K>) => kube.get(ref).catch(noting(ref, ref.namespace)),
    list: <K extends string>(of: KindRef<K>, options = {}) => listNear<Live<K>>(of, options, false),
    stream: <K extends string>(of: KindRef<K>, options = {}) => streamNear<Live<K>>(of, options, false),
    listMetadata: (of, options = {}) => streamNear<Metadata>(of, options, true),
    async servedKinds(groups) {
      const kinds = await kube.servedKinds(groups);
      for (const { kind, isNamespaced } of kinds) if (!isNamespaced) customClusterKinds.add(kind);
      return kinds;
    },
    // The engine asks about the caller only to learn whether it could write, and nothing is written here.
    allows: async (right, account) =>
      account !== undefined &&
      kube.allows(right, account).catch((error) => {
        if (hasStatus(error, 403)) notes.add(`You may not ask the API server what ServiceAccount ${account} may do.`);
        throw error;
      }),
    userOf: (token, audience) =>
      kube.userOf(token, audience).catch((error) => {
        if (hasStatus(error, 403)) notes.add('You may not ask the API server whether it accepts a token.');
        throw error;
      }),
  };
  return {
    kube: reader,
    near,
    note: (sentence) => void notes.add(sentence),
    unread: () => [
      ...[...refused]
        .map(([place, kinds]) => `You may not read these kinds${place}: ${[...kinds].sort().join(', ')}.`)
        .sort(),
      ...notes,
    ],
  };
}
