import type { Edit } from '../../engine/edits/edit';
import type { Manifest } from '../../engine/kube';
import type { BoundRules } from '../../engine/repairs/rbac/rules';
import { repairNamed } from '../../engine/repairs/registry';
import type { Description, Evidence, Subject } from '../../engine/repairs/repair';
import type { Plan } from '../../engine/steps/plan';
import type { Run } from '../../engine/steps/run';
import { digest } from '../../util/text';
import type { Words } from '../../util/words';
import type { Grounds } from '../policy/decide';
import type { RuleRef } from '../policy/rules';
import { type Audience, idIn } from '../timeline/listing';
import { isClosed, newTimeline, type State, type Timeline } from '../timeline/timeline';
import { type ActiveRun, NO_RUN } from './parts/active-run';
import { type Consent, NO_CONSENT } from './parts/consent';
import { type Hold, NO_HOLD } from './parts/hold';
import type { Recovery } from './parts/recovery';
import type { Schedule } from './parts/schedule';
import { IDLE, isHeldUp, isUnderWay, type Work } from './parts/work';
import type { Patch } from './patch';

export const PULL_REQUEST_STATES = ['pending', 'open', 'merged', 'closed', 'withdrawn', 'refused'] as const;

/** The pull request that an incident's lasting fix is in, or is to go in. */
export interface PullRequestLink {
  /** Of the record that clusters share, if they have this fault and this repository. */
  id: string;
  folder: string;
  /** A digest of the globs of the files that it may edit. Unset if it may only add files. */
  sources?: string;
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
  sentEdits?: Edit[];
  sentGives?: BoundRules[];
  /** The files that it edits for this incident, and how. The diff shows no Secret's value. */
  files?: string[];
  diff?: string;
  /** Set while the fault or its patch stays, long after the merge. */
  isInVain?: boolean;
  /** What a person should know, such as why nothing was opened. */
  problem?: Words;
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
  /** Set if its reports turned out to have a cause that has an incident of its own. */
  isHandedOn?: boolean;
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
  ignored?: boolean;
  /** The other namespaces that its entries in the audit trail may name, if an earlier release wrote them. */
  mentions?: string[];
  audience?: Audience;
  audienceAt?: number;
  /** See `Listing.statusBucket`. It is set at each write. */
  statusBucket?: string;

  count: number;
  firstSeen: number;
  lastSeen: number;
  evidence: StoredEvidence[];
  /** Evidence last seen before this has been dealt with. */
  evidenceFrom: number;
  /** The last total of each recent series. */
  tallies: [series: string, total: number][];

  consent: Consent;
  hold: Hold;
  activeRun: ActiveRun;
  work: Work;
  schedule: Schedule;
  recovery?: Recovery;

  runs: Run[];
  patch?: Patch;
  pullRequest?: PullRequestLink;
  fixMergedAt?: number;
}

export const isHeld = ({ state }: { state: State }): boolean => ['rejected', 'failed', 'undone'].includes(state);
export const isWaiting = (incident: { state: State }): boolean =>
  !isClosed(incident) && !isHeld(incident) && incident.state !== 'repairing';

/** Whether only a pause keeps its repair from starting. */
export const isPaused = ({ reason: { code } }: Incident): boolean =>
  ['paused', 'approved-while-paused', 'waits-for-resume', 'said-while-paused'].includes(code);

/** Whether a run is under way, or an approval or a request for a recheck is being acted on. */
export const isBusy = ({ state, work, schedule }: Incident): boolean =>
  state === 'repairing' || (!isHeldUp(work) && (schedule.requestedAt !== undefined || isUnderWay(work)));

/** Not one that only handed its reports on to another, or that only stands for a patch which was found by its labels. */
export function isListed({ repair, state, movedTo, isHandedOn, notified, runs, count, patch }: Incident): boolean {
  if (repairNamed(repair)?.isHidden) return false;
  const isOnlyHandedOn = state === 'resolved' && (movedTo || isHandedOn) && runs.length === 0;
  return notified === true || !(isOnlyHandedOn || (patch && count === 0));
}

export function fingerprintOf({ repair, target, scope, variant }: Subject): string {
  const { kind, apiVersion, namespace, name, clusterScoped } = target;
  const group = apiVersion?.split('/').at(-2);
  return digest({ repair, kind, group, namespace, name, clusterScoped, scope, variant }, 12);
}

export const incidentId = (cluster: string, subject: Subject): string => idIn(cluster, fingerprintOf(subject));

export const subjectIn = ({ repair, target, scope, variant }: Subject): Subject => ({ repair, target, scope, variant });

export function newIncident(cluster: string, subject: Subject, summary: Description['summary'], now: number): Incident {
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
    consent: NO_CONSENT,
    hold: NO_HOLD,
    activeRun: NO_RUN,
    work: IDLE,
    schedule: { inspectedAt: 0 },
    runs: [],
  };
}
