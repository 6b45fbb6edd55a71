import { isScalar } from 'yaml';
import { changeText } from '../../editor/change-text';
import { documentsOrNone } from '../../editor/documents';
import { changesForRules } from '../../editor/merge-rules';
import { spotsIn } from '../../editor/nodes';
import { type Piece, piecesOf, withPiece } from '../../editor/pieces';
import { lineNumber } from '../../editor/template';
import type { FieldChange } from '../../engine/edits/field-changes';
import { type Path, valueAt } from '../../graph/paths';
import { likeness } from '../origins/match';
import type { Drafts } from '../repository';
import type { Checkout, Made } from './checkout';
import type { Goal } from './intent';
import type { Reason } from './reasons';

// What the ways of finding a place have in common. They guess freely, because each guess is proven before it is kept.

/** New texts for some files, or the reason why a likely place cannot be edited. */
export type Guess = Record<string, string> | [Reason];

export interface Search {
  goal: Goal;
  checkout: Checkout;
  /** With what has been done for this goal so far. */
  drafts: Drafts;
}

const MAX_FILE = 2 ** 20;

export const isTemplate = (file: string): boolean => /[\\/]templates[\\/]/.test(file);

/** The files that an object may be written in, the likeliest first. */
export function filesFor({ goal: { made }, checkout }: Search, path: Path): string[] {
  const { unit, deployer } = made;
  const settings =
    unit.type === 'chart' ? unit.values.toReversed() : unit.type === 'kustomize' ? (unit.additions?.patches ?? []) : [];
  const located = [
    made.locate(path),
    made.locate([]),
    ...settings.map((each) => each.locate([])),
    deployer?.locate([]),
  ];
  // Of a chart, Helm reads only these.
  const isRead = (file: string): boolean =>
    unit.type !== 'chart' || isTemplate(file) || /[\\/]values\.yaml$/.test(file);
  const own = checkout.renderer.filesOf(unit, checkout.repository).filter(isRead);
  const all = new Set([...located.flatMap((each) => (each ? checkout.fileAt(each) : [])), ...own]);
  return [...all].filter((file) => (checkout.textOf(file)?.length ?? Infinity) < MAX_FILE);
}

export const piecesIn = ({ checkout, drafts }: Search, file: string): Piece[] =>
  piecesOf(checkout.textOf(file, drafts) ?? '', isTemplate(file));

export const lineIn = (text: string, { document, offset }: Piece, path: Path): number =>
  lineNumber(text, offset) + document.lineOf(path) - 1;

/** The guesses that make one change to a piece of a file. New rules first join those that are there. */
export function* changing(search: Search, file: string, piece: Piece, change: FieldChange): Generator<Guess> {
  const { goal, checkout, drafts } = search;
  const { document } = piece;
  const areRules = goal.edit.change === 'add-rules' && 'append' in change;
  // Only what was copied from the user's own template can hold an action, and rules never are.
  const options = { allowActions: document.isTemplate && !areRules };
  for (const changes of areRules ? [changesForRules(document, change.path, change.append), [change]] : [[change]]) {
    const { text, refusal } = changeText(document.source.text, document, changes, options);
    if (refusal) yield [{ code: 'refused', file: checkout.repository.show(file), why: refusal }];
    else yield { [file]: withPiece(checkout.textOf(file, drafts) ?? '', piece, text) };
  }
}

/** An object's name or namespace as its author wrote it, before a prefix was added or an action was run. */
export function writtenAs(search: Search, made: Made, field: 'name' | 'namespace'): string | undefined {
  const location = made.locate(['metadata', field]);
  const file = search.checkout.fileAt(location);
  const text = search.checkout.textOf(file) ?? '';
  const found = piecesOf(text, isTemplate(file)).flatMap((piece) =>
    spotsIn(piece.document.root)
      .filter(
        ({ node, path }) =>
          isScalar(node) && path.at(-1) === field && (path.at(-2) === 'metadata' || path[0] === 'secretGenerator'),
      )
      .filter(({ path }) => lineIn(text, piece, path) === location.line)
      .map(({ path }) => valueAt(piece.document.value, path)),
  );
  const [line] = documentsOrNone(text.split('\n')[location.line - 1] ?? '', { isTemplate: isTemplate(file) });
  return [...found, valueAt(line?.value, [field])]
    .filter((each) => typeof each === 'string')
    .find((each) => isLike(each, made.object.metadata[field]));
}

/** Whether a written text may have become a rendered one. */
export const isLike = (written: unknown, rendered: unknown): boolean =>
  likeness(typeof written === 'string' ? written.replace(/\{\{.*?\}\}/g, '*') : written, rendered) > 0;
