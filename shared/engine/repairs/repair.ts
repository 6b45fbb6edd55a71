import type { Fact, Origin } from '../../findings/schema';
import { MINUTE } from '../../util/time';
import type { KubeReader, Live, Ref, Right } from '../kube';
import type { Plan } from '../plans/plan';
import type { SecretSource } from '../secret-sources';

/** A forwarder may hold a report back for a minute, so one can still come this long after its fault has ended. */
export const REPORT_DELAY = 2 * MINUTE;

/** Which incident a fact belongs to. */
export interface Claim {
  target: Ref<'Secret' | 'ServiceAccount'>;
  /** The namespace that a grant would go in. */
  scope?: string;
  /** Keeps faults of one target apart when they must be decided apart. */
  variant?: string;
}

export type Target = Live<Claim['target']['kind']>;

export interface Evidence<F extends Fact = Fact> {
  fact: F;
  origin: Origin;
  phrase?: string;
  /** Whether its origin may speak for the target. Only such evidence can lead to an automatic repair. */
  trusted: boolean;
  firstSeen: number;
  lastSeen: number;
}

/** The lasting fix, for the chart or repository that the fault came from. */
export interface Fix {
  note: string;
  manifests: object[];
}

export interface Description {
  /** What is broken, in one sentence. */
  summary: string;
  /** The controller or deployment tool that manages the target. */
  owner?: string;
  /** What a person should do, when there is no plan. */
  advice?: string;
  risks?: string[];
  fix?: Fix;
}

export interface Healthy {
  verdict: 'healthy';
  reason: string;
}

export interface Diagnosis extends Description {
  verdict: 'diagnosis';
  advice: string;
  /** Whether it may clear by itself, and so waits out the grace period. */
  mayClear?: boolean;
}

export interface Proposal extends Description {
  verdict: 'plan';
  plan: Plan;
  /** Why it needs approval unless a policy rule says otherwise. Automatic by default if absent. */
  askBecause?: string;
  /** Why it is automatic by default, for the audit trail. */
  autoBecause?: string;
  /** The target's UID, where a new target of the same name is a new fault and not the old one returning. */
  targetUid?: string;
  /** Why it needs approval whatever policy says. */
  mustAskBecause?: string;
  mayClear?: boolean;
}

export type Outcome = Healthy | Diagnosis | Proposal;

export interface Inspection<F extends Fact = Fact> extends Claim {
  /** Never empty. */
  evidence: Evidence<F>[];
  kube: KubeReader;
  secretSources: SecretSource[];
  /** A person has said no to these in this incident. A plan holds them only if nothing else is denied. */
  rejectedRights: Right[];
  /** False where an older chart refuses the marks by which Helm adopts an object. */
  canMarkForHelm: boolean;
  /** What people have said no to in the account's other incidents. */
  rejectedElsewhere: { incident: string; by: string; rights: Right[] }[];
  now: number;
}

export interface Repair<F extends Fact = Fact> {
  name: string;
  /** The chart values, under `repairer.repairs`, that give the repairer the rights for a fault. */
  switches(variant?: string): string[];
  /** Nothing if the fact is not this repair's. A target with no namespace is looked for by its name. */
  claim(fact: Fact, origin: Origin): Claim | undefined;
  /** By default, text speaks only for objects in the namespace that it came from. */
  trusts?(claim: Claim, origin: Origin): boolean;
  /** Whether an object with the right name has what the fact complains of. It tells namesakes apart. */
  fits?(fact: F, object: Target, kube: KubeReader): boolean | Promise<boolean>;
  /** Only reads. Live state decides whether there is a fault; the evidence says where to look. */
  inspect(inspection: Inspection<F>): Promise<Outcome>;
  /** What can be said from the text alone, with no cluster. Nothing if the fact is not this repair's. */
  explain(fact: Fact): Description | undefined;
}

export const healthy = (reason: string): Healthy => ({ verdict: 'healthy', reason });

/** Whether the reports began before something happened, and stopped when it did. */
export const endedAfter = (evidence: Evidence[], happenedAt: number): boolean =>
  evidence.some(({ firstSeen }) => firstSeen < happenedAt) &&
  evidence.every(({ lastSeen }) => lastSeen < happenedAt + REPORT_DELAY);
