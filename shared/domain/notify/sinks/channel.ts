import { allEnded } from '../../../util/promises';
import type { Incident } from '../../incident/incident';
import type { Policy } from '../../policy/schema';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts } from '../../ports';
import type { Change } from '../../timeline/timeline';
import type { Channel } from '../channel';
import { pacedWork } from '../paced-work';
import { deliver } from './deliver';
import { deliveries, queueOf, sinkQueues } from './deliveries';
import { queueEvents } from './events';
import { matchedBy } from './matching';
import { requestReview } from './pages';
import { typeOf } from './send';

function queue(ports: CorePorts, policy: Policy, incident: Incident, changes: Change[]): Promise<void> {
  const sequences = changes.map(({ sequence }) => sequence);
  return allEnded(
    (policy.sinks ?? []).map(async (sink) => {
      const [shown] = await matchedBy(ports, policy, sink, [incident]);
      const readable = shown?.history.filter(({ sequence }) => sequences.includes(sequence)) ?? [];
      if (typeOf(sink).paging) await requestReview(ports, sink, incident.fingerprint, shown, readable);
      else if (shown) await queueEvents(ports, sink, shown, readable);
    }),
  );
}

/** The policy's sinks: webhooks and pagers. */
export const sinksChannel: Channel = {
  post: async (ports, incident, changes) => queue(ports, await currentPolicy(ports), incident, changes),
  reconsider: (ports, policy, incident) => queue(ports, policy, incident, []),
  deliveries: pacedWork({
    records: deliveries,
    queues: sinkQueues,
    queueOf: ({ sink }) => queueOf(sink),
    attempt: deliver,
  }),
};
