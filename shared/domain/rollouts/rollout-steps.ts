import { some } from '../../util/text';
import { SECOND } from '../../util/time';
import { mayStillApprove } from '../access/approvers';
import { actorOf, teamsUnder } from '../access/authorize';
import { askForPullRequest, decideIncident, recheckNow } from '../decisions/decisions';
import { snoozeIncident } from '../decisions/snooze';
import { Problem } from '../errors';
import { applyEvent } from '../incident/apply-event';
import { type Incident, isBusy, isWaiting } from '../incident/incident';
import { grantOf } from '../incident/parts/consent';
import { isHeldUp } from '../incident/parts/work';
import { incidents } from '../incident/stored';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts, CorePorts } from '../ports';
import { accessTo, demand } from '../queries/visibility';
import { dueAgain } from '../store/wake-ups';
import { handlePauses, waitForResume } from './paused-members';
import { BATCH_SIZE, halting, isUnderWay, type Member, POLL, type Rollout, recordsOf, rollouts } from './rollouts';
import { haltedBecause, nameOfWave, setbackOf, soak } from './waves';

const BATCH_POLL = SECOND / 5;
const LONGEST_BATCH = 5 * SECOND;

type Changes = Promise<Partial<Rollout>>;

/** For a team's rollout, what throws unless the team may still decide on a member. */
async function guardOf(
  ports: CorePorts,
  { mandate, verb }: Rollout,
  member: Member,
): Promise<((incident: Incident) => void) | undefined> {
  if (!mandate) return undefined;
  const teams = teamsUnder(mandate, (await currentPolicy(ports)).teams);
  const access = await accessTo(ports, { scopes: [], teams }, await recordsOf(ports, [member]));
  return (incident) =>
    demand(verb === 'pull-request' ? access.verdictOnFix(incident) : access.verdict(incident, 'approve'), incident.id);
}

/** A member that has moved on since the decision refuses it, which also makes a repeated pass harmless. */
async function pass(ports: ClusterPorts, rollout: Rollout, member: Member): Promise<void> {
  const { verb, by, comment, at, turnAt, phase, without } = rollout;
  const { id, planHash, revision } = member;
  const guard = await guardOf(ports, rollout, member);
  try {
    if (verb === 'pull-request') return void (await askForPullRequest(ports, id, by, undefined, guard));
    if (verb === 'snooze' || verb === 'unsnooze') return void (await snoozeIncident(ports, id, rollout, guard));
    if (verb === 'recheck') return void (await recheckNow(ports, id));
    // A cancel is meant for whatever the run has come to.
    const shown = verb === 'cancel' ? {} : { planHash, revision, without };
    const turn = { rollout: rollout.id, turnAt, isCanary: phase === 'canary', isPartial: phase === 'starting' };
    const byTeam = rollout.mandate ? true : undefined;
    await decideIncident(ports, id, { verb, ...actorOf(rollout), comment, at, byTeam, ...turn, ...shown }, guard);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // Nobody waits for the answer, so the refusal goes in the incident's history.
    const { words } = error;
    const reason = { code: 'turn-refused', words } as const;
    if (verb === 'pull-request') await applyEvent(ports, id, { type: 'pullRequestRefused', why: words });
    else if (member.wave) await applyEvent(ports, id, { type: 'turnRefused', rollout: rollout.id, reason });
  }
}

async function start(ports: ClusterPorts, rollout: Rollout): Changes {
  const { id, by, cursor, members, partial = [] } = rollout;
  const waiting = [...partial, ...members.filter(({ wave }) => wave)];
  for (const member of waiting.slice(cursor, cursor + BATCH_SIZE)) {
    const reason = { code: 'waits-for-wave', by, wave: nameOfWave(rollout, member), rollout: id } as const;
    const { planHash, revision } = member;
    if (partial.includes(member)) await pass(ports, rollout, member);
    else await applyEvent(ports, member.id, { type: 'queued', rollout: id, planHash, revision, reason });
  }
  return cursor + BATCH_SIZE < waiting.length ? { cursor: cursor + BATCH_SIZE } : { phase: 'soaking', cursor: 0 };
}

async function tryCanary(ports: ClusterPorts, rollout: Rollout, member: Member): Changes {
  await pass(ports, rollout, member);
  const canary = await incidents.get(ports, member.id);
  const run = canary?.runs.at(-1);
  const cursor = rollout.cursor + 1;
  const successor = rollout.members[cursor];
  const isLastOfWave = !successor || successor.wave !== member.wave;
  const grant = canary && grantOf(canary);
  if (grant?.rollout === rollout.id && canary && !isLastOfWave && isHeldUp(canary.work)) {
    const reason = { code: 'passed-over' } as const;
    const passed = await applyEvent(ports, member.id, { type: 'dequeued', rollout: rollout.id, reason });
    return passed?.state === 'awaiting-approval' ? { cursor } : { dueAt: ports.now() + POLL };
  }
  if (canary?.state === 'repairing' || (grant?.expiresAt ?? 0) >= ports.now()) return { dueAt: ports.now() + POLL };
  // Leaving rights out makes another plan.
  const isItsPlan = rollout.without ? run?.by === rollout.by : run?.plan.hash === member.planHash;
  const hasRun = run !== undefined && !run.withdrawn && run.startedAt >= rollout.at && isItsPlan;
  if (hasRun && run.phase === 'applied' && !run.failure && !run.leftovers) return { phase: 'spreading', cursor };
  // It cleared with no repair, so it proves nothing, and the next one goes first.
  if (!canary || (!hasRun && canary.state === 'resolved'))
    return { cursor, phase: isLastOfWave ? 'soaking' : 'canary' };
  const outcome = hasRun ? `ended as ${canary.state}` : `could not start (its incident, ${canary.id}, says why)`;
  return haltedBecause(rollout, `the first repair with one of its plans, in ${canary.cluster}, ${outcome}`);
}

