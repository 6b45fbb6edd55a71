import { setTimeout as sleep } from 'node:timers/promises';
import middy from '@middy/core';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import * as z from 'zod';
import { messageOf } from '../shared/domain/errors';
import { type CorePorts, WAKE_AHEAD_MS } from '../shared/domain/ports';

export type QueueHandler = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

const messageSchema = z.object({
  detail: z.object({
    version: z.literal(1),
    collection: z.string(),
    id: z.string().min(1).max(500),
    at: z.number().optional(),
  }),
});

/** Hands each wake-up to the work for its collection. A message that fails is reported alone. */
export function queueHandler({ log, now }: CorePorts, work: Map<string, (id: string) => Promise<void>>): QueueHandler {
  return middy<SQSEvent, SQSBatchResponse>().handler(async ({ Records }) => {
    const failures = Records.map(async ({ messageId, body }) => {
      let about = {};
      try {
        const { collection, id, at } = messageSchema.parse(JSON.parse(body)).detail;
        about = collection === 'incidents' ? { incident: id } : { collection, id };
        const handle = work.get(collection);
        if (!handle) throw new Error('This version has no work for that collection.');
        // A little over, because timers may fire a moment early.
        if (at && at > now()) await sleep(Math.min(WAKE_AHEAD_MS, at - now()) + 5);
        await handle(id);
        return [];
      } catch (error) {
        log.error('A message failed', { messageId, ...about, error: messageOf(error) });
        return [{ itemIdentifier: messageId }];
      }
    });
    return { batchItemFailures: (await Promise.all(failures)).flat() };
  });
}
