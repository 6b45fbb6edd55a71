import type { Manifest, Right } from '../../engine/kube';
import { repairNamed } from '../../engine/repairs/registry';
import type { Description, Evidence, Subject } from '../../engine/repairs/repair';
import type { Plan } from '../../engine/steps/plan';
import type { Run } from '../../engine/steps/run';
import { isKnownStep } from '../../engine/steps/step-kinds';
import { digest } from '../../util/text';
import { earliest, HOUR, MINUTE } from '../../util/time';
import type { Actor } from '../access/authorize';
import { isAlertName } from '../alerts/alert';
import type { Grounds } from '../policy/decide';
import type { RuleRef } from '../policy/rules';
import type { Due } from '../ports';
import type { Audience } from '../timeline/listing';
import { idIn } from '../timeline/listing';
import type { State, Timeline } from '../timeline/timeline';
import {
  CLOSED_RETENTION,
  HELD_RETENTION,
  isClosed,
  newTimeline,
  STATES,
  unannouncedSince,
} from '../timeline/timeline';
import type { Patch } from './patch';
import { renewAt } from './patch';
import type { Rejection } from './rejections';

export const APPROVAL_LIFETIME = HOUR;
const FRESH_FOR = 15 * MINUTE;

export interface Approval extends Actor {
  planHash: string;
  expiresAt: number;
  /** Those that came before it, where a rule asks for several. */
  earlier?: Approval[];
  /** The rights that the approver left out of that plan. */
  leftOut?: Right[];
  rollout?: string;
  /** Set for the member of a group that goes first, and that the rest wait for. */
  isCanary?: boolean;
}

/** An incident's place in a later wave of a rollout. It holds for one plan, until someone decides or the fault ends. */
export interface Queued {
  rollout: string;
  planHash?: string;
  reason: string;
}

export const PULL_REQUEST_STATES = ['pending', 'open', 'merged', 'closed', 'withdrawn', 'refused'] as const;

/** The pull request that an incident's lasting fix is in, or is to go in. */
export interface PullRequestLink {
  /** Of the record that clusters share, if they have this fault and this repository. */
  id: string;
  folder: string;
  by: string;
  state: (typeof PULL_REQUEST_STATES)[number];
  url?: string;
  /** Of the last one that it was in, which is taken up again if it turns out to be open. */
  branch?: string;
  /** Set until its file has been taken out of a folder that policy no longer names. */
  formerFolder?: string;
  /** Set while a rule says never, or the rule that asked for it says to observe or ignore, so that it gains no rights. */
  isFrozen?: boolean;
  /** What the forge was last given. */
  sent?: Manifest[];
  /** What a person should know, such as why nothing was opened. */
  problem?: string;
}

export interface StoredEvidence extends Evidence {
  /** Set if its forwarder had not shown which cluster it is in. Such evidence is never trusted. */
  isUnverified?: boolean;
}

export interface Incident extends Subject, Timeline {
  id: string;
  fingerprint: string;
  cluster: string;
  /** The UID of kube-system in the cluster where it was last confirmed. */
  clusterUid?: string;
  /** Set while that cluster is not the one registered under the name, so that nothing more can be learnt of it. */
  abandoned?: boolean;
  /** Set when no report makes the target's namespace certain. */
  namespaceGuessed?: boolean;
  /** The namespace that its reports turned out to be about, which has an incident of its own. */
  movedTo?: string;
  /** When it was opened or last reopened. The grace period counts from here. */
  openedAt: number;
  description: Description;
  plan?: Plan;
  /** Which namespaces and account that plan was made for. See `Run.instance`. */
  instance?: string;
  /** The rule that had a say when it was last confirmed. */
  rule?: RuleRef;
  /** What that ruling rested on. While there is a plan, the rights are left to that. */
  grounds?: Grounds;
  /** The other namespaces that its description and history speak of. */
  mentions?: string[];
  audience?: Audience;
  audienceAt?: number;

  count: number;
  firstSeen: number;
  lastSeen: number;
  evidence: StoredEvidence[];
  /** Evidence last seen before this has been dealt with. */
  evidenceFrom: number;
  /** The last total of each recent series. */
  tallies: [series: string, total: number][];

  /** An approval that no run has taken up yet. */
  approval?: Approval;
  /** Approvals that wait for the others that its rule asks for. */
  partialApprovals?: Approval[];
  queued?: Queued;
  /** The approval of the run that is under way. It is needed again if that run is cut off before it writes. */
  runApproval?: Approval;
  /** When that run was charged to the budgets, so that trying it again costs nothing more. */
  chargedAt?: number;
  /** Set while only a pause keeps its repair from starting. */
  paused?: boolean;
  rejections?: Rejection[];
  /** In a held state, the plan that is held. Unset after an undo, until the fault has been seen again. */
  heldPlan?: string;
  /** A person rejected or undid a repair, so nothing is automatic here until one approves. */
  overruled?: boolean;
  /** When a fault that had been repaired came back, over the last day. */
  returns: number[];
  latched?: boolean;
  runs: Run[];
  /** Who asked for the undo that is under way. */
  undoBy?: string;
  /** Who asked for the run that is under way to be stopped. */
  cancelBy?: string;
  /** When to review its patch next. */
  inPlaceCheckAt?: number;
  patch?: Patch;
  pullRequest?: PullRequestLink;
  fixMergedAt?: number;

