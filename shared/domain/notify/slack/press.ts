import { createHmac } from 'node:crypto';
import * as z from 'zod';
import { sameSecret, sha256 } from '../../../util/text';
import { HOUR, MINUTE, SECOND } from '../../../util/time';
import { authorize } from '../../access/authorize';
import { callerOfMember } from '../../access/holders';
import { FLEET } from '../../alerts/alert';
import { Problem } from '../../errors';
import { setPaused } from '../../fleet/pauses';
import type { Incident } from '../../incident/incident';
import { queueOf } from '../../incident/parts/consent';
import { whyNotInGroup } from '../../incident/refusals';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts } from '../../ports';
import { groupOf } from '../../queries/incidents';
import { accessTo, NOT_THE_TEAMS } from '../../queries/visibility';
import { collection } from '../../store/collection';
import { describeReason } from '../../timeline/reasons';
import { LABELS, SNOOZE_LENGTHS } from './buttons';
import { carryOut } from './carry-out';
import { offerOf } from './offers';
import { membersAmong } from './threads';

const SIGNATURE_LIFETIME = 5 * MINUTE;

/** Presses that have been acted on. A signature goes stale long before these expire. */
const presses = collection<{ at: number }>('presses', { expiresAt: ({ at }) => at + HOUR });

const valueSchema = z.object({
  version: z.literal(1),
  fingerprint: z.string().regex(/^[a-z0-9]{12}$/),
  channel: z.string().max(100),
  from: z.int(),
  seal: z.string().max(100),
});

export const pressSchema = z.object({
  type: z.literal('block_actions'),
  user: z.object({ id: z.string().regex(/^[A-Z0-9]{2,31}$/) }),
  channel: z.object({ id: z.string().max(100) }).optional(),
  actions: z.tuple([
    z.object({
      action_id: z.enum(Object.keys(LABELS) as (keyof typeof LABELS)[]),
      action_ts: z.string().max(40).optional(),
      value: z.string().max(2000).optional(),
      // A menu has these in place of a value.
      block_id: z.string().max(255).optional(),
      selected_option: z.object({ value: z.enum(Object.keys(SNOOZE_LENGTHS)) }).optional(),
    }),
  ]),
});

type Press = z.infer<typeof pressSchema>;

export function isSignedBySlack(
  secret: string,
  body: Buffer,
  timestamp: string,
  signature: string,
  now: number,
): boolean {
  if (!/^\d{1,12}$/.test(timestamp) || Math.abs(now - Number(timestamp) * SECOND) > SIGNATURE_LIFETIME) return false;
  const expected = createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest('hex');
  return sameSecret(signature, `v0=${expected}`);
}

function buttonOf(value: string): z.infer<typeof valueSchema> {
  try {
    return valueSchema.parse(JSON.parse(value));
  } catch {
    throw new Problem(400, 'This version of fleetmend does not know that button.');
  }
}

/** Acts on a press whose signature is good. Returns what to tell the person, or throws a `Problem` that says why not. */
export async function handlePress(ports: CorePorts, press: Press, signature: string): Promise<string> {
  const [{ action_id: verb, action_ts: pressedAt, block_id: block, value = block ?? '', selected_option: option }] =
    press.actions;
  const user = press.user.id;
  const caller = callerOfMember(await currentPolicy(ports), user);
  if (authorize(caller, 'approve', 'own') !== 'allowed') {
    throw new Problem(
      403,
      `You are not an approver. Your member id, ${user}, must be under slack.approvers in fleetmend's policy, or under your team's.`,
    );
  }
  const { seal, ...scope } = buttonOf(value);
  const once = async (key: string): Promise<void> => {
    if (!(await presses.create(ports, sha256(key), { at: ports.now() })))
      throw new Problem(409, 'That press has been handled already.');
  };
  if (verb === 'pause') {
    if (authorize(caller, 'approve', 'fleet') !== 'allowed')
      throw new Problem(
        403,
        "A pause holds for every team, so it needs an approver for the whole fleet. You can reject or cancel your team's repairs.",
      );
    await once(pressedAt ? `${user}:${pressedAt}` : signature);
    await setPaused(ports, FLEET, true, caller.by);
    return 'Repairs are paused in every cluster. To go on, run "fleetmend resume".';
  }
  const group = await groupOf(ports, scope.fingerprint);
  const [members, access] = [membersAmong(group, scope), await accessTo(ports, caller, group)];
  const isTheirs = (each: Incident): boolean =>
    (verb === 'pull-request' ? access.verdictOnFix(each) : access.verdict(each, 'approve')) === 'allowed';
  const offer = offerOf(verb, members, ports.now());
  const [own, chosen] = [members.filter(isTheirs), offer.incidents.filter(isTheirs)];
  if (caller.scopes.length === 0 && (own.length === 0 || (chosen.length === 0 && offer.incidents.length > 0)))
    throw new Problem(403, `This is not your team's to decide. ${NOT_THE_TEAMS}`);
  if (chosen.length === 0 && verb === 'approve') {
    const queued = own.map(queueOf).find(Boolean);
    const objection =
      own.map((member) => whyNotInGroup(verb, member)).find(Boolean) ?? (queued && describeReason(queued.reason));
    if (objection) throw new Problem(409, objection);
  }
  if (offer.seal !== seal || chosen.length === 0) {
    throw new Problem(
      409,
      'The incidents have changed since that message was last updated. Press again once it is up to date, or use "fleetmend incident".',
    );
  }
  await once(signature);
  return carryOut(ports, caller, verb, { group, own, chosen }, option?.value);
}
