import { setTimeout as sleep } from 'node:timers/promises';
import { type EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import pMap from 'p-map';
import type { Bus } from '../../domain/ports';
import { chunksOf } from '../../util/lists';

/** PutEvents takes ten entries. Ours are a few kilobytes at most, so ten are far below its limit of size. */
const ENTRIES_PER_CALL = 10;
const CALLS_AT_ONCE = 10;
const ATTEMPTS = 3;

export function eventBridgeBus(EventBusName: string, events: EventBridgeClient): Bus {
  /** Single entries can fail inside an answer of 200, and the SDK does not send those again. */
  async function putAll(entries: PutEventsRequestEntry[], attempt = 1): Promise<void> {
    const { Entries: results = [] } = await events.send(new PutEventsCommand({ Entries: entries }));
    const refused = entries.filter((_, at) => !results[at]?.EventId || results[at].ErrorCode);
    if (refused.length === 0) return;
    const code = results.find(({ ErrorCode }) => ErrorCode)?.ErrorCode;
    if (attempt === ATTEMPTS) throw new Error(`EventBridge refused ${refused.length} entries: ${code}`);
    await sleep(50 * attempt);
    await putAll(refused, attempt + 1);
  }

  async function put(Source: string, DetailType: string, details: object[]): Promise<void> {
    const entries = details.map((detail) => ({ EventBusName, Source, DetailType, Detail: JSON.stringify(detail) }));
    await pMap(chunksOf(entries, ENTRIES_PER_CALL), (chunk) => putAll(chunk), { concurrency: CALLS_AT_ONCE });
  }

  return {
    // The first release gave wake-ups this type.
    wake: (wakeUps) => put('fleetmend.internal', 'Ring', wakeUps),
    publish: (events) => put('fleetmend', 'Incident State Changed', events),
  };
}
