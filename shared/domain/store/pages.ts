import type { CorePorts, Key, Page, Range } from '../ports';
import type { Collection, Loaded } from './collection';

/** The most records that are read for one page. */
const MAX_READ = 1000;

/** Records in order, each with the cursor that a page which ends on it would give. */
export type Source<T> = (after: string | undefined, limit: number) => Promise<Page<{ cursor: string; record?: T }>>;

export const inOrderOfId =
  <T>(
    ports: CorePorts,
    records: Collection<T>,
    idOf: (record: T) => string,
    prefix?: string,
    isReversed?: boolean,
  ): Source<T> =>
  async (after, limit) => {
    const { items, next } = await records.page(ports, { prefix, after, limit, isReversed });
    return { items: items.map((record) => ({ cursor: idOf(record), record })), next };
  };

/** The records whose index keys begin with `prefix`. A cursor is the rest of a key, which ends in the record's id. */
export const inOrderOfIndex =
  <T>(
    ports: CorePorts,
    index: string,
    prefix: string,
    read: (collection: string, ids: string[]) => Promise<Map<string, Loaded<T>>>,
    isReversed?: boolean,
  ): Source<T> =>
  async (after, limit) => {
    const { items, next } = await ports.store.list(index, {
      prefix,
      after: after && prefix + after,
      limit,
      isReversed,
    });
    const entries = items.map(({ id: key, value }) => ({
      cursor: key.slice(prefix.length),
      id: key.slice(key.lastIndexOf('/') + 1),
      collection: (value as { record: Pick<Key, 'collection'> }).record.collection,
    }));
    const idsIn = (name: string): string[] => entries.filter((each) => each.collection === name).map(({ id }) => id);
    const reads = [...new Set(entries.map(({ collection }) => collection))].map((name) => read(name, idsIn(name)));
    const found = new Map((await Promise.all(reads)).flatMap((each) => [...each]));
    return {
      items: entries.map(({ cursor, id }) => ({ cursor, record: found.get(id)?.record })),
      next: next?.slice(prefix.length),
    };
  };

/** Several sources as one. Where two have the same cursor, the first one's record is kept. */
export const merged =
  <T>(sources: Source<T>[]): Source<T> =>
  async (after, limit) => {
    const pages = await Promise.all(sources.map((source) => source(after, limit)));
    // Past the end of a page that has a next, its source may hold something that comes earlier.
    const [next] = pages.flatMap((page) => page.next ?? []).sort();
    const items = new Map(pages.toReversed().flatMap((page) => page.items.map((item) => [item.cursor, item])));
    const known = [...items.values()].filter(({ cursor }) => !next || cursor <= next);
    return { items: known.sort((a, b) => (a.cursor < b.cursor ? -1 : 1)), next };
  };

/** One page of the records that `keep` accepts. It reads a bounded number, so a page may be short. */
export async function filteredPage<T>(
  source: Source<T>,
  { after, limit }: Range,
  keep: (record: T) => boolean,
): Promise<Page<T>> {
  const kept: { cursor: string; record: T }[] = [];
  let next = after;
  // One more than is asked for, so that a page which is just full is known to be the last.
  for (let read = 0, size = limit + 1; read < MAX_READ; read += size, size = Math.min(2 * size, MAX_READ - read)) {
    const page = await source(next, size);
    for (const { cursor, record } of page.items) if (record && keep(record)) kept.push({ cursor, record });
    next = page.next;
    if (!next || kept.length > limit) break;
  }
  return {
    items: kept.slice(0, limit).map(({ record }) => record),
    next: kept.length > limit ? kept[limit - 1]?.cursor : next,
  };
}
