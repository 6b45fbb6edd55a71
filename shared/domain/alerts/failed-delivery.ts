import type { Description } from '../../engine/repairs/repair';
import { DAY, HOUR, SECOND } from '../../util/time';
import type { DeliveryError } from '../errors';
import type { CorePorts } from '../ports';
import { isClosed } from '../timeline/timeline';
import { type AlertKey, alertId, alerts } from './alert';
import { clear, raise } from './raise';

/** What a record keeps about its failed deliveries. */
export interface Failing {
  /** How many attempts in a row have failed. */
  failures: number;
  /** Whether one of them raised the receiver's alert. If that was not recorded, any failure is taken to have done so. */
  hasAlerted?: boolean;
}

/** How one kind of receiver is treated when it fails. */
export interface Patience {
  /** The pause doubles with each failure, from the first to the longest. */
  pauseMs: { first: number; longest: number };
  /** After this many failures that need a person, it is tried only once an hour. */
  hourlyAfter?: number;
  /** A failure that may pass is an alert after so many in a row, or once it will have lasted so long. */
  alertAfter: { failures?: number; passingMs?: number; limitedMs?: number };
}

/** How long to wait after `count` failures in a row. */
export function pauseAfter({ pauseMs, hourlyAfter = Infinity }: Patience, error: DeliveryError, count: number): number {
  if (error.kind === 'gone') return 7 * DAY;
  if (error.kind === 'setup' && count >= hourlyAfter) return HOUR;
  const asked = Math.min(error.retryAfterMs, HOUR);
  if (error.kind === 'limited' && asked >= SECOND) return asked;
  return Math.max(asked, Math.min(pauseMs.first * 2 ** (count - 1), pauseMs.longest));
}

/** Counts a record's failure, and raises its receiver's alert if it is time for that. Returns what the record keeps. */
export async function countFailure(
  ports: CorePorts,
  { alertAfter }: Patience,
  { error, record, since = ports.now() }: { error: DeliveryError; record: Failing; since?: number },
  key: AlertKey,
  description: Description<string>,
): Promise<Failing> {
  const { failures: quietFailures = Infinity, passingMs = Infinity, limitedMs = Infinity } = alertAfter;
  const quietMs = { passing: passingMs, limited: limitedMs, setup: 0, gone: 0 }[error.kind];
  const failures = record.failures + 1;
  if (failures < quietFailures && ports.now() + Math.max(error.retryAfterMs, 0) - since < quietMs)
    return { failures, hasAlerted: ownsAlert(record) };
  const before = await alerts.get(ports, alertId(key));
  // The alert clears by itself if nothing is tried again, as when the messages that failed are given up.
  await raise(ports, key, description, error.kind === 'gone' ? undefined : 3 * HOUR);
  return { failures, hasAlerted: ownsAlert(record) || !before || isClosed(before) };
}

const ownsAlert = ({ failures, hasAlerted = failures > 0 }: Failing): boolean => hasAlerted;

/** Only the record that raised an alert clears it, because one record can fail while the others get through. */
export async function endFailures(ports: CorePorts, record: Failing, key: AlertKey, reason: string): Promise<Failing> {
  if (ownsAlert(record)) await clear(ports, key, reason);
  return { failures: 0, hasAlerted: undefined };
}
