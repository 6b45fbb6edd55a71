import { describeState, type WorkloadState } from '../../engine/clues/workloads';
import { counted, quoted, some } from '../../util/text';
import { dateOf, iso } from '../../util/time';
import { joined, textOf, type Words } from '../../util/words';
import { SNOOZE_ENDINGS, type SnoozeEnding } from './snooze';

interface By {
  by: string;
}
interface Approvers {
  approvers: string[];
}
interface Rule {
  rule: { number: number; name?: string; action: string; approvals?: number };
}
interface Workloads {
  workloads: WorkloadState[];
}
/** The id of the incident, for a command that the sentence gives. */
interface Id {
  id: string;
}

export const describeRule = ({ number, name }: { number: number; name?: string }): string =>
  `${number}${name ? ` (${name})` : ''}`;

const ruleSays = ({ rule }: Rule): string =>
  `Policy rule ${describeRule(rule)} says ${rule.action}${(rule.approvals ?? 1) > 1 ? `, by ${rule.approvals} different people` : ''}.`;
const approvedBy = ({ approvers }: Approvers): string => `Approved by ${[...new Set(approvers)].join(' and ')}.`;
const leavingOut = (rights: string[] = []): string => (rights.length > 0 ? ` Left out: ${some(rights, 20)}.` : '');
const afterColon = (url: string | undefined): string => (url ? `: ${url}` : '.');
const whyGone = (isReplaced: boolean): string =>
  isReplaced ? "The cluster's name now belongs to another cluster." : 'The cluster was removed.';

function describeCollecting(fields: Approvers & { missing: number; until: number; mayOverlap: boolean }): string {
  const { approvers, missing, until, mayOverlap } = fields;
  if (missing <= 0)
    return `${approvedBy({ approvers })} That is enough now. One of them must approve again to start it.`;
  const overlap = mayOverlap
    ? ' Two of these count as one, because they may be the same person: a token and its maker, or a member of Slack and someone who signed in.'
    : '';
  return `${approvedBy({ approvers })} It needs ${counted(missing, 'more approval')}, from someone else, by ${iso(until)}.${overlap}`;
}

