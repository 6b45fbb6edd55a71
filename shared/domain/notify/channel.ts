import type { Incident } from '../incident/incident';
import type { Policy } from '../policy/schema';
import type { CorePorts, NotifyPorts } from '../ports';
import type { Change } from '../timeline/timeline';

/** Somewhere that the history of incidents and alerts goes. A new one is a file like `events.ts`, and a line in `announce.ts`. */
export interface Channel {
  /** It may be given a change twice. If it rejects, it is given the change again, so whatever is slow belongs in `deliveries`. */
  post(ports: CorePorts, incident: Incident, changes: Change[]): Promise<void>;
  /** Whether policy now sends an incident somewhere else than it was last announced. */
  isRerouted?(ports: CorePorts, policy: Policy, incident: Incident): Promise<boolean>;
  /** Called for an incident that has not ended, when it may have begun or ceased to match the policy's sinks. */
  reconsider?(ports: CorePorts, policy: Policy, incident: Incident): Promise<void>;
  /** The work for each collection in which it queues messages, by the collection's name. */
  deliveries?: Record<string, (ports: NotifyPorts, id: string) => Promise<void>>;
}
