import { describeRef, type Kube, type Live, type Ref } from './index';

/** Starts to read some objects now. The first `get` of each takes that answer, and any later one asks again. */
export function readingAhead(kube: Kube, refs: Ref[]): Kube {
  const begun = new Map(refs.map((ref) => [describeRef(ref), kube.get(ref)]));
  // An answer may never be asked for.
  void Promise.allSettled(begun.values());
  return {
    ...kube,
    get<K extends string>(ref: Ref<K>) {
      const key = describeRef(ref);
      const answer = ref.apiVersion ? undefined : begun.get(key);
      begun.delete(key);
      return (answer as Promise<Live<K> | undefined> | undefined) ?? kube.get(ref);
    },
  };
}
