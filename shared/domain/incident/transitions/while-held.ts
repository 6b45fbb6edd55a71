import { QUIET_PERIOD } from '../../../engine/clues/present';
import type { Plan } from '../../../engine/steps/plan';
import { isUnfinished, lostRacesOf } from '../../../engine/steps/run';
import { backupsOf } from '../../../engine/steps/step-kinds';
import { earliest, SECOND } from '../../../util/time';
import { move } from '../../timeline/timeline';
import type { Assessment, Fault } from '../assessment';
import type { Incident } from '../incident';
import { withoutVoided } from '../parts/consent';
import { rejectionsOfRights } from '../parts/hold';
import { nextRecheck, scheduled } from '../parts/schedule';

/** For this long after an undo, the API server's cache may still answer as if the repair were in place. */
const UNDO_SHOWS_WITHIN = 15 * SECOND;

/** Whether a failure has left something for a person to clear up, even if the fault itself is gone. */
const needsCleanUp = ({ runs }: Incident): boolean =>
  runs.some((run) => isUnfinished(run) || run.leftovers?.length) ||
  runs
    .slice(-1)
    .flatMap(backupsOf)
    .some(({ isSpent }) => !isSpent) ||
  runs.slice(-1).flatMap(lostRacesOf).length > 0;

function isHeldPlan({ hold }: Incident, plan: Plan): boolean {
  if (hold.planHash) return hold.planHash === plan.hash;
  // After an undo, it is the plan that would redo the repair.
  const { rejections } = hold;
  return (
    rejectionsOfRights(hold, plan).length > 0 || !rejections.every(({ rights }) => rights) || rejections.length === 0
  );
}

function whileFaulty(incident: Incident, fault: Fault, now: number): Incident | undefined {
  const { plan, instance, description, clusterUid, rule, grounds, voided } = fault;
  const consent = withoutVoided(incident.consent, voided);
  const watched = scheduled({ ...incident, consent, rule }, { recheckAt: nextRecheck(incident, now) });
  if (!plan) {
    // What a person rejected was one fault. Another fault of the same object is news.
    const isAnotherFault = description.code !== (incident.description.code ?? description.code);
    return isAnotherFault && incident.state !== 'failed' ? undefined : watched;
  }
  if (!isHeldPlan(incident, plan)) return undefined;
  const held = {
    ...watched,
    plan,
    instance,
    description,
    clusterUid,
    grounds,
    hold: { ...incident.hold, planHash: plan.hash },
  };
  return plan.hash === incident.plan?.hash ? held : move(held, held.state, held.reason, now, { planHash: plan.hash });
}

/** What an inspection makes of an incident that stays rejected, undone or failed. Nothing if it does not stay so. */
export function whileHeld(incident: Incident, assessment: Assessment, now: number): Incident | undefined {
  if (assessment.verdict === 'fault') return whileFaulty(incident, assessment, now);
  if (incident.state === 'failed' && needsCleanUp(incident)) return scheduled(incident, { recheckAt: undefined });
  // The repair had stopped the reports, so after an undo they need time to start again.
  const showsAt = incident.since + (assessment.isOnlyQuiet ? QUIET_PERIOD : UNDO_SHOWS_WITHIN);
  return incident.state === 'undone' && now < showsAt
    ? scheduled(incident, { recheckAt: earliest(showsAt, nextRecheck(incident, now)) })
    : undefined;
}
