import type { Fact, Origin } from '../../findings/schema';
import { MINUTE } from '../../util/time';
import type { Words } from '../../util/words';
import type { SecretSource } from '../clues/secret-sources';
import type { WorkloadPods, WorkloadState } from '../clues/workloads';
import type { Edit } from '../edits/edit';
import type { KubeReader, Live, Ref, Right } from '../kube';
import type { Plan, Restart } from '../steps/plan';
import type { RulePlaces } from './rbac/rule-edits';
import type { BoundRules } from './rbac/rules';

/** A forwarder may hold a report back for a minute, so one can still come this long after its fault has ended. */
export const REPORT_DELAY = 2 * MINUTE;

/** An object of any kind. With no namespace, and unless it is cluster-scoped, its namespace is not known. */
export interface Target<K extends string = string> extends Ref<K> {
  clusterScoped?: true;
}

/** Which incident a fact belongs to. */
export interface Claim {
  target: Target;
  /** The namespace that a grant would go in. */
  scope?: string;
  /** Keeps faults of one target apart when they must be decided apart. */
  variant?: string;
}

/** What an incident is about, in any cluster. */
export interface Subject extends Claim {
  repair: string;
}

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
export interface Fix<Text = Words> {
  note: Text;
  /** The fix as objects, for a person to apply or to copy from. */
  manifests: object[];
  /** The fix as changes to the objects that exist. It is set only if these are all that is needed. */
  edits?: Edit[];
  /** For a denied right: where rules can go. With this, `recap` makes the edits for all of an incident's rights. */
  places?: RulePlaces;
}

/** A binding or role that was meant to give an account what it was denied. */
export interface Cause<Text = Words> extends Fix<Text> {
  summary: Text;
  /** What the account would have, once the manifests are applied. */
  gives: BoundRules[];
}

/** A sentence that can name another namespace than the incident's own must be marked, with `naming`. */
export interface Description<Text = Words> {
  /** What is broken, for programs: one of its repair's reason codes. */
  code?: string;
  /** What is broken, in one sentence. */
  summary: Text;
  /** The controller or deployment tool that manages the target. */
  owner?: Text;
  /** What a person should do, when there is no plan. */
  advice?: Text;
  risks?: Text[];
  fix?: Fix<Text>;
  cause?: Cause<Text>;
  /** The workloads that it affects, in the target's namespace. They are worked out from the target, unless a repair gives them. */
  workloads?: WorkloadState[];
}

export interface Healthy {
  verdict: 'healthy';
  reason: Words;
  /** Of the rights that were rejected or undone, those that the account now has from its own bindings. */
  lasting?: Right[];
  /** Set if live state cannot show that the fault is gone, and only the reports have stopped. */
  isOnlyQuiet?: true;
  /** See `handedOn`. */
  forOthers?: Evidence[];
}

/** Pods of one workload that must be replaced, even if they are serving. */
export interface StalePods extends WorkloadPods {
  /** The Secret whose old value they hold, if that is why. A workload that Reloader restarts for it is left alone. */
  secret?: string;
}

export interface Diagnosis<Code extends string = string> extends Description {
  code: Code;
  verdict: 'diagnosis';
  advice: Words;
  /** Whether it may clear by itself, and so waits out the grace period. */
  mayClear?: boolean;
  /** Pods whose replacement would end the fault. Where fleetmend may replace them, that becomes the plan. */
  restarts?: StalePods[];
  /** The same for the pods that the fault has left stuck. Only those that are not ready are replaced. */
  restartsStuckPods?: true;
}

export interface Proposal<Code extends string = string> extends Description {
  code: Code;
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
  /** Pods to replace after the plan, even if they are serving. Pods that are stuck are found without this. */
  restarts?: StalePods[];
  mayClear?: boolean;
}

export type Outcome<Code extends string = string> = Healthy | Diagnosis<Code> | Proposal<Code>;

export interface Inspection<F extends Fact = Fact> extends Claim {
  /** Never empty. */
  evidence: Evidence<F>[];
  kube: KubeReader;
  secretSources: SecretSource[];
  /** False for a command that has no back end. Its advice cannot point to a policy. */
  hasPolicy: boolean;
  /** A person has said no to these in this incident. A plan holds them only if nothing else is denied. */
  rejectedRights: Right[];
  /** An approver has left these out of the plan that is about to run. */
  leftOut: Right[];
  /** The rights and restarts of the plan that people have been shown, so that it changes under them no more than it must. */
  shown?: { rights: Right[]; restarts?: Restart[]; isApproved: boolean; hasFailed?: boolean };
  /** What earlier repairs of this incident have granted. */
  granted: Right[];
  /** What people have said no to in the account's other incidents. */
  rejectedElsewhere: { incident: string; by: string; rights: Right[] }[];
  now: number;
}

