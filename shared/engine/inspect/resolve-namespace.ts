import { isNamespaceKnown } from '../../findings/namespaces';
import { naming, type Words } from '../../util/words';
import type { KubeReader } from '../kube';
import type { Evidence, Repair, Target } from '../repairs/repair';
import { locate } from './locate';

/** Evidence that belongs to another incident. */
export interface HandOver {
  evidence: Evidence;
  /** Set if it turned out to be about an object of the same name in this namespace. Otherwise its fact is a new one. */
  namespace?: string;
}

/** A subject's evidence, once each report with no certain namespace has been looked into. */
export interface Resolution {
  /** What is about the target itself. */
  evidence: Evidence[];
  handOvers: HandOver[];
  /** Other namespaces with an object of the same name that fits those reports too. */
  others: string[];
  /** What to do about a report whose namespace could not be worked out. */
  advice?: Words;
  /** Why the rest is no fault of this target's. */
  reason?: Words;
}

/** `handledIn` is where earlier reports like these were dealt with. */
export async function resolveNamespace(
  repair: Repair,
  target: Target,
  reports: Evidence[],
  { kube, handledIn }: { kube: KubeReader; handledIn?: string },
): Promise<Resolution> {
  const resolution: Resolution = { evidence: [], handOvers: [], others: [] };
  for (const evidence of reports) {
    if (target.clusterScoped || (target.namespace && isNamespaceKnown(evidence.fact, evidence.origin))) {
      resolution.evidence.push(evidence);
      continue;
    }
    const location = await locate(repair, { target, evidence, kube, handledIn });
    if (location.verdict === 'healthy') resolution.reason ??= location.reason;
    else if (location.verdict === 'unknown') resolution.advice = location.advice;
    else if (location.namespace === target.namespace) {
      resolution.evidence.push(evidence);
      resolution.others = location.others;
    } else {
      resolution.handOvers.push({ evidence, namespace: location.namespace });
      resolution.reason = naming(
        [location.namespace],
        `It is about the ${target.kind} in ${location.namespace}, which has an incident of its own.`,
      );
    }
  }
  return resolution;
}
