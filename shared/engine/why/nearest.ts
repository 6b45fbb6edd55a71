/** How many letters must be added, dropped or changed to make one word of the other. */
function distance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, at) => at);
  for (const [line, letter] of [...from].entries()) {
    const next = [line + 1];
    for (const [at, other] of [...to].entries())
      next.push(Math.min((next[at] ?? 0) + 1, (row[at + 1] ?? 0) + 1, (row[at] ?? 0) + Number(letter !== other)));
    row = next;
  }
  return row[to.length] ?? 0;
}

/** The choice that was most likely meant: one with a few other letters, or one that holds the word. */
export function nearest(word: string, choices: string[]): string | undefined {
  const wanted = word.toLowerCase();
  const scored = choices.flatMap((choice) => {
    const other = choice.toLowerCase();
    const [shorter = '', longer = ''] = [wanted, other].sort((a, b) => a.length - b.length);
    const score = distance(wanted, other);
    const isSlip = score <= Math.max(2, wanted.length / 3) && score < wanted.length;
    const isNear = isSlip || (shorter.length >= 3 && longer.includes(shorter));
    return isNear ? { choice, score } : [];
  });
  return scored.sort((a, b) => a.score - b.score)[0]?.choice;
}

/** A sentence with a space before it, or nothing. */
export const didYouMean = (choice: string | undefined): string => (choice ? ` Did you mean ${choice}?` : '');
