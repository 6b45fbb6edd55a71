import { digest } from '../../../util/text';
import { backoff, HOUR, MINUTE, SECOND } from '../../../util/time';
import { FLEET } from '../../alerts/alert';
import { clear, raise, raiseFlood } from '../../alerts/raise';
import type { Incident } from '../../incidents/incident';
import { currentPolicy } from '../../policy/stored';
import { type Chat, ChatError, type CorePorts, type NotifyPorts } from '../../ports';
import { spend } from '../../store/allowances';
import { isClosed } from '../../store/timeline';
import { render, textMessage } from './message';
import { accessInChannel } from './teams';
import { membersOf, type Thread, threads } from './threads';

/** Longer than the three calls of a delivery can take. */
const CLAIM = 25 * SECOND;
/** Changes within this time share one edit and one reply. */
const SPACING = 2 * SECOND;
/** After this many refusals that need a person, a message is tried only once an hour. */
const SETUP_ATTEMPTS = 3;
/** Failures in a row, about a minute's worth, after which an outage of Slack is an alert. */
const QUIET_FAILURES = 6;
export const NEW_MESSAGES_PER_NAMESPACE = 10;

type Save = (change: (thread: Thread) => Partial<Thread>) => Promise<unknown>;

/** Holds a first post back while its namespace has had its share of the hour. An alarm never waits. */
async function mayPost(
  ports: CorePorts,
  { origin: { cluster, namespace }, failures, lines }: Thread,
): Promise<boolean> {
  if (!namespace || failures > 0 || lines.some(({ alarm }) => alarm)) return true;
  const spent = await spend(ports, [{ id: `messages/${cluster}/${namespace}`, perHour: NEW_MESSAGES_PER_NAMESPACE }]);
  if (spent) await raiseFlood(ports, cluster, namespace);
  return !spent;
}

async function send(ports: NotifyPorts, chat: Chat, thread: Thread, members: Incident[], save: Save): Promise<void> {
  const moved = textMessage(
    `This fault is now ignored, or reported in another channel: fleetmend incident show ${thread.fingerprint}`,
  );
  const policy = await currentPolicy(ports);
  const access = await accessInChannel(ports, policy, thread.channel, members);
  const offers = { pullRequest: Boolean(policy.git?.length), pause: !access, publicUrl: ports.publicUrl };
  const message = members.length > 0 ? render(access ? members.map(access.shown) : members, thread, offers) : moved;
  const shown = digest(message, 20);
  const settled = members.every(isClosed);
  let { posted } = thread;
  if (!posted) posted = await chat.post(thread.channel, message);
  else if (shown !== thread.shown) await chat.update(posted, message);
  await save(() => ({ posted, shown }));

  const { lines, overflow } = thread;
  // A first message that has only one line of history has said it already.
  if (lines.length > (thread.posted ? 0 : 1)) {
    const ordered = [...lines.filter(({ alarm }) => alarm), ...lines.filter(({ alarm }) => !alarm)];
    const text = [...ordered.map((line) => line.text), ...(overflow > 0 ? [`and ${overflow} more changes`] : [])].join(
      '\n',
    );
    const needsAttention = lines.some(({ alarm }) => alarm) || (thread.settled === true && !settled);
    await chat.post(posted.channel, textMessage(text), {
      ts: posted.ts,
      broadcast: thread.posted !== undefined && needsAttention,
    });
  }
  await save((current) => ({
    settled,
    lines: current.lines.slice(lines.length),
    overflow: current.overflow - overflow,
  }));
}

async function afterFailure(ports: CorePorts, thread: Thread, error: ChatError, save: Save): Promise<void> {
  const now = ports.now();
  const failures = thread.failures + 1;
  if (error.kind === 'deleted')
    return void (await save(() => ({ posted: undefined, failures, notBefore: now + backoff(failures, 5 * MINUTE) })));
  ports.log.count('SlackErrors', 1);
  ports.log.error('Slack did not take a message', {
    fingerprint: thread.fingerprint,
    channel: thread.channel,
    error: error.message,
  });
  const isSetup = error.kind === 'setup';
  const refusals = isSetup ? (thread.refusals ?? 0) + 1 : 0;
  const pause = refusals >= SETUP_ATTEMPTS ? HOUR : (error.retryAfterMs ?? backoff(failures, 5 * MINUTE));
  await save(() => ({ failures, refusals, notBefore: now + pause }));
  if (!isSetup && (failures < QUIET_FAILURES || error.retryAfterMs !== undefined)) return;
  const next = isSetup
    ? 'Put that right and run "fleetmend slack test", which also sends what was held back.'
    : 'Messages are kept, and are sent when Slack takes them again.';
  await raise(
    ports,
    { name: 'slack', cluster: FLEET, variant: thread.channel },
    { summary: `Slack refuses messages for ${thread.channel}.`, advice: `${error.message} ${next}` },
  );
}

/** Brings one Slack message up to date, and adds what happened to its thread. */
export async function deliver(ports: NotifyPorts, id: string): Promise<void> {
  let isClaimed = false;
  const thread = await threads.update(ports, id, (current) => {
    isClaimed = current?.dueAt !== undefined && Math.max(current.dueAt, current.notBefore) <= ports.now();
    return current && isClaimed ? { ...current, notBefore: ports.now() + CLAIM } : current;
  });
  if (!thread || !isClaimed) return;
  const save: Save = (change) => threads.update(ports, id, (current) => current && { ...current, ...change(current) });

  try {
    const members = await membersOf(ports, thread);
    const { chat } = await ports.slack();
    if (!chat) throw new ChatError('setup', 'Policy names a channel, but no Slack bot token is set.');
    if (!thread.posted && members.length > 0 && !(await mayPost(ports, thread))) {
      return void (await save(() => ({ notBefore: ports.now() + 5 * MINUTE })));
    }
    if (thread.posted || members.length > 0) await send(ports, chat, thread, members, save);
    await save(({ edition, dueAt }) => ({
      failures: 0,
      refusals: undefined,
      notBefore: ports.now() + SPACING,
      dueAt: edition === thread.edition ? undefined : dueAt,
    }));
    if (thread.failures > 0)
      await clear(ports, { name: 'slack', cluster: FLEET, variant: thread.channel }, 'Slack takes messages again.');
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    await afterFailure(ports, thread, error, save);
  }
}
