import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** With links followed. Nothing if there is no such file. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

export const isFolder = (path: string): boolean => realPath(path) !== undefined && statSync(path).isDirectory();

/** For a sentence, in which a lone dot would look like a full stop. */
export const inWords = (path: string): string => (path === '.' ? 'the current folder' : path);

/** The folder itself comes first. */
export const foldersAbove = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...foldersAbove(dirname(folder))];

/** New texts for some files, by their real paths. They are read in place of what is on disk. */
export type Drafts = ReadonlyMap<string, string>;

/** The files that are scanned: where their repository begins, and how to name them to a person. */
export class Repository {
  readonly root: string;
  readonly #named: string[];
  readonly #isAbsolute: boolean;

  constructor(
    root: string,
    paths: string[],
    readonly drafts: Drafts = new Map(),
  ) {
    this.root = realPath(root) ?? resolve(root);
    this.#named = paths.flatMap((path) => realPath(resolve(this.root, path)) ?? []);
    this.#isAbsolute = paths.some((path) => isAbsolute(path));
  }

  show = (path: string): string =>
    this.#isAbsolute && !isInside(this.root, path) ? path : relative(this.root, path).replaceAll(sep, '/') || '.';

  /** The folders that may be the top of the repository that holds a path, the outermost first. Git leaves only one. */
  topsOf(path: string): string[] {
    const above = foldersAbove(path);
    const checkout = above.find((folder) => existsSync(join(folder, '.git')));
    if (checkout) return [checkout];
    const known = [this.root, ...this.#named].filter((folder) => isInside(folder, path));
    return above.filter((folder) => known.some((each) => isInside(each, folder))).reverse();
  }

  holds = (from: string, path: string): boolean => this.topsOf(from).some((top) => isInside(top, path));

  /** What a path from the top of the repository means to the files at `from`. It never leads out of the repository. */
  find(from: string, path: string): string | undefined {
    return this.topsOf(from)
      .map((top) => realPath(join(top, path)))
      .find((found) => found && this.holds(from, found));
  }
}
