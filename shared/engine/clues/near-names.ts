/** Endings that say what an object is, and not whose. */
const KIND_SUFFIX = /(?:[-:](?:sa|svc-?acc(?:oun)?t|service-?account|account|(?:cluster-?)?role(?:-?binding)?))+$/;
const SHORTEST_WORD = 4;

export const withoutKind = (name: string): string => name.replace(KIND_SUFFIX, '');

/** One letter added, dropped or changed, or two swapped. */
export function isTypo(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const isRestSame = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB);
  const isSwap = a[at] === b[at + 1] && a[at + 1] === b[at] && isRestSame(2, 2);
  return isSwap || isRestSame(1, 1) || isRestSame(0, 1) || isRestSame(1, 0);
}

/** Whether one name is likely a slip for the other: a typo, or a release's prefix or a kind's suffix left off. */
export function areNearNames(first: string, second: string, shortestTypo = SHORTEST_WORD): boolean {
  const [a = '', b = ''] = [first, second].map(withoutKind).sort((x, y) => x.length - y.length);
  if (a === 'default' || b === 'default') return false;
  if (a.replace(/[.-]/g, '') === b.replace(/[.-]/g, '')) return true;
  if (a.length >= SHORTEST_WORD && b.endsWith(`-${a}`)) return true;
  // Siblings differ in a number or a short word, as worker-1 and worker-2 do, or app-eu and app-us.
  const [words, others] = [a.split('-'), b.split('-')];
  const [pair, ...more] = words.flatMap((word, at) => (word === others[at] ? [] : [[word, others[at] ?? '']]));
  return (
    words.length === others.length &&
    more.length === 0 &&
    pair?.every((word) => word.length >= shortestTypo && !/\d/.test(word)) === true &&
    isTypo(a, b)
  );
}
