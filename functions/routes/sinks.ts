import * as z from 'zod';
import { alertId, alerts } from '../../shared/domain/alerts/alert';
import { DeliveryError, Problem } from '../../shared/domain/errors';
import { deliveryCountsOf } from '../../shared/domain/notify/outcomes';
import { alertOf, queueOf, sinkQueues } from '../../shared/domain/notify/sinks/deliveries';
import { testSink } from '../../shared/domain/notify/sinks/try-out';
import { SINK_TYPES, type Sink, variableOf } from '../../shared/domain/policy/sinks';
import { currentPolicy } from '../../shared/domain/policy/stored';
import type { CorePorts } from '../../shared/domain/ports';
import { isClosed } from '../../shared/domain/timeline/timeline';
import { plain, some } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { pageOf, type Route, route, time, word } from './route';

const sinkViewSchema = z.object({
  name: z.string(),
  type: z.enum(SINK_TYPES),
  variable: z.string().describe('Where its credential goes'),
  pending: z.int().describe('Messages that wait to be sent'),
  delivered: z.int(),
  dropped: z.int().describe('Messages that were given up'),
  heldSince: time.optional().describe('Set while it fails, or asks for a wait'),
  problem: z.string().optional().describe('From its alert, while that stands'),
});

export type SinkView = z.infer<typeof sinkViewSchema>;

async function viewOf(ports: CorePorts, sink: Sink): Promise<SinkView> {
  const [counts, queue, alert] = await Promise.all([
    deliveryCountsOf(ports, sink),
    sinkQueues.get(ports, queueOf(sink)),
    alerts.get(ports, alertId(alertOf(sink))),
  ]);
  return {
    ...sink,
    ...counts,
    variable: variableOf(sink),
    heldSince: queue?.hold && counts.pending > 0 ? iso(queue.hold.since) : undefined,
    problem: alert && !isClosed(alert) ? alert.description.advice : undefined,
  };
}

export const SINK_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/sinks',
    scope: 'read',
    summary: "List the policy's sinks, with what each has been sent",
    response: pageOf(sinkViewSchema),
    async handle({ ports }) {
      const { sinks = [] } = await currentPolicy(ports);
      return { items: await Promise.all(sinks.map((sink) => viewOf(ports, sink))) };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/sinks/{name}/test',
    scope: 'admin',
    summary: 'Send a test to one sink. A page is resolved again at once',
    params: z.object({ name: word }),
    response: z.object({ name: z.string(), type: z.enum(SINK_TYPES) }),
    async handle({ ports, by, params: { name } }) {
      const { sinks = [] } = await currentPolicy(ports);
      const sink = sinks.find((each) => each.name === name);
      const known = sinks.length > 0 ? `It has ${some(sinks.map((each) => each.name))}.` : 'Add it under "sinks".';
      if (!sink) throw new Problem(404, `The policy has no sink named ${plain(name)}. ${known}`);
      await testSink(ports, sink, by).catch((error) => {
        throw error instanceof DeliveryError
          ? new Problem(502, `The test of the sink ${name} failed. ${error.message}`)
          : error;
      });
      return sink;
    },
  }),
];
