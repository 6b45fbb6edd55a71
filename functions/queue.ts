import { setTimeout as sleep } from 'node:timers/promises';
import middy from '@middy/core';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import * as z from 'zod';
import { raiseNewerVersion } from '../shared/domain/alerts/raise';
import { type CorePorts, WAKE_AHEAD_MS } from '../shared/domain/ports';
import { putOff } from '../shared/domain/store/collection';
import { TooNew } from '../shared/domain/store/definition';
import { messageOf } from '../shared/util/errors';

export type QueueHandler = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

type Job<P> = (ports: P, id: string, worker?: string) => Promise<void>;

const messageSchema = z.object({
  detail: z.object({
    version: z.literal(1),
    worker: z.string().optional(),
    collection: z.string(),
    id: z.string().min(1).max(500),
    at: z.number().optional(),
  }),
});

/** Hands each wake-up to the work for its collection. A message that fails is reported alone. */
export function queueHandler<P extends CorePorts>(ports: P, work: Partial<Record<string, Job<P>>>): QueueHandler {
  const { log } = ports;
  return middy<SQSEvent, SQSBatchResponse>().handler(async ({ Records }) => {
    const failures = Records.map(async ({ messageId, body }) => {
      let about = {};
      try {
        const { worker, collection, id, at } = messageSchema.parse(JSON.parse(body)).detail;
        about = collection === 'incidents' ? { incident: id } : { collection, id };
        const handle = Object.hasOwn(work, collection) ? work[collection] : undefined;
        if (!handle) throw new Error('The wake-up names a collection that only a newer fleetmend knows.');
        // A little over, because timers may fire a moment early.
        if (at && at > ports.now()) await sleep(Math.min(WAKE_AHEAD_MS, at - ports.now()) + 5);
        await handle(ports, id, worker).catch(async (error) => {
          if (!(error instanceof TooNew && error.id === id)) throw error;
          log.trace(error.message, about);
          await putOff(ports, { collection, id });
          await raiseNewerVersion(ports);
        });
        return [];
      } catch (error) {
        log.error('A message failed', { messageId, ...about, error: messageOf(error) });
        return [{ itemIdentifier: messageId }];
      }
    });
    return { batchItemFailures: (await Promise.all(failures)).flat() };
  });
}
