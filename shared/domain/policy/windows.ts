import * as z from 'zod';
import { MINUTE } from '../../util/time';

const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const;
const MINUTES_A_DAY = 24 * 60;
const MINUTES_A_WEEK = 7 * MINUTES_A_DAY;

const CLOCK = { weekday: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
const clocks = new Map<string, Intl.DateTimeFormat>();

function clockIn(timeZone: string): Intl.DateTimeFormat {
  const clock = clocks.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { ...CLOCK, timeZone });
  clocks.set(timeZone, clock);
  return clock;
}

/** An abbreviation is refused, because EST has no summer time, and BST would be Bangladesh. */
function isZone(name: string): boolean {
  try {
    return /^(?:UTC$|[A-Z][A-Za-z]+\/)/.test(name) && Boolean(clockIn(name));
  } catch {
    return false;
  }
}

const TIME_OF_DAY = 'must be a time of day such as "09:00"';

export const windowSchema = z
  .strictObject({
    days: z.array(z.enum(DAYS)).min(1).max(7).optional().describe('The days on which it begins. Every day, by default'),
    from: z
      .string(TIME_OF_DAY)
      .regex(/^(?:[01]\d|2[0-3]):[0-5]\d$/, TIME_OF_DAY)
      .default('00:00'),
    to: z
      .string(TIME_OF_DAY)
      .regex(/^(?:(?:[01]\d|2[0-3]):[0-5]\d|24:00)$/, TIME_OF_DAY)
      .default('24:00')
      .describe('If it is before "from", it is on the next day'),
    zone: z
      .string('needs a time zone such as Europe/Berlin or UTC')
      .max(60)
      .refine(isZone, 'must be a time zone such as Europe/Berlin or UTC'),
  })
  .refine(({ from, to }) => from !== to, 'begins when it ends. For whole days, leave out "from" and "to"');

type TimeWindow = z.infer<typeof windowSchema>;

const minutesOf = (time: string): number => Number(time.slice(0, 2)) * 60 + Number(time.slice(3));
const withinWeek = (minutes: number): number => ((minutes % MINUTES_A_WEEK) + MINUTES_A_WEEK) % MINUTES_A_WEEK;

/** By the zone's own clock, from Monday at 00:00. */
function minuteOfWeek(zone: string, at: number): number {
  const formatted = clockIn(zone).formatToParts(at);
  const parts = Object.fromEntries(formatted.map(({ type, value }) => [type, value.toLowerCase()]));
  return DAYS.indexOf(parts.weekday as 'mon') * MINUTES_A_DAY + minutesOf(`${parts.hour}:${parts.minute}`);
}

function spansOf({ days = [...DAYS], from, to }: TimeWindow): { start: number; length: number }[] {
  const length = minutesOf(to) - minutesOf(from) + (to < from ? MINUTES_A_DAY : 0);
  return days.map((day) => ({ start: DAYS.indexOf(day) * MINUTES_A_DAY + minutesOf(from), length }));
}

export function isOpenAt(window: TimeWindow, at: number): boolean {
  const minute = minuteOfWeek(window.zone, at);
  return spansOf(window).some(({ start, length }) => withinWeek(minute - start) < length);
}

/** When a window next opens or closes. If the zone's clocks change before that, it is the moment of that change. */
export function nextEdgeOf(window: TimeWindow, now: number): number {
  const minute = minuteOfWeek(window.zone, now);
  const after = (minutes: number): number => (Math.floor(now / MINUTE) + minutes) * MINUTE;
  const isSameOffset = (minutes: number): boolean =>
    minuteOfWeek(window.zone, after(minutes)) === withinWeek(minute + minutes);
  const edges = spansOf(window).flatMap(({ start, length }) => [start, start + length]);
  let [early, late] = [0, Math.min(...edges.map((edge) => withinWeek(edge - minute) || MINUTES_A_WEEK))];
  if (isSameOffset(late)) return after(late);
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (isSameOffset(middle)) early = middle;
    else late = middle;
  }
  return after(late);
}
