import { exposition, type Families } from '../shared/util/metrics';
import type { Forwarder } from './forwarder';

export const FORWARDER_METRICS = {
  sightings_total: { type: 'counter', help: 'Faults seen, repeats included.' },
  dropped_total: {
    type: 'counter',
    help: 'Sightings that were dropped, because the outbox was full, or something could not be read or was too large.',
  },
  outbox_entries: { type: 'gauge', help: 'Distinct faults being tracked.' },
  requests_total: { type: 'counter', help: 'Requests to the back end.' },
  request_failures_total: { type: 'counter', help: 'Requests to the back end that failed.' },
  resident_memory_bytes: { type: 'gauge', help: 'Resident memory.' },
  source_up: { type: 'gauge', labels: ['source'], help: 'Whether a source is synced and complete.' },
} satisfies Families;

export const metricsOf = ({ outbox, sender, sourceHealth }: Forwarder): string =>
  exposition(FORWARDER_METRICS, {
    sightings_total: outbox.sightings,
    dropped_total: outbox.dropped,
    outbox_entries: outbox.size,
    requests_total: sender.requests,
    request_failures_total: sender.failures,
    resident_memory_bytes: process.memoryUsage.rss(),
    source_up: sourceHealth.statuses().map(({ name, state }) => [Number(state === 'ok'), { source: name }]),
  });
