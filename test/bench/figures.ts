import { readFileSync } from 'node:fs';

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
export const median = (values) => quantile(values, 0.5);

/** Linux's high-water mark of resident memory. */
export const peakMiB = (pid) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** The median times of some work on two sides. They take turns, as a machine's speed drifts from minute to minute. */
export async function timedInTurn(rounds, sides, work) {
  const times = { value: [], baseline: [] };
  const warmUps = 2;
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const side of ['baseline', 'value']) times[side].push(await timed(() => work(sides[side], round)));
  }
  return { value: median(times.value.slice(warmUps)), baseline: median(times.baseline.slice(warmUps)), unit: 'ms' };
}

export async function inParallel(from, to, work, width = 16) {
  let next = from;
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < to) await work(next++);
    }),
  );
}

const rounded = (value) => Number(value.toPrecision(3));

/**
 * Prints a figure beside its baseline. A missed target fails the run. `knownMissUpTo` is for a target that the manual says
 * is missed: it is still printed as missed, and the run fails only if the ratio gets worse than that.
 */
export function report(what, { value, baseline, unit, atMost, atLeast, knownMissUpTo = 0 }) {
  const ratio = value / baseline;
  const isMet = ratio <= (atMost ?? Infinity) && ratio >= (atLeast ?? 0);
  const target = atMost ? `<= ${rounded(atMost)}` : atLeast && `>= ${atLeast}`;
  console.log(
    `${what}: ${rounded(value)} against ${rounded(baseline)} ${unit} = ${rounded(ratio)}${target ? `  (${target}: ${isMet ? 'met' : 'MISSED'})` : ''}`,
  );
  if (!isMet && !(ratio <= knownMissUpTo)) process.exitCode = 1;
}
