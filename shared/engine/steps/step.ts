import type { Kube, KubeReader, Metadata, Right } from '../kube';
import type { Step } from './plan';

/**
 * What a step has journalled about itself: names and UIDs, never values. Each leg of a Secret's replacement records the
 * name of its backup, the UID of the Secret that it made, and whether another writer took the name first.
 */
export interface StepState extends Partial<Record<`${'apply' | 'undo'}${'Backup' | 'Uid' | 'Lost'}`, string>> {
  /** Where a token was among its account's secrets before it was listed first, or `new`. */
  linked?: string;
  /** Set once a retyped Secret's appliers no longer own its type. One that owns it again has applied the new type. */
  typeDisowned?: string;
  /** The keys that a copy's original had when it was last copied, with spaces between them. */
  copiedKeys?: string;
  /** Set just before a pull Secret is added to an account. */
  attached?: string;
  /** The account that a binding named, from just before its retirement deletes it. */
  retiredFrom?: string;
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

export interface StepContext {
  kube: Kube;
  incident: string;
  run: string;
  /** Whether time may have passed since the plan was confirmed. */
  resumed: boolean;
  /** Set while a person's undo takes back all of the incident's repairs. */
  isUndo: boolean;
  readonly state: StepState;
  now(): number;
  /** Call before a write that takes the run forward. It throws `Interrupted` if the run may not make it. */
  checkConsent(): Promise<void>;
  /** Stores these entries before it returns. */
  saveState(entries: StepState): Promise<void>;
}

/** `apply` and `revert` may be cut off anywhere and called again, and `revert` may follow an unfinished `apply`. */
export interface StepKind<S extends Step> {
  /** What the repairer must be allowed, to apply the step and to take it back. */
  rights(step: S): Right[];
  apply(step: S, context: StepContext): Promise<void>;
  revert(step: S, context: StepContext): Promise<void>;
  /** Whether an `apply` that was cut off has changed anything that a workload could notice. */
  hasWritten(step: S, context: StepContext): Promise<boolean>;
  /** Whether what the step did is still so. */
  isInPlace(step: S, kube: KubeReader): Promise<boolean>;
  /** Puts back a Secret that the step deleted. This is the one write that is allowed once a cluster is no longer enforced. */
  restoreDeletedSecret?(step: S, context: StepContext): Promise<void>;
  backups?(step: S, state: StepState): Backup[];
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
