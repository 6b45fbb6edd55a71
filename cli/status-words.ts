import type { RolloutView } from '../functions/routes/rollouts';
import { USUAL_STATUS } from '../shared/domain/incident/statuses';
import type { Action } from '../shared/domain/queries/next-actions';
import type { Summary } from '../shared/domain/queries/next-status';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import type { Lines } from './output';

// The API says how an incident stands, and what can be done about it. This file only lays that out, and adds the commands.

/** Why it has its status, and what else it waits for. */
export function sentencesOf({ next, reason }: IncidentView): string[] {
  // The reason may say the same as the sentence, and then add a command.
  const why = reason.startsWith(next.sentence) ? reason : next.sentence;
  return [why, ...next.waitsFor.map(({ sentence }) => sentence).filter((sentence) => !why.includes(sentence))];
}

export function stateLine(incident: IncidentView): string {
  const { id, cluster, state, next } = incident;
  const status = next.code === USUAL_STATUS[state] ? ` is ${state}` : `: ${next.label}`;
  return `${id} in ${cluster}${status}. ${sentencesOf(incident).join(' ')}`;
}

/** Such as "1 needs approval, 2 repaired". */
export const statusTally = ({ counts }: Pick<Summary, 'counts'>): string =>
  counts.map(({ count, label }) => `${count} ${label.toLowerCase()}`).join(', ');

/** How a rollout stands, and why. */
export function rolloutLines({ next, reason }: RolloutView): Lines {
  const sentences = new Set([next?.sentence, reason].flatMap((sentence) => sentence || []));
  return [next && `${next.label}: ${statusTally(next)}.`, [...sentences]];
}

function commandFor(action: Action, { id, plan }: IncidentView): string {
  if (action === 'approve') return `fleetmend incident approve ${id} --plan ${plan?.hash}`;
  if (action === 'snooze') return `fleetmend incident snooze ${id} --for 1d`;
  if (action === 'clear-snooze') return `fleetmend incident snooze ${id} --clear`;
  return `fleetmend incident ${action} ${id}`;
}

/** The commands that follow the rollouts in which some of these wait. */
export const rolloutCommands = (items: IncidentView[]): string[] =>
  [...new Set(items.flatMap(({ rollout }) => rollout ?? []))].map((id) => `fleetmend rollout show ${id}`);

/** The main action, the others, and why any that one might expect is not possible. */
export function nextSteps(incident: IncidentView): Record<'main' | 'others' | 'unavailable', Lines> {
  const { main, others, unavailable } = incident.next;
  return {
    main: main && commandFor(main, incident),
    others: [...rolloutCommands([incident]), ...others.map((action) => commandFor(action, incident))],
    unavailable: unavailable.map(({ action, why }) => `${action}: ${why}`),
  };
}
