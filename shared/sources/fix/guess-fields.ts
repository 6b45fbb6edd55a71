import { isSeq } from 'yaml';
import { spotsIn } from '../../editor/nodes';
import type { FieldChange } from '../../engine/edits/field-changes';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { canonical } from '../../util/text';
import { overlap, pathIn } from '../origins/match';
import { listAt, textAt } from '../written';
import { changing, filesFor, type Guess, isLike, isTemplate, lineIn, piecesIn, type Search } from './place';
import { spellingsOf } from './spellings';

export type Append = Extract<FieldChange, { append: unknown }>;

/** The ways to write a change. A new subject or pull Secret is named as its object is. */
export function formsOf(search: Search, change: FieldChange, isInTemplate: boolean): FieldChange[] {
  const spell = (path: Path, wanted: string): string[] =>
    spellingsOf(search, path, wanted).filter((each) => isInTemplate || !each.includes('{{'));
  if ('set' in change) return spell(change.path, change.set).map((set) => ({ ...change, set }));
  const [item] = change.append;
  if (change.path[0] === 'rules' || !isFields(item)) return [change];
  const at = [...change.path, listAt(search.goal.made.object, ...change.path).length];
  const namespaces = typeof item.namespace === 'string' ? spell([...at, 'namespace'], item.namespace) : [undefined];
  return spell([...at, 'name'], String(item.name)).flatMap((name) =>
    namespaces.map((namespace) => ({ ...change, append: [{ ...item, name, namespace }] })),
  );
}

/** Guesses that add to a list which holds some of the rendered list's items, in any of these files. */
export function* listGuesses(search: Search, change: Append, files: string[]): Generator<Guess> {
  const { goal, checkout, drafts } = search;
  const rendered = listAt(goal.made.object, ...change.path);
  const location = goal.made.locate(change.path);
  const home = checkout.fileAt(location);
  const field = change.path[0] === 'rules' ? 'verbs' : 'name';
  const isRendered = (item: unknown): boolean =>
    field === 'verbs'
      ? rendered.some((each) =>
          ['resources', 'nonResourceURLs'].some(
            (key) =>
              overlap(valueAt(item, [key]), valueAt(each, [key])) > 0 ||
              listAt(item, key).some((word) => listAt(each, key).includes(word)),
          ),
        )
      : rendered.some((each) => isLike(textAt(item, 'name'), textAt(each, 'name')));
  const lists = files
    .filter((file) => checkout.textOf(file, drafts)?.includes(field))
    .flatMap((file) =>
      piecesIn(search, file).flatMap((piece) =>
        spotsIn(piece.document.root).flatMap(({ node, path }) => {
          const items = isSeq(node) ? listAt(piece.document.value, ...path) : [];
          const isNamedSo =
            field === 'verbs' || path.length === 0 || /secrets|subjects|^value$/i.test(String(path.at(-1)));
          const shared = items.filter((item) => isFields(item) && field in item && isRendered(item)).length;
          if (!isNamedSo || shared === 0) return [];
          const same = items.filter((item) => rendered.some((each) => canonical(each) === canonical(item))).length;
          const isHere = file === home && lineIn(checkout.textOf(file, drafts) ?? '', piece, path) === location.line;
          return { file, piece, path, score: Number(isHere) * 1e6 + Number(file === home) * 1e3 + shared + same };
        }),
      ),
    );
  for (const { file, piece, path } of lists.sort((a, b) => b.score - a.score))
    for (const form of formsOf(search, change, isTemplate(file)))
      yield* changing(search, file, piece, { ...form, path });
}

/** The written path of a rendered field. The way there must be written, but for the field itself. */
function writtenPath(written: unknown, rendered: unknown, path: Path): Path | undefined {
  const lastIndex = path.findLastIndex((step) => typeof step === 'number') + 1;
  const toItem = path.slice(0, lastIndex);
  if (toItem.length === 0) return path;
  const found = pathIn(written, rendered, toItem).path;
  const way = found.length === toItem.length ? found : valueAt(written, toItem) ? toItem : undefined;
  return way && [...way, ...path.slice(lastIndex)];
}

/** Guesses that change the object's own manifest, or its `secretGenerator`. The field may be absent there. */
export function* fieldGuesses(search: Search, change: FieldChange): Generator<Guess> {
  const { goal, checkout, drafts } = search;
  const { object } = goal.made;
  const location = goal.made.locate([]);
  const file = checkout.fileAt(location);
  const text = checkout.textOf(file, drafts) ?? '';
  const manifests = piecesIn(search, file).flatMap((piece) => {
    const { value } = piece.document;
    const itemsOf = (key: string): Path[] => listAt(value, key).map((_, at) => [key, at]);
    const own = [[], ...itemsOf('items')].filter(
      (at) =>
        isLike(textAt(value, ...at, 'kind'), object.kind) &&
        isLike(textAt(value, ...at, 'metadata', 'name'), object.metadata.name),
    );
    const generators = (object.kind === 'Secret' ? itemsOf('secretGenerator') : []).filter((at) =>
      isLike(textAt(value, ...at, 'name'), object.metadata.name),
    );
    // The list of a template that does not parse as a whole.
    const isBareList = isFields(value) && Object.keys(value).join() === change.path.join();
    return [...own, ...generators, ...(isBareList ? [[]] : [])].map((at) => ({
      ...{ piece, at },
      distance: Math.abs(lineIn(text, piece, at) - location.line),
    }));
  });
  for (const { piece, at } of manifests.sort((a, b) => a.distance - b.distance)) {
    const path = writtenPath(valueAt(piece.document.value, at), object, change.path);
    for (const form of path ? formsOf(search, change, isTemplate(file)) : [])
      yield* changing(search, file, piece, { ...form, path: [...at, ...(path ?? [])] });
  }
}

/** The files of the user's own values, which come before a chart's templates and defaults. */
export const ownValuesFiles = (search: Search, path: Path): string[] => {
  const { unit } = search.goal.made;
  const given = unit.type === 'chart' ? unit.values.map((each) => search.checkout.fileAt(each.locate([]))) : [];
  return filesFor(search, path).filter((file) => given.includes(file));
};
