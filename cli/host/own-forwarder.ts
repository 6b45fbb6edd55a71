import type { Post } from '../../forwarder/backend';
import type { HttpHandler, Request } from '../../functions/http';
import { BackendError } from '../../shared/adapters/http/backend-client';
import { NO_CONTEXT } from './gateway';

/** For the forwarder in this process. Its batches go through the handler that every other's do, with no socket between. */
export const postingTo =
  (ingest: HttpHandler, token: string): Post =>
  async (batch) => {
    const request = {
      version: '2.0',
      rawPath: '/v1/findings',
      headers: { authorization: `Bearer ${token}` },
      requestContext: { http: { method: 'POST', path: '/v1/findings' } },
      body: JSON.stringify(batch),
    };
    const { statusCode = 200, body = '{}' } = await ingest(request as unknown as Request, NO_CONTEXT);
    const answer = JSON.parse(body);
    if (statusCode >= 300) throw new BackendError(statusCode, answer.detail ?? '');
    return answer;
  };
