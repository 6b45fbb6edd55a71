import { possibleNamespacesIn } from '../../engine/inspect/mentions';
import type { Evidence } from '../../engine/repairs/repair';
import { kindOf, type Plan } from '../../engine/steps/plan';
import { readableBy } from '../../util/words';
import type { Incident } from '../incident/incident';
import type { Reason } from '../timeline/reasons';

const WITHHELD = "The details are about another namespace, so only the fleet's operators are shown them.";

/** Tells a reader's own namespaces from those of others. A word that is neither may be no namespace at all. */
export interface Boundary {
  isOwn(namespace: string): boolean;
  isForeign(word: string): boolean;
}

const namesForeign = (value: unknown, { isForeign }: Boundary): boolean =>
  possibleNamespacesIn(typeof value === 'string' ? value : (JSON.stringify(value) ?? '')).some(isForeign);

/** A person's reason is one piece, and was written for the team to read. */
const SENTENCES = /Reason: "[^"]*"\.|\S.*?(?:[.?](?= (?:[A-Z"]|fleetmend))|$)/gs;

/** Whole sentences go, because a blanked name would still tell that something exists. */
const keptSentences = (text: string, boundary: Boundary): string =>
  (text.match(SENTENCES) ?? [])
    .filter((sentence) => /^Reason: "[^"]*"\.$/.test(sentence) || !namesForeign(sentence, boundary))
    .join(' ');

export const redactedText = (text: string, boundary: Boundary): string =>
  text && (keptSentences(text, boundary) || WITHHELD);

const redactedPlan = (plan: Plan, { isOwn }: Boundary): Plan => ({
  ...plan,
  steps: plan.steps.map((step) => kindOf(step).redact?.(step, isOwn) ?? step),
});

function redactedEvidence(evidence: Evidence, boundary: Boundary): Evidence {
  const { fact, origin, phrase } = evidence;
  const namespaces = Object.entries(fact).flatMap(([field, value]) =>
    /namespace$/i.test(field) && value ? String(value) : [],
  );
  const isOwnFact = namespaces.every(boundary.isOwn) && !namesForeign([fact, phrase], boundary);
  const isOwnOrigin = boundary.isOwn(origin.namespace ?? '');
  if (isOwnFact && isOwnOrigin) return evidence;
  return {
    ...evidence,
    fact: { kind: fact.kind } as Evidence['fact'],
    origin: isOwnOrigin ? origin : { source: origin.source },
    phrase: undefined,
  };
}

/** An incident without what it says of other namespaces. It is for showing, and is never stored or run. */
export function redacted(incident: Incident, boundary: Boundary): Incident {
  const { description, plan, patch } = incident;
  const text = (each: string): string => redactedText(each, boundary);
  const redactedReason = (reason: Reason): Reason =>
    reason.words ? { ...reason, words: readableBy(reason.words, boundary.isOwn) } : reason;
  const unlessForeign = <T>(part: T): T | undefined => (namesForeign(part, boundary) ? undefined : part);
  return {
    ...incident,
    reason: redactedReason(incident.reason),
    history: incident.history.map((change) => ({ ...change, reason: redactedReason(change.reason) })),
    evidence: incident.evidence.map((each) => redactedEvidence(each, boundary)),
    description: {
      code: description.code,
      summary: text(description.summary),
      advice: description.advice && text(description.advice),
      risks: description.risks?.map((risk) => keptSentences(risk, boundary)).filter(Boolean),
      owner: unlessForeign(description.owner),
      fix: unlessForeign(description.fix),
      cause: unlessForeign(description.cause),
    },
    plan: plan && redactedPlan(plan, boundary),
    runs: incident.runs.map((run) => ({ ...run, plan: redactedPlan(run.plan, boundary) })),
    patch: patch && {
      ...patch,
      problem: patch.problem && readableBy(patch.problem, boundary.isOwn),
      neededBecause: patch.neededBecause && text(patch.neededBecause),
    },
  };
}
