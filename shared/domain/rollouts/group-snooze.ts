import { some } from '../../util/text';
import type { Caller } from '../access/authorize';
import { Problem } from '../errors';
import type { Incident } from '../incident/incident';
import { type SnoozeRequest, whyNoSnooze } from '../incident/transitions/on-snooze';
import type { CorePorts } from '../ports';
import { accessTo, demand } from '../queries/visibility';
import { startRollout } from './group-decisions';
import type { Rollout } from './rollouts';

/** Snoozes the named incidents of a group, or ends their snooze. A cluster that gets the fault later is not snoozed. */
export async function snoozeGroup(
  ports: CorePorts,
  caller: Caller,
  group: Incident[],
  ids: string[],
  { at, until, comment }: Omit<SnoozeRequest, 'by'>,
): Promise<Rollout> {
  const verb = until === undefined ? 'unsnooze' : 'snooze';
  const access = await accessTo(ports, caller, group);
  const wanted = new Set(ids);
  const named = group.filter((each) => wanted.has(each.id) && access.verdict(each, 'read') === 'allowed');
  for (const incident of named) demand(access.verdict(incident, 'approve'), incident.id);
  const chosen = named.filter((each) => verb === 'unsnooze' || !whyNoSnooze(each));
  const eligible = new Set(chosen.map(({ id }) => id));
  const stale = [...wanted].filter((id) => !eligible.has(id));
  if (stale.length > 0)
    throw new Problem(
      409,
      `Nothing was done: ${some(stale)} changed, or cannot take "${verb}". Look at the group again.`,
    );
  return startRollout(ports, caller, chosen, { verb, at, until, comment });
}
