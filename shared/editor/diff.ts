import { diffArrays, diffWordsWithSpace } from 'diff';
import { withOnlyHarmless } from './harmless';

const CONTEXT = 3;

interface Row {
  sign: ' ' | '-' | '+';
  /** With a NUL for each character that is hidden. */
  text: string;
  /** How many lines of each side come before it. */
  before: number;
  after: number;
}

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Each side of the diff, line by line, with only what may be shown. */
function harmlessLines(before: string, after: string, withComments = false): [string[], string[]] {
  const [removed, added] = [[] as number[], [] as number[]];
  let [old, now] = [0, 0];
  for (const part of diffWordsWithSpace(before, after)) {
    for (const { index } of part.added || part.removed ? part.value.matchAll(/\w/g) : [])
      (part.added ? added : removed).push((part.added ? now : old) + index);
    if (!part.added) old += part.value.length;
    if (!part.removed) now += part.value.length;
  }
  const side = (text: string, edited: number[]): string[] =>
    linesOf(withOnlyHarmless(text, (from, to) => edited.some((at) => from <= at && at < to), withComments));
  return [side(before, removed), side(after, added)];
}

function rowsOf(oldText: string, newText: string, withComments: boolean): Row[] {
  const plain = harmlessLines(oldText, newText);
  const [context] = plain;
  const [oldLines, newLines] = withComments ? harmlessLines(oldText, newText, true) : plain;
  let [before, after] = [0, 0];
  return diffArrays(linesOf(oldText), linesOf(newText)).flatMap(({ value, added, removed }) =>
    value.map((): Row => {
      const text = (added ? newLines[after] : (removed ? oldLines : context)[before]) ?? '';
      const row: Row = { sign: added ? '+' : removed ? '-' : ' ', text, before, after };
      [before, after] = [before + Number(!added), after + Number(!removed)];
      return row;
    }),
  );
}

/** The context stops at a line that might hold a value. Leaving that line out keeps the diff fit to be applied. */
function hunksOf(rows: Row[]): Row[][] {
  const isShown = rows.map(({ sign }) => sign !== ' ');
  for (const [at, { sign }] of rows.entries())
    for (const direction of sign === ' ' ? [] : [-1, 1])
      for (let distance = 1; distance <= CONTEXT; distance++) {
        const next = at + distance * direction;
        if (rows[next]?.text.includes('\0') !== false) break;
        isShown[next] = true;
      }
  const hunks: Row[][] = [];
  for (const [at, row] of rows.entries()) {
    if (isShown[at] && !isShown[at - 1]) hunks.push([]);
    if (isShown[at]) hunks.at(-1)?.push(row);
  }
  return hunks;
}

function hunkText(rows: Row[]): string {
  const range = (side: 'before' | 'after', without: string): string => {
    const count = rows.filter(({ sign }) => sign !== without).length;
    return `${(rows[0]?.[side] ?? 0) + Number(count > 0)},${count}`;
  };
  const lines = rows.map(({ sign, text }) => {
    const shown = sign + text.replace(/\0(?:[ :,|>-]*\0)*/g, '(hidden)');
    return text.endsWith('\n') ? shown : `${shown}\n\\ No newline at end of file\n`;
  });
  return `@@ -${range('before', '+')} +${range('after', '-')} @@\n${lines.join('')}`;
}

/**
 * A unified diff of one file, which is new if there is no `before`. It shows nothing that might be a Secret's value.
 * So it may have less context than "git apply" wants without --unidiff-zero. `withComments` is for a diff that its
 * user may apply. It shows the comment on a changed line of a workload or an RBAC object.
 */
export function diffOfFile(
  path: string,
  before: string | undefined,
  after: string,
  { withComments = false } = {},
): string {
  if (before === after) return '';
  const from = before === undefined ? 'new file mode 100644\n--- /dev/null' : `--- a/${path}`;
  const hunks = hunksOf(rowsOf(before ?? '', after, withComments)).map(hunkText);
  return `diff --git a/${path} b/${path}\n${from}\n+++ b/${path}\n${hunks.join('')}`;
}