/** Rights that the repairer needs in order to write, and the chart value that gives them. */
export interface Need {
  name: string;
  chartValue: string;
  rights: Right[];
  /** The variants of a fault that can do without them. */
  exceptFor?: string[];
}

/** The rights that a repair's own switch in the chart gives. The switch has the repair's name in camel case. */
export function needOf(name: string, ...rights: Right[][]): Need {
  const key = name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  return { name, chartValue: `repairer.repairs.${key}.enabled`, rights: rights.flat() };
}

export interface Repair<F extends Fact = Fact, Code extends string = string> {
  name: string;
  /** The kinds of fact that it is offered. */
  facts: F['kind'][];
  /** What its outcomes can say is wrong, and what each means. */
  codes: Record<Code, string>;
  /** The codes whose lasting fix is only new objects, and so can be a pull request. Any other fix is an edit. */
  addable?: Code[];
  /** Set if it only looks for a cause, and hands on what it finds. Its own incidents are never shown. */
  isHidden?: true;
  /** Empty for a repair that only diagnoses. */
  needs: Need[];
  /** Nothing if the fact is not this repair's after all. A target with no namespace is looked for by its name. */
  claim(fact: F, origin: Origin): Claim | undefined;
  /** By default, text speaks only for objects in the namespace that it came from. */
  trusts?(claim: Claim, origin: Origin): boolean;
  /** Whether its plan reaches every namespace, though its target is in one. */
  isClusterWide?(claim: Claim): boolean;
  /** Whether an object with the right name has what the fact complains of. It tells objects of one name apart. */
  fits?(fact: F, object: Live<string>, kube: KubeReader): boolean | Promise<boolean>;
  /** How long to wait for further reports before looking, so that they share a plan. */
  settleFor?(claim: Claim): number;
  /** Only reads. Live state decides whether there is a fault; the evidence says where to look. */
  inspect(inspection: Inspection<F>): Promise<Outcome<Code>>;
  /** For an incident that has granted rights: words and a fix that cover all of them, and not only the last plan's. */
  recap?(
    claim: Claim,
    last: Description,
    rights: { inPlace: Right[]; wanted: Right[]; rejected: Right[] },
  ): Pick<Description, 'summary' | 'fix'>;
  /** What can be said from the text alone, with no cluster. Nothing if the fact is not this repair's after all. */
  explain(fact: F): Description | undefined;
}

/** The same description, with each of its texts changed. */
export function mapTexts<Text>(described: Description, change: (words: Words) => Text): Description<Text> {
  const { summary, owner, advice, risks, fix, cause } = described;
  return {
    ...described,
    summary: change(summary),
    owner: owner ? change(owner) : undefined,
    advice: advice ? change(advice) : undefined,
    risks: risks?.map((risk) => change(risk)),
    fix: fix && { ...fix, note: change(fix.note) },
    cause: cause && { ...cause, summary: change(cause.summary), note: change(cause.note) },
  };
}

/** The namespaces in a fact's fields. */
export const namespacesOfFact = (fact: Fact): string[] =>
  Object.entries(fact).flatMap(([field, value]) =>
    /namespace$|^serviceAccount$/i.test(field) && value ? String(value).split('/', 1) : [],
  );

export const healthy = (reason: Words): Healthy => ({ verdict: 'healthy', reason });

/**
 * The fault is real, but its cause is another object. Each piece of evidence has a new fact that names the cause, and goes to
 * the incident that claims that fact.
 */
export const handedOn = (reason: Words, evidence: Evidence[]): Healthy => ({ ...healthy(reason), forOthers: evidence });

export const quiet = (reason: string): Healthy => ({ ...healthy(reason), isOnlyQuiet: true });

/** Whether the reports began before something happened, and stopped when it did. */
export const endedAfter = (evidence: Evidence[], happenedAt: number): boolean =>
  evidence.some(({ firstSeen }) => firstSeen < happenedAt) &&
  evidence.every(({ lastSeen }) => lastSeen < happenedAt + REPORT_DELAY);
