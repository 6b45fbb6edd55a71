import { describeRef } from '../../engine/kube';
import { REPAIRS } from '../../engine/repairs/registry';
import { reporterNamespace } from '../../findings/namespaces';
import { type Finding, findingSchema, type Receipt } from '../../findings/schema';
import { raiseFlood } from '../alerts/alerts';
import { messageOf } from '../errors';
import type { CorePorts } from '../ports';
import { spend } from '../store/allowances';
import { incidentId, incidents, newIncident } from './incident';
import { transition } from './transition';

/** New incidents in any hour, by where their evidence came from. */
export const NEW_PER_NAMESPACE = 100;
export const NEW_PER_POD = 25;

async function mayOpen(ports: CorePorts, cluster: string, { origin }: Finding): Promise<boolean> {
  const namespace = `incidents/${cluster}/${origin.namespace ?? ''}`;
  const pod = origin.source === 'logs' ? [{ id: `${namespace}/${origin.name}`, perHour: NEW_PER_POD }] : [];
  return !(await spend(ports, [...pod, { id: namespace, perHour: NEW_PER_NAMESPACE }]));
}

/**
 * Adds a finding to the incident of the repair that claims it. False if it would open one too many. `namespace` is for a
 * finding whose namespace has been worked out.
 */
export async function file(ports: CorePorts, cluster: string, finding: Finding, namespace?: string): Promise<boolean> {
  const { fact, origin } = finding;
  for (const repair of REPAIRS) {
    const claimed = repair.claim(fact, origin);
    if (!claimed) continue;
    const claim = namespace ? { ...claimed, target: { ...claimed.target, namespace } } : claimed;
    const subject = { repair: repair.name, ...claim };
    const id = incidentId(cluster, subject);
    if (!(await incidents.get(ports, id)) && !(await mayOpen(ports, cluster, finding))) return false;
    const home = reporterNamespace(origin);
    const trusted = home !== undefined && (repair.trusts?.(claim, origin) ?? home === claim.target.namespace);
    const summary = (): string => repair.explain(fact)?.summary ?? describeRef(claim.target);
    await incidents.update(ports, id, (current) => {
      const now = ports.now();
      return transition(
        current ?? newIncident(cluster, subject, summary(), now),
        { type: 'reported', finding, trusted },
        now,
      );
    });
    break;
  }
  return true;
}

/** Each finding stands or falls alone. */
export async function takeIn(ports: CorePorts, cluster: string, candidates: unknown[]): Promise<Receipt> {
  const findings = candidates.flatMap((candidate) => findingSchema.safeParse(candidate).data ?? []);
  const deferred: string[] = [];
  const flooding = new Set<string | undefined>();
  for (const finding of findings) {
    try {
      if (await file(ports, cluster, finding)) continue;
      flooding.add(finding.origin.namespace);
    } catch (error) {
      ports.log.error('A finding could not be stored', { cluster, error: messageOf(error) });
    }
    deferred.push(finding.series);
  }
  for (const namespace of flooding) await raiseFlood(ports, cluster, namespace);

  const receipt = {
    accepted: findings.length - deferred.length,
    skipped: candidates.length - findings.length,
    deferred,
  };
  ports.log.count('FindingsAccepted', receipt.accepted);
  ports.log.count('FindingsSkipped', receipt.skipped);
  ports.log.count('FindingsDeferred', deferred.length);
  return receipt;
}
