import type { SinkPorts } from '../../domain/ports';
import { type JsonClient, retryAfterOf, UnreadAnswer } from './json-http';
import { serviceClient } from './service-client';

export function sinkPoster(env: NodeJS.ProcessEnv): SinkPorts['postToSink'] {
  /** By origin, for their connections. */
  const clients = new Map<string, JsonClient>();
  return async ({ url, headers, body }) => {
    const { origin, pathname, search } = new URL(url);
    const send = clients.get(origin) ?? serviceClient(origin, env);
    clients.set(origin, send);
    const answer = await send({
      method: 'POST',
      path: pathname + search,
      headers: { 'user-agent': 'fleetmend', ...headers },
      body,
    }).catch((error) => {
      // Only the status matters. To count this as a failure would send the sink the same message again and again.
      if (error instanceof UnreadAnswer) return error.answer;
      throw error;
    });
    return { status: answer.status, retryAfterMs: retryAfterOf(answer) };
  };
}
