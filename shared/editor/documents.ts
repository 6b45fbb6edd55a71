import { isScalar, isSeq, type Document as Parsed, parseAllDocuments } from 'yaml';
import { isFields, type Path } from '../graph/paths';
import { endOf, isBlank, isFlow, nearestTo, nextContent, type Source, type Spot, startOf } from './nodes';
import { type Action, actionsIn, blocksAt, columnOf, indentOf, lineNumber, masked, unmasked } from './template';

/** The parser's own message is not used, because it quotes the text. */
export class NotYaml extends Error {
  constructor(readonly line: number) {
    super(`line ${line} is not valid YAML`);
  }
}

/** One document of a file. A question about a path that it lacks is answered for the nearest value that it has. */
export interface Document {
  index: number;
  isTemplate: boolean;
  /**
   * In a template, an action in a key or a value stays as it is written, as in "{{ .Release.Name }}-web". An action on a
   * line of its own is left out. What is under an `if` is there, and of a key that is written twice the last counts.
   */
  value: unknown;
  /** Whether the document has this path, and no action prints or chooses any part of its value. */
  isLiteral(path: Path): boolean;
  /** The actions that print the value, or parts of it. */
  actionsAt(path: Path): string[];
  /** The `if`, `else`, `range`, `with` and `define` actions that the value is under, the outermost first. */
  blocksAround(path: Path): string[];
  lineOf(path: Path): number;
  root: Spot;
  source: Source;
}

/** Whether a text in a document's value holds an action. */
export const hasAction = (value: unknown): boolean => typeof value === 'string' && value.includes('{{');

function withActions(value: unknown, actions: Action[]): unknown {
  if (typeof value === 'string') return unmasked(value, actions);
  if (Array.isArray(value)) return value.map((item) => withActions(item, actions));
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(([key, part]) => [unmasked(key, actions), withActions(part, actions)]);
  return Object.fromEntries(entries);
}

/** The actions in a value, and those after it that print more of it. */
export function actionsOf({ node, key }: Spot, source: Source): Action[] {
  const from = key ? endOf(key, source) : startOf(node);
  const to = Math.max(from, endOf(node, source));
  const isClosed = isFlow(node) || (isScalar(node) && !isBlank(node) && !node.type?.startsWith('BLOCK'));
  const limit = isClosed ? to : nextContent(source, to);
  // A list may begin in the column of its key.
  const mayBeList = isSeq(node) || isBlank(node);
  const column = key ? columnOf(source.text, startOf(key)) + Number(!mayBeList) : columnOf(source.text, from);
  return source.actions.filter(
    (each) =>
      each.start >= from &&
      (each.start < to || (each.start < limit && !each.keyword && indentOf(each, source.text) >= column)),
  );
}

function documentOf(parsed: Parsed.Parsed, index: number, source: Source, isTemplate: boolean): Document {
  const { text, actions } = source;
  const [error] = parsed.errors;
  if (error) throw new NotYaml(lineNumber(text, Math.min(error.pos[0], text.trimEnd().length)));
  const root: Spot = { node: parsed.contents ?? parsed.createNode(null), path: [] };
  const offsetOf = (path: Path): number => {
    const { key, node } = nearestTo(root, path);
    return startOf(key ?? node);
  };
  let value: unknown;
  try {
    value = withActions(parsed.toJS(), actions);
  } catch {
    // An alias has no anchor, or is inside its own.
    throw new NotYaml(lineNumber(text, parsed.range[0]));
  }
  return {
    ...{ index, isTemplate, value, root, source },
    isLiteral(path) {
      const spot = nearestTo(root, path);
      return spot.path.length === path.length && actionsOf(spot, source).every(({ keyword }) => keyword === 'comment');
    },
    actionsAt: (path) => actionsOf(nearestTo(root, path), source).flatMap((each) => (each.keyword ? [] : each.text)),
    blocksAround: (path) => blocksAt(actions, offsetOf(path)).map((each) => each.text),
    lineOf: (path) => lineNumber(text, offsetOf(path)),
  };
}

/** The documents of a YAML or JSON file, or of a Helm template. It throws `NotYaml` if one does not parse. */
export function documentsOf(text: string, { isTemplate = false } = {}): Document[] {
  const actions = isTemplate ? actionsIn(text) : [];
  const source = { text, actions, masked: (isTemplate ? masked(text, actions) : text).replace(/^\uFEFF/, '\n') };
  const parsed = parseAllDocuments(source.masked, {
    uniqueKeys: false,
    merge: true,
    logLevel: 'silent',
    prettyErrors: false,
  });
  return parsed.map((each, index) => documentOf(each, index, source, isTemplate));
}

/** Nothing if the text does not parse. */
export function documentsOrNone(text: string, options?: { isTemplate?: boolean }): Document[] {
  try {
    return documentsOf(text, options);
  } catch {
    return [];
  }
}

/** A file's bytes as text, with its byte-order mark. Nothing unless it is UTF-8, since no other would be written back as it was. */
export function editableText(bytes: Uint8Array): string | undefined {
  try {
    const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
