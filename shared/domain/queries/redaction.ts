import { namedIn } from '../../engine/edits/edit';
import type { Manifest, Ref } from '../../engine/kube';
import { type Description, type Evidence, type Fix, mapTexts, namespacesOfFact } from '../../engine/repairs/repair';
import { kindOf, type Plan, refOfStep } from '../../engine/steps/plan';
import { readableBy, WITHHELD, type Words } from '../../util/words';
import type { Incident } from '../incident/incident';
import type { Reason } from '../timeline/reasons';

type IsOwn = (namespace: string) => boolean;

/** What is cluster-wide is in nobody's namespace, and is shown. */
const areOwn = (objects: { namespace?: string }[], isOwn: IsOwn): boolean =>
  objects.every(({ namespace }) => !namespace || isOwn(namespace));

const redactedPlan = (plan: Plan, isOwn: IsOwn): Plan => ({
  ...plan,
  steps: plan.steps.map((step) => kindOf(step).redact?.(step, isOwn) ?? step),
  checks: plan.checks.filter((check) => check.test !== 'allowed' || areOwn([check.right], isOwn)),
});

function redactedEvidence(evidence: Evidence, isOwn: IsOwn): Evidence {
  const { fact, origin } = evidence;
  const isOwnOrigin = origin.namespace !== undefined && isOwn(origin.namespace);
  if (isOwnOrigin && namespacesOfFact(fact).every(isOwn)) return evidence;
  return {
    ...evidence,
    fact: { kind: fact.kind } as Evidence['fact'],
    origin: isOwnOrigin ? origin : { source: origin.source },
    phrase: undefined,
  };
}

function redactedDescription(description: Description, isOwn: IsOwn): Description {
  const { owner, risks, fix, cause, ...rest } = mapTexts(description, (words) => readableBy(words, isOwn));
  const isOwnFix = ({ manifests }: Fix): boolean =>
    (manifests as Manifest[]).every(({ metadata, subjects }) =>
      areOwn([metadata ?? {}, (subjects ?? []) as Ref[]].flat(), isOwn),
    );
  // An edit can name a wrong namespace that it corrects. The rest of the fix is still the team's to read.
  const withOwnEdits = <F extends Fix>(whole: F): F => ({
    ...whole,
    edits: areOwn((whole.edits ?? []).flatMap(namedIn), isOwn) ? whole.edits : undefined,
    places: areOwn(
      (whole.places?.roles ?? []).map(({ object }) => object),
      isOwn,
    )
      ? whole.places
      : undefined,
  });
  return {
    ...rest,
    owner: owner === WITHHELD ? undefined : owner,
    risks: risks?.filter((risk) => risk !== WITHHELD),
    fix: fix && isOwnFix(fix) ? withOwnEdits(fix) : undefined,
    cause: cause && isOwnFix(cause) && areOwn(cause.gives, isOwn) ? withOwnEdits(cause) : undefined,
  };
}

/** An incident without what it says of other namespaces. It is for showing, and is never stored or run. */
export function redacted(incident: Incident, isOwn: IsOwn): Incident {
  const { plan, runs, patch, pullRequest } = incident;
  const readable = (words: Words | undefined): Words | undefined => words && readableBy(words, isOwn);
  const hasWrittenElsewhere = runs.some((run) => !areOwn(run.plan.steps.map(refOfStep), isOwn));
  const redactedReason = (reason: Reason): Reason => ({
    ...reason,
    ...('objects' in reason && hasWrittenElsewhere && { objects: ['some of its objects'] }),
    // A stored reason does not say whose pause it was, and the reason for the whole fleet's is not for teams.
    ...(reason.code === 'paused' && { comment: undefined }),
    ...(reason.code === 'approved-while-paused' && { why: undefined }),
    words: readable(reason.words),
  });
  return {
    ...incident,
    reason: redactedReason(incident.reason),
    history: incident.history.map((change) => ({ ...change, reason: redactedReason(change.reason) })),
    evidence: incident.evidence.map((each) => redactedEvidence(each, isOwn)),
    description: redactedDescription(incident.description, isOwn),
    plan: plan && redactedPlan(plan, isOwn),
    runs: runs.map((run) => ({ ...run, plan: redactedPlan(run.plan, isOwn) })),
    patch: patch && { ...patch, problem: readable(patch.problem), neededBecause: readable(patch.neededBecause) },
    pullRequest: pullRequest && { ...pullRequest, problem: readable(pullRequest.problem), diff: undefined },
  };
}
