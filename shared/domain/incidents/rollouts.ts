import { randomId, some } from '../../util/text';
import { DAY, iso, SECOND } from '../../util/time';
import { Problem } from '../errors';
import { pauses } from '../fleet/pauses';
import type { ClusterPorts, CorePorts } from '../ports';
import { collection } from '../store/collection';
import { noted } from '../store/timeline';
import { dueAgain } from '../store/wake-ups';
import { type Verb, whyNot, whyNotInGroup } from './decided';
import { askForPullRequest, decideIncident } from './decisions';
import { type Incident, incidents, isBusy } from './incident';
import { rightsLeftOut } from './partial-approval';
import { transition } from './transition';

export const MAX_GROUP = 2000;
const POLL = 5 * SECOND;
/** How many are decided in one pass. The next waits for most of them, so that a group never crowds out other work. */
const STRIDE = 50;
const STRIDE_POLL = SECOND / 5;
const LONGEST_STRIDE = 5 * SECOND;

interface Member {
  id: string;
  planHash?: string;
  revision: number;
}

/** One decision over incidents of one fingerprint. */
export interface Rollout {
  id: string;
  verb: Verb | 'pull-request';
  by: string;
  at: number;
  members: Member[];
  /** The rights that an approval leaves out of each plan. */
  without?: string[];
  /** `canary`: one cluster is repaired before the others that have its plan. `spreading` and `halting` work through the rest. */
  phase: 'canary' | 'spreading' | 'halting' | 'done' | 'halted';
  /** The canary, or the next member to handle. */
  cursor: number;
  /** Why it halted, or waits. */
  reason?: string;
  /** Set while its canary waits for a pause to end. */
  paused?: boolean;
  /** The incidents that were named, and that only a decision of their own can approve. */
  leftOut?: string[];
  /** When the last stride of members was handed its decision. */
  strideAt?: number;
  dueAt?: number;
}

export const rollouts = collection<Rollout>('rollouts', {
  due: ({ dueAt }) => ({ remediate: dueAt }),
  expiresAt: ({ at, dueAt }) => (dueAt ? undefined : at + 30 * DAY),
});

/** `plans` maps each incident that was shown to the hash of the plan that was shown. All must still hold. */
export async function decideGroup(
  ports: CorePorts,
  group: Incident[],
  { verb, by, plans, without }: Pick<Rollout, 'by' | 'without'> & { verb: Verb; plans: Record<string, string | null> },
): Promise<Rollout> {
  const chosen = group.filter(({ id, plan }) => plans[id] === (plan?.hash ?? null));
  const eligible = new Set(chosen.filter((incident) => !whyNot(verb, incident)).map(({ id }) => id));
  const stale = Object.keys(plans).filter((id) => !eligible.has(id));
  if (stale.length > 0)
    throw new Problem(
      409,
      `Nothing was done: ${some(stale)} changed, or cannot take "${verb}". Look at the group again.`,
    );
  const leftOut = chosen.filter((incident) => whyNotInGroup(verb, incident));
  if (leftOut[0] && leftOut.length === chosen.length)
    throw new Problem(
      409,
      `Nothing was done, because a group's approval never lifts a rejection or an undo. ${whyNotInGroup(verb, leftOut[0])}`,
    );
  const taking = chosen.filter((incident) => !whyNotInGroup(verb, incident));
  if (without) for (const { plan } of taking) rightsLeftOut(plan, without);
  const hashes = [...new Set(taking.map(({ plan }) => plan?.hash))];
  const byPlan = taking.sort((a, b) => hashes.indexOf(a.plan?.hash) - hashes.indexOf(b.plan?.hash));
  return startRollout(ports, byPlan, { verb, by, without, leftOut: leftOut.map(({ id }) => id) });
}

export async function startRollout(
  ports: CorePorts,
  members: Incident[],
  decision: Pick<Rollout, 'verb' | 'by' | 'without' | 'leftOut'>,
): Promise<Rollout> {
  const now = ports.now();
  const rollout: Rollout = {
    id: randomId(),
    ...decision,
    at: now,
    members: members.map(({ id, plan, revision }) => ({ id, planHash: plan?.hash, revision })),
    phase: decision.verb === 'approve' ? 'canary' : 'spreading',
    cursor: 0,
    dueAt: now,
  };
  await rollouts.create(ports, rollout.id, rollout);
  return rollout;
}

/** Nobody waits for the answer, so a refusal goes in the incident's history. */
async function passPullRequest(ports: CorePorts, id: string, by: string): Promise<void> {
  await askForPullRequest(ports, id, by).catch(async (error) => {
    if (!(error instanceof Problem)) throw error;
    await incidents.update(
      ports,
      id,
      (current) => current && noted(current, error.message, ports.now(), { notifyLevel: 'reply' }),
    );
  });
}

