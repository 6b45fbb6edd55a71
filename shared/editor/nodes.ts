import { isCollection, isMap, isNode, isPair, isScalar, isSeq, type Node, type Pair } from 'yaml';
import type { Path } from '../graph/paths';
import type { Action } from './template';

/** A file's text, and what the parser was given in its place. They have the same length. */
export interface Source {
  text: string;
  masked: string;
  actions: Action[];
}

/** A value in a parsed document, and what leads to it. */
export interface Spot {
  node: Node;
  path: Path;
  key?: Node;
  parent?: Spot;
}

export const startOf = (node: unknown): number => (isNode(node) ? (node.range?.[0] ?? 0) : 0);

/** As in `rules:` with nothing after it. */
export const isBlank = (node: unknown): boolean =>
  !isNode(node) || (isScalar(node) && node.range?.[1] === startOf(node));

export const isFlow = (node: unknown): boolean => isCollection(node) && Boolean(node.flow);

export const keyOf = ({ key }: Pair): string => String(isScalar(key) ? key.value : key);

/** Just after the last character of a value or a pair. The parser's own range takes in the comments that follow. */
export function endOf(node: unknown, source: Source): number {
  if (isPair(node)) return endOf(isBlank(node.value) ? node.key : node.value, source) + Number(isBlank(node.value));
  if (isCollection(node) && !node.flow) return endOf(node.items.at(-1), source);
  return isNode(node) ? source.masked.slice(0, node.range?.[1]).trimEnd().length : 0;
}

export function childrenOf(parent: Spot): Spot[] {
  const { node, path } = parent;
  if (isSeq(node))
    return node.items.flatMap((item, at) => (isNode(item) ? { node: item, path: [...path, at], parent } : []));
  if (!isMap(node)) return [];
  return node.items.flatMap((pair) =>
    isNode(pair.value) && isNode(pair.key)
      ? { node: pair.value, key: pair.key, path: [...path, keyOf(pair)], parent }
      : [],
  );
}

/** A value, and all that is in it. */
export const spotsIn = (spot: Spot): Spot[] => [spot, ...childrenOf(spot).flatMap(spotsIn)];

/** A value, and all that it is in. */
export const spotsAbove = (spot: Spot): Spot[] => [spot, ...(spot.parent ? spotsAbove(spot.parent) : [])];

/** More than one if a key is written twice. */
export const spotsUnder = (parent: Spot, step: Path[number]): Spot[] =>
  childrenOf(parent).filter(({ path }) => String(path.at(-1)) === String(step));

/** The value at a path, or else the last one on the way there. */
export function nearestTo(spot: Spot, path: Path): Spot {
  const step = path[spot.path.length];
  const next = step === undefined ? undefined : spotsUnder(spot, step).at(-1);
  return next ? nearestTo(next, path) : spot;
}

/** Where the next line with YAML in it begins, after the line that holds `at`. */
export function nextContent({ masked }: Source, at: number): number {
  const content = /\n(?=[ \t]*[^\s#])/g;
  content.lastIndex = at;
  return (content.exec(masked)?.index ?? masked.length - 1) + 1;
}
