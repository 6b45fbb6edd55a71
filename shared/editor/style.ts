import { isCollection, isMap, isPair, isScalar, isSeq, type Node, parse, type Scalar } from 'yaml';
import { isFields } from '../graph/paths';
import { type Document, hasAction } from './documents';
import { childrenOf, endOf, isFlow, keyOf, type Spot, spotsIn, startOf } from './nodes';
import { columnOf, lineStart } from './template';

// Writes a new value in the way that its neighbours are written. `examples` are those neighbours, the nearest first.

/** Kubernetes reads YAML 1.1, in which "no" and "1_000" are not text. */
export const needsQuotes = (text: string): boolean =>
  !/^[\w/](?:[\w./@+=: -]*[\w./@+=-])?$/.test(text) ||
  text.includes(': ') ||
  (['1.1', '1.2'] as const).some((version) => parse(text, { version }) !== text);

export function scalarText(text: string, type: Scalar['type'], ifNeeded: Scalar['type'] = 'QUOTE_DOUBLE'): string {
  const style = type?.startsWith('QUOTE') ? type : needsQuotes(text) ? ifNeeded : 'PLAIN';
  if (style === 'PLAIN') return text;
  return style === 'QUOTE_SINGLE' && /^[ -~]*$/.test(text) ? `'${text.replaceAll("'", "''")}'` : JSON.stringify(text);
}

const itemsOf = (examples: Spot[]): Spot[] => examples.flatMap((like) => childrenOf(like).toReversed());
const isFilled = ({ node }: Spot): boolean => isCollection(node) && node.items.length > 0;
const spaces = (count: number): string => ' '.repeat(Math.max(0, count));

/** The neighbours of one field. If none has that field, their fields of the same shape will do. */
function fieldsOf(examples: Spot[], key: string, value: unknown): Spot[] {
  const fields = itemsOf(examples);
  const same = fields.filter(({ path }) => path.at(-1) === key);
  return same.length > 0 ? same : fields.filter(({ node }) => isSeq(node) === Array.isArray(value));
}

/** A key that the neighbour lacks stays after the key that it followed. */
function entriesLike(value: object, examples: Spot[]): [string, unknown][] {
  const like = examples.map(({ node }) => node).find(isMap);
  const order = like?.items.map(keyOf) ?? [];
  let rank = -1;
  return Object.entries(value)
    .filter(([, part]) => part !== undefined)
    .map((entry) => {
      rank = order.includes(entry[0]) ? order.indexOf(entry[0]) : rank + 0.01;
      return { entry, rank };
    })
    .sort((a, b) => a.rank - b.rank)
    .map(({ entry }) => entry);
}

export class Style {
  readonly #document: Document;
  readonly #all: Spot[];
  readonly #isJson: boolean;

  constructor(document: Document) {
    this.#document = document;
    this.#all = spotsIn(document.root);
    this.#isJson = /^\s*(?:\[\s*)?\{\s*"/.test(document.source.masked.slice(startOf(document.root.node)));
  }

  columnOf = (node: unknown): number => columnOf(this.#document.source.text, startOf(node));

  /** The indentation of the line that holds an offset. */
  marginAt(at: number): number {
    const { text } = this.#document.source;
    return /^ */.exec(text.slice(lineStart(text, at), at))?.[0].length ?? 0;
  }

  /** How far a block is indented under its key. */
  #stepOf(isList: boolean, examples: Spot[]): number {
    const like = [...examples, ...this.#all].find(
      ({ node, key }) => key && !isFlow(node) && (isList ? isSeq(node) : isMap(node)),
    );
    return like ? this.columnOf(like.node) - this.columnOf(like.key) : isList ? this.#stepOf(false, []) : 2;
  }