  lease?: { owner: string; until: number };
  /** Until then, a write may still land that was sent by a worker whose lease ran out. */
  writesSettleAt?: number;
  /** Set while a pass waits for its cluster's agent. The pass goes on when the answer comes, or else at `lookAt`. */
  agentTurn?: { lookAt: number };
  /** The last task that the agent answered, which may be before the pass that asked has let go. */
  answeredTask?: string;
  /** When the last inspection began. */
  inspectedAt: number;
  /** When to look at news that no inspection has seen: as it came, or a moment later if more may follow. */
  recheckRequestedAt?: number;
  recheckAt?: number;
  /** Set when policy or a pause has changed since its last inspection, and a routine recheck is to look at that. */
  isOutdated?: boolean;
  /** Passes in a row that ended in an error. */
  errors: number;
  /** Set while it waits for something else, such as its cluster. News does not bring its recheck forward then. */
  postponed?: boolean;
  /** What people have been told is wrong with the run that is under way. */
  alarmed?: 'stalled' | 'secret-absent';

  ignored?: boolean;
}

export const isHeld = ({ state }: { state: State }): boolean => ['rejected', 'failed', 'undone'].includes(state);
/** Undone once its lasting fix was in, so that no plan is held back. */
export const isRetired = ({ state, heldPlan }: Incident): boolean => state === 'undone' && heldPlan === 'none';
export const isWaiting = (incident: { state: State }): boolean =>
  !isClosed(incident) && !isHeld(incident) && incident.state !== 'repairing';

/** Whether a run is under way, or an approval or a request for a recheck is being acted on. */
export const isBusy = ({ state, errors, postponed, recheckRequestedAt, lease, agentTurn }: Incident): boolean =>
  state === 'repairing' || (errors === 0 && !postponed && Boolean(recheckRequestedAt || lease || agentTurn));

/** Not one that only handed its reports on to another, or that only stands for a patch which was found by its labels. */
export const isListed = ({ state, movedTo, notified, runs, count, patch }: Incident): boolean =>
  (state !== 'resolved' || !movedTo || notified === true || runs.length > 0) && !(patch && count === 0 && !notified);

export function fingerprintOf({ repair, target, scope, variant }: Subject): string {
  const { kind, apiVersion, namespace, name, clusterScoped } = target;
  const group = apiVersion?.split('/').at(-2);
  return digest({ repair, kind, group, namespace, name, clusterScoped, scope, variant }, 12);
}

export const incidentId = (cluster: string, subject: Subject): string => idIn(cluster, fingerprintOf(subject));

/** A run, an approval, or the first minutes of a fault. Any other recheck is routine. */
const isUrgent = ({ state, approval, openedAt, recheckAt = 0 }: Incident): boolean =>
  state === 'repairing' || approval !== undefined || (state === 'open' && recheckAt < openedAt + FRESH_FOR);

export function dueOf(incident: Incident): Due {
  const notify = unannouncedSince(incident);
  // The holder of a lease goes undisturbed, and is presumed dead when it runs out.
  if (incident.lease) return { remediate: incident.lease.until, notify: notify && incident.lease.until };
  if (incident.agentTurn) return { remediate: incident.agentTurn.lookAt, notify };
  const { errors, postponed, recheckRequestedAt, recheckAt, inPlaceCheckAt, runs } = incident;
  const [urgent, routine] = isUrgent(incident) ? [recheckAt, undefined] : [undefined, recheckAt];
  if (errors > 0 || postponed) return { remediate: urgent, recheck: routine, notify };
  const backups = runs.map((run) => (run.stranded ? undefined : run.backupsExpireAt));
  // A token does not wait for a backlog of routine work.
  const renewal = (renewAt(incident.patch) ?? Infinity) <= (inPlaceCheckAt ?? 0) ? inPlaceCheckAt : undefined;
  return {
    remediate: earliest(recheckRequestedAt, urgent, renewal),
    recheck: earliest(routine, renewal ? undefined : inPlaceCheckAt, ...backups),
    notify,
  };
}

/** When a pass over it is next due, for either worker. */
export function passDueAt(incident: Incident): number | undefined {
  const { remediate, recheck } = dueOf(incident);
  return earliest(remediate, recheck);
}

export const keptUntil = (incident: Incident): number =>
  Math.max(incident.since, incident.lastSeen, incident.patch?.changedAt ?? 0) +
  (isHeld(incident) || incident.rejections?.length ? HELD_RETENTION : CLOSED_RETENTION);

/** False if it has a repair, a state or a step that only a newer version knows. */
export const isUnderstood = ({ repair, state, plan, runs }: Incident): boolean =>
  repairNamed(repair) !== undefined &&
  STATES.includes(state) &&
  [plan, ...runs.map((run) => run.plan)].every((each) => each?.steps.every(isKnownStep) ?? true);

/** The same question, for what may also be an alert that is shown as an incident. */
export const isFromNewerVersion = (shown: Incident): boolean => !isUnderstood(shown) && !isAlertName(shown.repair);

export const UPGRADE_TO_DECIDE = 'It was written by a newer fleetmend. Upgrade this one to decide on it.';

export function newIncident(cluster: string, subject: Subject, summary: string, now: number): Incident {
  return {
    ...subject,
    ...newTimeline(now),
    id: incidentId(cluster, subject),
    fingerprint: fingerprintOf(subject),
    cluster,
    openedAt: now,
    description: { summary },
    count: 0,
    firstSeen: now,
    lastSeen: now,
    evidence: [],
    evidenceFrom: 0,
    tallies: [],
    returns: [],
    runs: [],
    inspectedAt: 0,
    errors: 0,
  };
}
