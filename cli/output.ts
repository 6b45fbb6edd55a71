import { createInterface } from 'node:readline/promises';
import { printable } from '../shared/util/printable';
import { DAY, HOUR, MINUTE, SECOND } from '../shared/util/time';

/**
 * What a command prints. A string is always one line: a line break inside it is shown as \n, so text from a manifest,
 * a cluster or a back end cannot start a line of its own. For several lines, give a list. False and undefined are left out.
 */
export type Lines = string | false | undefined | Lines[];

const flattened = (lines: Lines): string[] =>
  Array.isArray(lines) ? lines.flatMap(flattened) : typeof lines === 'string' ? [lines] : [];

const textOf = (lines: Lines): string => flattened(lines).map(printable).join('\n');

export const print = (lines: Lines): void => console.log(textOf(lines));

/** On standard error, so that it is seen beside JSON too. */
export const tell = (lines: Lines): void => console.error(textOf(lines));
export const warn = (text: string): void => tell(`Warning: ${text}`);

export function printJson(value: unknown): void {
  const json = JSON.stringify(value, null, 2);
  // A scan's report can have millions of lines, so they are printed some at a time.
  for (let start = 0, end = 0; start < json.length; start = end + 1) {
    end = json.indexOf('\n', start + 65_536);
    if (end < 0) end = json.length;
    print(json.slice(start, end).split('\n'));
  }
}

/** Prints a value for scripts if `json` is set, and otherwise what `describe` makes of it. */
export function show<T>({ json }: { json?: boolean }, value: T, describe: (value: T) => Lines): void {
  if (json) printJson(value);
  else print(describe(value));
}

type Cell = string | number | undefined;
/** The cells of one row, by their headings. */
export type Row = Record<string, Cell>;

export function table(headings: string[], rows: Cell[][]): string[] {
  const cells = [headings, ...rows.map((row) => row.map((cell) => printable(String(cell ?? '-'))))];
  const widths = headings.map((_, at) => cells.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** Prints a list for scripts, or as a table. `none` is said in place of an empty table. */
export function showList<T>(options: { json?: boolean }, items: T[], none: string, rowOf: (item: T) => Row): void {
  const rows = items.map(rowOf);
  show(options, { items }, () => (rows[0] ? table(Object.keys(rows[0]), rows.map(Object.values)) : none));
}

export const labelsText = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map((label) => label.join('='))
    .join(',');

export const indent = (lines: Lines, by = '  '): string[] => flattened(lines).map((line) => line && by + line);

/** A heading and its indented lines, or nothing if there are none. */
export function section(heading: string, lines: Lines): string[] {
  const said = indent(lines);
  return said.length > 0 ? [heading, ...said] : [];
}

/** Puts a blank line between the parts, and leaves out those that are empty. */
export const paragraphs = (parts: Lines[]): string[] =>
  parts
    .map(flattened)
    .filter((lines) => lines.length > 0)
    .flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines));

export function age(time: string): string {
  const elapsed = Math.max(0, Date.now() - Date.parse(time));
  const units: [number, string][] = [
    [DAY, 'd'],
    [HOUR, 'h'],
    [MINUTE, 'm'],
  ];
  const [size, unit] = units.find(([each]) => elapsed >= 2 * each) ?? [SECOND, 's'];
  return `${Math.floor(elapsed / size)}${unit}`;
}

/** Asks only at a terminal. A script has said what it wants already. */
export async function confirm(question: string, otherwise: string): Promise<void> {
  if (!process.stdin.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal
    .question(`${printable(question)} [y/N] `)
    .catch(() => '')
    .finally(() => terminal.close());
  if (!/^y/i.test(answer)) throw new Error(otherwise);
}
