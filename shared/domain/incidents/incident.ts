import { collect, type Ref } from '../../engine/kube';
import type { Plan } from '../../engine/plans/plan';
import type { Run } from '../../engine/plans/run';
import type { Description, Evidence } from '../../engine/repairs/repair';
import { digest } from '../../util/text';
import { DAY, earliest, HOUR } from '../../util/time';
import type { CorePorts, Due } from '../ports';
import { collection } from '../store/collection';
import { type Rejection, rejectionsBeforeRights } from './rejections';

export const STATES = [
  'open',
  'observed',
  'awaiting-approval',
  'repairing',
  'repaired',
  'resolved',
  'needs-human',
  'rejected',
  'failed',
  'undone',
] as const;
export type State = (typeof STATES)[number];

export const APPROVAL_LIFETIME = HOUR;
export const CLOSED_RETENTION = 30 * DAY;
/** Longer, because once a rejection or an undo is forgotten, policy may repair the fault again. */
export const HELD_RETENTION = 365 * DAY;

/** What an incident is about, in any cluster. */
export interface Subject {
  repair: string;
  target: Ref<string>;
  scope?: string;
  variant?: string;
}

/** One entry in an incident's history. */
export interface Change {
  sequence: number;
  at: number;
  from?: State;
  to: State;
  reason: string;
  /** Set for a decision or a write, which go in the audit trail. */
  action?: 'approve' | 'reject' | 'undo' | 'cancel' | 'start' | 'write' | 'finish';
  by?: string;
  planHash?: string;
  /** How much people should hear of it: nothing, an edit, an edit and a reply, or a reply in the channel too. */
  notifyLevel: 'silent' | 'edit' | 'reply' | 'alarm';
}

export interface Approval {
  planHash: string;
  by: string;
  expiresAt: number;
  rollout?: string;
}

export interface Incident extends Subject {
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
  state: State;
  /** Why it is in this state. */
  reason: string;
  /** When it entered this state. */
  since: number;
  /** When it was opened or last reopened. The grace period counts from here. */
  openedAt: number;
  /** Rises with each change of state, so that a decision can name the one that it was made on. */
  revision: number;
  description: Description;
  plan?: Plan;

  count: number;
  firstSeen: number;
  lastSeen: number;
  evidence: Evidence[];
  /** Evidence last seen before this has been dealt with. */
  evidenceFrom: number;
  /** The last total of each recent series. */
  tallies: [series: string, total: number][];

  /** An approval that no run has taken up yet. */
  approval?: Approval;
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
  /** When to see next whether its repairs are still in place. */
  inPlaceCheckAt?: number;

  lease?: { owner: string; until: number };
  /** Until then, a write may still land that was sent by a worker whose lease ran out. */
  writesSettleAt?: number;
  /** When the last inspection began. */
  inspectedAt: number;
  /** When news came that no inspection has seen. */
  recheckRequestedAt?: number;
  recheckAt?: number;
  /** Passes in a row that ended in an error. */
  errors: number;
  /** Set while it waits for something else, such as its cluster. News does not bring its recheck forward then. */
  postponed?: boolean;
  /** What people have been told is wrong with the run that is under way. */
  alarmed?: 'stalled' | 'secret-absent';

  history: Change[];
  /** The last entry of the history that `notify` has handled. */
  announced: number;
  /** Whether people have been told of it since it was opened. */
  notified?: boolean;
  ignored?: boolean;
  channel?: string;
}

export const isClosed = ({ state }: { state: State }): boolean => state === 'repaired' || state === 'resolved';
export const isHeld = ({ state }: { state: State }): boolean => ['rejected', 'failed', 'undone'].includes(state);
export const isWaiting = (incident: { state: State }): boolean =>
  !isClosed(incident) && !isHeld(incident) && incident.state !== 'repairing';

/** An incident that only handed its reports on to another is of no interest. */
export const isListed = ({ state, movedTo, notified, runs }: Incident): boolean =>
  state !== 'resolved' || !movedTo || notified === true || runs.length > 0;

export function fingerprintOf({ repair, target, scope, variant }: Subject): string {
  const name = target.kind === 'Cluster' ? undefined : target.name;
  return digest({ repair, kind: target.kind, namespace: target.namespace, name, scope, variant }, 12);
}

/** The fingerprint comes first, so that one range of the store holds a fault's incidents in every cluster. */
export const incidentId = (cluster: string, subject: Subject): string =>
  `${fingerprintOf(subject)}-${digest(cluster, 8)}`;

export function dueOf(incident: Incident): Due {
  const last = incident.history.at(-1);
  const unannounced = last && last.sequence > incident.announced ? last.at : undefined;
  // The holder of a lease goes undisturbed, and is presumed dead when it runs out.
  if (incident.lease) return { remediate: incident.lease.until, notify: unannounced && incident.lease.until };
  const { errors, postponed, recheckRequestedAt, recheckAt, inPlaceCheckAt, runs } = incident;
  const backups = runs.map((run) => (run.stranded ? undefined : run.backupsExpireAt));
  const remediate =
    errors > 0 || postponed ? recheckAt : earliest(recheckRequestedAt, recheckAt, inPlaceCheckAt, ...backups);
  return { remediate, notify: unannounced };
}

export const keptUntil = (incident: Incident): number =>
  Math.max(incident.since, incident.lastSeen) +
  (isHeld(incident) || incident.rejections?.length ? HELD_RETENTION : CLOSED_RETENTION);

function expiryOf(incident: Incident): number | undefined {
  const { remediate, notify } = dueOf(incident);
  const isAtRest = (!isWaiting(incident) || incident.abandoned) && remediate === undefined && notify === undefined;
  return isAtRest ? keptUntil(incident) : undefined;
}

/** The first release kept a No, and the approval of a run, in less detail. */
function upgrade(incident: Incident): Incident {
  const { overruled, rejections, runApproval, state, runs } = incident;
  const run = runs.at(-1);
  if (overruled && !rejections) return { ...incident, rejections: rejectionsBeforeRights(incident) };
  if (state !== 'repairing' || runApproval || run?.phase !== 'applying' || run.by === 'policy' || run.instance)
    return incident;
  return {
    ...incident,
    runApproval: { planHash: run.plan.hash, by: run.by, expiresAt: run.startedAt + APPROVAL_LIFETIME },
  };
}

export const incidents = collection<Incident>('incidents', {
  due: dueOf,
  expiresAt: expiryOf,
  upgrade,
  storedKeys: {
    notified: 'told',
    recheckRequestedAt: 'stirredAt',
    history: [{ notifyLevel: 'voice' }],
    runs: [{ stepStates: 'memos' }],
  },
});

/** One fault's incidents in every cluster, by the cluster's name. */
export async function groupOf(ports: CorePorts, fingerprint: string): Promise<Incident[]> {
  const members = await collect(incidents.all(ports, `${fingerprint}-`));
  return members.sort((a, b) => a.cluster.localeCompare(b.cluster));
}

export function newIncident(cluster: string, subject: Subject, summary: string, now: number): Incident {
  const reason = 'Reported, and not yet confirmed.';
  return {
    ...subject,
    id: incidentId(cluster, subject),
    fingerprint: fingerprintOf(subject),
    cluster,
    state: 'open',
    reason,
    since: now,
    openedAt: now,
    revision: 0,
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
    history: [{ sequence: 1, at: now, to: 'open', reason, notifyLevel: 'silent' }],
    announced: 0,
  };
}
