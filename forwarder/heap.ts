import { setFlagsFromString } from 'node:v8';

/**
 * Lists make garbage that dies young, and a process in a cluster mostly waits. A heap that is slow to grow, and no
 * optimising compiler, save a quarter of its memory. Call it first: loading the code grows the heap too.
 */
export function keepHeapSmall(): void {
  for (const flag of ['--semi-space-growth-factor=1', '--heap-growing-percent=15', '--no-opt', '--no-maglev'])
    setFlagsFromString(flag);
}
