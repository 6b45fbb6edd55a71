import { randomId, some } from '../../util/text';
import { actorOf, type Caller, decidesOnlyForTeams } from '../access/authorize';
import { Problem } from '../errors';
import { whyNotAgain, wouldComplete } from '../incident/approvals';
import type { Incident } from '../incident/incident';
import { rightsLeftOut } from '../incident/partial-approval';
import { partialApprovalsAt, queueOf } from '../incident/parts/consent';
import { type Verb, whyNot, whyNotInGroup } from '../incident/refusals';
import { rejectedRightsOf } from '../incident/rejections';
import type { CorePorts } from '../ports';
import { accessTo, demand, visibleAmong } from '../queries/visibility';
import { approvalsUnderWay, type Member, type Rollout, rollouts, waitingIn } from './rollouts';
import { inWaves, rolloutsAhead, troubleOf } from './waves';

interface GroupDecision extends Pick<Rollout, 'without' | 'comment' | 'force'> {
  verb: Verb;
  /** Each incident that was shown, with the hash of the plan that was shown. All must still hold. */
  plans: Record<string, string | null>;
}

const memberOf = ({ id, plan, revision }: Incident): Member => ({ id, planHash: plan?.hash, revision });

/** The incidents to which there is no objection. If none is left, it throws the first objection. */
function unopposed(
  incidents: Incident[],
  objectionTo: (incident: Incident) => string | undefined,
  preface = 'Nothing was done.',
): Incident[] {
  const kept = incidents.filter((incident) => !objectionTo(incident));
  if (incidents[0] && kept.length === 0) throw new Problem(409, `${preface} ${objectionTo(incidents[0])}`);
  return kept;
}

/** The incidents outside a decision that its waves must still wait for. It throws if one of them has gone wrong already. */
async function watchedBy(
  ports: CorePorts,
  caller: Caller,
  others: (Incident & { wave: number })[],
  queued: Set<string>,
): Promise<Rollout['watched']> {
  const troubled = others.find(troubleOf);
  if (troubled) {
    const [isVisible] = await visibleAmong(ports, caller, [troubled]);
    throw new Problem(
      409,
      `Nothing was done, because ${isVisible ? troubleOf(troubled) : 'its repair did not go well in another cluster'}, which is in an earlier wave. Put that right first, or approve with --force.`,
    );
  }
  const isApproved = (each: Incident): boolean =>
    queued.has(each.id) || each.consent.is === 'granted' || partialApprovalsAt(each, ports.now()).length > 0;
  return others.map((each) => ({ id: each.id, wave: each.wave, isApproved: isApproved(each) || undefined }));
}

async function approvalOf(
  ports: CorePorts,
  caller: Caller,
  group: Incident[],
  chosen: Incident[],
  rejected: Incident[],
  force?: boolean,
): Promise<Partial<Rollout>> {
  const now = ports.now();
  const underWay = await approvalsUnderWay(ports, chosen[0]?.fingerprint ?? '');
  const turnsIn = (rollout: Rollout) =>
    [...waitingIn(rollout), ...(rollout.setAside ?? [])].map((member) => ({ ...member, rollout: rollout.id }));
  const turns = new Map(underWay.flatMap(turnsIn).map((turn) => [turn.id, turn]));
  const taking = unopposed(chosen, (incident) => {
    const turn = turns.get(incident.id);
    const isQueued =
      turn && turn.planHash === incident.plan?.hash && (turn.revision === incident.revision || queueOf(incident));
    return isQueued
      ? `It is approved already, and waits its turn: fleetmend rollout show ${turn.rollout}`
      : whyNotAgain(incident, caller, now);
  });
  const isRunnable = (incident: Incident): boolean => wouldComplete(incident, caller, now);
  const { waves, waveOf } = await inWaves(ports, group);
  const hashes = [...new Set(taking.map(({ plan }) => plan?.hash))];
  const members = taking
    .filter(isRunnable)
    .map((incident) => ({ ...memberOf(incident), wave: waveOf(incident) || undefined }))
    .sort((a, b) => (a.wave ?? 0) - (b.wave ?? 0) || hashes.indexOf(a.planHash) - hashes.indexOf(b.planHash));
  const partial = taking.filter((incident) => !isRunnable(incident)).map(memberOf);
  const [ids, last] = [new Set(members.map(({ id }) => id)), members.at(-1)?.wave ?? 0];
  const lost = rejected.find((each) => waveOf(each) < last && !members.some(({ wave = 0 }) => wave === waveOf(each)));
  if (lost && !force)
    throw new Problem(
      409,
      `Nothing was done, because the later waves would not be tried first in ${lost.cluster}. ${whyNotInGroup('approve', lost)} To go on without it, leave that cluster out.`,
    );
  const others = force
    ? []
    : group.map((each) => ({ ...each, wave: waveOf(each) })).filter(({ id, wave }) => wave < last && !ids.has(id));
  return {
    ...{ members, partial, waves },
    watched: await watchedBy(ports, caller, others, new Set([...turns.keys(), ...partial.map(({ id }) => id)])),
    behind: force ? [] : rolloutsAhead(underWay, last),
    phase: partial.length > 0 || last > 0 ? 'starting' : 'canary',
  };
}

/** `group` is all of the fault's incidents, those that the caller cannot see too, because their waves still count. */
export async function decideGroup(
  ports: CorePorts,
  caller: Caller,
  group: Incident[],
  { plans, ...decision }: GroupDecision,
): Promise<Rollout> {
  const { verb } = decision;
  const access = await accessTo(ports, caller, group);
  const named = group.filter((each) => Object.hasOwn(plans, each.id) && access.verdict(each, 'read') === 'allowed');
  for (const incident of named) demand(access.verdict(incident, 'approve'), incident.id);
  const chosen = named.filter((each) => plans[each.id] === (each.plan?.hash ?? null) && !whyNot(verb, each));
  const eligible = new Set(chosen.map(({ id }) => id));
  const stale = Object.keys(plans).filter((id) => !eligible.has(id));
  if (stale.length > 0)
    throw new Problem(
      409,
      `Nothing was done: ${some(stale)} changed, or cannot take "${verb}". Look at the group again.`,
    );
  const whyLeftOut = (incident: Incident): string | undefined => whyNotInGroup(verb, incident);
  const preface = "Nothing was done, because a group's approval never lifts a rejection or an undo.";
  const taking = unopposed(chosen, whyLeftOut, preface);
  if (decision.without) for (const each of taking) rightsLeftOut(each.plan, decision.without, rejectedRightsOf(each));
  const leftOut = chosen.filter(whyLeftOut);
  return startRollout(ports, caller, taking, {
    ...decision,
    leftOut: leftOut.map(({ id }) => id),
    ...(verb === 'approve' && (await approvalOf(ports, caller, group, taking, leftOut, decision.force))),
  });
}

export async function startRollout(
  ports: CorePorts,
  caller: Caller,
  incidents: Incident[],
  decision: Partial<Rollout> & Pick<Rollout, 'verb'>,
): Promise<Rollout> {
  const [now, { teams }] = [ports.now(), caller];
  const rollout: Rollout = {
    id: `${incidents[0]?.fingerprint}-${randomId()}`,
    ...actorOf(caller),
    ...{ at: now, phase: 'spreading', cursor: 0, dueAt: now },
    mandate: decidesOnlyForTeams(caller) ? teams.map(({ name, scope }) => ({ name, scope })) : undefined,
    members: incidents.map(memberOf),
    ...decision,
  };
  await rollouts.create(ports, rollout.id, rollout);
  return rollout;
}
