import { isNamespaceKnown } from '../../findings/namespaces';
import { MINUTE, timeOf } from '../../util/time';
import { naming } from '../../util/words';
import { describeRef, type Metadata, type Ref } from '../kube';
import { type Diagnosis, type Healthy, healthy, type Inspection, REPORT_DELAY } from '../repairs/repair';

/** A complaint that has not been repeated for this long is over. */
export const QUIET_PERIOD = 20 * MINUTE;

export const turnedUpIn = ({ namespace }: Metadata): Healthy =>
  healthy(naming([namespace], `It turned up in ${namespace}, which must be where its client looks.`));

/** An object that was reported missing is there. That ends the fault, unless its namespace was a guess and the reports go on. */
export function foundPresent<Code extends string>(
  ref: Ref,
  live: Metadata,
  { evidence, now }: Inspection,
  code: Code,
): Healthy | Diagnosis<Code> {
  const goesOn = evidence.some(
    ({ fact, origin, firstSeen, lastSeen }) =>
      (fact.kind === 'secret-missing' || fact.kind === 'serviceaccount-missing') &&
      !isNamespaceKnown(fact, origin) &&
      lastSeen > Math.max(firstSeen, timeOf(live.creationTimestamp)) + REPORT_DELAY &&
      lastSeen > now - QUIET_PERIOD,
  );
  if (!goesOn) return healthy(`${describeRef(ref)} exists.`);
  return {
    verdict: 'diagnosis',
    code,
    summary: `A ${ref.kind} named ${ref.name} is still reported missing, though ${ref.namespace} has one.`,
    advice: `The report names no namespace, so its client probably looks in another than ${ref.namespace}. Find out which, and put the ${ref.kind} there.`,
  };
}
