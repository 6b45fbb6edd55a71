import { setTimeout as sleep } from 'node:timers/promises';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { messageOf } from '../shared/util/errors';
import { HOUR, MINUTE, SECOND } from '../shared/util/time';
import { codeOf, exitCodeOf, Failure } from './failure';
import { warn } from './output';

/** How long a command waits for the result of what it asked for. */
const USUAL_WAIT = 2 * MINUTE;
/** A read that is under way when the time is up may take this much longer. */
const LAST_READ = 10 * SECOND;
/** Keeps the requests for a large group within the API's rate limit. */
export const REQUEST_SPACING_MS = 10;

async function noAnswerWithin(ms: number): Promise<never> {
  await sleep(Math.min(ms, HOUR), undefined, { ref: false });
  throw new Failure('unreachable', 'The back end did not answer in time.');
}

/**
 * Reads until the value is what is waited for, or the time is up, and returns the last value. It goes on while the back end
 * is away or failing, and fails if that is still so at the end.
 */
export async function until<T>(read: () => Promise<T>, isDone: (value: T) => boolean, ms = USUAL_WAIT): Promise<T> {
  const deadline = Date.now() + ms;
  const timeLeft = (): number => Math.max(0, deadline - Date.now());
  let isAway = false;
  for (let pause = 100; ; pause = Math.min(2000, pause * 1.5)) {
    try {
      const value = await Promise.race([read(), noAnswerWithin(timeLeft() + LAST_READ)]);
      if (isDone(value) || timeLeft() === 0) return value;
      isAway = false;
    } catch (error) {
      if (!['unreachable', 'back-end-failed'].includes(codeOf(error)) || timeLeft() === 0) throw error;
      if (!isAway) warn(`${messageOf(error)} Trying again.`);
      isAway = true;
    }
    await sleep(Math.min(pause, timeLeft()));
  }
}

/** Reads incidents until none is busy, or with `wait` off, once. */
export const settled = (read: () => Promise<IncidentView[]>, { wait }: { wait: boolean }): Promise<IncidentView[]> =>
  until(read, (items) => !wait || !items.some(({ busy }) => busy));

/** For a command that has shown how things stand, and whose result had not come when its time was up. */
export function giveUpWaiting(followWith: string): void {
  warn(`The result did not come in time, and the work goes on. To follow it: ${followWith}`);
  process.exitCode = exitCodeOf('timed-out');
}