  #scalar(value: unknown, examples: Spot[]): string {
    if (typeof value !== 'string' || this.#isJson) return JSON.stringify(value);
    if (this.#document.isTemplate && hasAction(value)) return value;
    // A neighbour that had to be quoted does not show what its author prefers, so the rest of its rule is asked too.
    const cousins = examples.flatMap(({ parent }) =>
      isSeq(parent?.node) && parent.parent ? spotsIn(parent.parent) : [],
    );
    const scalars = [...examples, ...cousins].map(({ node }) => node).filter(isScalar);
    const free = scalars.find((each) => typeof each.value === 'string' && !needsQuotes(each.value));
    return scalarText(value, free?.type, scalars.find(({ type }) => type?.startsWith('QUOTE'))?.type);
  }

  key = (key: string): string => (this.#isJson ? JSON.stringify(key) : scalarText(key, 'PLAIN'));

  /** What goes between the items of a list or mapping in brackets. */
  separatorIn(node: Node): string {
    const { source } = this.#document;
    const items: unknown[] = isCollection(node) ? node.items : [];
    const last = items.at(-1);
    const start = startOf(isPair(last) ? last.key : last);
    const gap = source.text.slice(items.length > 1 ? endOf(items.at(-2), source) : startOf(node), start);
    if (gap.includes('\n')) return `,\n${source.text.slice(lineStart(source.text, start), start)}`;
    return items.length > 1 && gap === ',' ? ',' : ', ';
  }

  /** A scalar, or a value in brackets. `margin` is the indentation of the line on which it begins. */
  inline(value: unknown, examples: Spot[], margin: number): string {
    if (!isFields(value)) return this.#scalar(value, examples);
    const [open, close] = Array.isArray(value) ? '[]' : '{}';
    const flows = examples.filter((each) => isFlow(each.node) && isFilled(each));
    const like = flows[0]?.node;
    const [gap = ''] = like ? (/^\s*/.exec(this.#document.source.text.slice(startOf(like) + 1)) ?? []) : [];
    const isTall = gap.includes('\n');
    const inner = isTall ? margin + gap.replace(/^[\s\S]*\n/, '').length - this.marginAt(startOf(like)) : margin;
    const parts = Array.isArray(value)
      ? value.map((item) => this.inline(item, itemsOf(examples), inner))
      : entriesLike(value, examples).map(
          ([key, part]) => `${this.key(key)}: ${this.inline(part, fieldsOf(examples, key, part), inner)}`,
        );
    if (isTall) return `${open}\n${parts.map((part) => spaces(inner) + part).join(',\n')}\n${spaces(margin)}${close}`;
    const isTight = flows.some(({ node }) => this.separatorIn(node) === ',');
    return `${open}${gap}${parts.join(isTight ? ',' : ', ')}${gap}${close}`;
  }

  /** With no neighbour to follow, a list of words goes on one line. */
  #isInline(value: unknown, examples: Spot[]): boolean {
    if (!isFields(value) || Object.keys(value).length === 0) return true;
    const like = examples.find(isFilled);
    return like ? isFlow(like.node) : Array.isArray(value) && !value.some(isFields);
  }

  /** What follows the colon of a key that is in this column. */
  afterKey(value: unknown, examples: Spot[], column: number): string {
    if (this.#isInline(value, examples)) return ` ${this.inline(value, examples, column)}`;
    const inner = column + this.#stepOf(Array.isArray(value), examples);
    const lines = Array.isArray(value)
      ? this.items(value, itemsOf(examples), inner)
      : this.pairs(value as object, examples, inner);
    return `\n${spaces(inner)}${lines}`;
  }

  /** The lines of a mapping. Like those of `items`, the first is not indented. */
  pairs(value: object, examples: Spot[], column: number): string {
    return entriesLike(value, examples)
      .map(([key, part]) => `${this.key(key)}:${this.afterKey(part, fieldsOf(examples, key, part), column)}`)
      .join(`\n${spaces(column)}`);
  }

  items(values: unknown[], examples: Spot[], column: number): string {
    const [like] = examples;
    const width = Math.max(2, like ? this.columnOf(like.node) - this.columnOf(like.parent?.node) : 2);
    const written = values.map((value) =>
      Array.isArray(value) || this.#isInline(value, examples)
        ? this.inline(value, examples, column + width)
        : this.pairs(value as object, examples, column + width),
    );
    return written.map((item) => '-'.padEnd(width) + item).join(`\n${spaces(column)}`);
  }
}
