import { currentEvidence } from '../domain/incidents/evidence';
import type { Incident } from '../domain/incidents/incident';
import { file } from '../domain/incidents/intake';
import type { CorePorts } from '../domain/ports';
import { isNamespaceKnown, reporterKey } from '../findings/namespaces';
import { digest } from '../util/text';
import type { KubeReader } from './kube';
import { locate } from './repairs/locate';
import type { Claim, Evidence, Repair } from './repairs/repair';

/** An incident's evidence, once each report with no certain namespace has been looked into. */
export interface Placement {
  /** What is about the incident's own target. */
  evidence: Evidence[];
  /** Other namespaces with a namesake that fits those reports too. */
  others: string[];
  /** What to do about a report that could not be placed. */
  advice?: string;
  movedTo?: string;
  /** Why the rest is no fault of this target's. */
  reason?: string;
}

/** Hands the reports that are about a namesake on to that one's incident. */
export async function place(
  ports: CorePorts,
  incident: Incident,
  repair: Repair,
  kube: KubeReader,
): Promise<Placement> {
  const { id, cluster, count, firstSeen, movedTo, runs } = incident;
  const target = incident.target as Claim['target'];
  const handledIn = movedTo ?? (runs.length > 0 ? target.namespace : undefined);
  const placement: Placement = { evidence: [], others: [] };
  for (const evidence of currentEvidence(incident, ports.now())) {
    const { fact, origin, phrase } = evidence;
    if (target.namespace && isNamespaceKnown(fact, origin)) {
      placement.evidence.push(evidence);
      continue;
    }
    const location = await locate(repair, { target, evidence, kube, handledIn });
    if (location.verdict === 'healthy') placement.reason ??= location.reason;
    else if (location.verdict === 'unknown') placement.advice = location.advice;
    else if (location.namespace === target.namespace) {
      placement.evidence.push(evidence);
      placement.others = location.others;
    } else {
      const series = `moved-${digest([id, firstSeen, fact, reporterKey(fact, origin)], 20)}`;
      if (!(await file(ports, cluster, { series, total: count, fact, origin, phrase }, location.namespace)))
        throw new Error(
          `It is about the ${target.kind} in ${location.namespace}, but too many incidents are new this hour.`,
        );
      placement.movedTo = location.namespace;
      placement.reason = `It is about the ${target.kind} in ${location.namespace}, which has an incident of its own.`;
    }
  }
  return placement;
}
