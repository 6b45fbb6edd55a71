import type { SinkPorts } from '../domain/ports';
import { guarded } from './guarded-lookup';
import { type JsonClient, jsonClient, retryAfterOf } from './json-http';

const TIMEOUT_MS = 8000;

export function sinkPoster(env: Record<string, string | undefined>): SinkPorts['postToSink'] {
  /** By origin, for their connections. */
  const clients = new Map<string, JsonClient>();
  return async ({ url, headers, body }) => {
    const { origin, pathname, search } = new URL(url);
    const send =
      clients.get(origin) ??
      jsonClient(origin, { env, timeoutMs: TIMEOUT_MS, caSetting: 'NODE_EXTRA_CA_CERTS', lookup: guarded() });
    clients.set(origin, send);
    const answer = await send({
      method: 'POST',
      path: pathname + search,
      headers: { 'user-agent': 'fleetmend', ...headers },
      body,
    });
    return { status: answer.status, retryAfterMs: retryAfterOf(answer) };
  };
}
