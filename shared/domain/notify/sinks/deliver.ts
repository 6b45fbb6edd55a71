import { backoff, HOUR, MINUTE } from '../../../util/time';
import { clear, raise } from '../../alerts/raise';
import type { Sink } from '../../policy/sinks';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts, NotifyPorts } from '../../ports';
import { withOutcome } from '../outcomes';
import type { Attempt } from '../paced-work';
import { alertOf, changed, type Delivery, KEPT_FOR, lineOf } from './deliveries';
import { reviewPage } from './pages';
import { SinkError, send, typeOf } from './send';

const LONGEST_PAUSE = 5 * MINUTE;
/** How long each kind of failure may go on before it is an alert. */
const QUIET_FOR: Record<SinkError['kind'], number> = {
  passing: MINUTE,
  limited: 15 * MINUTE,
  refused: 0,
  setup: 0,
  gone: 0,
};

function raiseFor(ports: CorePorts, sink: Sink, { kind, message }: SinkError): Promise<void> {
  const test = `"fleetmend sink test ${sink.name}"`;
  const next =
    kind === 'gone'
      ? `Nothing more is sent until ${test} succeeds, or the policy's sinks change.`
      : `They are tried again by themselves, or at once after ${test}.`;
  const advice = `${message} Its messages are kept for 7 days. ${next}`;
  // It clears by itself if the messages that failed are given up.
  const lasts = kind === 'gone' ? undefined : 3 * HOUR;
  return raise(ports, alertOf(sink), { summary: `The sink ${sink.name} does not take messages.`, advice }, lasts);
}

async function afterFailure(ports: CorePorts, sink: Sink, error: SinkError, attempt: Attempt<Delivery>): Promise<void> {
  const { kind, retryAfterMs = 0 } = error;
  const pauseAfter = (count: number): number =>
    kind === 'gone'
      ? KEPT_FOR
      : Math.max(retryAfterMs, kind === 'limited' && retryAfterMs ? 0 : backoff(count, LONGEST_PAUSE));
  if (kind !== 'limited') ports.log.error('A sink did not take a message', { sink: sink.name, error: error.message });
  await attempt.save(({ failures, outcomes, notBefore }) => ({
    failures: failures + 1,
    outcomes: withOutcome(outcomes, kind === 'limited' ? 'limited' : 'failed'),
    notBefore: kind === 'refused' ? ports.now() + pauseAfter(failures + 1) : notBefore,
  }));
  // A message that the sink may be choking on lets the others go first.
  const hold =
    kind === 'refused' ? undefined : await attempt.holdLine(pauseAfter, kind === 'limited' ? 'first' : 'last');
  if (!hold || ports.now() - hold.since >= QUIET_FOR[kind]) await raiseFor(ports, sink, error);
}

/** Its messages wait, in case the sink was taken out by mistake. A page that stands is kept as long. */
async function withoutSink(ports: CorePorts, { sink, failures }: Delivery, { save }: Attempt<Delivery>): Promise<void> {
  if (failures > 0) await clear(ports, alertOf(sink), 'The policy no longer has this sink.');
  await save((current) => {
    const now = ports.now();
    const isGivenUp = (current.standing?.sentAt ?? current.sighting?.page.since ?? 0) < now - KEPT_FOR;
    const forgotten = isGivenUp && { standing: undefined, sighting: undefined, reviewAt: undefined };
    return changed(current, { ...forgotten, failures: 0, notBefore: now + 15 * MINUTE }, now);
  });
}

/** Sends the oldest message that one sink has not had about one subject. */
export async function deliver(ports: NotifyPorts, claimed: Delivery, attempt: Attempt<Delivery>): Promise<void> {
  const policy = await currentPolicy(ports);
  const sink = policy.sinks?.find((each) => lineOf(each) === lineOf(claimed.sink));
  if (!sink) return withoutSink(ports, claimed, attempt);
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
    if (claimed.failures > 0) await clear(ports, alertOf(sink), 'It takes messages again.');
  }
  await attempt.save((current) => {
    const pending = current.pending.filter(({ id }) => id !== message?.id);
    const outcomes = message ? withOutcome(current.outcomes, 'delivered') : current.outcomes;
    return changed(current, { pending, outcomes, failures: 0, notBefore: ports.now() }, ports.now());
  });
}
