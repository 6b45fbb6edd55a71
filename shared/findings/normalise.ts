// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with ESC
const COLOUR = /(?:\x1b|\\{1,4}(?:u001b|x1b|033))\[[0-9;]{0,30}[A-Za-z]/gi;

/** What tools put before each line: kubectl --prefix, --timestamps, the CRI log format, Terraform's gutter, a mail's quotes. */
const LINE_PREFIX =
  /^(?:>(?: ?>){0,4}(?= ))?(?:\[[\w./-]{1,400}\] )?(?:\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) [FP] )?)?(?:[\w.-]{1,253} {1,40}\|(?= )|│)?/gm;
/** The right edge of a terminal viewer's frame. */
const LINE_SUFFIX = /│(?=\r?$)/gm;

const ESCAPE = /\\+(?:\r?\n[ \t]*|u[0-9a-f]{4}|x2[27]|.)?/gi;
const ENTITY = /&(?:amp;){0,2}(quot|apos|#0?3[49]|#x2[27]|#47|#x2f);/gi;
const SPACE = /\s{2,}|[^\S \n]/g;

function unescaped(sequence: string): string {
  const tail = sequence.slice(sequence.lastIndexOf('\\') + 1);
  if (tail.includes('\n')) return '';
  if (tail.length > 1) return String.fromCharCode(Number.parseInt(tail.slice(1), 16));
  return /[nrt]/.test(tail) ? ' ' : tail;
}

function decoded(_: string, entity: string): string {
  if (/quot|34|22/i.test(entity)) return '"';
  return /47|2f/i.test(entity) ? '/' : "'";
}

const NARROWEST_TERMINAL = 60;

/** The text as it was before a terminal broke it at a fixed width. It is the same if none seems to have. */
export function unwrapped(text: string): string {
  if (text.includes('│\n│') || text.includes('│\r\n│')) return text.replace(/(?<=\S) │\r?\n│ /g, '');
  const lines = text.split(/\r?\n/);
  const width = Math.max(...lines.slice(0, 200).map(({ length }) => length));
  const isFull = (line: string): boolean => line.length === width;
  if (width < NARROWEST_TERMINAL || lines.length < 2 || !lines.slice(0, -1).some(isFull)) return text;
  return lines.map((line) => (isFull(line) ? line : `${line}\n`)).join('');
}

const withoutColour = (text: string): string => text.replace(COLOUR, '');

/**
 * Undoes the quoting, escaping and wrapping that loggers add, to any depth, so that a recogniser knows one form.
 * Whitespace comes out as single characters. An indented line is joined to the one before it.
 */
export function normalise(text: string): string {
  return withoutColour(text)
    .replace(LINE_PREFIX, '')
    .replace(LINE_SUFFIX, '')
    .replace(ESCAPE, unescaped)
    .replace(ENTITY, decoded)
    .replace(/[“”`]/g, '"')
    .replace(/[‘’]/g, "'")
    .replace(SPACE, (space) => (space.endsWith('\n') ? '\n' : ' '));
}
