import * as z from 'zod';
import { describeState } from '../../engine/clues/workloads';
import { diffOf } from '../../engine/edits/describe';
import { describeRef } from '../../engine/kube';
import { workloadsSchema } from '../../engine/protocol/outcome';
import { outdatedYamlOf, yamlOf } from '../../engine/repairs/fix-yaml';
import { describeCheck } from '../../engine/steps/checks';
import {
  describeRight,
  describeStep,
  differenceOf,
  kindOf,
  lastingStepsOf,
  refOfStep,
  type Step,
} from '../../engine/steps/plan';
import { isActive, isApplied, type Run, standingsIn } from '../../engine/steps/run';
import { STANDINGS, type Standing } from '../../engine/steps/step';
import { backupsOf } from '../../engine/steps/step-kinds';
import { originSchema } from '../../findings/schema';
import { iso } from '../../util/time';
import { textOf } from '../../util/words';
import { descriptionOf, isFixedByOthers } from '../incident/description';
import { rejectionsAgainstFix } from '../incident/git-fix';
import { type Incident, isBusy, isPaused, PULL_REQUEST_STATES } from '../incident/incident';
import { approvalsIn, grantOf, lapsesAt, queueOf } from '../incident/parts/consent';
import { recoveryOf } from '../incident/parts/recovery';
import { isHeldUp } from '../incident/parts/work';
import { isOffered, VERBS } from '../incident/refusals';
import { describeRejection, rejectionsAgainst } from '../incident/rejections';
import { whyNoSnooze } from '../incident/transitions/on-snooze';
import { describeReason, describeWithoutCommands } from '../timeline/reasons';
import { STATES } from '../timeline/timeline';
import { chainOf, linkSchema } from './chain';
import { headlineOf, headlineSchema } from './headline';
import { nextOf, nextSchema } from './next';
import type { Circumstances } from './next-circumstances';
import { rightViewSchema, rightViewsOf } from './view-rights';

const time = z.iso.datetime();
const state = z.enum(STATES);
const text = z.string();

const approvalViewSchema = z.object({ by: text, expiresAt: time });

const pullRequestViewSchema = z.object({
  state: z
    .enum(PULL_REQUEST_STATES)
    .describe('It is pending until the forge has the fix, and refused if none could be opened'),
  url: text.optional(),
  problem: text.optional(),
  files: z.array(text).optional().describe('The files that it edits'),
  diff: text.optional().describe("Those edits, as a unified diff that shows no Secret's value"),
});

