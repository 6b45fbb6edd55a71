import { constructFromEvents, EVENT_ID, type Event, getScalarValue, parseEvents, YAMLException } from 'js-yaml';
import { isFields } from '../../engine/scan/references';
import type { Path } from '../../findings/secret-uses';
import { MAX_DEPTH, parseLeniently, SCHEMA, withoutQuotation } from './lenient';

// js-yaml and not yaml, which reads settings: it is five times as fast, and gives offsets without building a tree.

/** What a document may grow to once its aliases are followed. */
const MAX_VALUES_WITH_ALIASES = 1_000_000;
/** Each is parsed alone, so that memory does not grow with the file. kubectl also takes JSON objects one after another. */
const STARTS = { yaml: /^(?:%.*\n)*---(?=\s|$)/gm, json: /(?<=\}\s{0,9}\n)\{/g };

export interface Document {
  value: unknown;
  text: string;
  /** Of the nearest key or item on the path that the document has. */
  lineOf(path: Path): number;
  /** The line of a key that is given twice. As with Helm, the last counts. */
  duplicateAt?: number;
}

/** Where a node is, and its children. */
interface Place {
  offset: number;
  children?: Map<string, Place>;
}

function placesIn(events: Event[], text: string): Place {
  let at = 1;
  function next(): Place {
    const event = events[at++];
    if (event?.type === EVENT_ID.SCALAR) return { offset: event.valueStart };
    if (event?.type !== EVENT_ID.MAPPING && event?.type !== EVENT_ID.SEQUENCE)
      return { offset: event?.type === EVENT_ID.ALIAS ? event.anchorStart : 0 };
    const children = new Map<string, Place>();
    for (let first = events[at]; first && first.type !== EVENT_ID.POP; first = events[at]) {
      const place = next();
      if (event.type === EVENT_ID.SEQUENCE) children.set(String(children.size), place);
      else
        children.set(first.type === EVENT_ID.SCALAR ? getScalarValue(text, first) : '', {
          ...next(),
          offset: place.offset,
        });
    }
    at++;
    return { offset: event.start, children };
  }
  return next();
}

function countLines(text: string): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Most documents have no problem, so their lines are worked out only when one is asked for. */
function lineFinder(text: string, firstLine: number): Document['lineOf'] {
  let [root, starts]: [Place?, number[]?] = [];
  return (path) => {
    root ??= placesIn(parseEvents(text, { maxDepth: MAX_DEPTH }), text);
    starts ??= Array.from(text.matchAll(/\n/g), ({ index }) => index);
    let [place, offset]: [Place | undefined, number] = [root, root.offset];
    for (const key of path) {
      place = place?.children?.get(String(key));
      offset = place?.offset ?? offset;
    }
    let [low, high] = [0, starts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = (starts[middle] ?? 0) < offset ? [middle + 1, high] : [low, middle];
    }
    return firstLine + low;
  };
}

/** With aliases followed. An alias inside its own anchor makes it endless. */
function sizeOf(value: unknown, sizes = new Map<object, number>(), depth = 0): number {
  if (!isFields(value)) return 1;
  if (depth > MAX_DEPTH) return Infinity;
  const known = sizes.get(value);
  if (known) return known;
  sizes.set(value, Infinity);
  const size = Object.values(value).reduce<number>((sum, part) => sum + sizeOf(part, sizes, depth + 1), 1);
  sizes.set(value, size);
  return size;
}

/** The parser's own message shows the lines around, and its reason may quote a value. */
function causeOf({ reason }: YAMLException, text: string): string {
  if (/maxDepth/.test(reason)) return `it is nested more than ${MAX_DEPTH} levels deep`;
  if (/^\s*\{\{|: \{\{/m.test(text)) return 'it looks like a template. Scan what "helm template" makes of it';
  return `it is not valid YAML: ${withoutQuotation(reason)}`;
}

function parse(written: string, firstLine: number, file: string): Document[] {
  let duplicateAt: number | undefined;
  try {
    const { events, text } = parseLeniently(written);
    const construct = (json: boolean): unknown[] =>
      constructFromEvents(events, { source: text, schema: SCHEMA, json, maxTotalMergeKeys: MAX_VALUES_WITH_ALIASES });
    let values: unknown[];
    try {
      values = construct(false);
    } catch (error) {
      if (!(error instanceof YAMLException && /duplicate/.test(error.reason))) throw error;
      [values, duplicateAt] = [construct(true), firstLine + (error.mark?.line ?? 0)];
    }
    if (events.some(({ type }) => type === EVENT_ID.ALIAS) && sizeOf(values) > MAX_VALUES_WITH_ALIASES)
      throw new Error(
        `${file}:${firstLine}: its aliases expand to more than the limit of ${MAX_VALUES_WITH_ALIASES} values, or ${MAX_DEPTH} levels.`,
      );
    return values.map((value) => ({ value, text, duplicateAt, lineOf: lineFinder(text, firstLine) }));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = Math.min(error.mark?.line ?? 0, countLines(written.trimEnd()));
    throw new Error(`${file}:${firstLine + line}: ${causeOf(error, written)}.`);
  }
}

/** Of YAML or JSON. An error names the file and line, and quotes nothing. */
export function* documentsIn(raw: string, file: string): Generator<Document> {
  const text = raw.replace(/\r\n?/g, '\n').replace(/^\uFEFF/gm, '');
  const isJson = /^\s*\{\s*"/.test(text) && !/^---/m.test(text);
  const starts = [0, ...Array.from(text.matchAll(isJson ? STARTS.json : STARTS.yaml), ({ index }) => index)];
  let line = 1;
  for (const [at, start] of starts.entries()) {
    const part = text.slice(start, starts[at + 1]);
    yield* parse(part, line, file);
    line += countLines(part);
  }
}
