import { allEnded } from '../../util/promises';
import { endSnoozeIfDue } from '../decisions/snooze';
import type { CorePorts } from '../ports';
import { changeTimeline, findIncident } from '../queries/incidents';
import { auditChannel } from './audit-trail';
import type { Channel } from './channel';
import { eventsChannel } from './events';
import { gitChannel } from './git';
import { sinksChannel } from './sinks/channel';
import { slackChannel } from './slack/channel';

export const CHANNELS: Channel[] = [auditChannel, slackChannel, sinksChannel, eventsChannel, gitChannel];

/** Hands the new history of an incident or an alert to every channel. A channel may get an entry twice, but never misses one. */
export async function announce(ports: CorePorts, id: string): Promise<void> {
  const found = await findIncident(ports, id);
  const incident = found && (await endSnoozeIfDue(ports, found));
  const changes = incident?.history.filter(({ sequence }) => sequence > incident.announced) ?? [];
  const announced = changes.at(-1)?.sequence;
  if (!incident || !announced) return;

  // A channel that fails does not stop the others.
  await allEnded(CHANNELS.map((channel) => channel.post(ports, incident, changes)));
  await changeTimeline(ports, incident, (current) => (current.announced < announced ? { announced } : undefined));
}
