import { describeRef } from '../../../engine/kube';
import { isGrant } from '../../../engine/patches/coverage';
import type { Renewal } from '../../../engine/patches/renew';
import type { Retirement } from '../../../engine/patches/retire';
import type { Review } from '../../../engine/patches/review';
import { isRestartOnly, kindOf, lastingStepsOf, refOfStep } from '../../../engine/steps/plan';
import { isApplied, isRetiring, isStillThere, standingsIn } from '../../../engine/steps/run';
import type { Standing } from '../../../engine/steps/step';
import { wordsOf } from '../../timeline/reasons';
import { isClosed, move } from '../../timeline/timeline';
import { keptUntil } from '../due';
import type { Incident } from '../incident';
import { scheduled } from '../parts/schedule';
import { isRenewalDue, nextReview, type Patch, patchRunsOf } from '../patch';

export type PatchEvent =
  | { type: 'reviewRequested' }
  | { type: 'reviewed'; review: Review }
  | { type: 'retirementRequested'; by: string }
  | ({ type: 'retirementEnded' } & Retirement)
  | ({ type: 'renewalEnded' } & Renewal);

const withPatch = (incident: Incident, changes: Partial<Patch>): Incident => ({
  ...incident,
  patch: incident.patch && { ...incident.patch, ...changes },
});

/** Brings the patch into line with the runs, at the end of a pass, and sets its next review. */
export function patchSettled(incident: Incident, now: number): Incident {
  const { patch: before, schedule } = incident;
  const runs = patchRunsOf(incident);
  if (runs.length === 0) return scheduled({ ...incident, patch: undefined }, { reviewAt: undefined });
  const starts = runs.map(({ startedAt }) => startedAt);
  const patch: Patch = {
    ...before,
    since: Math.min(...starts),
    changedAt: Math.max(before?.changedAt ?? 0, ...starts),
    isCovered: before?.isCovered && runs.every(({ standings }) => standings),
    retireBy: schedule.reviewAt ? before?.retireBy : undefined,
  };
  const reviewAt = Math.min(schedule.reviewAt ?? Infinity, nextReview(patch, now));
  // With no review to come, the incident can expire.
  const isKept = runs.flatMap(standingsIn).some(isStillThere) || reviewAt < keptUntil({ ...incident, patch });
  return scheduled({ ...incident, patch }, { reviewAt: isKept ? reviewAt : undefined });
}

export function reviewed(before: Incident, review: Review, now: number): Incident {
  const { standings, refusal, neededBecause, isCovered, secret } = review;
  const runs = before.runs.map((run) => {
    const found = standings[run.id];
    // What a retirement has deleted is no drift.
    return found?.length === lastingStepsOf(run.plan).length && !isRetiring(run) ? { ...run, standings: found } : run;
  });
  const news = (kinds: Standing[]): string[] =>
    runs.flatMap((run, at) => {
      const [is, was] = [standingsIn(run), standingsIn(before.runs[at] ?? run)];
      return run.plan.steps
        .filter((_, step) => is[step] !== was[step] && kinds.includes(is[step] ?? 'in-place'))
        .map((step) => describeRef(refOfStep(step)));
    });
  const [drifted, adopted] = [news(['deleted', 'changed']), news(['adopted'])];
  const { patch = patchSettled(before, now).patch } = before;
  const isStillHeldUp = patch && (patch.hasFailed || isCovered || isRenewalDue({ ...patch, secret }, now));
  const incident = withPatch(scheduled({ ...before, runs, patch }, { reviewAt: undefined }), {
    ...(refusal ? { isCovered: false } : { neededBecause, isCovered, secret, reviewedAt: now }),
    ...(drifted.length > 0 && { changedAt: now }),
    problem: refusal ?? (isStillHeldUp ? patch?.problem : undefined),
  });
  if (incident.state !== 'repaired') return incident;
  if (drifted.length > 0)
    return move(incident, 'repaired', { code: 'drifted', objects: drifted }, now, { notifyLevel: 'reply' });
  if (adopted.length === 0 || patchRunsOf(incident).length > 0) return incident;
  const wasKeptUp = before.patch?.secret?.upkeep !== undefined;
  const reason = { code: 'adopted', objects: adopted, wasKeptUp } as const;
  return move(incident, 'repaired', reason, now, { notifyLevel: wasKeptUp ? 'reply' : 'edit' });
}

export function retirementEnded(incident: Incident, { refusal, hasFailed }: Retirement, now: number): Incident {
  const detail = { action: 'retire', by: incident.patch?.retireBy ?? 'policy' } as const;
  if (refusal && !hasFailed) return withPatch(incident, { problem: refusal });
  if (incident.state === 'repairing') return incident;
  if (refusal) {
    const reason = { code: 'retirement-failed', id: incident.id, words: refusal } as const;
    const kept = withPatch(incident, { problem: wordsOf(reason), hasFailed, isCovered: false });
    return move(kept, incident.state, reason, now, { ...detail, notifyLevel: 'alarm' });
  }
  const retired = withPatch(incident, { isCovered: false });
  const code = incident.runs.some((run) => isGrant(run) && !isRestartOnly(run.plan)) ? 'retired' : 'retired-unused';
  return move(retired, isClosed(incident) ? 'resolved' : incident.state, { code }, now, detail);
}

export function renewalEnded(incident: Incident, { refusal, isRenewed, lifetime }: Renewal, now: number): Incident {
  const { secret } = incident.patch ?? {};
  if (refusal || !secret) return withPatch(incident, { problem: refusal });
  const renewed = withPatch(incident, {
    problem: undefined,
    secret: { ...secret, lifetime, isBehind: false },
    ...(isRenewed && { renewedAt: now }),
  });
  if (!isRenewed || !lifetime || secret.upkeep !== 'renew' || !isClosed(incident)) return renewed;
  const isCertificate = incident.runs.some(
    ({ id, plan }) =>
      id === secret.run && plan.steps.some((step) => kindOf(step).supplies?.(step)?.data?.from === 'selfSigned'),
  );
  const reason = { code: isCertificate ? 'certificate-renewed' : 'token-renewed', until: lifetime.until } as const;
  return move(renewed, incident.state, reason, now, { notifyLevel: isCertificate ? 'alarm' : 'silent' });
}

export const reviewRequested = (incident: Incident, now: number): Incident =>
  scheduled(incident, { reviewAt: incident.runs.some(isApplied) ? now : undefined });

export const retirementRequested = (incident: Incident, by: string, now: number): Incident =>
  withPatch(scheduled(incident, { reviewAt: now }), { retireBy: by, hasFailed: undefined });
