import { createHmac } from 'node:crypto';
import * as z from 'zod';
import { counted, sameSecret, sha256 } from '../../../util/text';
import { HOUR, MINUTE, SECOND } from '../../../util/time';
import { FLEET } from '../../alerts/alert';
import { Problem } from '../../errors';
import { pauseIn, setPaused } from '../../fleet/pauses';
import { VERBS, whyNotInGroup, whyStillRunning } from '../../incidents/decided';
import { decideGroup, startRollout } from '../../incidents/rollouts';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts } from '../../ports';
import { collection } from '../../store/collection';
import { offerOf, pullRequestOfferOf } from './message';
import { membersOf } from './threads';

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
      action_id: z.enum([...VERBS, 'pull-request', 'pause']),
      action_ts: z.string().max(40).optional(),
      value: z.string().max(2000),
    }),
  ]),
});

export type Press = z.infer<typeof pressSchema>;

export function isSignedBySlack(
  secret: string,
  body: Buffer,
  timestamp: string,
  signature: string,
  now: number,
): boolean {
  if (!/^\d{1,12}$/.test(timestamp) || Math.abs(now - Number(timestamp) * SECOND) > SIGNATURE_LIFETIME) return false;
  return sameSecret(
    signature,
    `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest('hex')}`,
  );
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
  const [{ action_id: verb, action_ts: pressedAt, value }] = press.actions;
  const user = press.user.id;
  if (!(await currentPolicy(ports)).slack.approvers.includes(user)) {
    throw new Problem(
      403,
      `You are not an approver. Your member id, ${user}, must be under slack.approvers in fleetmend's policy.`,
    );
  }
  const { seal, ...scope } = buttonOf(value);
  const once = async (key: string): Promise<void> => {
    if (!(await presses.create(ports, sha256(key), { at: ports.now() })))
      throw new Problem(409, 'That press has been handled already.');
  };
  const by = `slack:${user}`;
  if (verb === 'pause') {
    await once(pressedAt ? `${user}:${pressedAt}` : signature);
    await setPaused(ports, FLEET, true, by);
    return 'Repairs are paused in every cluster. To go on, run "fleetmend resume".';
  }
  const members = await membersOf(ports, scope);
  const offer = verb === 'pull-request' ? pullRequestOfferOf(members) : offerOf(verb, members);
  if (offer.incidents.length === 0 && verb !== 'pull-request') {
    const rejection = members.map((member) => whyNotInGroup(verb, member)).find(Boolean);
    if (rejection) throw new Problem(409, rejection);
  }
  if (offer.seal !== seal || offer.incidents.length === 0) {
    throw new Problem(
      409,
      'The incidents have changed since that message was last updated. Press again once it is up to date, or use "fleetmend incident".',
    );
  }
  await once(signature);
  if (verb === 'pull-request') {
    await startRollout(ports, offer.incidents, { verb, by });
    return `A pull request is being opened for ${counted(offer.incidents.length, 'cluster')}. Its link will follow in the thread.`;
  }
  const plans = Object.fromEntries(offer.incidents.map(({ id, plan }) => [id, plan?.hash ?? null]));
  await decideGroup(ports, offer.incidents, { verb, by, plans });
  const first =
    verb === 'approve' && offer.incidents.length > 1
      ? ' For each plan, one is repaired and checked before the rest.'
      : '';
  const pause =
    verb === 'approve' &&
    (await pauseIn(ports, offer.incidents.length > 1 ? FLEET : (offer.incidents[0]?.cluster ?? FLEET)));
  const paused = pause ? ` ${pause} It will run on resume, if that is within the hour.` : '';
  const recorded = `Your "${verb}" is recorded for ${counted(offer.incidents.length, 'cluster')}.${first}${paused}`;
  return [recorded, whyStillRunning(verb, members)].join(' ').trim();
}
