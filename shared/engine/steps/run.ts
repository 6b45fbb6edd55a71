import { messageOf } from '../../util/errors';
import { fromOutside, naming, type Words } from '../../util/words';
import { Refusal } from '../errors';
import { isRestartOnly, kindOf, lastingStepsOf, namespacesOfPlan, type Plan, restartsOf } from './plan';
import type { Standing, StepState } from './step';

/** One application of a stored plan, and its undo. This is the journal that a restart resumes from. */
export interface Run {
  id: string;
  plan: Plan;
  /** The approver, or `policy`. */
  by: string;
  startedAt: number;
  /** The UID of kube-system in the cluster where it started, if that was known. */
  clusterUid?: string;
  /** Stands for the UIDs of its namespaces and target, which tell a fault's return from a new fault of that name. */
  instance?: string;
  phase: 'applying' | 'applied' | 'reverting' | 'reverted';
  /** Set while its cluster's name is unregistered, or belongs to another cluster. Nothing is done for it then. */
  stranded?: boolean;
  /** Set if it was stopped before it had changed anything. */
  withdrawn?: boolean;
  /** How many steps have been applied. */
  done: number;
  /** One for each step. */
  stepStates: StepState[];
  /** Why it was, or is being, taken back without anyone asking. After a failed restart it stays applied. */
  failure?: string;
  /** What its last revert could not take back. */
  leftovers?: string[];
  /** One for each step but its restarts, as of the last review. */
  standings?: Standing[];
  /** When its backups may be deleted. Unset until it has ended. */
  backupsExpireAt?: number;
  /** The last entry of an agent's journal that this copy has taken in. */
  mirrored?: number;
}

export const isUnfinished = ({ phase }: Run): boolean => phase === 'applying' || phase === 'reverting';
export const isActive = (run: Run): boolean => isUnfinished(run) && !run.stranded;
/** Whether it has left something in place. A run that only replaced pods has not. */
export const isApplied = ({ phase, stranded, plan }: Run): boolean =>
  phase === 'applied' && !stranded && !isRestartOnly(plan);

/** Why a run that is in place cannot be undone. Nothing if any of its steps can. */
export function whyNoUndo({ plan }: Run): string | undefined {
  const reasons = lastingStepsOf(plan).map((step) => kindOf(step)?.whyNoUndo?.(step));
  return reasons.every(Boolean) ? reasons[0] : undefined;
}

/** Whether its repair is made, and only its restarts are left. */
export const isRestarting = (run: Run): boolean =>
  isActive(run) &&
  run.phase === 'applying' &&
  restartsOf(run.plan).length > 0 &&
  run.done >= lastingStepsOf(run.plan).length;

export const isRetiring = (run: Run): boolean =>
  isApplied(run) && run.stepStates.some(({ retiredFrom }) => retiredFrom);

export const standingsIn = ({ plan, standings }: Run): Standing[] =>
  standings ?? lastingStepsOf(plan).map(() => 'in-place');

/** Whether it is in place, or was until someone else removed it. One that cannot be undone has left no patch. */
export const isPatch = (run: Run): boolean =>
  isApplied(run) && !whyNoUndo(run) && standingsIn(run).some((standing) => standing !== 'adopted');

export const isStillThere = (standing: Standing): boolean => standing === 'in-place' || standing === 'changed';

/** Our own refusal can name only what the run touches. Any other error may name any namespace. */
export const wordsOfError = (error: unknown, { plan }: Run): Words =>
  error instanceof Refusal ? naming(namespacesOfPlan(plan), error.message) : fromOutside(messageOf(error));

export const notesOf = (run: Run): string[] => run.stepStates.flatMap(({ note }) => note ?? []);

/** The states of the steps that another writer got ahead of. Their notes say where the earlier values are. */
export const lostRacesOf = ({ plan, stepStates }: Run): StepState[] =>
  stepStates.filter((state, at) => plan.steps[at] && kindOf(plan.steps[at]).hasLostRace?.(state));

/** An earlier run, without what its undo does not need. */
export function forUndoOnly(run: Run): Run {
  const steps = run.plan.steps.map((step) => kindOf(step).forUndoOnly?.(step) ?? step);
  return { ...run, plan: { ...run.plan, steps } };
}
