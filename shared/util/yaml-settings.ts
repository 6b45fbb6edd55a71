import {
  type Document,
  type ErrorCode,
  isMap,
  isNode,
  isScalar,
  Lexer,
  LineCounter,
  Parser,
  parseAllDocuments,
} from 'yaml';
import type * as z from 'zod';

export const MAX_SETTINGS_BYTES = 128 * 1024;
const MAX_ALIASES = 100;
const MAX_NESTING = 64;
const MAX_ISSUES = 10;
const PLAINER: Partial<Record<ErrorCode, string>> = {
  UNEXPECTED_TOKEN:
    'this was not expected here. Check its indentation, and put quotes around text that begins with { or [',
  BAD_ALIAS: 'a value that begins with * needs quotes, as in "*"',
};

/** Where a value's key is, or the nearest enclosing one that exists. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const key =
    isMap(parent) &&
    parent.items.find((pair) => isScalar(pair.key) && String(pair.key.value) === String(path.at(-1)))?.key;
  const node = key || document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(document, path.slice(0, -1));
}

const dotted = (path: PropertyKey[]): string =>
  path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
    .join('')
    .replace(/^\./, '');

function complaintsOf(issue: z.core.$ZodIssue, what: string): [path: PropertyKey[], message: string][] {
  const where = dotted(issue.path);
  if (issue.code !== 'unrecognized_keys') return [[issue.path, `${where || `the ${what}`}: ${issue.message}`]];
  const own = issue.message.startsWith('Unrecognized') ? '' : `, which ${issue.message}`;
  return issue.keys.map((key) => [[...issue.path, key], `unknown key "${key}"${where && ` in ${where}`}${own}`]);
}

/** Something wrong in a text. Lines count from 1, and a few mistakes have none. */
export interface Mistake {
  line?: number;
  message: string;
}

/** The library would go on until the stack runs out, and that can end the whole process. */
function lineNestedTooDeeply(text: string): number | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > MAX_NESTING) return text.slice(0, parser.offset).split('\n').length;
  }
  return undefined;
}

/** Parses settings that a person wrote, or lists their mistakes. `blanks` are for keys with no value. */
export function parseSettings<T>(
  text: string,
  what: string,
  schema: z.ZodType<T>,
  blanks: Record<string, unknown> = {},
): { settings: T } | { mistakes: Mistake[] } {
  const source = text.replace(/\r\n?/g, '\n');
  const line = lineNestedTooDeeply(source);
  if (line) return { mistakes: [{ line, message: 'it is nested too deeply' }] };
  const lineCounter = new LineCounter();
  const at = (offset: number, message: string): Mistake => ({ line: lineCounter.linePos(offset).line, message });
  const documents = parseAllDocuments(source, { lineCounter, prettyErrors: false, merge: true });
  const flaw = documents.flatMap(({ errors }) => errors)[0];
  if (flaw) return { mistakes: [at(flaw.pos[0], PLAINER[flaw.code] ?? flaw.message)] };
  const [document, another] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (another) return { mistakes: [at(another.range[0], `a ${what} is one YAML document, and a second begins here`)] };
  // More likely a failed export than a wish to drop every rule.
  if (!document) return { mistakes: [{ line: 1, message: `it is empty. For the default ${what}, write {}` }] };

  let value: unknown;
  try {
    // A key with nothing under it, as when its entries are commented out, is the same as no key. Not so a match,
    // where that would widen a rule to everything.
    const written = document.toJS({ maxAliasCount: MAX_ALIASES });
    value = isMap(document.contents)
      ? Object.fromEntries(
          Object.entries(written)
            .map(([key, part]) => [key, part ?? blanks[key]])
            .filter(([, part]) => part !== undefined),
        )
      : written;
  } catch (error) {
    return { mistakes: [{ message: (error as Error).message }] };
  }
  const { data, error } = schema.safeParse(value);
  if (!error) return { settings: data };
  const complaints = error.issues.flatMap((issue) => complaintsOf(issue, what)).slice(0, MAX_ISSUES);
  return { mistakes: complaints.map(([path, message]) => at(offsetOf(document, path), message)) };
}
