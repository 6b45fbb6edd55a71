import { createInterface } from 'node:readline/promises';
import { DAY, HOUR, MINUTE, SECOND } from '../shared/util/time';

/** Control and format characters could move the cursor or reorder a line, so they never reach the terminal. */
const printable = (text: string): string => text.replace(/[^\P{Cc}\n]|\p{Cf}/gu, '?');

export const print = (text: string): void => console.log(printable(text));

/** Prints a value for scripts if `json` is set, and otherwise what `describe` makes of it. */
export function show<T>({ json }: { json?: boolean }, value: T, describe: (value: T) => string): void {
  if (json) console.log(JSON.stringify(value, null, 2));
  else print(describe(value));
}

export function table(headings: string[], rows: (string | number | undefined)[][]): string {
  const cells = [headings, ...rows.map((row) => row.map((cell) => String(cell ?? '-')))];
  const widths = headings.map((_, at) => cells.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0));
  return cells
    .map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export const tally = (counts: Partial<Record<string, number>>): string =>
  Object.entries(counts)
    .map(([state, count]) => `${count} ${state}`)
    .join(', ');

export const indent = (text: string, by = '  '): string => text.trimEnd().replace(/^(?=.)/gm, by);

/** A heading and its indented lines, or nothing if there are none. */
export function section(heading: string, lines: (string | undefined | false)[]): string[] {
  const said = lines.filter((line) => typeof line === 'string');
  return said.length > 0 ? [`${heading}\n${indent(said.join('\n'))}`] : [];
}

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

/** On standard error, so that it is seen beside JSON too. */
export const tell = (text: string): void => console.error(printable(text));
export const warn = (text: string): void => tell(`Warning: ${text}`);

/** Asks only at a terminal. A script has said what it wants already. */
export async function confirm(question: string, otherwise: string): Promise<void> {
  if (!process.stdin.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal
    .question(`${question} [y/N] `)
    .catch(() => '')
    .finally(() => terminal.close());
  if (!/^y/i.test(answer)) throw new Error(otherwise);
}
