import { backoff, HOUR, MINUTE } from '../../../util/time';
import { alertId, alerts } from '../../alerts/alert';
import { clear, raise } from '../../alerts/raise';
import type { Sink } from '../../policy/sinks';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts, NotifyPorts } from '../../ports';
import { isClosed } from '../../timeline/timeline';
import { withOutcome } from '../outcomes';
import type { Attempt } from '../paced-work';
import { alertOf, changed, type Delivery, KEPT_FOR, lineOf } from './deliveries';
import { reviewPage } from './pages';
import { SinkError, send, typeOf } from './send';

const LONGEST_PAUSE = MINUTE;
/** How long each kind of failure may go on before it is an alert. */
const QUIET_FOR: Record<SinkError['kind'], number> = {
  passing: MINUTE,
  limited: 15 * MINUTE,
  setup: 0,
  gone: 0,
};

/** Returns whether the alert is new. */
async function raiseFor(ports: CorePorts, sink: Sink, { kind, message }: SinkError): Promise<boolean> {
  const before = await alerts.get(ports, alertId(alertOf(sink)));
  const test = `"fleetmend sink test ${sink.name}"`;
  const next =
    kind === 'gone'
      ? `Nothing more is sent until ${test} succeeds, or the policy's sinks change.`
      : `They are tried again by themselves, or at once after ${test}.`;
  const advice = `${message} Its messages are kept for 7 days. ${next}`;
  // It clears by itself if the messages that failed are given up.
  const lasts = kind === 'gone' ? undefined : 3 * HOUR;
  await raise(ports, alertOf(sink), { summary: `The sink ${sink.name} does not take messages.`, advice }, lasts);
  return !before || isClosed(before);
}

async function afterFailure(ports: CorePorts, sink: Sink, error: SinkError, attempt: Attempt<Delivery>): Promise<void> {
  const { kind, retryAfterMs = 0 } = error;
  const pauseAfter = (count: number): number =>
    kind === 'gone'
      ? KEPT_FOR
      : Math.max(retryAfterMs, kind === 'limited' && retryAfterMs ? 0 : backoff(count, LONGEST_PAUSE));
  if (kind !== 'limited') ports.log.error('A sink did not take a message', { sink: sink.name, error: error.message });
  await attempt.save(({ failures, outcomes }) => ({
    failures: failures + 1,
    outcomes: withOutcome(outcomes, kind === 'limited' ? 'limited' : 'failed'),
  }));
  const { since } = await attempt.holdLine(pauseAfter, kind === 'limited' ? 'first' : 'last');
  if (ports.now() + retryAfterMs - since < QUIET_FOR[kind]) return;
  // Another record's alert may stand for a cause that outlasts this one's.
  if (await raiseFor(ports, sink, error)) await attempt.save(() => ({ hasAlerted: true }));
}

/** Its messages and its page wait for a week, in case the sink was taken out by mistake. */
async function withoutSink(ports: CorePorts, delivery: Delivery, { save, holdLine }: Attempt<Delivery>): Promise<void> {
  const { sink, hasAlerted, orphanedAt = ports.now() } = delivery;
  if (hasAlerted) await clear(ports, alertOf(sink), 'The policy no longer has this sink.');
  const isGivenUp = orphanedAt < ports.now() - KEPT_FOR;
  await save(({ outcomes, pending }) => ({
    orphanedAt: isGivenUp ? undefined : orphanedAt,
    hasAlerted: undefined,
    ...(isGivenUp && {
      ...{ pending: [], standing: undefined, sighting: undefined, reviewAt: undefined, dueAt: undefined },
      outcomes: withOutcome(outcomes, 'dropped', pending.length),
    }),
  }));
  // A change of the policy's sinks ends the hold.
  if (!isGivenUp) await holdLine(() => 15 * MINUTE, 'next');
}

/** Sends the oldest message that one sink has not had about one subject. */
export async function deliver(ports: NotifyPorts, claimed: Delivery, attempt: Attempt<Delivery>): Promise<void> {
  const policy = await currentPolicy(ports);
  const sink = policy.sinks?.find((each) => lineOf(each) === lineOf(claimed.sink));
  if (!sink) return withoutSink(ports, claimed, attempt);
  if (claimed.orphanedAt) await attempt.save(() => ({ orphanedAt: undefined }));
  let delivery: Delivery | undefined = claimed;
  if ((claimed.reviewAt ?? Infinity) <= ports.now()) delivery = await reviewPage(ports, policy, sink, claimed, attempt);
  else if ((claimed.pending[0]?.at ?? 0) <= ports.now() - KEPT_FOR)
    delivery = await attempt.save((current) => changed(current, {}, ports.now()));

  const message = delivery?.pending[0];
  if (message) {
    if (!(await attempt.takeTurn(typeOf(sink).spacingMs, false))) return;
    try {
      await send(ports, sink, message);
    } catch (error) {
      if (!(error instanceof SinkError)) throw error;
      return afterFailure(ports, sink, error, attempt);
    }
    if (claimed.hasAlerted) await clear(ports, alertOf(sink), 'It takes messages again.');
  }
  await attempt.save((current) => {
    const pending = current.pending.filter(({ id }) => id !== message?.id);
    const outcomes = message ? withOutcome(current.outcomes, 'delivered') : current.outcomes;
    return changed(
      current,
      { pending, outcomes, failures: 0, hasAlerted: undefined, notBefore: ports.now() },
      ports.now(),
    );
  });
}
