import { Interrupted, LeaseLost, SecretAbsent } from '../../engine/errors';
import { KubeError, type Ref, secretRef } from '../../engine/kube';
import { repairNamed } from '../../engine/repairs/registry';
import { mayHaveDeleted } from '../../engine/steps/step-kinds';
import { messageOf } from '../../util/errors';
import { hasAgent, identityOf } from '../fleet/clusters';
import { ClusterDown, reach } from '../fleet/reach';
import { caseOf } from '../incident/case';
import type { Incident } from '../incident/incident';
import { incidents } from '../incident/stored';
import { type IncidentEvent, transition } from '../incident/transitions/transition';
import { ruleFor } from '../policy/rules';
import { audienceOf } from '../policy/teams';
import type { ClusterPorts } from '../ports';
import { TooNew } from '../store/definition';
import { AwaitsAgent, agentExecutor } from './agent-executor';
import { expectApprovalOfNewPlan } from './approval-pace';
import { type Conditions, conditionsOf } from './conditions';
import { directExecutor } from './direct-executor';
import { type Lease, withLease } from './lease';
import { makePass } from './pass';
import { alertOnRenewal } from './patch-upkeep';
import { indexRejection } from './rejection-index';

/** What the inspection of a new fault in a Secret begins with. */
const firstReads = ({ state, runs, target: { kind, namespace, name } }: Incident): Ref[] =>
  state === 'open' && runs.length === 0 && kind === 'Secret' && namespace
    ? [{ kind: 'Namespace', name: namespace }, secretRef(namespace, name)]
    : [];

async function work(
  ports: ClusterPorts,
  lease: Lease,
  conditions: Conditions | undefined,
  isRoutine: boolean,
): Promise<void> {
  const repair = repairNamed(lease.incident.repair);
  if (!repair) throw new TooNew(incidents.name, lease.incident.id);
  const pin = { type: 'pinned', cluster: conditions && identityOf(conditions.cluster) } as const;
  if (transition(lease.incident, pin, ports.now()) !== lease.incident) await lease.commit(pin);
  if (conditions) {
    const audience = audienceOf(conditions.policy, conditions.cluster, lease.incident);
    const assigned = { type: 'assigned', audience, readAt: conditions.readAt } as const;
    if (transition(lease.incident, assigned, ports.now()) !== lease.incident) await lease.commit(assigned);
  }
  const { abandoned, state, runs } = lease.incident;
  if (!conditions || (abandoned && state !== 'repairing'))
    return lease.commit({ type: 'finished' }, pin, { type: 'released' });

  await indexRejection(ports, lease.incident);
  if (hasAgent(conditions.cluster)) {
    await makePass({ ports, lease, conditions, executor: await agentExecutor(ports, lease, conditions, isRoutine) });
    return expectApprovalOfNewPlan(ports, lease.incident);
  }
  // A Secret that may be deleted does not wait for its cluster's next probe.
  const isUrgent = runs.some(mayHaveDeleted);
  const sharedSince = runs.length > 0 || lease.incident.approval ? undefined : lease.newsAt;
  const reached = await reach(ports, conditions.cluster, { isUrgent, sharedSince, ahead: firstReads(lease.incident) });
  const known = { ...conditions, cluster: { ...conditions.cluster, uid: reached.uid } };
  await makePass({ ports, lease, conditions: known, executor: directExecutor(ports, lease, repair, known, reached) });
}

/** How an incident takes the error that ended its pass. */
function eventOf(error: unknown, incident: Incident, conditions: Conditions | undefined, now: number): IncidentEvent {
  if (error instanceof AwaitsAgent) return { type: 'awaitsAgent', task: error.task, lookAt: error.lookAt };
  if (error instanceof Interrupted) return { type: 'postponed', until: error.until ?? now };
  const isAtRisk = incident.runs.some(mayHaveDeleted);
  if (error instanceof ClusterDown && !isAtRisk)
    return {
      type: 'postponed',
      until: error.retryAt,
      reason: `Waiting for its cluster. "fleetmend cluster show ${incident.cluster}" says why.`,
    };
  // A worker that died with a backup made may have died just after its delete.
  const isUnaccounted = isAtRisk && incident.writesSettleAt !== undefined && !(error instanceof SecretAbsent);
  return {
    type: 'errored',
    message: `${isUnaccounted ? 'Its Secret may be deleted, and has a backup. ' : ''}${messageOf(error)}`,
    isSecretAbsent: error instanceof SecretAbsent || isUnaccounted,
    retryAfterMs: error instanceof KubeError ? error.retryAfterMs : undefined,
    isIgnored: conditions && ruleFor(conditions.policy, conditions.cluster, caseOf(incident), now)?.action === 'ignore',
  };
}

function report({ log }: ClusterPorts, before: Incident, { id, cluster, state, reason, runs }: Incident): void {
  if (state !== before.state) log.trace(reason, { incident: id, cluster, state });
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
      if (event.type === 'errored')
        ports.log.error('A pass failed, and will be tried again', {
          incident: id,
          cluster: before.cluster,
          error: event.message,
        });
      await lease.commit(event);
    }
    report(ports, before, lease.incident);
    await alertOnRenewal(ports, before, lease.incident);
    const { rollout, isCanary } = before.approval ?? before.runApproval ?? {};
    // This saves the rollout the wait for its next poll.
    if (rollout && isCanary)
      await ports.bus.wake([{ version: 1, worker: 'remediate', collection: 'rollouts', id: rollout }]);
  });
}
