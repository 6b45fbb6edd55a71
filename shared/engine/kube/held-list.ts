import { MIB, sizeInMemory } from '../../util/sizes';
import { MAX_HELD_LIST_SIZE } from './read-limits';

/** Lists of one cluster that grow past this size are read one after another, so that many cannot fill memory together. */
const LARGE_LIST_SIZE = 2 * MIB;

/** The list in a cluster that an item was read from. */
export interface ListSource {
  /** The same for every list of one cluster. */
  cluster: object;
  /** The error for when its items take more memory than they may. */
  tooLarge(): Error;
}

const sources = new WeakMap<object, ListSource>();
const lastTurns = new WeakMap<object, Promise<void>>();

/** A cluster's client calls this for each item. The note stays with the item, whatever passes it on to `collect`. */
export const noteSource = (item: object, source: ListSource): void => void sources.set(item, source);

/** Waits for the cluster's earlier large lists, and resolves to the function that lets the next one go on. */
async function takeTurn(cluster: object): Promise<() => void> {
  const earlier = lastTurns.get(cluster);
  let endTurn = (): void => {};
  lastTurns.set(
    cluster,
    new Promise((resolve) => {
      endTurn = resolve;
    }),
  );
  await earlier;
  return endTurn;
}

/** The items that `keep` accepts. If they come from a cluster and take too much memory, it stops reading and throws a 413. */
export async function collect<T>(items: AsyncIterable<T>, keep: (item: T) => boolean = () => true): Promise<T[]> {
  const kept: T[] = [];
  let size = 0;
  let endTurn: (() => void) | undefined;
  try {
    for await (const item of items) {
      if (!keep(item)) continue;
      kept.push(item);
      const source = sources.get(item as object);
      if (!source) continue;
      size += sizeInMemory(item);
      if (size > MAX_HELD_LIST_SIZE) throw source.tooLarge();
      if (size > LARGE_LIST_SIZE) endTurn ??= await takeTurn(source.cluster);
    }
    return kept;
  } finally {
    endTurn?.();
  }
}
