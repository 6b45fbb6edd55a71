import { Interrupted } from '../../engine/errors';
import type { Kube } from '../../engine/kube';
import { isActive, isApplied, type Run } from '../../engine/plans/run';
import type { Repair } from '../../engine/repairs/repair';
import type { HandOver } from '../../engine/resolve-namespace';
import { expireBackups, hasWritten, type RunContext, restoreDeletedSecret, runPlan } from '../../engine/run';
import type { SharedReads } from '../../engine/shared-reads';
import { reporterKey } from '../../findings/namespaces';
import { canonical, digest } from '../../util/text';
import { reach } from '../fleet/reach';
import { protectedNamespaceOf } from '../policy/decide';
import type { ClusterPorts } from '../ports';
import { assess } from './assess';
import { type Assessment, type Clearance, consentFor } from './assessed';
import { clearanceFor } from './budgets';
import { areSameConditions, type Conditions, conditionsOf } from './conditions';
import { removedFrom } from './in-place';
import type { Incident } from './incident';
import { recordFinding } from './intake';
import type { Lease } from './lease';
import { transition } from './transition';

/** Failed passes after which a run that cannot go forward is taken back. */
const ERRORS_BEFORE_TURNING_BACK = 8;

/** One worker's turn at one incident, whose cluster answers. */
export interface Pass {
  ports: ClusterPorts;
  lease: Lease;
  repair: Repair;
  /** As they were when the pass began. */
  conditions: Conditions;
  kube: Kube;
  reads: SharedReads;
}

/** Gives reports that are about a namesake to that one's incident. */
async function handOn(ports: ClusterPorts, incident: Incident, { evidence, namespace }: HandOver): Promise<void> {
  const { id, cluster, target, count, firstSeen } = incident;
  const { fact, origin, phrase } = evidence;
  const series = `moved-${digest([id, firstSeen, fact, reporterKey(fact, origin)], 20)}`;
  if (!(await recordFinding(ports, cluster, { series, total: count, fact, origin, phrase }, namespace)))
    throw new Error(
      `It is about the ${target.kind} in ${namespace}, but no incident can be opened there for now. Too many may be new this hour.`,
    );
}

async function judged(pass: Pass, incident: Incident): Promise<{ assessment: Assessment; clearance?: Clearance }> {
  const { ports, repair, conditions, reads } = pass;
  const { assessment, handOvers } = await assess({
    ...conditions,
    incident,
    repair,
    kube: reads.kube,
    now: ports.now(),
  });
  const consent = consentFor(incident, assessment, ports.now());
  // No run starts on another inspection's reads.
  if (consent && !conditions.pause && reads.hasBorrowed())
    return judged({ ...pass, reads: (await reach(ports, conditions.cluster)).reads }, incident);
  for (const handOver of handOvers) await handOn(ports, incident, handOver);
  return {
    assessment,
    clearance: consent && (await clearanceFor(ports, conditions, incident, consent === 'approved')),
  };
}

/** Until a run has written, everything that let it start must still be so. After that, only a cancel or the mode stops it. */
async function checkConsent({ ports, lease, conditions }: Pass, isFirstWrite: boolean): Promise<void> {
  const [current] = await Promise.all([conditionsOf(ports, lease.incident), lease.refresh()]);
  const { cancelBy, runApproval } = lease.incident;
  if (cancelBy || current?.cluster.mode !== 'enforce') throw new Interrupted();
  const isExpired = runApproval !== undefined && runApproval.expiresAt <= ports.now();
  if (isFirstWrite && (isExpired || !areSameConditions(current, conditions))) throw new Interrupted();
}

function runContextOf(pass: Pass, resumed: boolean, wasWritten: boolean): RunContext {
  const { ports, lease, kube } = pass;
  const { id, target, undoBy } = lease.incident;
  return {
    ...{ kube, target, resumed, incident: id, now: ports.now },
    isUndo: undoBy !== undefined,
    checkConsent: ({ done }) => checkConsent(pass, !wasWritten && done === 0),
    journal: (run, changes, wrote) => lease.commit({ type: 'journalled', run, changes, wrote }),
  };
}

/** Ending a run deletes its backup, which must wait while a delete that an earlier worker sent could still land. */
function awaitEarlierWrites({ ports, lease }: Pass): void {
  const { writesSettleAt = 0 } = lease.incident;
  if (writesSettleAt > ports.now()) throw new Interrupted(writesSettleAt);
}

/** A run that has not written goes on only if it would be started now. */
async function reconfirm(pass: Pass, run: Run): Promise<void> {
  const { ports, lease } = pass;
  const withdrawal = { type: 'runWithdrawn', run: run.id } as const;
  const verdict = lease.incident.cancelBy
    ? undefined
    : await judged(pass, transition(lease.incident, withdrawal, ports.now()));
  const plan = verdict?.assessment.verdict === 'fault' ? verdict.assessment.plan : undefined;
  const isSameConsent =
    verdict?.clearance?.granted && verdict.clearance.approved === (lease.incident.runApproval !== undefined);
  if (isSameConsent && plan?.hash === run.plan.hash && canonical(plan.steps) === canonical(run.plan.steps)) return;
  awaitEarlierWrites(pass);
  await lease.commit(withdrawal, ...(verdict ? [{ type: 'assessed', ...verdict } as const] : []));
}

/** Decides what becomes of a run that was cut off. Returns whether it had written. */
async function resume(pass: Pass, run: Run): Promise<boolean> {
  const wasWritten = await hasWritten(run, runContextOf(pass, true, true));
  if (!wasWritten) await reconfirm(pass, run);
  else if (pass.lease.incident.cancelBy) {
    awaitEarlierWrites(pass);
    await pass.lease.commit({ type: 'journalled', run: run.id, changes: { phase: 'reverting' } });
  }
  return wasWritten;
}

async function tidy({ ports, lease, conditions: { cluster, policy }, kube }: Pass, context: RunContext): Promise<void> {
  const { runs, inPlaceCheckAt = Infinity, state } = lease.incident;
  if (state !== 'repairing' && inPlaceCheckAt <= ports.now() && runs.some(isApplied))
    await lease.commit({ type: 'inPlaceChecked', removed: await removedFrom(lease.incident, kube) });
  if (cluster.mode !== 'enforce' || protectedNamespaceOf(policy, cluster, lease.incident)) return;
  for (const run of runs) {
    const isExpired = !isActive(run) && !run.stranded && (run.backupsExpireAt ?? Infinity) <= ports.now();
    if (isExpired) await expireBackups(run, context);
  }
}

/** Confirms the incident, decides, and runs or resumes its plan. */
export async function makePass(pass: Pass): Promise<void> {
  const { lease, conditions } = pass;
  const { state, runs } = lease.incident;
  const resumed = state === 'repairing';
  const cutOff = runs.find((run) => isActive(run) && run.phase === 'applying');
  if (!resumed) await lease.commit({ type: 'assessed', ...(await judged(pass, lease.incident)) });
  const wasWritten = cutOff !== undefined && (await resume(pass, cutOff));
  const context = runContextOf(pass, resumed, wasWritten);

  const active = lease.incident.runs.filter(isActive).reverse();
  if (active.length > 0 && conditions.cluster.mode !== 'enforce') {
    for (const run of active) await restoreDeletedSecret(run, context);
    throw new Error('The cluster is in observe mode. The run goes on once it is enforced again.');
  }
  for (const run of active) await runPlan(run, context, lease.incident.errors >= ERRORS_BEFORE_TURNING_BACK);
  await tidy(pass, context);
  await lease.commit({ type: 'finished' }, { type: 'released' });
}
