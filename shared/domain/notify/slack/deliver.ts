import { digest } from '../../../util/text';
import { backoff, MINUTE, SECOND } from '../../../util/time';
import { countFailure, endFailures, type Patience, pauseAfter } from '../../alerts/failed-delivery';
import { raiseFlood } from '../../alerts/raise';
import { DeliveryError } from '../../errors';
import { clusters } from '../../fleet/clusters';
import type { Incident } from '../../incident/incident';
import { isSnoozed } from '../../incident/transitions/on-snooze';
import { currentPolicy } from '../../policy/stored';
import type { Chat, ChatMessage, CorePorts, NotifyPorts } from '../../ports';
import { spend } from '../../store/allowances';
import { isClosed } from '../../timeline/timeline';
import { withOutcome } from '../outcomes';
import type { Attempt } from '../paced-work';
import { textMessage } from './blocks';
import { render } from './message';
import { accessInChannel } from './teams';
import { alertOf, membersOf, type Thread } from './threads';

/** Slack takes about one message a second in a channel. */
const CHANNEL_SPACING = SECOND;
/** Changes within this time share one edit and one reply. */
const SPACING = 2 * SECOND;
/** Six failures in a row take about a minute. */
const PATIENCE: Patience = {
  pauseMs: { first: SECOND, longest: 5 * MINUTE },
  hourlyAfter: 3,
  alertAfter: { failures: 6 },
};
const NEW_MESSAGES_PER_NAMESPACE = 10;

const hasAlarm = ({ lines }: Thread): boolean => lines.some(({ alarm }) => alarm);

/** Holds a first post back while its namespace has had its share of the hour. An alarm never waits. */
async function mayPost(ports: CorePorts, thread: Thread, { save, finish }: Attempt<Thread>): Promise<boolean> {
  const { cluster, namespace } = thread.origin;
  if (!namespace || thread.isAdmitted || thread.failures > 0 || hasAlarm(thread)) return true;
  const spent = await spend(ports, [{ id: `messages/${cluster}/${namespace}`, perHour: NEW_MESSAGES_PER_NAMESPACE }]);
  if (spent) await raiseFlood(ports, cluster, namespace);
  await (spent ? finish(() => ({ notBefore: ports.now() + 5 * MINUTE })) : save(() => ({ isAdmitted: true })));
  return !spent;
}

async function messageFor(ports: NotifyPorts, thread: Thread, members: Incident[]): Promise<ChatMessage> {
  if (members.length === 0)
    return textMessage(
      `This fault is now ignored, or reported in another channel: fleetmend incident show ${thread.fingerprint}`,
    );
  const names = members.map(({ cluster }) => cluster);
  const [policy, known, now] = [await currentPolicy(ports), await clusters.getMany(ports, names), ports.now()];
  const access = await accessInChannel(ports, policy, thread.channel, members);
  return render(access ? members.map(access.shown) : members, thread, {
    // A message is not drawn again when a pause begins or ends, so it tells only of one that the record knows.
    circumstancesOf: ({ cluster }) => ({ now, policy, cluster: known.get(cluster)?.record ?? null }),
    mayPause: !access,
    publicUrl: ports.publicUrl,
    now,
  });
}

/** False if it has to wait for its turn. */
async function send(
  ports: NotifyPorts,
  chat: Chat,
  thread: Thread,
  members: Incident[],
  { save, takeTurn }: Attempt<Thread>,
): Promise<boolean> {
  const message = await messageFor(ports, thread, members);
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
  // Lines that were queued before a snooze are dropped.
  if (lines.length > (thread.posted ? 0 : 1) && !(members.length > 0 && members.every(isSnoozed))) {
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
  error: DeliveryError,
  attempt: Attempt<Thread>,
): Promise<void> {
  const { fingerprint, channel } = thread;
  if (error.kind === 'limited') {
    await attempt.holdQueue((count) => pauseAfter(PATIENCE, error, count));
    return attempt.requeue('first', ({ outcomes }) => ({ outcomes: withOutcome(outcomes, 'limited') }));
  }
  // Someone deleted the message, so it is posted again.
  if (error.kind === 'gone')
    return attempt.finish(({ failures }) => ({
      posted: undefined,
      failures: failures + 1,
      notBefore: ports.now() + backoff(failures + 1, PATIENCE.pauseMs.longest),
    }));
  ports.log.count('SlackErrors', 1);
  ports.log.error('Slack did not take a message', { fingerprint, channel, error: error.message });
  const refusals = error.kind === 'setup' ? (thread.refusals ?? 0) + 1 : 0;
  const next = refusals
    ? 'Put that right and run "fleetmend slack test", which also sends what was held back.'
    : 'Messages are kept, and are sent when Slack takes them again.';
  const failing = await countFailure(ports, PATIENCE, { error, record: thread }, alertOf(channel), {
    summary: `Slack refuses messages for ${channel}.`,
    advice: `${error.message} ${next}`,
  });
  await attempt.finish(({ outcomes }) => ({
    ...failing,
    refusals,
    notBefore: ports.now() + pauseAfter(PATIENCE, error, refusals || failing.failures),
    outcomes: withOutcome(outcomes, 'failed'),
  }));
}

/** Brings one Slack message up to date, and adds what happened to its thread. */
export async function deliver(ports: NotifyPorts, thread: Thread, attempt: Attempt<Thread>): Promise<void> {
  try {
    const members = await membersOf(ports, thread);
    const { chat } = await ports.slack();
    if (!chat) throw new DeliveryError('setup', 'Policy names a channel, but no Slack bot token is set.');
    const isNew = !thread.posted && !members.every(isSnoozed);
    if (isNew && !(await mayPost(ports, thread, attempt))) return;
    if ((thread.posted || isNew) && !(await send(ports, chat, thread, members, attempt))) return;
    const ended = await endFailures(ports, thread, alertOf(thread.channel), 'Slack takes messages again.');
    await attempt.finish(({ edition, dueAt }) => ({
      ...ended,
      refusals: undefined,
      notBefore: ports.now() + SPACING,
      dueAt: edition === thread.edition ? undefined : dueAt,
    }));
  } catch (error) {
    if (!(error instanceof DeliveryError)) throw error;
    await afterFailure(ports, thread, error, attempt);
  }
}
