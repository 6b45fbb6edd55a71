import { iso } from '../../util/time';
import { descriptionOf } from '../incident/description';
import type { Incident } from '../incident/incident';
import type { StateChanged } from '../ports';
import { describeReason } from '../timeline/reasons';
import type { Change } from '../timeline/timeline';
import type { Channel } from './channel';

function eventOf(incident: Incident, { sequence, at, from, to, reason, by, planHash }: Change): StateChanged {
  const { id, cluster, fingerprint, repair, target } = incident;
  return {
    version: 1,
    incident: id,
    sequence,
    at: iso(at),
    cluster,
    fingerprint,
    repair,
    target,
    from,
    to,
    reason: describeReason(reason),
    summary: descriptionOf(incident).summary,
    by,
    planHash,
  };
}

/** Changes of state, on the bus, for users' own rules. */
export const eventsChannel: Channel = {
  post: ({ bus }, incident, changes) =>
    bus.publish(changes.filter(({ from, to }) => from !== to).map((change) => eventOf(incident, change))),
};
