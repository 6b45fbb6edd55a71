import { canonical } from '../../util/text';
import {
  apiVersionOf,
  collect,
  type KindRef,
  type KubeReader,
  kindIn,
  type ListOptions,
  type Live,
  type Metadata,
  type Ref,
} from '../kube';

/** A client that makes each request once, and remembers its answer or its failure. It is for one short command. */
export function readingOnce(kube: KubeReader): KubeReader {
  const answers = new Map<string, Promise<unknown>>();
  function once<T>(question: unknown[], ask: () => Promise<T>): Promise<T> {
    const key = canonical(question);
    if (!answers.has(key)) answers.set(key, ask());
    return answers.get(key) as Promise<T>;
  }
  const typeOf = (of: KindRef): string[] => [kindIn(of), apiVersionOf(typeof of === 'string' ? { kind: of } : of)];
  /** A copy, because callers sort their lists in place. */
  const list = async <K extends string>(of: KindRef<K>, options: ListOptions = {}): Promise<Live<K>[]> => [
    ...(await once(['list', typeOf(of), options], () => kube.list(of, options))),
  ];
  return {
    ...kube,
    get: <K extends string>(ref: Ref<K>) => once(['get', typeOf(ref), ref.namespace, ref.name], () => kube.get(ref)),
    list,
    async *stream(of, options) {
      yield* await list(of, options);
    },
    async *listMetadata(of, options = {}): AsyncGenerator<Metadata> {
      yield* await once(['metadata', typeOf(of), options], () => collect(kube.listMetadata(of, options)));
    },
    servedKinds: (groups) => once(['kinds', groups], () => kube.servedKinds(groups)),
    allows: (right, account) => once(['allows', right, account], () => kube.allows(right, account)),
  };
}
