import { Interrupted, LeaseLost, SecretAbsent } from '../../engine/errors';
import { KubeError } from '../../engine/kube';
import { mayHaveDeleted } from '../../engine/steps/step-kinds';
import { messageOf } from '../../util/errors';
import { fromOutside, joined, textOf } from '../../util/words';
import { identityOf } from '../fleet/clusters';
import { ClusterDown } from '../fleet/reach';
import { caseOf } from '../incident/case';
import type { Incident } from '../incident/incident';
import { consentOfRun } from '../incident/parts/active-run';
import { grantOf } from '../incident/parts/consent';
import { type IncidentEvent, transition } from '../incident/transitions/transition';
import { ruleFor } from '../policy/rules';
import { audienceOf } from '../policy/teams';
import type { ClusterPorts } from '../ports';
import { describeReason } from '../timeline/reasons';
import { AwaitsAgent } from './agent-executor';
import { type Conditions, conditionsOf } from './conditions';
import { connectionTo } from './connections';
import { leaveDiagnosis } from './diagnosis-events';
import { type Lease, withLease } from './lease';
import { makePass } from './pass';
import { alertOnRenewal } from './patch-upkeep';
import { indexRejection } from './rejection-index';
import { wakeRollout } from './wake-rollout';

async function work(
  ports: ClusterPorts,
  lease: Lease,
  conditions: Conditions | undefined,
  isRoutine: boolean,
): Promise<void> {
  const pin = { type: 'pinned', cluster: conditions && identityOf(conditions.cluster) } as const;
  if (transition(lease.incident, pin, ports.now()) !== lease.incident) await lease.commit(pin);
  if (conditions) {
    const audience = audienceOf(conditions.policy, conditions.cluster, lease.incident);
    const assigned = { type: 'assigned', audience, readAt: conditions.readAt } as const;
    if (transition(lease.incident, assigned, ports.now()) !== lease.incident) await lease.commit(assigned);
  }
  const { abandoned, state } = lease.incident;
  if (!conditions || (abandoned && state !== 'repairing'))
    return lease.commit({ type: 'finished' }, pin, { type: 'released' });

  await indexRejection(ports, lease.incident);
  await makePass(await connectionTo(ports, conditions.cluster).beginPass(ports, lease, conditions, isRoutine));
}

/** How an incident takes the error that ended its pass. */
function eventOf(error: unknown, incident: Incident, conditions: Conditions | undefined, now: number): IncidentEvent {
  if (error instanceof AwaitsAgent) return { type: 'awaitsAgent', task: error.task, lookAt: error.lookAt };
  if (error instanceof Interrupted) return { type: 'postponed', until: error.until ?? now };
  const isAtRisk = incident.runs.some(mayHaveDeleted);
  if (error instanceof ClusterDown && !isAtRisk)
    return { type: 'postponed', until: error.retryAt, reason: { code: 'cluster-down', cluster: incident.cluster } };
  // A worker that died with a backup made may have died just after its delete.
  const isUnaccounted = isAtRisk && incident.work.writesSettleAt !== undefined && !(error instanceof SecretAbsent);
  return {
    type: 'errored',
    message: joined(isUnaccounted && 'Its Secret may be deleted, and has a backup.', fromOutside(messageOf(error))),
    isSecretAbsent: error instanceof SecretAbsent || isUnaccounted,
    retryAfterMs: error instanceof KubeError ? error.retryAfterMs : undefined,
    isIgnored: conditions && ruleFor(conditions.policy, conditions.cluster, caseOf(incident), now)?.action === 'ignore',
  };
}

function report({ log }: ClusterPorts, before: Incident, { id, cluster, state, reason, runs }: Incident): void {
  if (state !== before.state) log.trace(describeReason(reason), { incident: id, cluster, state });
  const hasRun = before.state === 'repairing' || runs.at(-1)?.id !== before.runs.at(-1)?.id;
  if (hasRun && (state === 'repaired' || state === 'failed')) log.count(state === 'failed' ? 'Failed' : 'Repaired', 1);
}

/** One pass over one incident, if it is due. An agent is not hurried for a routine one. */
export function reconcile(ports: ClusterPorts, id: string, isRoutine = false): Promise<void> {
  return withLease(ports, id, async (lease) => {
    const before = lease.incident;
    let conditions: Conditions | undefined;
    try {
      conditions = await conditionsOf(ports, before);
      await work(ports, lease, conditions, isRoutine);
    } catch (error) {
      if (error instanceof LeaseLost) throw error;
      const event = eventOf(error, lease.incident, conditions, ports.now());
      const about = { incident: id, cluster: before.cluster };
      if (event.type === 'errored')
        ports.log.error('A pass failed, and will be tried again', { ...about, error: textOf(event.message) });
      await lease.commit(event);
    }
    report(ports, before, lease.incident);
    await alertOnRenewal(ports, before, lease.incident);
    const { rollout, isCanary } = grantOf(before) ?? consentOfRun(before) ?? {};
    if (rollout && isCanary) await wakeRollout(ports, rollout);
    await leaveDiagnosis(ports, lease.incident, conditions).catch((error) =>
      ports.log.error('The diagnosis was not put on its workloads', { incident: id, error: messageOf(error) }),
    );
  });
}
