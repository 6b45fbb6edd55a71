import { isMap, isSeq } from 'yaml';
import { endOf, nextContent, type Source, type Spot, startOf } from './nodes';
import { blocksAt, columnOf, indentOf, lineEnd, lineStart } from './template';

/** Where a person would put these keys. Any other goes last. */
const GOES_BEFORE = new Map([
  ['type', ['data', 'stringData']],
  ['imagePullSecrets', ['initContainers', 'containers']],
  ['serviceAccountName', ['initContainers', 'containers']],
]);

/**
 * Where the lines of a new item or key go in a block. In a template that is after the last one that is always there,
 * so that the new one is under no condition of its own. Nothing if there is no such place.
 */
export function placeForLines({ node, key }: Spot, source: Source, newKey = ''): number | undefined {
  const { text, actions } = source;
  const column = columnOf(text, startOf(node));
  const home = blocksAt(actions, startOf(key ?? node)).at(-1);
  const isAtHome = (at: number): boolean =>
    blocksAt(actions, at).at(-1) === home && !actions.some(({ start, end }) => start < at && at < end);
  const entries = isMap(node)
    ? node.items.map((pair) => ({ name: String(pair.key), start: startOf(pair.key), end: endOf(pair, source) }))
    : (isSeq(node) ? node.items : []).map((item) => ({
        name: '',
        start: text.lastIndexOf('-', startOf(item) - 1),
        end: endOf(item, source),
      }));
  const always = entries.filter(({ start }) => isAtHome(start));
  const lineOf = (entry?: { start: number }): number | undefined =>
    entry && /^ *$/.test(text.slice(lineStart(text, entry.start), entry.start))
      ? lineStart(text, entry.start)
      : undefined;

  const before = lineOf(always.find(({ name }) => GOES_BEFORE.get(newKey)?.includes(name)));
  if (before !== undefined && !/^\s*#/.test(text.slice(lineStart(text, before - 1), before))) return before;
  const last = always.at(-1);
  if (!last && !key) return undefined;
  const end = last?.end ?? endOf(key, source);
  const limit = nextContent(source, end);
  // An action after the last line may print more of the same item.
  const tail = actions.findLast(
    (each) => each.start >= end && each.start < limit && !each.keyword && indentOf(each, text) > column,
  );
  for (let at = lineEnd(text, tail?.end ?? end); at <= limit; at = lineEnd(text, at)) {
    // An action that ends with a dash would take away the new line's indentation.
    if (isAtHome(at) && !(actions.length > 0 && text.slice(0, at).trimEnd().endsWith('-}}'))) return at;
    if (at === text.length) break;
  }
  return lineOf(last);
}