export const incidentViewSchema = z.object({
  id: text,
  fingerprint: text,
  cluster: text,
  repair: text,
  state,
  headline: headlineSchema,
  chain: z.array(linkSchema).describe('The objects between its workload and what is broken, in order'),
  next: nextSchema.describe('What it is waiting for, and what can be done next'),
  reason: text.describe('Why it is in this state'),
  since: time,
  revision: z.int().describe('Rises with each change of state. A decision may name the one that was shown'),
  target: z.object({
    kind: text,
    apiVersion: text.optional(),
    namespace: text.optional(),
    name: text,
    clusterScoped: z.literal(true).optional(),
  }),
  namespaceGuessed: z.boolean().describe("Whether the target's namespace was worked out, and not stated"),
  scope: text.optional().describe('The namespace that a grant goes in'),
  count: z.int(),
  firstSeen: time,
  lastSeen: time,
  code: text.optional().describe('What is wrong, as a reason code'),
  summary: text,
  owner: text.optional(),
  advice: text.optional(),
  risks: z.array(text),
  workloads: z
    .array(workloadsSchema.element.extend({ description: text }))
    .describe('The workloads that it affects, and how they were doing when it was last looked at'),
  recovery: z
    .enum(['awaited', 'overdue', 'complete'])
    .optional()
    .describe('After a repair, whether its workloads work again. Absent if it has none'),
  fix: z
    .object({
      note: text,
      yaml: text,
      diff: text.optional().describe('What changes in each object, if the fix is an edit'),
      edits: z.array(z.looseObject({})).optional().describe('The same, for "fleetmend incident fix --write"'),
    })
    .optional(),
  plan: z
    .object({
      hash: text,
      rights: z.array(rightViewSchema),
      steps: z.array(
        z.looseObject({
          op: text,
          description: text,
          difference: z.object({ object: text, before: text, after: text }),
        }),
      ),
      checks: z.array(z.looseObject({ test: text, description: text })),
    })
    .optional(),
  rule: z
    .object({ number: z.int(), name: text.optional(), action: text, approvals: z.int().optional() })
    .optional()
    .describe("The policy's rule that decided it, when it was last confirmed. Absent if a default did"),
  recheckAt: time.optional().describe('When it is looked at next, unless something reports or decides first'),
  recheckProblem: text.optional().describe('Set while it cannot be looked at, so that its state may be out of date'),
  actions: z.array(z.enum(VERBS)).describe('What a person may do now'),
  mayDecide: z.boolean().optional().describe('Whether this caller may do those, and ask for a recheck'),
  mayOpenPullRequest: z.boolean().optional().describe('Only when one incident is shown'),
  approval: approvalViewSchema.optional().describe('An approval that has not been acted on yet'),
  partialApprovals: z.array(approvalViewSchema).describe('Approvals that wait for the others that its rule asks for'),
  rollout: text.optional().describe('The rollout in which it waits for its wave'),
  paused: z.boolean().describe('Whether only a pause keeps its repair from starting'),
  snoozedUntil: time.optional().describe('Set while it is snoozed, so that it sends no messages or pages'),
  snooze: z.object({ by: text, at: time, until: time, reason: text.optional() }).optional(),
  maySnooze: z.boolean().describe('Whether it can be snoozed now'),
  rejections: z.array(
    z.object({
      summary: text,
      by: text,
      at: time,
      rights: z.array(text).describe('Empty if it stands against every plan'),
      againstFix: z.boolean().describe('Whether it stands against a pull request for the lasting fix'),
      againstPlan: z.boolean().describe('Whether approving the plan lifts it, which a group approval never does'),
    }),
  ),
  inPlace: z.array(text).describe('All that an undo would take back, earlier repairs included'),
  noLongerInPlace: z.array(text).describe('What a repair did, and someone else has since deleted or changed'),
  patchObjects: z
    .array(z.object({ object: text, standing: z.enum([...STANDINGS, 'taken-back']), afterUndo: text }))
    .describe('What has become of each object that its repairs wrote'),
  patchCheckedAt: time.optional().describe('When its cluster was last asked about those'),
  pullRequest: pullRequestViewSchema.optional(),
  patchNote: text.optional().describe('While it has a patch: why that has not been retired or renewed'),
  busy: z.boolean().describe('Whether a run is under way, or an approval or a recheck is being acted on'),
  ignored: z.boolean(),
  abandoned: z
    .boolean()
    .optional()
    .describe('Set if its cluster was removed or replaced, so that it is no longer checked'),
  evidence: z.array(
    z.object({
      fact: z.looseObject({ kind: text }),
      origin: originSchema.extend({ source: text }),
      phrase: text.optional(),
      trusted: z.boolean(),
      lastSeen: time,
    }),
  ),
  backups: z.array(z.object({ name: text, expiresAt: time.optional() })),
  history: z.array(
    z.object({
      at: time,
      state,
      reason: text,
      sentence: text.describe('Its reason, without the commands that it names'),
      by: text.optional(),
      planHash: text.optional(),
    }),
  ),
});

export type IncidentView = z.infer<typeof incidentViewSchema>;

function keptBackups(run: Run): IncidentView['backups'] {
  const expiresAt = run.backupsExpireAt ? iso(run.backupsExpireAt) : undefined;
  return backupsOf(run).flatMap(({ name, isSpent }) =>
    !isSpent || isActive(run) ? { name } : expiresAt ? { name, expiresAt } : [],
  );
}

/** An undo that left something behind has deleted the rest itself. */
export const shownStandingsIn = (run: Run): (Standing | 'taken-back')[] =>
  standingsIn(run).map((standing) => (standing === 'deleted' && run.leftovers?.length ? 'taken-back' : standing));

const stepsOf = ({ runs }: Incident, ...standings: (Standing | 'taken-back')[]): Step[] =>
  runs
    .filter(isApplied)
    .flatMap((run) =>
      lastingStepsOf(run.plan).filter((_, at) => standings.includes(shownStandingsIn(run)[at] ?? 'in-place')),
    );

function patchObjectsOf({ runs }: Incident): IncidentView['patchObjects'] {
  return runs.filter(isApplied).flatMap((run) =>
    lastingStepsOf(run.plan).map((step, at) => ({
      object: describeRef(refOfStep(step)),
      standing: shownStandingsIn(run)[at] ?? 'in-place',
      afterUndo: kindOf(step).whyNoUndo?.(step) ?? kindOf(step).difference?.(step).before ?? 'As it was before',
    })),
  );
}

/** Such an entry has the same reason as the approval before it. */
function startsRun(history: Incident['history'], place: number): boolean {
  const [before, entry] = [history[place - 1], history[place]];
  if (entry?.to !== 'repairing' || !before || before.to === 'repairing') return false;
  return !['undoing', 'cancelling', 'run-resumed'].includes(entry.reason.code);
}

