import * as z from 'zod';
import type { ListedFile } from '../../domain/forge';

/** Folders count too. */
export const MAX_ENTRIES = 20_000;
const MAX_PAGES = 100;
const PAGES_AT_ONCE = 4;

const entrySchema = z.object({
  path: z.string(),
  mode: z.string(),
  type: z.string(),
  sha: z.string(),
  size: z.number().optional(),
});

export type Entry = z.infer<typeof entrySchema>;

/** Gitea gives null for a page past the end. */
export const treeSchema = z.object({
  tree: z
    .array(entrySchema)
    .nullable()
    .transform((entries) => entries ?? []),
  truncated: z.boolean(),
});

export const filesIn = (entries: Entry[]): ListedFile[] =>
  entries.filter(({ type }) => type !== 'tree').map(({ path, mode, sha: id, size }) => ({ path, mode, id, size }));

/** A full first page, and all that follow it. Nothing if there are too many. */
export async function pagesFrom(
  first: Entry[],
  read: (page: number) => Promise<Entry[]>,
): Promise<Entry[] | undefined> {
  const entries = [...first];
  for (let next = 2; next <= MAX_PAGES; next += PAGES_AT_ONCE) {
    const pages = await Promise.all(Array.from({ length: PAGES_AT_ONCE }, (_, at) => read(next + at)));
    entries.push(...pages.flat());
    if (pages.some((page) => page.length < first.length)) return entries;
  }
  return undefined;
}
