import type { RequestListener } from 'node:http';
import type { Forwarder } from './forwarder';

function metrics({ outbox, sender, sourceHealth }: Forwarder): string {
  const sources = sourceHealth
    .statuses()
    .map(({ name, state }): [string, number] => [`{source=${JSON.stringify(name)}}`, Number(state === 'ok')]);
  const families: [name: string, type: string, help: string, samples: [labels: string, value: number][]][] = [
    ['sightings_total', 'counter', 'Faults seen, repeats included.', [['', outbox.sightings]]],
    ['dropped_total', 'counter', 'Sightings that were dropped because the outbox was full.', [['', outbox.dropped]]],
    ['outbox_entries', 'gauge', 'Distinct faults being tracked.', [['', outbox.size]]],
    ['requests_total', 'counter', 'Requests to the back end.', [['', sender.requests]]],
    ['request_failures_total', 'counter', 'Requests to the back end that failed.', [['', sender.failures]]],
    ['resident_memory_bytes', 'gauge', 'Resident memory.', [['', process.memoryUsage.rss()]]],
    ['source_up', 'gauge', 'Whether a source is synced and complete.', sources],
  ];
  return families
    .flatMap(([name, type, help, samples]) => [
      `# HELP fleetmend_${name} ${help}\n# TYPE fleetmend_${name} ${type}\n`,
      ...samples.map(([labels, value]) => `fleetmend_${name}${labels} ${value}\n`),
    ])
    .join('');
}

/** Serves /healthz, /readyz and /metrics. */
export const probes =
  (forwarder: Forwarder): RequestListener =>
  ({ url }, response) => {
    const answer = (status: number, text: string): void =>
      void response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4' }).end(text);
    const unready = forwarder.unready();
    const troubles = forwarder.sourceHealth
      .statuses()
      .flatMap(({ name, state, problem }) => (problem ? `${name} is ${state}: ${problem}\n` : []));
    if (url === '/healthz') answer(200, 'ok\n');
    else if (url === '/readyz') answer(unready ? 503 : 200, `${unready ?? 'ok'}\n${troubles.join('')}`);
    else if (url === '/metrics') answer(200, metrics(forwarder));
    else answer(404, 'This port serves /healthz, /readyz and /metrics.\n');
  };