async function spread(ports: ClusterPorts, rollout: Rollout): Changes {
  const { verb, cursor, members, strideAt = 0 } = rollout;
  const last = members[cursor - 1];
  const recent = await recordsOf(ports, members.slice(Math.max(0, cursor - 2 * BATCH_SIZE), cursor));
  const [setback] = verb === 'approve' ? recent.flatMap((each) => setbackOf(each, rollout.at) ?? []) : [];
  if (setback) return haltedBecause(rollout, setback);
  const isCrowded = recent.slice(-BATCH_SIZE).filter(isBusy).length > BATCH_SIZE / 2;
  if (isCrowded && strideAt >= ports.now() - LONGEST_BATCH) return { dueAt: ports.now() + BATCH_POLL };
  const batch = members.slice(cursor, cursor + BATCH_SIZE);
  for (const [at, member] of batch.entries()) {
    if (member.wave !== last?.wave) return { phase: 'soaking', cursor: cursor + at };
    // What one plan did in its canary says nothing of another.
    if (verb === 'approve' && member.planHash !== last?.planHash) return { phase: 'canary', cursor: cursor + at };
    await pass(ports, rollout, member);
  }
  return { cursor: cursor + batch.length, strideAt: ports.now() };
}

async function halt(ports: ClusterPorts, { id, verb, by, members, cursor, stoppedBy }: Rollout): Changes {
  const reason = { code: 'rollout-ended', by, stoppedBy, rollout: id } as const;
  const batch = members.slice(cursor, cursor + BATCH_SIZE);
  if (verb === 'approve')
    for (const member of batch)
      await applyEvent(ports, member.id, { type: 'dequeued', rollout: id, reason, revision: member.revision });
  return { cursor: cursor + batch.length };
}

async function whoWasLeft(ports: CorePorts, members: Member[]): Promise<string | undefined> {
  const left = (await recordsOf(ports, members)).filter((each) => isWaiting(each) && !grantOf(each));
  const clusters = some(left.map(({ cluster }) => cluster));
  return clusters ? `It has ended, but the fault is still there in ${clusters}. Each incident says why.` : undefined;
}

async function step(ports: ClusterPorts, rollout: Rollout): Changes {
  const { verb, phase, cursor, members, setAside } = rollout;
  if (phase === 'starting') return start(ports, rollout);
  const isApproving = verb === 'approve' && isUnderWay(rollout);
  if (isApproving && !(await mayStillApprove(ports, await currentPolicy(ports), rollout, 'own')))
    return haltedBecause(rollout, `the access of ${rollout.by} has ended`);
  const changes = isApproving && (await handlePauses(ports, rollout));
  if (changes) return changes;
  const member = members[cursor];
  if (!member && setAside?.length) return waitForResume(ports, rollout, setAside);
  if (!member && phase === 'halting') return { phase: 'halted', dueAt: undefined };
  if (!member)
    return { phase: 'done', dueAt: undefined, reason: isApproving ? await whoWasLeft(ports, members) : undefined };
  if (phase === 'canary') return tryCanary(ports, rollout, member);
  if (phase === 'soaking') return soak(ports, rollout);
  return (phase === 'spreading' ? spread : halt)(ports, rollout);
}

/** It changes whenever a step does. */
const positionOf = ({ phase, cursor, members }: Rollout): string =>
  [phase, cursor, ...members.map(({ id }) => id)].join();

export async function advanceRollout(ports: ClusterPorts, id: string): Promise<void> {
  const rollout = await rollouts.get(ports, id);
  if (rollout?.dueAt === undefined) return;
  const changes = await step(ports, rollout);
  await rollouts.update(ports, id, (current) => {
    if (!current) return current;
    const going = { ...current, dueAt: dueAgain(current.dueAt, ports.now()) };
    // A stop came during this step, and its walk may have missed the approvals that the step handed out.
    if (current.stoppedBy && isUnderWay(rollout)) return { ...going, ...halting(current, current.reason ?? '') };
    if (positionOf(current) !== positionOf(rollout)) return current;
    const reason = isUnderWay(current) ? undefined : current.reason;
    return { ...going, paused: undefined, needsPerson: undefined, reason, ...changes };
  });
}
