import { posix } from 'node:path';
import type { AnyObject } from '../../engine/graph/references';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { canonical } from '../../util/text';
import { type Document, documentsOf, NotYaml } from '../documents';
import { KUSTOMIZATION_NAMES } from '../kustomize-names';
import { piecesOf } from '../pieces';
import { Doubt, remembering } from './doubt';

/** Some YAML in a file. */
export interface Written<T = AnyObject> {
  path: string;
  /** Its number among the file's pieces. The file's own documents come first. Unset if it cannot be edited. */
  piece?: number;
  /** Where it is in that piece. */
  at: Path;
  value: T;
}

export const isKustomization = (path: string): boolean => KUSTOMIZATION_NAMES.includes(posix.basename(path));
export const isYaml = (path: string): boolean => /\.ya?ml$/.test(path);

/** Files of CRDs are often huge, and they hold nothing that an edit is about. */
const isOfCrds = (path: string): boolean => /(?:^|[/._-])crds?[/._-]/.test(path) && !isKustomization(path);

/** Whether a file's text is needed. Any other file is a doubt if something that matters includes it. */
export const isWorthReading = (path: string): boolean =>
  (isYaml(path) || isKustomization(path) || /\.tpl$|patch[^/]*\.json$/.test(path)) &&
  !isOfCrds(path) &&
  !/(?:^|\/)(?:\.github|node_modules)\//.test(path);

/** The top of the repository is the empty path. */
export const within = (folder: string, path: string): string =>
  posix.join(folder, path.replace(/^\/+/, '')).replace(/^\.(?:\/|$)|\/$/, '');
export const folderOf = (path: string): string => within(path, '..');
export const foldersAbove = (path: string): string[] =>
  path.split('/').map((_, count, steps) => steps.slice(0, count).join('/'));
export const isUnder = (folder: string, path: string): boolean => !folder || `${path}/`.startsWith(`${folder}/`);

export function listAt(value: unknown, ...path: Path): unknown[] {
  const list = valueAt(value, path);
  return Array.isArray(list) ? list : [];
}

export function textAt(value: unknown, ...path: Path): string | undefined {
  const text = valueAt(value, path);
  return typeof text === 'string' && text ? text : undefined;
}

export const partOf = (whole: Written<unknown>, ...path: Path): Written<unknown> => ({
  ...whole,
  at: [...whole.at, ...path],
  value: valueAt(whole.value, path),
});

export const isObject = (written: Written<unknown>): written is Written =>
  Boolean(textAt(written.value, 'kind') && textAt(written.value, 'metadata', 'name'));

export const lineOf = ({ path, piece }: Written<unknown>): string => (piece ? `${path} (document ${piece + 1})` : path);

/** One commit. Nothing in it is rendered or run. */
export class Repository {
  readonly once = remembering();
  private readonly parsed = [remembering(), remembering()] as const;
  private readonly folders = new Map<string, string[]>();

  /** `texts` has every path. A file that was not read has no text. `name` is the forge's owner/name. */
  constructor(
    readonly texts: ReadonlyMap<string, string | undefined>,
    readonly name = '',
  ) {
    for (const path of texts.keys()) {
      for (const folder of foldersAbove(path)) {
        if (!this.folders.has(folder)) this.folders.set(folder, []);
        this.folders.get(folder)?.push(path);
      }
    }
  }

  /** At any depth. */
  filesUnder(folder: string): string[] {
    return this.folders.get(folder) ?? [];
  }

  kustomizationIn(folder: string): string | undefined {
    return KUSTOMIZATION_NAMES.map((name) => within(folder, name)).find((path) => this.texts.has(path));
  }

  text(path: string): string {
    const text = this.texts.get(path) ?? (this.texts.has(path) && isOfCrds(path) ? '' : undefined);
    if (text === undefined) throw new Doubt('unread', [path]);
    return text;
  }

  documents(path: string, isTemplate = false): Document[] {
    const text = this.text(path);
    try {
      // The overlays of many clusters often have the same text.
      return this.parsed[isTemplate ? 1 : 0](text, () => documentsOf(text, { isTemplate }));
    } catch (error) {
      throw error instanceof NotYaml ? new Doubt('not-yaml', [path]) : error;
    }
  }

  written(path: string): Written<unknown>[] {
    return this.documents(path).flatMap(({ index, value }) =>
      isFields(value) ? { path, piece: index, at: [], value } : [],
    );
  }

  /** YAML that is held as text, as an inline patch is. */
  embedded({ path, value: text }: Written<unknown>): Written<unknown>[] {
    try {
      const pieces = this.once(`pieces ${path}`, () => piecesOf(this.text(path), false));
      return documentsOf(String(text)).map(({ value }) => {
        const same = pieces.filter(
          ({ offset, document }) => offset > 0 && canonical(document.value) === canonical(value),
        );
        return { path, piece: same[0] && same.length === 1 ? pieces.indexOf(same[0]) : undefined, at: [], value };
      });
    } catch (error) {
      throw error instanceof NotYaml ? new Doubt('not-yaml', [path]) : error;
    }
  }

  /** A file that does not mention the kind is not parsed. */
  objects(path: string, kind: string): Written[] {
    return this.once(`objects ${kind} ${path}`, () =>
      (this.text(path).includes(kind) ? this.written(path) : [])
        .flatMap((each) =>
          textAt(each.value, 'kind')?.endsWith('List')
            ? listAt(each.value, 'items').map((_, at) => partOf(each, 'items', at))
            : each,
        )
        .filter(isObject)
        .filter(({ value }) => value.kind === kind),
    );
  }
}
