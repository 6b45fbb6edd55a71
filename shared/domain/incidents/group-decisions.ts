import { randomId, some } from '../../util/text';
import type { Caller } from '../access/authorize';
import { authorize } from '../access/authorize';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { whyNotAgain, wouldComplete } from './approvals';
import { type Verb, whyNot, whyNotInGroup } from './decided';
import type { Incident } from './incident';
import { rightsLeftOut } from './partial-approval';
import type { Member, Rollout } from './rollouts';
import { approvalsUnderWay, rollouts, waitingIn } from './rollouts';
import { accessTo, demand } from './visibility';
import { inWaves } from './waves';

interface GroupDecision extends Pick<Rollout, 'without' | 'comment'> {
  verb: Verb;
  /** Each incident that was shown, with the hash of the plan that was shown. All must still hold. */
  plans: Record<string, string | null>;
}

const memberOf = ({ id, plan, revision }: Incident): Member => ({ id, planHash: plan?.hash, revision });

/** Those that nothing is said against. If that is none of them, the first objection is the answer. */
function unopposed(
  incidents: Incident[],
  objectionTo: (incident: Incident) => string | undefined,
  preface = 'Nothing was done.',
): Incident[] {
  const kept = incidents.filter((incident) => !objectionTo(incident));
  if (incidents[0] && kept.length === 0) throw new Problem(409, `${preface} ${objectionTo(incidents[0])}`);
  return kept;
}

async function approvalOf(
  ports: CorePorts,
  caller: Caller,
  group: Incident[],
  chosen: Incident[],
): Promise<Partial<Rollout> & Pick<Rollout, 'members'>> {
  const now = ports.now();
  const underWay = await approvalsUnderWay(ports, chosen[0]?.fingerprint ?? '');
  const keyOf = ({ id, planHash, revision }: Member): string => `${id} ${planHash} ${revision}`;
  const queues = new Map(
    underWay.flatMap((rollout) => waitingIn(rollout).map((member) => [keyOf(member), rollout.id])),
  );
  const taking = unopposed(chosen, (incident) => {
    const queue = queues.get(keyOf(memberOf(incident)));
    return queue
      ? `It is approved already, and waits its turn: fleetmend rollout show ${queue}`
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
  const watched = group
    .filter((each) => !ids.has(each.id) && waveOf(each) < last)
    .map((each) => ({ id: each.id, wave: waveOf(each) }));
  return { members, partial, watched, waves, phase: partial.length > 0 || last > 0 ? 'starting' : 'canary' };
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
  const taking = unopposed(
    chosen,
    whyLeftOut,
    "Nothing was done, because a group's approval never lifts a rejection or an undo.",
  );
  if (decision.without) for (const { plan } of taking) rightsLeftOut(plan, decision.without);
  const leftOut = chosen.filter(whyLeftOut).map(({ id }) => id);
  return startRollout(ports, caller, taking, {
    ...decision,
    leftOut,
    ...(verb === 'approve' && (await approvalOf(ports, caller, group, taking))),
  });
}

export async function startRollout(
  ports: CorePorts,
  caller: Caller,
  incidents: Incident[],
  decision: Partial<Rollout> & Pick<Rollout, 'verb'>,
): Promise<Rollout> {
  const [now, { by, personId, teams }] = [ports.now(), caller];
  const isFleetWide = authorize(caller, 'approve', 'fleet') === 'allowed';
  const rollout: Rollout = {
    id: `${incidents[0]?.fingerprint}-${randomId()}`,
    ...{ by, personId, at: now, phase: 'spreading', cursor: 0, dueAt: now },
    mandate: isFleetWide ? undefined : teams.map(({ name, scope }) => ({ name, scope })),
    members: incidents.map(memberOf),
    ...decision,
  };
  await rollouts.create(ports, rollout.id, rollout);
  return rollout;
}
