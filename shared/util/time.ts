export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const iso = (time: number): string => new Date(time).toISOString();
/** In UTC, such as 2026-01-31. */
export const dateOf = (time: number): string => iso(time).slice(0, 10);

/** Doubles from one second with each failure, up to `cap`. */
export const backoff = (failures: number, cap: number): number => Math.min(cap, SECOND * 2 ** (failures - 1));

export function earliest(...times: (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

/** A time in an object's metadata, which is only as fine as a second. */
export const timeOf = (timestamp: Date | string | undefined): number => new Date(timestamp ?? 0).getTime();

/** The milliseconds in a length of time such as 90m or 7d. Nothing if the text is not of that form. */
export function lengthOf(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  const length = { s: SECOND, m: MINUTE, h: HOUR, d: DAY }[unit];
  return length && Number(count) * length;
}
