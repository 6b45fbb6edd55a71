import { counted } from '../../../util/text';
import { iso, lengthOf } from '../../../util/time';
import type { Caller } from '../../access/authorize';
import { FLEET } from '../../alerts/alert';
import { Problem } from '../../errors';
import { describePause, pauseIn } from '../../fleet/pauses';
import type { Incident } from '../../incident/incident';
import { whyStillRunning } from '../../incident/refusals';
import type { CorePorts } from '../../ports';
import type { Action } from '../../queries/next-actions';
import { decideGroup, startRollout } from '../../rollouts/group-decisions';
import { snoozeGroup } from '../../rollouts/group-snooze';
import type { Rollout } from '../../rollouts/rollouts';

const SNOOZE_REASON = 'Chosen in Slack, which asks for no reason';

interface Reach {
  /** All of the fault's incidents. */
  group: Incident[];
  /** Those in the message that the person may decide on. */
  own: Incident[];
  /** Those that the press is for. */
  chosen: Incident[];
}

/** What to tell someone whose decision has been recorded. */
async function receiptOf(
  ports: CorePorts,
  { verb, members, partial = [], waves }: Rollout,
  decided: Incident[],
): Promise<string> {
  const pause =
    verb === 'approve' && (await pauseIn(ports, decided.length > 1 ? FLEET : (decided[0]?.cluster ?? FLEET)));
  return [
    `Your "${verb}" is recorded for ${counted(members.length + partial.length, 'cluster')}.`,
    partial.length > 0 && `In ${counted(partial.length, 'cluster')}, someone else must approve too.`,
    verb === 'approve' && members.length > 1 && 'For each plan, one is repaired and checked before the rest.',
    waves && members.some(({ wave }) => wave) && 'It goes in waves, and each waits until the earlier ones have held.',
    pause && `${describePause(pause)} It will run when they are resumed.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Records a press that has been allowed, and says what to tell the person. `length` is that of a snooze. */
export async function carryOut(
  ports: CorePorts,
  caller: Caller,
  action: Action,
  { group, own, chosen }: Reach,
  length = '',
): Promise<string> {
  const [ids, clusters, at] = [chosen.map(({ id }) => id), counted(chosen.length, 'cluster'), ports.now()];
  switch (action) {
    case 'pull-request':
      await startRollout(ports, caller, chosen, { verb: action });
      return `A pull request is being opened for ${clusters}. Its link will follow in the thread.`;
    case 'recheck':
      await startRollout(ports, caller, chosen, { verb: action });
      return `It is being checked in ${clusters}. The message changes only if the fault has changed or cleared.`;
    case 'snooze': {
      const ms = lengthOf(length);
      if (!ms) throw new Problem(400, 'Choose how long to snooze it for.');
      await snoozeGroup(ports, caller, group, ids, { at, until: at + ms, comment: SNOOZE_REASON });
      return `It is snoozed in ${clusters} until ${iso(at + ms)}. A cluster that gets this fault later is not snoozed.`;
    }
    case 'clear-snooze':
      await snoozeGroup(ports, caller, group, ids, { at });
      return `The snooze is ended in ${clusters}.`;
    default: {
      const plans = Object.fromEntries(chosen.map(({ id, plan }) => [id, plan?.hash ?? null]));
      const rollout = await decideGroup(ports, caller, group, { verb: action, plans });
      return [await receiptOf(ports, rollout, chosen), whyStillRunning(action, own)].join(' ').trim();
    }
  }
}
