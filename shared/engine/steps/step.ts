import type * as z from 'zod';
import type { Workload } from '../../findings/pods';
import type { Words } from '../../util/words';
import { Refusal } from '../errors';
import type { Kind, Kube, KubeReader, Live, Metadata, Ref, Right } from '../kube';
import { describeRef } from '../kube';
import type { Supply } from './data-sources';

/** What a step has journalled about itself: names and UIDs, never values. Each kind adds entries of its own. */
export interface StepState {
  [entry: string]: string | undefined;
  /** Set just before a retirement removes the step's work. It is the incident's target, which is whom a binding named. */
  retiredFrom?: string;
  /** Set on a restart that did not reach its end. Its note says why. */
  hasStopped?: string;
  /** Shown to people. */
  note?: string;
}

/** What has become of a step's work. Once its owner has adopted it, it is no patch any longer. */
export const STANDINGS = ['in-place', 'deleted', 'changed', 'adopted'] as const;
export type Standing = (typeof STANDINGS)[number];

export interface Backup {
  namespace?: string;
  name: string;
  /** Whether it may go, some time after its run has ended. */
  isSpent: boolean;
}

export interface StepContext<State = StepState> {
  kube: Kube;
  incident: string;
  run: string;
  /** Whether time may have passed since the plan was confirmed. */
  resumed: boolean;
  /** Set while a person's undo takes back all of the incident's repairs. */
  isUndo: boolean;
  /** Set if the plan goes on to replace pods. */
  hasRestarts: boolean;
  /** Why no more pods may be replaced, if that is so. */
  stopBecause?: string;
  readonly state: State;
  now(): number;
  /** Call before a write that takes the run forward. It throws `Interrupted` if the run may not make it. */
  checkConsent(): Promise<void>;
  /** Stores these entries before it returns. `wrote` says what has changed in the cluster, for the audit trail. */
  saveState(entries: State | { note: string }, wrote?: string): Promise<void>;
}

/** A client whose only writes are dry runs. */
export type Rehearser = KubeReader & Pick<Kube, 'create' | 'patch' | 'evict'>;

/** The replacement of one workload's pods, without their names. */
export interface Restart {
  workload: Workload & { namespace: string };
  evenIfServing: boolean;
}

/** What an agent has for checking a step that it has no journal of. */
export interface Proof {
  kube: KubeReader;
  run: string;
  /** The repair that the back end says planned the step. */
  repair: string;
  /** For a change that has left no mark. It throws unless the agent may take the back end's word for it. */
  requireTrust(ref: Ref): void;
}

/** What the cluster still shows of a step. */
export interface Marks {
  isThere: boolean;
  backupMadeAt?: number;
}

export const notOurs = (ref: Ref): Refusal =>
  new Refusal(`${describeRef(ref)} is left as it is: nothing shows that this run made it.`);

/** All that fleetmend knows about one kind of step. An optional member that names no default adds nothing. */
export interface StepKind<S, State = StepState, K extends Kind = Kind> {
  schema: z.ZodType<S>;
  describe(step: S): string;
  /** The object that it changes. A step that changes several, all in one namespace, gives the one that they belong to. */
  ref(step: S): Ref<K>;
  /** What the repairer must be allowed, to apply the step and to take it back. */
  rights(step: S): Right[];
  /** It may be cut off anywhere and called again. To wait, it throws `Interrupted` with the time to go on. */
  apply(step: S, context: StepContext<State>): Promise<void>;
  /** It may be cut off too, and may follow an unfinished `apply`. Absent if the step cannot be undone. */
  revert?(step: S, context: StepContext<State>): Promise<void>;
  /** Whether an `apply` that was cut off has changed anything that a workload could notice. */
  hasWritten(step: S, context: StepContext<State>): Promise<boolean>;
  /** Whether the object is still as the step left it. */
  isInPlace(step: S, live: Live<K>): boolean;