/** The sentence for each code. Codes and their fields are stored, so a change to either needs a migration. */
const SENTENCES = {
  /** Only its words. The engine, an alert or an earlier release wrote them. */
  said: () => '',
  /** The same, for an incident that an earlier release had paused. */
  'said-while-paused': () => '',
  reported: () => 'Reported, and not yet confirmed.',
  'may-clear': () => 'Waiting to see whether it clears by itself.',
  'cannot-inspect': () => 'It cannot be inspected.',
  'cluster-down': (_: { cluster: string }) => 'Waiting for its cluster.',
  unwatched: () =>
    "Its reports have stopped, but the cluster's forwarder cannot see them for now. It may still be broken.",
  'fault-back': () => 'The fault is back.',
  'denied-more': () => 'The client got further, and was denied other rights.',
  'plan-changed': () => 'The plan has changed.',

  'rule-says': ruleSays,
  'observe-mode': () => 'The cluster is in observe mode.',
  'cannot-repair': () => 'fleetmend cannot repair this itself.',
  'namespace-unknown': () => 'Its namespace is not known.',
  'namespace-guessed': ({ namespace }: { namespace?: string }) =>
    `The report does not say for certain that it means the namespace ${namespace}.`,
  'forwarder-unverified': () =>
    'The report may be about another cluster, because its forwarder has not shown which cluster it is in. Upgrade the chart, and check that the forwarder may list namespaces.',
  'evidence-sampled': () =>
    "The evidence comes from a sample of a pod's log, so a person must approve it. The label fleetmend.io/logs=true has a log followed and trusted.",
  'evidence-from-outside': () =>
    'The evidence comes from outside the namespace or account that the plan would change, so a person must approve it.',
  'restarts-serving-pods': () =>
    'The plan replaces pods that may be serving. That is automatic only under a policy rule that names the repair restart.',
  'in-openshift': () => 'Repairs in openshift-* namespaces need approval by default.',
  'budget-spent': ({ whose, perHour }: { whose: string; perHour: number }) =>
    `${whose} budget of ${perHour} automatic repairs an hour is spent.`,
  latched: ({ returns }: { returns: number }) =>
    `The fault has come back ${returns} times in a day, so something keeps undoing the repair. Find out what, then approve to repair again.`,
  'no-room': ({ runs }: { runs: number }) =>
    `It has ${runs} repairs in place, and no room to record another. Put their rights in the workload's chart, and then undo this incident.`,
  paused: ({ by }: By) => `Repairs were paused by ${by}.`,

  approved: (fields: Approvers & { leftOut?: string[] }) => approvedBy(fields) + leavingOut(fields.leftOut),
  'approved-while-paused': (
    fields: Approvers & { pausedBy: string; why?: string; until: number; leftOut?: string[] },
  ) =>
    `${approvedBy(fields)} Repairs were paused by ${fields.pausedBy}.${quoted(fields.why)} It will run on resume, if that comes before the approval expires at ${iso(fields.until)}.${leavingOut(fields.leftOut)}`,
  collecting: (fields: Parameters<typeof describeCollecting>[0] & { leftOut?: string[] }) =>
    describeCollecting(fields) + leavingOut(fields.leftOut),
  'approval-expired': () => 'The approval expired.',
  'approval-void': ({ approvers }: Approvers) =>
    `The approval of ${approvers.join(' and ')} no longer counts, because their access has ended.`,
  'approved-other-plan': () => 'The plan changed after it was approved.',
  'approved-other-instance': () => 'Its namespace or account was deleted and made again after the plan was approved.',
  'rejected-before': () => 'An earlier repair was rejected or undone.',
  rejected: ({ by, at }: By & { at?: number }) => `Rejected by ${by}${at ? ` on ${dateOf(at)}` : ''}.`,
  undone: ({ by, at }: By & { at?: number }) => `Undone for ${by}${at ? ` on ${dateOf(at)}` : ''}.`,
  cancelled: ({ by, at }: By & { at: number }) => `Cancelled by ${by} on ${dateOf(at)}.`,
  'approved-in-part': ({ by, at, leftOut }: By & { at: number; leftOut: string[] }) =>
    `Approved in part by ${by} on ${dateOf(at)}.${leavingOut(leftOut)}`,
  'rejected-while-stranded': ({ by, isCancel }: By & { isCancel: boolean }) =>
    `${isCancel ? 'Cancelled' : 'Rejected'} by ${by}. What its run wrote is taken back if its cluster is registered again.`,

  snoozed: ({ by, until }: By & { until: number }) => `Snoozed by ${by} until ${iso(until)}.`,
  unsnoozed: ({ by }: By) => `The snooze was ended by ${by}.`,
  'snooze-ended': ({ because }: { because: SnoozeEnding }) => SNOOZE_ENDINGS[because],

  'waits-for-wave': ({ by, wave }: By & { wave: string; rollout: string }) =>
    `Approved by ${by} for the wave ${wave}, which waits for the earlier ones.`,
  'waits-for-resume': ({ by }: By & { rollout: string }) =>
    `Approved by ${by} with its group, but repairs are paused here. It gets its turn when they are resumed.`,
  'turn-refused': () => 'Its turn in a rollout came, but the approval no longer held.',
  'passed-over': () => 'Its cluster was not answering, so the group went on without it. Approve it again.',
  // The cause may be in a cluster that this incident's team cannot see, so it is not given here.
  'rollout-ended': ({ by, stoppedBy }: By & { stoppedBy?: string; rollout: string }) =>
    `The rollout that ${by} began was ${stoppedBy ? `stopped by ${stoppedBy}` : 'halted'} before it reached this cluster.`,

  'about-to-repair': () => 'About to be repaired.',
  'held-up': () => 'Held up.',
  repaired: () => 'Repaired and checked.',
  'awaits-recovery': () => 'The repair is made. fleetmend is waiting to see its workloads work.',
  recovered: ({ workloads }: Workloads) =>
    `Repaired. ${workloads.map(describeState).join(' ') || 'The workloads that it affected are gone.'}`,
  'not-recovered': ({ workloads }: Workloads) =>
    `The repair is in place, but it has not been enough. ${workloads.map(describeState).join(' ')} Look at the pod's log and Events.`,
  'recovery-unseen': () => 'The repair is made. fleetmend cannot read the pods, so check that they work.',
  'run-withdrawn': () =>
    'Its run was stopped before it wrote, because the policy, the mode, a pause or its approval has changed.',
  undoing: ({ by }: By) => `Being undone for ${by}.`,
  cancelling: ({ by }: By) => `Being cancelled for ${by}.`,
  'cancelled-in-time': ({ by }: By) => `Cancelled by ${by}, before anything was written.`,
  'taken-back': ({ by }: By) => `Cancelled by ${by}. What it had written was taken back.`,
  'not-all-taken-back': ({ verb }: { verb: string }) => `The ${verb} is not complete.`,
  stranded: ({ isReplaced, backups }: { isReplaced: boolean; backups: string[] }) =>
    `${whyGone(isReplaced)} A run was left unfinished there, and goes on if that cluster is registered under this name again within an hour. Later, or after a cancel, it is taken back.${backups.length > 0 ? ` Its Secret may be deleted; the backup is ${some(backups)}.` : ''}`,
  'run-resumed': () => 'Its cluster is registered again, so its unfinished run goes on.',
  abandoned: ({ isReplaced }: { isReplaced: boolean }) =>
    `${whyGone(isReplaced)} This fault was not repaired, and fleetmend no longer checks it.`,

  'found-by-labels': () => 'Its patch was found by its labels.',
  drifted: ({ objects }: { objects: string[] }) =>
    `It was repaired, but someone has since deleted or changed ${some(objects, 2)}. The fault may return.`,
  adopted: ({ objects, wasKeptUp }: { objects: string[]; wasKeptUp: boolean }) =>
    `Repaired. Its owner has since taken over ${some(objects, 2)}, so it is no patch any longer${wasKeptUp ? ', and fleetmend no longer renews it' : ''}.`,
  retired: () =>
    "Other bindings now give the account every right of the patch, so fleetmend's own were removed. The rights were checked afterwards.",
  'retired-unused': () =>
    'The lasting fix is deployed, and nothing uses the patch any longer, so fleetmend removed it.',
  'retirement-failed': ({ id }: Id) =>
    `Its retirement failed, so the patch stays in place. To try again, run "fleetmend patch retire ${id}".`,
  'token-renewed': ({ until }: { until: number }) => `Its token was renewed until ${iso(until)}.`,
  'certificate-renewed': ({ until }: { until: number }) =>
    `Its certificate was renewed until ${iso(until)}, with the same key. Clients that were given the old one to trust need the new one.`,

  'left-to-git': (fields: Rule) =>
    `${ruleSays(fields)} The lasting fix goes to Git, and nothing is written in the cluster.`,
  'git-needs-asking': (fields: Rule & Id) =>
    `${ruleSays(fields)} After an earlier rejection, a person must ask for the pull request.`,
  'git-refused': (fields: Rule & Id) =>
    `${ruleSays(fields)} Its lasting fix has no open pull request. Put the cause right, and then ask for it again.`,
  'merged-in-vain': (fields: Rule & { at: number; folder: string }) =>
    `${ruleSays(fields)} Its fix was merged on ${dateOf(fields.at)}, but the fault is still there. Check that ${fields.folder || 'the repository'} still holds it, and is applied to the cluster.`,
  'fix-changed': () => 'Its lasting fix has changed.',
  'rejection-lifted': () => 'The earlier rejection was lifted, for a pull request.',
  'pull-request-asked': ({ by }: By) => `A pull request was asked for by ${by}.`,
  'pull-request-pending': () => 'Its lasting fix is going into a new pull request.',
  'pull-request-open': ({ url }: { url?: string }) => `Its lasting fix is in the pull request${afterColon(url)}`,
  'pull-request-merged': ({ url }: { url?: string }) => `Its lasting fix is merged${afterColon(url)}`,
  'pull-request-withdrawn': ({ url }: { url?: string }) =>
    `Its lasting fix was taken out of the pull request${afterColon(url)}`,
  'pull-request-refused': () => 'Its lasting fix has no open pull request.',
  'pull-request-closed': ({ url, patchOf }: { url?: string; patchOf?: string }) =>
    `Rejected, because its pull request was closed unmerged: ${url}.${patchOf ? ' Its patch stays in place until someone undoes it.' : ''}`,
  'pull-request-was-closed': ({ url, at }: { url: string; at: number }) =>
    `Its pull request was closed unmerged on ${dateOf(at)} (${url}).`,
};

