import { describeState } from '../../engine/clues/workloads';
import { diffOf } from '../../engine/edits/describe';
import { describeRef } from '../../engine/kube';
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
import type { Standing } from '../../engine/steps/step';
import { backupsOf } from '../../engine/steps/step-kinds';
import { iso } from '../../util/time';
import { textOf } from '../../util/words';
import { descriptionOf, isFixedByOthers } from '../incident/description';
import { rejectionsAgainstFix } from '../incident/git-fix';
import { type Incident, isBusy, isPaused } from '../incident/incident';
import { approvalsIn, grantOf, lapsesAt, queueOf } from '../incident/parts/consent';
import { recoveryOf } from '../incident/parts/recovery';
import { isHeldUp } from '../incident/parts/work';
import { isOffered, VERBS } from '../incident/refusals';
import { describeRejection, rejectionsAgainst } from '../incident/rejections';
import { whyNoSnooze } from '../incident/transitions/on-snooze';
import { describeReason, describeWithoutCommands } from '../timeline/reasons';
import { chainOf } from './chain';
import { headlineOf } from './headline';
import { nextOf } from './next';
import type { Circumstances } from './next-circumstances';
import { rightViewsOf } from './view-rights';

import type { IncidentView } from './view-schema';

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
