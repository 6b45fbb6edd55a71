import type { Page } from '../ports';

/** The items of every page in turn. */
export async function* everyItem<T>(readPage: (after: string | undefined) => Promise<Page<T>>): AsyncGenerator<T> {
  let after: string | undefined;
  do {
    const { items, next } = await readPage(after);
    yield* items;
    after = next;
  } while (after);
}
