import { changeAlert, isAlertName } from '../alerts/alert';
import type { Incident } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { SnoozeEvent, SnoozeRequest } from '../incident/transitions/on-snooze';
import { transition } from '../incident/transitions/transition';
import type { CorePorts } from '../ports';
import { findIncident } from '../queries/incidents';
import { noSuchIncident } from '../queries/visibility';
import { timelineOf } from '../timeline/timeline';

type Guard = (incident: Incident) => void;

/** Stores what an event makes of an incident, or of an alert that is shown as one. */
async function apply(ports: CorePorts, found: Incident, event: SnoozeEvent, guard?: Guard): Promise<Incident> {
  const { id } = found;
  function changed(current: Incident | undefined): Incident {
    if (!current) throw noSuchIncident(id);
    guard?.(current);
    return transition(current, event, ports.now());
  }
  if (!isAlertName(found.repair)) return incidents.update(ports, id, changed);
  await changeAlert(ports, id, (alert) => {
    const shown = alert && { ...found, ...timelineOf(alert), hold: { ...found.hold, snooze: alert.snooze } };
    const next = changed(shown);
    return alert && next !== shown ? { ...alert, ...timelineOf(next), snooze: next.hold.snooze } : alert;
  });
  return (await findIncident(ports, id)) ?? found;
}

/** Sets, replaces or ends a snooze, for the API, the command line and Slack. `guard` may throw. */
export async function snoozeIncident(
  ports: CorePorts,
  id: string,
  { by, at, until, comment }: SnoozeRequest,
  guard?: Guard,
): Promise<Incident> {
  const found = await findIncident(ports, id);
  if (!found) throw noSuchIncident(id);
  return apply(ports, found, { type: 'snoozeAsked', by, at, until, comment }, guard);
}

/** The incident, without its snooze if the time of that has come. */
export const endSnoozeIfDue = async (ports: CorePorts, incident: Incident): Promise<Incident> =>
  (incident.hold.snooze?.until ?? Infinity) <= ports.now() ? apply(ports, incident, { type: 'snoozeDue' }) : incident;
