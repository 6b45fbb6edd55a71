import { printable } from '../../shared/util/printable';

const REDRAW_MS = 100;

/** One line on a terminal that is written over. It shows nothing in a pipe or a CI log. */
export function progressLine(): { show(text: string): void; clear(): void } {
  const { stderr } = process;
  let shownAt = 0;
  const write = (text: string): void =>
    void (stderr.isTTY && stderr.write(`\r\x1b[K${printable(text).slice(0, (stderr.columns || 80) - 1)}`));
  return {
    show(text) {
      if (Date.now() < shownAt + REDRAW_MS) return;
      shownAt = Date.now();
      write(text);
    },
    clear: () => write(''),
  };
}
