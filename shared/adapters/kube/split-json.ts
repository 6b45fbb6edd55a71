import { MAX_OBJECT_SIZE } from '../../engine/kube/read-limits';
import { FIELD_FORMS } from '../../findings/names';

// These cut a stream of JSON into objects for JSON.parse. The streaming parsers on npm cannot pass over a value without
// building it, and they look at each byte in JavaScript, which is slow in a forwarder that runs with no optimising compiler.

/** The JSON of one object. If that is over the limit, `text` is only its beginning. */
export interface Piece {
  text: string;
  isWhole: boolean;
}

/** Joins text up to the limit, and drops what comes after that. */
class PieceBuilder implements Piece {
  text = '';
  isWhole = true;

  add(more: string): void {
    if (!this.isWhole) return;
    this.text += more;
    this.isWhole = this.text.length <= MAX_OBJECT_SIZE;
  }
}

const QUOTE_OR_BRACKET = /["{}[\]]/g;
/** Text inside a string, with its escapes. The count is bounded because each repeat takes room on the matcher's stack. */
const STRING_TEXT = /(?:[^"\\]+|\\.){0,1000}/sy;

/** Follows how deeply JSON is nested, from one chunk to the next. */
class Nesting {
  depth = 0;
  #isInString = false;
  #isAfterBackslash = false;

  /** The place just after the next bracket that is not in a string, or nothing if the chunk has no more. */
  afterNextBracket(chunk: string, from: number): number | undefined {
    for (let at = from; at < chunk.length; ) {
      if (this.#isInString) {
        at = this.#skipStringText(chunk, at);
        continue;
      }
      QUOTE_OR_BRACKET.lastIndex = at;
      if (!QUOTE_OR_BRACKET.test(chunk)) break;
      at = QUOTE_OR_BRACKET.lastIndex;
      const found = chunk[at - 1];
      if (found === '"') this.#isInString = true;
      else {
        this.depth += found === '{' || found === '[' ? 1 : -1;
        return at;
      }
    }
    return undefined;
  }

  /** Moves on through a string, and past its closing quote if it gets that far. */
  #skipStringText(chunk: string, from: number): number {
    STRING_TEXT.lastIndex = this.#isAfterBackslash ? from + 1 : from;
    STRING_TEXT.test(chunk);
    const at = STRING_TEXT.lastIndex;
    this.#isInString = chunk[at] !== '"';
    // The character that this backslash escapes is in the next chunk.
    this.#isAfterBackslash = chunk[at] === '\\' && at === chunk.length - 1;
    return this.#isInString && !this.#isAfterBackslash ? at : at + 1;
  }
}

const ITEMS_BEGIN = /"(?:items|rows)"\s*:\s*\[$/;
/** Inside the list's object, and inside its array of items. */
const ITEMS_DEPTH = 2;

/** Takes the items, or a Table's rows, out of a list's JSON as it arrives. */
export class ListSplitter {
  /** The list itself, with no items in it. */
  readonly rest = new PieceBuilder();
  readonly #nesting = new Nesting();
  #isAmongItems = false;
  #item: PieceBuilder | undefined;

  /** The items that end in this chunk. */
  *split(chunk: string): Generator<Piece> {
    for (let from = 0; from < chunk.length; ) {
      const end = this.#nextBoundary(chunk, from);
      const text = chunk.slice(from, end);
      from = end ?? chunk.length;
      if (this.#item) {
        this.#item.add(text);
        if (end === undefined) return;
        yield this.#item;
        this.#item = undefined;
      } else if (!this.#isAmongItems) {
        this.rest.add(text);
        this.#isAmongItems =
          end !== undefined && this.#nesting.depth === ITEMS_DEPTH && ITEMS_BEGIN.test(this.rest.text.slice(-40));
      } else if (end !== undefined) {
        // Before this bracket there was only a comma. It either begins an item or ends them all.
        this.#isAmongItems = this.#nesting.depth > ITEMS_DEPTH;
        if (this.#isAmongItems) this.#item = new PieceBuilder();
        (this.#item ?? this.rest).add(text.slice(-1));
      }
    }
  }

  /** Just after the next bracket, or inside an item, just after its last one. */
  #nextBoundary(chunk: string, from: number): number | undefined {
    let end = this.#nesting.afterNextBracket(chunk, from);
    while (end !== undefined && this.#item && this.#nesting.depth > ITEMS_DEPTH)
      end = this.#nesting.afterNextBracket(chunk, end);
    return end;
  }
}

/** Cuts a watch's stream into its lines. */
export class LineSplitter {
  #line = new PieceBuilder();

  /** The lines that end in this chunk. */
  *split(chunk: string): Generator<Piece> {
    const parts = chunk.split('\n');
    const unfinished = parts.pop() ?? '';
    for (const part of parts) {
      this.#line.add(part);
      if (this.#line.text) yield this.#line;
      this.#line = new PieceBuilder();
    }
    this.#line.add(unfinished);
  }
}

export interface Identity {
  namespace?: string;
  name: string;
  uid?: string;
}

/** Says which object a piece is, from its beginning. Nothing if its metadata is not all there. */
export function identityOf({ text }: Piece): Identity | undefined {
  const found = /"metadata"\s*:\s*(?=\{)/.exec(text);
  if (!found) return undefined;
  const start = found.index + found[0].length;
  const nesting = new Nesting();
  let end = nesting.afterNextBracket(text, start);
  while (end !== undefined && nesting.depth > 0) end = nesting.afterNextBracket(text, end);
  try {
    const { namespace, name = '', uid } = JSON.parse(text.slice(start, end));
    const isValid = FIELD_FORMS.objectName.test(name) && FIELD_FORMS.namespace.test(namespace ?? 'default');
    return isValid ? { namespace, name, uid } : undefined;
  } catch {
    return undefined;
  }
}
