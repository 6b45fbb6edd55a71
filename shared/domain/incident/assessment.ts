import type { Description, Healthy } from '../../engine/repairs/repair';
import type { Plan } from '../../engine/steps/plan';
import type { Grounds } from '../policy/decide';
import type { RuleRef } from '../policy/rules';
import type { Action } from '../policy/schema';
import type { Place } from './git-fix';

export interface Fault {
  verdict: 'fault';
  description: Description;
  /** Absent for a diagnosis. */
  plan?: Plan;
  action: Action;
  reason: string;
  rule?: RuleRef;
  grounds: Grounds;
  /** When a time window opens or closes that bears on it. */
  rulingLastsUntil?: number;
  /** How long from its opening it may still clear by itself. */
  grace: number;
  namespaceGuessed?: boolean;
  clusterUid?: string;
  /** See `Run.instance`. */
  instance?: string;
  /** Where its pull request goes, if policy asks for one. */
  place?: Place;
}

/** Whether its namespace or its account has been deleted and made again since its plan was shown. */
export const isAnotherInstance = (shown: { instance?: string }, { instance }: Fault): boolean =>
  shown.instance !== undefined && instance !== undefined && shown.instance !== instance;

/** What live state and policy say of an incident. `isUnwatched` is set if no report could have come. */
export type Assessment = ((Healthy & { movedTo?: string; isUnwatched?: boolean }) | Fault) & { mentions?: string[] };

/** The answer of the pause and the budgets, which are asked only when a run would otherwise start. */
export type Clearance =
  { granted: true; run: string; approved: boolean } | { granted: false; reason: string; paused?: boolean };