function rejectionsOf(incident: Incident): IncidentView['rejections'] {
  const against = rejectionsAgainst(incident);
  const againstFix = rejectionsAgainstFix(incident);
  return incident.hold.rejections.map((rejection) => ({
    summary: describeRejection(rejection),
    by: rejection.by,
    at: iso(rejection.at),
    rights: (rejection.rights ?? []).map(describeRight),
    againstPlan: against.includes(rejection),
    againstFix: againstFix.includes(rejection),
  }));
}

function recheckProblemOf(incident: Incident): string | undefined {
  if (!isHeldUp(incident.work)) return undefined;
  if (incident.state === 'repairing')
    return `Its run is held up, and will be tried again. "fleetmend cluster show ${incident.cluster}" says whether the cluster is reachable and enforced.`;
  return `The last look at it failed, and will be tried again. Run "fleetmend cluster check ${incident.cluster}".`;
}

/** An incident as the API shows it. The stored record may change shape; this may only grow. */
export function viewOf(incident: Incident, circumstances: Circumstances): IncidentView {
  const { id, fingerprint, cluster, repair, state, target, scope, count, plan, revision, consent, pullRequest, patch } =
    incident;
  const [grant, { recheckAt }] = [grantOf(incident), incident.schedule];
  const { snooze } = incident.hold;
  const patchNote = patch?.problem ?? patch?.neededBecause;
  const { code, summary, owner, advice, risks = [], fix, workloads = [] } = descriptionOf(incident);
  return {
    ...{ id, fingerprint, cluster, repair, state, target, scope, count, code, summary, owner, advice, risks },
    revision,
    headline: headlineOf(incident),
    chain: chainOf(incident),
    next: nextOf(incident, circumstances),
    workloads: workloads.map((each) => ({ ...each, description: describeState(each) })),
    recovery: recoveryOf(incident)?.is,
    reason: describeReason(incident.reason),
    rule: incident.rule,
    namespaceGuessed: incident.namespaceGuessed ?? false,
    since: iso(incident.since),
    recheckProblem: recheckProblemOf(incident),
    recheckAt: recheckAt ? iso(recheckAt) : undefined,
    firstSeen: iso(incident.firstSeen),
    lastSeen: iso(incident.lastSeen),
    fix: fix && {
      note: fix.note,
      yaml: isFixedByOthers(incident) ? outdatedYamlOf(fix) : yamlOf(fix),
      diff: fix.edits && diffOf(fix.edits),
      edits: fix.edits,
    },
    plan: plan && {
      hash: plan.hash,
      rights: rightViewsOf(incident),
      steps: plan.steps.map((step) => ({ ...step, description: describeStep(step), difference: differenceOf(step) })),
      checks: plan.checks.map((check) => ({ ...check, description: describeCheck(check) })),
    },
    actions: VERBS.filter((each) => isOffered(each, incident)),
    approval: grant && { by: grant.approvals.at(-1)?.by ?? '', expiresAt: iso(grant.expiresAt) },
    partialApprovals: (grant ? [] : approvalsIn(consent)).map((each) => ({
      by: each.by,
      expiresAt: iso(lapsesAt(each)),
    })),
    rollout: queueOf(incident)?.rollout,
    paused: isPaused(incident),
    snoozedUntil: snooze && iso(snooze.until),
    snooze: snooze && { by: snooze.by, at: iso(snooze.at), until: iso(snooze.until), reason: snooze.comment },
    maySnooze: !whyNoSnooze(incident),
    rejections: rejectionsOf(incident),
    ignored: incident.ignored ?? false,
    abandoned: incident.abandoned,
    evidence: incident.evidence.map(({ firstSeen, lastSeen, ...rest }) => ({ ...rest, lastSeen: iso(lastSeen) })),
    backups: incident.runs.flatMap(keptBackups),
    inPlace: stepsOf(incident, 'in-place').map(describeStep),
    noLongerInPlace: stepsOf(incident, 'deleted', 'changed').map(describeStep),
    patchObjects: patchObjectsOf(incident),
    patchCheckedAt: patch?.reviewedAt ? iso(patch.reviewedAt) : undefined,
    pullRequest: pullRequest && { ...pullRequest, problem: pullRequest.problem && textOf(pullRequest.problem) },
    patchNote: patchNote && textOf(patchNote),
    busy: isBusy(incident),
    history: incident.history.map(({ at, to, reason, by, planHash }, place, history) => ({
      at: iso(at),
      state: to,
      reason: describeReason(reason),
      sentence: (startsRun(history, place) ? 'The run started. ' : '') + describeWithoutCommands(reason),
      by,
      planHash,
    })),
  };
}
