import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { isInside, type Repository, realPath } from '../repository';

/** Copies a file or a folder, with links followed, and with the repository's drafts in place of the files on disk. */
export function copyWithDrafts(path: string, copy: string, { drafts }: Repository): void {
  const inside = [...drafts].filter(([file]) => isInside(path, file));
  const texts = new Map(inside.map(([file, text]) => [join(copy, relative(path, file)), text]));
  function filter(from: string, to: string): boolean {
    const draft = drafts.size > 0 ? drafts.get(realPath(from) ?? from) : undefined;
    if (draft !== undefined) texts.set(to, draft);
    return from === path || !['.git', 'node_modules'].includes(basename(from));
  }
  if (!drafts.has(path)) cpSync(path, copy, { recursive: true, dereference: true, filter });
  for (const [file, text] of texts) {
    mkdirSync(dirname(file), { recursive: true });
    // The copy may be read-only, as its original is.
    rmSync(file, { force: true });
    writeFileSync(file, text);
  }
}
