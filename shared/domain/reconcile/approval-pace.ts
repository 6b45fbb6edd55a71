import { DAY, MINUTE } from '../../util/time';
import { agents } from '../fleet/agents';
import type { Incident } from '../incident/incident';
import type { CorePorts } from '../ports';

// Where polls are not held open, an agent polls faster while an approval is likely. Each poll is paid for, so it cannot do
// that for every plan that has been left waiting.

const LIKELY_AFTER = { change: 2 * DAY, look: 15 * MINUTE };
/** Added to each extension, so that a page which refreshes itself does not write every time. */
const MARGIN = 5 * MINUTE;

async function expectApproval(ports: CorePorts, { state, cluster }: Incident, until: number): Promise<void> {
  if (state !== 'awaiting-approval' || until <= ports.now()) return;
  await agents.amend(ports, cluster, ({ eagerUntil = 0 }) => eagerUntil < until && { eagerUntil: until + MARGIN });
}

/** Call it whenever the next recheck has been set. The faster pace lasts until then, so it ends soon after the wait does. */
export function expectApprovalOfNewPlan(ports: CorePorts, incident: Incident): Promise<void> {
  const { schedule, history, since } = incident;
  const { recheckAt = 0 } = schedule;
  const changedAt = history.at(-1)?.at ?? since;
  return expectApproval(ports, incident, Math.min(recheckAt + MARGIN, changedAt + LIKELY_AFTER.change));
}

/** Call it when someone who may approve a plan has opened it. */
export const expectApprovalAfterLook = (ports: CorePorts, incident: Incident): Promise<void> =>
  expectApproval(ports, incident, ports.now() + LIKELY_AFTER.look);
