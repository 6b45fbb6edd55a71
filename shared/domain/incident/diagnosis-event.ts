import { namespacesOf } from '../../engine/inspect/inspect';
import { canHaveEvent } from '../../engine/steps/workload-events';
import type { Workload } from '../../findings/pods';
import { printable } from '../../util/printable';
import { cut, digest } from '../../util/text';
import { MINUTE } from '../../util/time';
import { readableBy, textOf, WITHHELD } from '../../util/words';
import { markedDescriptionOf } from './description';
import { type Incident, isListed } from './incident';
import { EVENT_KEPT_UP_FOR } from './parts/schedule';

/** The API server deletes an Event after an hour, unless it is set up otherwise. */
export const RENEW_EVENT_AFTER = 45 * MINUTE;
const CHANGE_AFTER = MINUTE;
const RETRY_AFTER = 10 * MINUTE;
/** It leaves room for the link. */
const MAX_CAUSE = 700;
const ELSEWHERE = 'Its fault involves another namespace, so the cause is not given here.';

/** What to tell whoever describes the workloads of one namespace. */
export interface Diagnosis {
  namespace: string;
  workloads: Workload[];
  cause: string;
}

/** Whoever may read a namespace's Events need not be allowed to know of any other. */
function causeFor(namespace: string, incident: Incident): string {
  if (namespacesOf(incident).some((each) => each !== namespace)) return ELSEWHERE;
  const readable = readableBy(markedDescriptionOf(incident).summary, (each) => each === namespace);
  return readable === WITHHELD ? ELSEWHERE : cut(printable(textOf(readable)), MAX_CAUSE);
}

/** Nothing unless the fault is confirmed, is still reported, and waits for a person who has not rejected it. */
export function diagnosisOf(incident: Incident, now: number): Diagnosis | undefined {
  const { state, ignored, abandoned, lastSeen, target, description, evidence } = incident;
  const { namespace } = target;
  const waitsForPerson = state === 'needs-human' || state === 'awaiting-approval' || state === 'failed';
  if (!namespace || !waitsForPerson || ignored || abandoned || lastSeen <= now - EVENT_KEPT_UP_FOR) return undefined;
  if (!isListed(incident)) return undefined;
  // Text from one namespace must not lead to a write in another.
  if (!evidence.some((each) => !each.isUnverified && (each.trusted || each.origin.namespace === namespace)))
    return undefined;
  const workloads = (description.workloads ?? [])
    .filter((each) => each.namespace === namespace && canHaveEvent(each))
    .map(({ kind, name }) => ({ kind, name }));
  return workloads.length > 0 ? { namespace, workloads, cause: causeFor(namespace, incident) } : undefined;
}

export const digestOfDiagnosis = ({ openedAt }: Incident, diagnosis: Diagnosis): string =>
  digest([openedAt, diagnosis], 12);

/** Whether the diagnosis is new, or has changed, or its Events will soon expire. */
export function isEventDue(incident: Incident, diagnosis: Diagnosis, now: number): boolean {
  const last = incident.schedule.event;
  if (!last) return true;
  if (last.renewAt === undefined) return last.at + RETRY_AFTER <= now;
  return last.digest === digestOfDiagnosis(incident, diagnosis) ? last.renewAt <= now : last.at + CHANGE_AFTER <= now;
}
