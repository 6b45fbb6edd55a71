import { includesRight, overlaps, type Right } from '../../../engine/kube';
import { type Plan, rightsOf } from '../../../engine/steps/plan';
import { distinct } from '../../../util/text';
import { DAY } from '../../../util/time';
import type { Snooze } from '../../timeline/snooze';

export const LATCH_RETURNS = 3;
/** Past this, the oldest rights are dropped, and their rejection stands against every plan instead. */
const MAX_BYTES = 32 * 1024;

/** A person's refusal. It is lifted by an approval, or a request for a pull request, that names the incident. */
export interface Rejection {
  /** `leave-out` is for the rights that an approver left out of a plan. */
  verb: 'reject' | 'undo' | 'cancel' | 'leave-out';
  by: string;
  at: number;
  comment?: string;
  /** Set if it was a team's, which that team may lift. */
  byTeam?: true;
  /** The rights that were refused. Without them, it stands against every plan of the incident. */
  rights?: Right[];
  /** Set if it was made by closing this pull request. */
  pullRequest?: string;
  /** Set once the fault that it was about has ended. It still stops writes, but people are told of a new outage. */
  isPast?: true;
}

/** What keeps a repair from starting by itself, and what keeps people from being told. */
export interface Hold {
  rejections: Rejection[];
  /** Set once a person has rejected or undone a repair. Nothing is automatic here until one approves. */
  needsApproval?: true;
  /** While it is rejected, undone or failed: the plan that is held. Unset after an undo, until the fault is seen again. */
  planHash?: string;
  /** When a fault that had been repaired came back, over the last day. */
  returns: number[];
  isLatched?: boolean;
  /** It is removed when it ends, so its presence is enough to go by. */
  snooze?: Snooze;
}

export const NO_HOLD: Hold = { rejections: [], returns: [] };

export const rejectedRightsIn = (rejections: Rejection[]): Right[] => rejections.flatMap(({ rights }) => rights ?? []);

/** The rejections of a right that the plan would grant. */
export const rejectionsOfRights = ({ rejections }: Hold, plan: Plan | undefined): Rejection[] =>
  rejections.filter(({ rights }) => rights?.some((right) => rightsOf(plan).some((each) => overlaps(each, right))));

/** Adds a rejection of some plans, which are given by their rights. For one that grants none, it stands against every plan. */
export function withRejection(hold: Hold, rejection: Rejection, plans: Right[][]): Hold {
  const rights = distinct(plans.flat());
  const isWhole = plans.some(({ length }) => length === 0);
  const named = [
    ...hold.rejections.filter((each) => each.rights),
    ...(rights.length > 0 ? [{ ...rejection, rights }] : []),
  ];
  const standing = hold.rejections.find((each) => !each.rights);
  // A team must not replace the fleet's rejection with one that it could lift.
  let whole = isWhole && !(rejection.byTeam && standing && !standing.byTeam) ? rejection : standing;
  while (JSON.stringify(named).length > MAX_BYTES) whole = { ...(named.shift() ?? rejection), rights: undefined };
  const needsApproval = rejection.verb === 'leave-out' ? hold.needsApproval : true;
  return { ...hold, needsApproval, rejections: whole ? [whole, ...named] : named };
}

/** A plan has been carried out. If a person approved it, that lifts the rejections of what it did. */
export function afterRepair(hold: Hold, plan: Plan, wasApproved: boolean): Hold {
  if (!wasApproved) return { ...hold, isLatched: false };
  const rejections = hold.rejections.flatMap((rejection) => {
    const rights = rejection.rights?.filter((right) => !rightsOf(plan).some((each) => includesRight(each, right)));
    return rights?.length ? { ...rejection, rights } : [];
  });
  return { rejections, returns: hold.returns };
}

/**
 * The fault has ended with no repair. `lasting` are rights that the account now has from its owner. Undoing a patch that
 * those have replaced does not reject them.
 */
export function afterFault(hold: Hold, lasting: Right[] = []): Hold {
  const isLasting = (right: Right): boolean => lasting.some((each) => includesRight(each, right));
  const rejections = hold.rejections
    .filter(({ verb, rights }) => verb !== 'undo' || !rights?.every(isLasting))
    .map((rejection): Rejection => ({ ...rejection, isPast: true }));
  return { rejections, needsApproval: hold.needsApproval, returns: hold.returns };
}

/** The fault is back. Only returns of the same fault count for the latch, and only while a repair of it is in place. */
export function afterReturn(
  hold: Hold,
  { isRepaired, isSame }: { isRepaired: boolean; isSame: boolean },
  now: number,
): Hold {
  const recent = isRepaired ? hold.returns.filter((at) => at > now - DAY) : [];
  const returns = isSame ? [...recent, now] : recent;
  return { ...hold, returns, isLatched: isSame && returns.length >= LATCH_RETURNS };
}
