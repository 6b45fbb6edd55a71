import { collect } from '../../engine/kube';
import { quoted } from '../../util/text';
import { DAY, MINUTE, SECOND } from '../../util/time';
import type { Actor, Mandate } from '../access/authorize';
import { Problem } from '../errors';
import type { Incident } from '../incident/incident';
import type { Verb } from '../incident/refusals';
import { incidents } from '../incident/stored';
import { requestRecheck } from '../policy/recheck-requests';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { dueAgain } from '../store/wake-ups';
import { audit, faultOf } from '../timeline/audit';

export const MAX_GROUP = 2000;
/** How many are decided in one step. The next waits for most of them, so that a group never crowds out other work. */
export const BATCH_SIZE = 50;
export const POLL = 5 * SECOND;
const LONGEST_POLL = 5 * MINUTE;

/**
 * `starting` records the decision in the members that must wait. `soaking` holds a wave back until the earlier ones have held.
 * `canary` repairs one cluster before the others of its wave that have its plan. `spreading` and `halting` work through the rest.
 */
export const PHASES = ['starting', 'soaking', 'canary', 'spreading', 'halting', 'done', 'halted'] as const;

export interface Member {
  id: string;
  planHash?: string;
  revision: number;
  /** Its place among the rollout's waves. Unset for the first. */
  wave?: number;
}

export interface Wave {
  name: string;
  soakMs: number;
}

/** One decision over incidents of one fingerprint. */
export interface Rollout extends Actor {
  /** The fingerprint comes first, so that one range of the store holds a fault's rollouts. */
  id: string;
  verb: Verb | 'pull-request' | 'snooze' | 'unsnooze' | 'recheck';
  /** For a snooze, when it ends. */
  until?: number;
  at: number;
  comment?: string;
  /** Set for a team's decision, which reaches only what the team still owns when each turn comes. */
  mandate?: Mandate;
  /** In the order of their turns. */
  members: Member[];
  /** Members whose cluster is paused. They are not among `members` until it is resumed. */
  setAside?: Member[];
  /** Those that need another person's approval too. They are given this one, and no turn. */
  partial?: Member[];
  /** Other incidents of the fault, in earlier waves. Their repairs must hold too, and those that were approved must come first. */
  watched?: (Pick<Member, 'id' | 'wave'> & { isApproved?: boolean })[];
  /** Other rollouts that it has had to wait for. It halts with them. */
  behind?: string[];
  /** Set if it was told not to wait for any other incident or rollout. */
  force?: boolean;
  /** As policy had them when the decision was made. */
  waves?: Wave[];
  /** The rights that an approval leaves out of each plan. */
  without?: string[];
  phase: (typeof PHASES)[number];
  /** The canary, or the next member to handle. */
  cursor: number;
  /** Why it halted, or waits. */
  reason?: string;
  /** Set while it waits for a pause to end. */
  paused?: boolean;
  /** Set while it waits for a second approval in an earlier wave. */
  needsPerson?: boolean;
  stoppedBy?: string;
  /** The incidents that were named, and that only a decision of their own can approve. */
  leftOut?: string[];
  /** When the last batch of members was handed its decision. */
  strideAt?: number;
  /** When the present wave began, if that was after the decision. */
  turnAt?: number;
  soakEndsAt?: number;
  dueAt?: number;
}

export const rollouts = collection<Rollout>('rollouts', {
  due: ({ dueAt }) => ({ remediate: dueAt }),
  expiresAt: ({ at, turnAt = at, dueAt }) => (dueAt ? undefined : turnAt + 30 * DAY),
});

/** Whether it may still hand its decision to anyone. */
export const isUnderWay = ({ phase }: Pick<Rollout, 'phase'>): boolean =>
  !['halting', 'halted', 'done'].includes(phase);

/** The longer it has waited, the less often it looks. */
export const slowPoll = ({ at, turnAt = at }: Rollout, now: number): number =>
  now + Math.min(LONGEST_POLL, Math.max(POLL, Math.round((now - turnAt) / 10)));

export const byWave = (members: Member[]): Member[] => members.toSorted((a, b) => (a.wave ?? 0) - (b.wave ?? 0));

/** All that get a turn, whether they have had it or not. */
export const turnsOf = ({ members, setAside = [] }: Rollout): Member[] => byWave([...members, ...setAside]);

/** Also those that need another person's approval, and so get no turn. */
export const membersOf = (rollout: Rollout): Member[] => [...turnsOf(rollout), ...(rollout.partial ?? [])];

export async function recordsOf(ports: CorePorts, members: Pick<Member, 'id'>[]): Promise<Incident[]> {
  const ids = members.map(({ id }) => id);
  const loaded = await incidents.getMany(ports, ids);
  return ids.flatMap((id) => loaded.get(id)?.record ?? []);
}

/** The members whose turn has not passed, apart from those that are set aside. */
export const waitingIn = ({ phase, members, cursor }: Rollout): Member[] =>
  phase === 'starting' ? members : members.slice(cursor);

export const approvalsUnderWay = (ports: CorePorts, fingerprint?: string): Promise<Rollout[]> =>
  collect(rollouts.all(ports, fingerprint), (each) => each.verb === 'approve' && isUnderWay(each));

/** Every member is gone through again, because one that has had its turn may hold an approval that it has not used. */
export const halting = (rollout: Rollout, reason: string): Partial<Rollout> => ({
  members: turnsOf(rollout),
  setAside: undefined,
  phase: 'halting',
  cursor: 0,
  reason,
  paused: undefined,
  soakEndsAt: undefined,
});

/** Repairs that have begun go on, and those that are done stay. */
export async function stopRollout(ports: CorePorts, id: string, by: string, comment?: string): Promise<Rollout> {
  const stopped = await rollouts.update(ports, id, (current) => {
    if (!current || !isUnderWay(current))
      throw new Problem(
        409,
        `The rollout ${id} has ended already. To stop a repair that it began, cancel that incident.`,
      );
    const reason = `It was stopped by ${by}.${quoted(comment)}`;
    return { ...current, ...halting(current, reason), stoppedBy: by, dueAt: dueAgain(current.dueAt, ports.now()) };
  });
  const [member] = await recordsOf(ports, membersOf(stopped).slice(0, 1));
  await audit(ports, { action: 'stop-rollout', by, detail: id, reason: comment, fault: member && faultOf(member) });
  return stopped;
}

/** For when someone's access is ended: what they approved for later is not carried out. */
export async function voidApprovalsOf(ports: CorePorts, approver: string, by: string): Promise<void> {
  // A run checks its approvers before it writes. This brings what people are shown up to date.
  await requestRecheck(ports, undefined, { onlyApproved: true });
  const theirs = (await approvalsUnderWay(ports)).filter((each) => each.by.toLowerCase() === approver.toLowerCase());
  for (const { id } of theirs)
    await stopRollout(ports, id, by, `The access of ${approver} was ended`).catch((error) => {
      if (!(error instanceof Problem)) throw error;
    });
}