  // Before it runs
  /** For the console's table. By default it shows "As it is", and the description. */
  difference?(step: S): { object?: string; before: string; after: string };
  /** Fields that differ between clusters for one fault, which the plan's hash leaves out. */
  unhashed?: string[];
  /** Set if it replaces pods. Such steps come last in a plan, cannot be undone, and are no part of a patch. */
  restarts?(step: S): Restart;
  /** Set if it deletes something that fleetmend did not make. */
  deletes?: true;
  /** Other objects that it takes values from. A team must own their namespaces in order to approve it. */
  reads?(step: S): Ref[];
  /** Repairs besides the plan's own that an agent's limits must allow. */
  alsoNeedsRepairs?(step: S): string[];
  /** The RBAC rules that it creates. They must be the rights that the plan shows. */
  grants?(step: S): { namespace?: string; rules: unknown }[];
  /** The Secret that it creates, and where the values come from. Renewal keeps that Secret up to date. */
  supplies?(step: S): Supply | undefined;
  /** Sends a dry run that the chart's admission policy judges as it would the real write. It holds no values. */
  rehearse?(step: S, kube: Rehearser): Promise<unknown>;
  /** Whether that dry run is the real write in full, so that anyone's refusal counts, and not only the chart's. */
  isRehearsedWhole?(step: S): boolean;
  /** The step as a team may read it, with other namespaces' objects hidden. By default it is shown whole. */
  redact?(step: S, isOwn: (namespace: string) => boolean): S;

  // After it has run
  /** Whether the object's owner now does what the step did. */
  isAdopted?(step: S, live: Live<K>, context: { kube: KubeReader; state: State }): boolean | Promise<boolean>;
  /** Whether fleetmend can tell when its work is no longer needed. `revert` then retires it. Grants have their own rules. */
  canBeRetired?(step: S): boolean;
  /** Why a step that can be retired must stay for now. Nothing if it can go. */
  whyStillNeeded?(step: S, context: { kube: KubeReader; state: State }): Promise<Words | undefined>;
  /** Why a person cannot undo it, although it has left something in place. */
  whyNoUndo?(step: S): string | undefined;
  /** Its standing when the object is there and the step is not in place. The default is `changed`. */
  whenNotInPlace?: Standing;
  /** How it changed an object that is the user's own, for the list that `cluster remove` prints. */
  describeLeftover?(step: S): string;
  /** A sentence that ends in a command, with which a person can do the step. */
  byHand?(step: S): string | undefined;
  /** The step without large fields that its undo does not need. By default it is kept whole. */
  forUndoOnly?(step: S): S;
  backups?(step: S, state: State): Backup[];
  /** Whether another writer got in first, so that the earlier values are now only in a backup. */
  hasLostRace?(state: State): boolean;
  /** Puts back a Secret that the step deleted. This is the one write that is allowed once a cluster is no longer enforced. */
  restoreDeletedSecret?(step: S, context: StepContext<State>): Promise<void>;

  // For an agent that has no journal of the run
  /** The shorter form in which the back end sends the step. By default it is sent whole. */
  outline?: { schema: z.ZodType<StepOutline>; of(step: S): StepOutline; toStep(outline: StepOutline): S };
  /**
   * Throws unless the cluster shows that this run took the step. It corrects `step` and `state` to what the cluster
   * shows. Without it, the agent refuses to take the step back.
   */
  prove?(step: S, state: State, proof: Proof): Promise<Marks>;
}

export interface StepOutline {
  op: string;
}

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
export const OWN_LABELS = { [MANAGED_BY]: 'fleetmend' };
/** Says that fleetmend made an object whose managed-by label has to name Helm. */
export const ADOPTABLE_LABEL = 'fleetmend.io/adoptable';
export const INCIDENT_ANNOTATION = 'fleetmend.io/incident';
/** On an agent's journals. Its value is `open` or `ended`. */
export const JOURNAL_LABEL = 'fleetmend.io/journal';
export const RUN_ANNOTATION = 'fleetmend.io/run';

export const isAdoptable = ({ labels }: Metadata): boolean => labels?.[ADOPTABLE_LABEL] === 'true';
export const isOwn = ({ labels = {} }: Metadata): boolean =>
  labels[MANAGED_BY] === 'fleetmend' || isAdoptable({ labels });
