import { digest } from '../../../util/text';
import { backoff, HOUR, MINUTE, SECOND } from '../../../util/time';
import { clear, raise, raiseFlood } from '../../alerts/raise';
import type { Incident } from '../../incident/incident';
import { currentPolicy } from '../../policy/stored';
import { type Chat, ChatError, type CorePorts, type NotifyPorts } from '../../ports';
import { spend } from '../../store/allowances';
import { isClosed } from '../../timeline/timeline';
import { withOutcome } from '../outcomes';
import type { Attempt } from '../paced-work';
import { render, textMessage } from './message';
import { accessInChannel } from './teams';
import { alertOf, membersOf, type Thread } from './threads';

/** Slack takes about one message a second in a channel. */
const CHANNEL_SPACING = SECOND;
/** Changes within this time share one edit and one reply. */
const SPACING = 2 * SECOND;
/** After this many refusals that need a person, a message is tried only once an hour. */
const SETUP_ATTEMPTS = 3;
/** Failures in a row, about a minute's worth, after which an outage of Slack is an alert. */
const QUIET_FAILURES = 6;
const NEW_MESSAGES_PER_NAMESPACE = 10;

const hasAlarm = ({ lines }: Thread): boolean => lines.some(({ alarm }) => alarm);

/** Holds a first post back while its namespace has had its share of the hour. An alarm never waits. */
async function mayPost(ports: CorePorts, thread: Thread, { save }: Attempt<Thread>): Promise<boolean> {
  const { cluster, namespace } = thread.origin;
  if (!namespace || thread.isAdmitted || thread.failures > 0 || hasAlarm(thread)) return true;
  const spent = await spend(ports, [{ id: `messages/${cluster}/${namespace}`, perHour: NEW_MESSAGES_PER_NAMESPACE }]);
  if (spent) await raiseFlood(ports, cluster, namespace);
  await save(() => (spent ? { notBefore: ports.now() + 5 * MINUTE } : { isAdmitted: true }));
  return !spent;
}

/** False if it has to wait for its turn. */
async function send(
  ports: NotifyPorts,
  chat: Chat,
  thread: Thread,
  members: Incident[],
  { save, takeTurn }: Attempt<Thread>,
): Promise<boolean> {
  const moved = textMessage(
    `This fault is now ignored, or reported in another channel: fleetmend incident show ${thread.fingerprint}`,
  );
  const policy = await currentPolicy(ports);
  const access = await accessInChannel(ports, policy, thread.channel, members);
  const offers = { pullRequest: Boolean(policy.git?.length), pause: !access, publicUrl: ports.publicUrl };
  const message = members.length > 0 ? render(access ? members.map(access.shown) : members, thread, offers) : moved;
  const shown = digest(message, 20);
  const settled = members.every(isClosed);
  const hasNews = !thread.posted || shown !== thread.shown || thread.lines.length > 0;
  if (hasNews && !(await takeTurn(CHANNEL_SPACING, hasAlarm(thread)))) return false;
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
    const needsAttention = hasAlarm(thread) || (thread.settled === true && !settled);
    await chat.post(posted.channel, textMessage(text), {
      ts: posted.ts,
      broadcast: thread.posted !== undefined && needsAttention,
    });
  }
  await save((current) => ({
    settled,
    lines: current.lines.slice(lines.length),
    overflow: current.overflow - overflow,
    outcomes: withOutcome(current.outcomes, 'delivered', Number(hasNews)),
  }));
  return true;
}

async function afterFailure(
  ports: CorePorts,
  thread: Thread,
  error: ChatError,
  attempt: Attempt<Thread>,
): Promise<void> {
  const { save, holdLine } = attempt;
  const { retryAfterMs } = error;
  if (retryAfterMs !== undefined) {
    await save(({ outcomes }) => ({ outcomes: withOutcome(outcomes, 'limited') }));
    return void (await holdLine(() => retryAfterMs, 'first'));
  }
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
  const pause = refusals >= SETUP_ATTEMPTS ? HOUR : backoff(failures, 5 * MINUTE);
  await save(({ outcomes }) => ({
    failures,
    refusals,
    notBefore: now + pause,
    outcomes: withOutcome(outcomes, 'failed'),
  }));
  if (!isSetup && failures < QUIET_FAILURES) return;
  const next = isSetup
    ? 'Put that right and run "fleetmend slack test", which also sends what was held back.'
    : 'Messages are kept, and are sent when Slack takes them again.';
  await raise(ports, alertOf(thread.channel), {
    summary: `Slack refuses messages for ${thread.channel}.`,
    advice: `${error.message} ${next}`,
  });
}

/** Brings one Slack message up to date, and adds what happened to its thread. */
export async function deliver(ports: NotifyPorts, thread: Thread, attempt: Attempt<Thread>): Promise<void> {
  try {
    const members = await membersOf(ports, thread);
    const { chat } = await ports.slack();
    if (!chat) throw new ChatError('setup', 'Policy names a channel, but no Slack bot token is set.');
    if (!thread.posted && members.length > 0 && !(await mayPost(ports, thread, attempt))) return;
    if ((thread.posted || members.length > 0) && !(await send(ports, chat, thread, members, attempt))) return;
    await attempt.save(({ edition, dueAt }) => ({
      failures: 0,
      refusals: undefined,
      notBefore: ports.now() + SPACING,
      dueAt: edition === thread.edition ? undefined : dueAt,
    }));
    if (thread.failures > 0) await clear(ports, alertOf(thread.channel), 'Slack takes messages again.');
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    await afterFailure(ports, thread, error, attempt);
  }
}
