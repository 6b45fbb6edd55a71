import { cut, digest } from '../../../util/text';
import { descriptionOf } from '../../incident/description';
import type { Incident } from '../../incident/incident';
import type { Sink } from '../../policy/sinks';
import type { CorePorts } from '../../ports';
import { describeReason } from '../../timeline/reasons';
import type { Change } from '../../timeline/timeline';
import { changed, deliveries, deliveryId, newDelivery } from './deliveries';
import type { Message, StateEvent } from './sink-type';

function typeOfChange({ from, to, notifyLevel }: Change): StateEvent['type'] {
  if (from !== to) return 'incident.changed';
  return notifyLevel === 'alarm' ? 'incident.alarm' : 'incident.noted';
}

function messageOf(incident: Incident, change: Change): Message<StateEvent> {
  const { id, cluster, fingerprint, repair, target, firstSeen, ignored = false } = incident;
  const { sequence, at, from: previousState, to: state, reason, by, planHash } = change;
  const { code, summary } = descriptionOf(incident);
  return {
    id: `msg_${digest([id, firstSeen, sequence], 26)}`,
    at,
    content: {
      ...{ type: typeOfChange(change), version: 1, id, cluster, state, previousState, sequence, fingerprint },
      ...{ repair, target, code, summary: cut(summary, 2000), reason: describeReason(reason), by, planHash, ignored },
    },
  };
}

/** Queues those of an incident's changes that a sink wants, each once. */
export async function queueEvents(ports: CorePorts, sink: Sink, incident: Incident, changes: Change[]): Promise<void> {
  const { id, firstSeen, ignored } = incident;
  const wanted = changes
    .map((change) => messageOf(incident, change))
    .filter(({ content: { type, state } }) => {
      if (!sink.states) return true;
      return !ignored && (type === 'incident.alarm' || (type === 'incident.changed' && sink.states.includes(state)));
    });
  if (wanted.length === 0) return;
  await deliveries.update(ports, deliveryId(sink, id), (current) => {
    const after = current?.taken?.firstSeen === firstSeen ? current.taken.sequence : 0;
    const fresh = wanted.filter(({ content }) => content.sequence > after);
    const sequence = fresh.at(-1)?.content.sequence;
    if (!sequence) return current;
    const delivery = current ?? newDelivery(sink, id, ports.now());
    const pending = [...delivery.pending, ...fresh];
    return changed(delivery, { pending, taken: { incident: id, firstSeen, sequence } }, ports.now());
  });
}
