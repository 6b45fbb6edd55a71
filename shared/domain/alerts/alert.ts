import type { Description } from '../../engine/repairs/repair';
import { digest } from '../../util/text';
import { earliest } from '../../util/time';
import { withCodedReasons } from '../migrations/timeline';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { bucketOfStatus, idIn, type Listing, listedAs } from '../timeline/listing';
import type { Snooze } from '../timeline/snooze';
import {
  CLOSED_RETENTION,
  HELD_RETENTION,
  isClosed,
  isKnownTimeline,
  type Timeline,
  timelineOf,
  unannouncedSince,
} from '../timeline/timeline';

/** What an alert has for a cluster when it is about the whole fleet. */
export const FLEET = '*';

/** Problems with fleetmend itself. */
export const ALERT_NAMES = [
  'unreachable-cluster',
  'silent-cluster',
  'blind-source',
  'dropped-findings',
  'incomplete-scan',
  'flood',
  'budget',
  'credentials',
  'slack',
  'renewal',
  'git',
  'sink',
  'newer-version',
] as const;
export type AlertName = (typeof ALERT_NAMES)[number];

export const isAlertName = (name: string): name is AlertName => ALERT_NAMES.some((each) => each === name);

export interface AlertKey {
  name: AlertName;
  cluster: string;
  variant?: string;
}

/** It is `needs-human` while it stands, `rejected` if a person has silenced it, and `resolved` once it has cleared. */
export interface Alert extends AlertKey, Timeline {
  description: Description<string>;
  count: number;
  firstSeen: number;
  lastSeen: number;
  /** When it clears by itself, unless it is raised again. */
  clearsAt?: number;
  snooze?: Snooze;
}

const fingerprintOf = ({ name, variant }: AlertKey): string => digest({ repair: name, kind: 'Cluster', variant }, 12);
export const alertId = (key: AlertKey): string => idIn(key.cluster, fingerprintOf(key));

/** Alerts are listed among incidents, with their name for a repair and their cluster for a target. */
export function listingOf(alert: Alert): Listing {
  const { name, cluster, state, firstSeen } = alert;
  return {
    id: alertId(alert),
    fingerprint: fingerprintOf(alert),
    cluster,
    repair: name,
    target: { kind: 'Cluster', name: cluster },
    state,
    statusBucket: alert.snooze && bucketOfStatus(state, 'snoozed'),
    firstSeen,
  };
}

function expiryOf(alert: Alert): number | undefined {
  const { state, since, lastSeen, clearsAt } = alert;
  if (state === 'needs-human' || clearsAt || unannouncedSince(alert)) return undefined;
  return Math.max(since, lastSeen) + (isClosed(alert) ? CLOSED_RETENTION : HELD_RETENTION);
}

export const alerts = collection<Alert>('alerts', {
  migrations: [withCodedReasons],
  isUnderstood: (alert) => isAlertName(alert.name) && isKnownTimeline(alert),
  due: (alert) => ({ recheck: alert.clearsAt, notify: earliest(unannouncedSince(alert), alert.snooze?.until) }),
  expiresAt: expiryOf,
  ...listedAs(listingOf),
});

/** The first release kept alerts among the incidents. They are read from there until the backfill has moved them. */
const alertsAmongIncidents = collection<Omit<Alert, 'name'> & { repair: AlertName; recheckAt?: number }>('incidents', {
  migrations: [withCodedReasons],
});

async function olderAlert(ports: CorePorts, id: string): Promise<Alert | undefined> {
  const older = await alertsAmongIncidents.get(ports, id);
  if (!older) return undefined;
  const { repair: name, cluster, variant, description, count, firstSeen, lastSeen, recheckAt: clearsAt } = older;
  return { ...timelineOf(older), name, cluster, variant, description, count, firstSeen, lastSeen, clearsAt };
}

/** Like `alerts.update`, but it starts from the first release's record if there is only that. */
export async function changeAlert<R extends Alert | undefined>(
  ports: CorePorts,
  id: string,
  change: (current: Alert | undefined) => R,
): Promise<R> {
  // In this order, so that one which is being moved is found in one place or the other.
  const older = await olderAlert(ports, id);
  return alerts.update(ports, id, (current) => change(current ?? older));
}