type Code = keyof typeof SENTENCES;
type FieldsOf<C extends Code> = (typeof SENTENCES)[C] extends (fields: infer F) => string ? F : never;

/**
 * Why an incident or an alert is as it is. Its fields name no namespace but the incident's own. Anything that may name
 * another goes in `words`, which follow the code's sentence. A `comment` is a person's own reason.
 */
export type Reason = { [C in Code]: { code: C } & FieldsOf<C> }[Code] & { words?: Words; comment?: string };

export const said = (words: Words): Reason => ({ code: 'said', words });

export const isKnownReason = ({ code }: Reason): boolean => Object.hasOwn(SENTENCES, code);

/** Where a reader at a terminal goes next. The console has a link or a button in its place. */
function commandFor(reason: Reason): string | undefined {
  switch (reason.code) {
    case 'cluster-down':
      return `"fleetmend cluster show ${reason.cluster}" says why.`;
    case 'waits-for-wave':
    case 'waits-for-resume':
      return `To follow or stop that: fleetmend rollout show ${reason.rollout}`;
    case 'rollout-ended':
      return `For the cause: fleetmend rollout show ${reason.rollout}`;
    case 'git-needs-asking':
    case 'git-refused':
      return `To ask, run "fleetmend incident pull-request ${reason.id}".`;
    case 'pull-request-closed':
      return reason.patchOf && `To undo it, run "fleetmend incident undo ${reason.patchOf}".`;
    default:
      return undefined;
  }
}

function wordsWith(command: string | undefined, reason: Reason): Words {
  const sentenceFor = SENTENCES[reason.code] as (fields: Reason) => string;
  return joined(sentenceFor(reason), command, reason.words, quoted(reason.comment).trim());
}

export const wordsOf = (reason: Reason): Words => wordsWith(commandFor(reason), reason);

export const describeWithoutCommands = (reason: Reason): string => textOf(wordsWith(undefined, reason));

export const describeReason = (reason: Reason): string => textOf(wordsOf(reason));