/** A member that has moved on since the decision refuses it, which also makes a repeated pass harmless. */
async function pass(
  ports: ClusterPorts,
  { id: rollout, verb, by, at, phase, without }: Rollout,
  { id, planHash, revision }: Member,
): Promise<void> {
  if (verb === 'pull-request') return passPullRequest(ports, id, by);
  // A cancel is meant for whatever the run has come to.
  const shown = verb === 'cancel' ? {} : { planHash, revision, without };
  await decideIncident(ports, id, { verb, by, at, rollout, isCanary: phase === 'canary', ...shown }).catch((error) => {
    if (!(error instanceof Problem)) throw error;
  });
}

async function tryCanary(ports: ClusterPorts, rollout: Rollout, member: Member): Promise<Partial<Rollout>> {
  await pass(ports, rollout, member);
  const canary = await incidents.get(ports, member.id);
  const run = canary?.runs.at(-1);
  const cursor = rollout.cursor + 1;
  if (
    canary?.approval &&
    cursor < rollout.members.length &&
    (canary.errors > 0 || canary.postponed || (await pauses.get(ports, canary.cluster)))
  ) {
    const reason = 'Its cluster was paused or not answering, so the group went on without it. Approve it again.';
    const passed = await incidents.update(
      ports,
      member.id,
      (current) => current && transition(current, { type: 'withdrawn', reason }, ports.now()),
    );
    if (passed?.state === 'awaiting-approval') return { cursor };
    return { dueAt: ports.now() + POLL };
  }
  if (canary?.state === 'repairing' || canary?.approval) {
    const isOverdue = canary.approval !== undefined && canary.approval.expiresAt < ports.now();
    const waiting = canary.paused && {
      paused: true,
      reason: 'Repairs are paused. The group goes on when they are resumed.',
    };
    if (!isOverdue) return { dueAt: ports.now() + POLL, ...waiting };
  }
  // Leaving rights out makes another plan.
  const isItsPlan = rollout.without ? run?.by === rollout.by : run?.plan.hash === member.planHash;
  const hasRun = run !== undefined && !run.withdrawn && run.startedAt >= rollout.at && isItsPlan;
  if (hasRun && run.phase === 'applied' && !run.failure && !run.leftovers) return { phase: 'spreading', cursor };
  // It cleared with no repair, so it proves nothing, and the next one goes first.
  if (!canary || (!hasRun && canary.state === 'resolved')) return { cursor };
  const reason = `The group approved at ${iso(rollout.at)} was halted, because the first repair with one of its plans, in ${canary.cluster}, ended as ${canary.state}.`;
  return { phase: 'halting', cursor, reason };
}

async function isLastStrideBusy(ports: ClusterPorts, { members, cursor, strideAt = 0 }: Rollout): Promise<boolean> {
  if (strideAt < ports.now() - LONGEST_STRIDE) return false;
  const last = await incidents.getMany(
    ports,
    members.slice(Math.max(0, cursor - STRIDE), cursor).map(({ id }) => id),
  );
  return [...last.values()].filter(({ record }) => record && isBusy(record)).length > STRIDE / 2;
}

async function step(ports: ClusterPorts, rollout: Rollout): Promise<Partial<Rollout>> {
  const { phase, cursor, members, reason = '' } = rollout;
  const rest = members.slice(cursor, cursor + STRIDE);
  if (!rest[0]) return { phase: phase === 'halting' ? 'halted' : 'done', dueAt: undefined };
  if (phase === 'canary') return tryCanary(ports, rollout, rest[0]);
  if (await isLastStrideBusy(ports, rollout)) return { dueAt: ports.now() + STRIDE_POLL };
  // What one plan did in its canary says nothing of another.
  const isUntried = ({ planHash }: Member): boolean =>
    phase === 'spreading' && rollout.verb === 'approve' && planHash !== members[cursor - 1]?.planHash;
  for (const [at, member] of rest.entries()) {
    if (isUntried(member)) return { phase: 'canary', cursor: cursor + at };
    if (phase === 'spreading') await pass(ports, rollout, member);
    else {
      await incidents.update(ports, member.id, (current) =>
        current?.revision === member.revision
          ? transition(current, { type: 'remarked', remark: reason }, ports.now())
          : current,
      );
    }
  }
  return { cursor: cursor + rest.length, strideAt: ports.now() };
}

export async function advanceRollout(ports: ClusterPorts, id: string): Promise<void> {
  const rollout = await rollouts.get(ports, id);
  if (rollout?.dueAt === undefined) return;
  const changes = await step(ports, rollout);
  await rollouts.update(ports, id, (current) =>
    current?.cursor === rollout.cursor && current.phase === rollout.phase
      ? {
          ...current,
          dueAt: dueAgain(current.dueAt, ports.now()),
          paused: undefined,
          reason: current.paused ? undefined : current.reason,
          ...changes,
        }
      : current,
  );
}

/** Saves a rollout the wait for its next poll. */
export async function wakeRollout(ports: CorePorts, id: string): Promise<void> {
  await ports.bus.wake([{ version: 1, worker: 'remediate', collection: rollouts.name, id }]);
}
