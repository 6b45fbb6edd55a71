import type { Description } from '../../engine/repairs/repair';
import { canonical } from '../../util/text';
import { HOUR } from '../../util/time';
import type { CorePorts } from '../ports';
import { removeExpired } from '../timeline/listing';
import { said } from '../timeline/reasons';
import { isClosed, move, newTimeline } from '../timeline/timeline';
import { type Alert, type AlertKey, alertId, alerts, changeAlert, FLEET } from './alert';

/** Raising an alert that stands already tells nobody again. With `lasts`, it clears by itself. */
export async function raise(
  ports: CorePorts,
  key: AlertKey,
  description: Description<string>,
  lasts?: number,
): Promise<void> {
  await changeAlert(ports, alertId(key), (current) => {
    const now = ports.now();
    const stands = current && !isClosed(current) && canonical(current.description) === canonical(description);
    if (stands && (!lasts || (current.clearsAt ?? 0) > now + lasts / 2)) return current;
    const before = current ?? { ...key, ...newTimeline(now), count: 0, firstSeen: now };
    const alert = { ...before, description, lastSeen: now, count: before.count + 1, clearsAt: lasts && now + lasts };
    if (alert.state === 'rejected') return alert;
    return move(alert, 'needs-human', said(description.summary), now, isClosed(alert) ? { notifyLevel: 'alarm' } : {});
  });
}

const cleared = (alert: Alert, reason: string, now: number): Alert =>
  isClosed(alert) ? alert : move({ ...alert, clearsAt: undefined, snooze: undefined }, 'resolved', said(reason), now);

export async function clear(ports: CorePorts, key: AlertKey, reason: string): Promise<void> {
  await changeAlert(ports, alertId(key), (current) => current && cleared(current, reason, ports.now()));
}

/** The work of an alert that is due. */
export async function expireAlert(ports: CorePorts, id: string): Promise<void> {
  const { record, row } = await alerts.load(ports, id);
  if (!record) return removeExpired(ports, alerts, id, row);
  await alerts.amend(ports, id, (alert) =>
    (alert.clearsAt ?? Infinity) <= ports.now() ? cleared(alert, 'It has not happened again.', ports.now()) : undefined,
  );
}

export function raiseFlood(ports: CorePorts, cluster: string, namespace: string | undefined): Promise<void> {
  const description = {
    summary: `${namespace ? `The namespace ${namespace}` : 'The cluster'} reports more distinct faults than its hourly limit.`,
    advice:
      'Its further faults are recorded later, and other namespaces are not affected. Look for one pod that fails in many ways.',
  };
  return raise(ports, { name: 'flood', cluster, variant: namespace }, description, HOUR);
}

export function raiseNewerVersion(ports: CorePorts): Promise<void> {
  const description = {
    summary:
      'A newer fleetmend wrote some of the records in the store. This one leaves them untouched, and out of its lists.',
    advice: 'Upgrade this fleetmend. Until then, nothing is done about the faults in those records.',
  };
  return raise(ports, { name: 'newer-version', cluster: FLEET }, description, HOUR);
}
