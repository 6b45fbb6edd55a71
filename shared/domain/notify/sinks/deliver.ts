import { MINUTE, SECOND } from '../../../util/time';
import { countFailure, endFailures, type Patience, pauseAfter } from '../../alerts/failed-delivery';
import { DeliveryError } from '../../errors';
import { currentPolicy } from '../../policy/stored';
import type { CorePorts, NotifyPorts } from '../../ports';
import { withOutcome } from '../outcomes';
import type { Attempt } from '../paced-work';
import { alertOf, changed, type Delivery, KEPT_FOR, queueOf } from './deliveries';
import { reviewPage } from './pages';
import { send, typeOf } from './send';

const PATIENCE: Patience = {
  pauseMs: { first: SECOND, longest: MINUTE },
  alertAfter: { passingMs: MINUTE, limitedMs: 15 * MINUTE },
};

async function afterFailure(
  ports: CorePorts,
  record: Delivery,
  error: DeliveryError,
  attempt: Attempt<Delivery>,
): Promise<void> {
  const { name } = record.sink;
  const isLimited = error.kind === 'limited';
  if (!isLimited) ports.log.error('A sink did not take a message', { sink: name, error: error.message });
  const { since } = await attempt.holdQueue((count) => pauseAfter(PATIENCE, error, count));
  const next =
    error.kind === 'gone'
      ? `Nothing more is sent until "fleetmend sink test ${name}" succeeds, or the policy's sinks change.`
      : `They are tried again by themselves, or at once after "fleetmend sink test ${name}".`;
  const failing = await countFailure(ports, PATIENCE, { error, record, since }, alertOf(record.sink), {
    summary: `The sink ${name} does not take messages.`,
    advice: `${error.message} Its messages are kept for 7 days. ${next}`,
  });
  await attempt.requeue(isLimited ? 'first' : 'last', ({ outcomes }) => ({
    ...failing,
    outcomes: withOutcome(outcomes, isLimited ? 'limited' : 'failed'),
  }));
}

/** Its messages and its page wait for a week, in case the sink was taken out by mistake. */
async function withoutSink(ports: CorePorts, delivery: Delivery, attempt: Attempt<Delivery>): Promise<void> {
  const { sink, orphanedAt = ports.now() } = delivery;
  const ended = await endFailures(ports, delivery, alertOf(sink), 'The policy no longer has this sink.');
  if (orphanedAt < ports.now() - KEPT_FOR)
    return attempt.finish(({ outcomes, pending }) => ({
      ...ended,
      ...{ pending: [], standing: undefined, sighting: undefined },
      ...{ orphanedAt: undefined, reviewAt: undefined, dueAt: undefined },
      outcomes: withOutcome(outcomes, 'dropped', pending.length),
    }));
  // A change of the policy's sinks ends the hold.
  await attempt.holdQueue(() => 15 * MINUTE);
  await attempt.requeue('next', () => ({ ...ended, orphanedAt }));
}

/** Sends the oldest message that one sink has not had about one subject. */
export async function deliver(ports: NotifyPorts, claimed: Delivery, attempt: Attempt<Delivery>): Promise<void> {
  const policy = await currentPolicy(ports);
  const sink = policy.sinks?.find((each) => queueOf(each) === queueOf(claimed.sink));
  if (!sink) return withoutSink(ports, claimed, attempt);
  if (claimed.orphanedAt) await attempt.save(() => ({ orphanedAt: undefined }));
  let delivery = claimed;
  if ((claimed.reviewAt ?? Infinity) <= ports.now()) delivery = await reviewPage(ports, policy, sink, claimed, attempt);
  else if ((claimed.pending[0]?.at ?? 0) <= ports.now() - KEPT_FOR)
    delivery = await attempt.save((current) => changed(current, {}, ports.now()));

  const [message] = delivery.pending;
  if (!message) return attempt.finish(() => ({ failures: 0, hasAlerted: undefined }));
  if (!(await attempt.takeTurn(typeOf(sink).spacingMs, false))) return;
  try {
    await send(ports, sink, message);
  } catch (error) {
    if (!(error instanceof DeliveryError)) throw error;
    return afterFailure(ports, claimed, error, attempt);
  }
  const ended = await endFailures(ports, claimed, alertOf(sink), 'It takes messages again.');
  await attempt.finish((current) => {
    const pending = current.pending.filter(({ id }) => id !== message.id);
    return changed(current, { ...ended, pending, outcomes: withOutcome(current.outcomes, 'delivered') }, ports.now());
  });
}
