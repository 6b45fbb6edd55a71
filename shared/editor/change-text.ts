import { isAlias, isCollection, isMap, isScalar, isSeq } from 'yaml';
import { type FieldChange, withChanges } from '../engine/edits/field-changes';
import { isFields, type Path, valueAt } from '../graph/paths';
import { canonical } from '../util/text';
import { actionsOf, type Document, documentsOrNone } from './documents';
import { placeForLines } from './new-lines';
import {
  childrenOf,
  endOf,
  isBlank,
  isFlow,
  nearestTo,
  type Spot,
  spotsAbove,
  spotsIn,
  spotsUnder,
  startOf,
} from './nodes';
import { Style, scalarText } from './style';
import { lineEnd } from './template';

/** Why a text was not changed. Each ends the sentence "The field cannot be edited, because". */
export const REFUSALS = {
  anchor: 'an anchor or an alias shares it with another place',
  printed: 'an action of the template prints it',
  'written-twice': 'its key is written twice',
  'unsafe-text': 'Helm or Flux would take the new text for a template',
  layout: 'it is written in a way that cannot be changed safely',
};

export type Refusal = keyof typeof REFUSALS;
export type ChangedText = { text: string; refusal?: undefined } | { refusal: Refusal; text?: undefined };

interface Splice {
  from: number;
  to?: number;
  insert: string;
}

export const newlineOf = (text: string): string => /\r?\n/.exec(text)?.[0] ?? '\n';

const nested = (path: Path, value: unknown): unknown => path.reduceRight((inner, key) => ({ [key]: inner }), value);

/** Lines to go in at the start of a line, or at the end of a text that has no last line break. */
const linesAt = (text: string, from: number, lines: string): Splice => ({
  from,
  insert: from === text.length && /[^\n\uFEFF]$/.test(text) ? `\n${lines}` : `${lines}\n`,
});

function whyNot(spot: Spot, document: Document, isMissing: boolean): Refusal | undefined {
  const aliases = spotsIn(document.root).flatMap(({ node }) => (isAlias(node) ? node.source : []));
  const above = spotsAbove(spot);
  if (above.some(({ node }) => isAlias(node) || aliases.includes(node.anchor ?? ''))) return 'anchor';
  if (above.some(({ parent, path }) => parent && spotsUnder(parent, path.at(-1) ?? '').length > 1))
    return 'written-twice';
  const isPrinted = actionsOf(spot, document.source).some(({ keyword }) => keyword !== 'comment');
  if (isScalar(spot.node) && isPrinted) return 'printed';
  const isMerged = isMissing && childrenOf(spot).some(({ key }) => document.source.text.startsWith('<<', startOf(key)));
  return isMerged ? 'anchor' : undefined;
}

/** Gives a value to a key that has none, or that has only `null`, `[]` or `{}`. */
function filling(spot: Spot, value: unknown, document: Document, style: Style): Splice[] {
  const [{ node, key, parent }, { source }] = [spot, document];
  const [from, to] = [startOf(node), isBlank(node) ? startOf(node) : endOf(node, source)];
  if (isFlow(parent?.node) || (!key && isFlow(node)))
    return [{ from, to, insert: style.inline(value, [], style.marginAt(from)) }];
  if (!key)
    return parent || !isFields(value)
      ? []
      : [linesAt(source.text, lineEnd(source.text, to), style.pairs(value, [], 0))];
  const colon = source.text.indexOf(':', endOf(key, source)) + 1;
  const written = style.afterKey(value, [], style.columnOf(key));
  const old = { from: colon, to: isBlank(node) ? colon : to };
  if (!written.startsWith('\n')) return [{ ...old, insert: written }];
  return [{ ...old, insert: '' }, linesAt(source.text, lineEnd(source.text, old.to), written.slice(1))];
}

/** Adds items to a list, or keys to a mapping. */
function extending(spot: Spot, added: object, document: Document, style: Style): Splice[] {
  const [{ node }, { source }] = [spot, document];
  const examples = childrenOf(spot).toReversed();
  if (isCollection(node) && node.flow) {
    const separator = style.separatorIn(node);
    const margin = style.marginAt(startOf(examples[0]?.key ?? examples[0]?.node));
    const parts = Array.isArray(added)
      ? added.map((item) => style.inline(item, examples, margin))
      : Object.entries(added).map(([key, part]) => `${style.key(key)}: ${style.inline(part, examples, margin)}`);
    return [{ from: endOf(node.items.at(-1), source), insert: parts.map((part) => separator + part).join('') }];
  }
  const at = placeForLines(spot, source, Array.isArray(added) ? undefined : Object.keys(added)[0]);
  const column = style.columnOf(node);
  const lines = Array.isArray(added) ? style.items(added, examples, column) : style.pairs(added, [], column);
  return at === undefined ? [] : [linesAt(source.text, at, ' '.repeat(column) + lines)];
}

function splicesFor(spot: Spot, change: FieldChange, document: Document): Splice[] {
  const [{ node }, style] = [spot, new Style(document)];
  const missing = change.path.slice(spot.path.length);
  const value = nested(missing, 'set' in change ? change.set : change.append);
  const isEmpty = isCollection(node) ? node.items.length === 0 : isScalar(node) && node.value === null;
  if (isEmpty) return filling(spot, value, document, style);
  if (missing.length > 0 ? isMap(node) : isSeq(node) && 'append' in change)
    return extending(spot, value as object, document, style);
  if (typeof value !== 'string' || !isScalar(node) || node.type?.startsWith('BLOCK')) return [];
  return [{ from: startOf(node), to: endOf(node, document.source), insert: scalarText(value, node.type) }];
}

/** In a template, new items may go before those that are under a condition. So that list's order is not compared. */
function isAsWanted(after: Document, before: Document, change: FieldChange): boolean {
  const comparable = (value: unknown): string => {
    const list = valueAt(value, change.path);
    if (!before.isTemplate || !Array.isArray(list)) return canonical(value);
    return canonical(withChanges(value, [{ path: change.path, set: list.map(canonical).sort().join() }]));
  };
  return comparable(after.value) === comparable(withChanges(before.value, [change]));
}

/**
 * The text with some fields of one of its documents changed. Only the characters that must change do. The new text is
 * read again, and is refused unless it has just the wanted values. `allowActions` lets a new value be a template's action.
 */
export function changeText(
  text: string,
  document: Document,
  [change, ...rest]: FieldChange[],
  { allowActions = false } = {},
): ChangedText {
  if (!change) return { text };
  if (!allowActions && /\{\{|\$\{/.test(JSON.stringify(change))) return { refusal: 'unsafe-text' };
  const spot = nearestTo(document.root, change.path);
  const refusal = whyNot(spot, document, spot.path.length < change.path.length);
  if (refusal) return { refusal };
  const changed = splicesFor(spot, change, document).reduceRight(
    (whole, { from, to = from, insert }) =>
      whole.slice(0, from) + insert.replaceAll('\n', newlineOf(text)) + whole.slice(to),
    text,
  );
  const after = documentsOrNone(changed, document)[document.index];
  if (!after || !isAsWanted(after, document, change)) return { refusal: 'layout' };
  return changeText(changed, after, rest, { allowActions });
}
