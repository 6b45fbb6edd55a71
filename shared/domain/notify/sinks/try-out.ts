import { setTimeout as sleep } from 'node:timers/promises';
import { randomId } from '../../../util/text';
import { FLEET } from '../../alerts/alert';
import { clear } from '../../alerts/raise';
import { DeliveryError } from '../../errors';
import type { Sink } from '../../policy/sinks';
import type { CorePorts, SinkPorts } from '../../ports';
import { ReceiverQueue } from '../receiver-queues';
import { alertOf, queueOf, sinkQueues } from './deliveries';
import { send, TEST, typeOf } from './send';
import type { Page, StateEvent } from './sink-type';

const RETRY_MS = 2000;

export const reopenSink = (ports: CorePorts, sink: Sink): Promise<void> =>
  new ReceiverQueue(ports, sinkQueues, queueOf(sink)).reopen();

function contentsFor(sink: Sink, by: string, now: number): (StateEvent | Page)[] {
  const about = {
    fingerprint: TEST,
    repair: TEST,
    summary: `This is a test of the sink ${sink.name}. Nothing is wrong.`,
    reason: `${by} asked for it.`,
  };
  if (!typeOf(sink).paging) {
    const incident = { id: TEST, cluster: FLEET, target: { kind: 'Cluster', name: FLEET }, ignored: false };
    return [{ type: 'sink.test', version: 1, ...incident, state: 'resolved', sequence: 1, ...about, by }];
  }
  const page = {
    ...about,
    key: `fleetmend/${sink.name}/${TEST}`,
    title: 'Test from fleetmend',
    clusters: 'the fleet',
    command: `fleetmend sink test ${sink.name}`,
    severity: sink.severity ?? 'critical',
    since: now,
  };
  const actions = typeOf(sink).paging?.isChat ? (['trigger'] as const) : (['trigger', 'resolve'] as const);
  return actions.map((action) => ({ ...page, action }));
}

/** Sends a test, and resolves it again. If that gets through, what the sink has missed follows at once. */
export async function testSink(ports: SinkPorts, sink: Sink, by: string): Promise<void> {
  const [first, resolution] = contentsFor(sink, by, ports.now()).map((content) => ({
    id: `msg_${randomId()}`,
    at: ports.now(),
    content,
  }));
  if (first) await send(ports, sink, first);
  const resolveAfter = (ms: number): Promise<void> => sleep(ms).then(() => resolution && send(ports, sink, resolution));
  await resolveAfter(resolution ? typeOf(sink).spacingMs : 0)
    .catch(() => resolveAfter(RETRY_MS))
    .catch(({ kind, message }: DeliveryError) => {
      throw new DeliveryError(
        kind,
        `Its test page is open, and could not be resolved. ${message} Test again, or resolve it there.`,
      );
    });
  await reopenSink(ports, sink);
  await clear(ports, alertOf(sink), 'A test message got through.');
}
