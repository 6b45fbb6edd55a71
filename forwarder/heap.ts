import { setFlagsFromString } from 'node:v8';

/**
 * Lists make garbage that dies young, and a process in a cluster mostly waits. A heap that is slow to grow, and no
 * optimising compiler, save a quarter of its memory. Call it first: loading the code grows the heap too.
 */
export function keepHeapSmall(program?: string): void {
  // The agent holds more code, so the same share of its heap is more memory.
  const percent = program === 'agent' ? 15 : 20;
  for (const flag of ['--semi-space-growth-factor=1', `--heap-growing-percent=${percent}`, '--no-opt', '--no-maglev'])
    setFlagsFromString(flag);
}
