import type { IncomingMessage, RequestListener } from 'node:http';
import type { Context } from 'aws-lambda';
import type { Handlers } from '../../functions/handlers';
import { MAX_BODY_BYTES, problem, type Request, type Response, tooLarge } from '../../functions/http';
import { bodyOf } from '../../shared/adapters/http/serving';

/** A Lambda context with no deadline, so that middy sets no timeout. */
export const NO_CONTEXT = {} as Context;

const OWN_ROUTES: Partial<Record<string, 'ingest' | 'agent' | 'slack'>> = {
  'POST /v1/findings': 'ingest',
  'POST /v1/agent': 'agent',
  'POST /v1/slack/interactions': 'slack',
};

async function answer(handlers: Handlers, request: IncomingMessage): Promise<Response> {
  const { method = 'GET', url = '/', headers, socket } = request;
  const [rawPath = '', rawQueryString = ''] = url.split(/\?(.*)/);
  const body = await bodyOf(request, MAX_BODY_BYTES);
  if (!body) return problem(413, tooLarge().message);
  const event = {
    version: '2.0',
    rawPath,
    rawQueryString,
    headers,
    cookies: headers.cookie?.split(/; */),
    queryStringParameters: Object.fromEntries(new URLSearchParams(rawQueryString)),
    requestContext: { http: { method, path: rawPath, sourceIp: socket.remoteAddress ?? '' } },
    body: body.toString('base64'),
    isBase64Encoded: true,
  } as Request;
  const handler = handlers[OWN_ROUTES[`${method} ${rawPath}`] ?? 'api'];
  return handler(event, NO_CONTEXT);
}

/** Stands in for API Gateway, with the routes of serverless.yml. */
export const gateway =
  (handlers: Handlers): RequestListener =>
  (request, response) => {
    answer(handlers, request).then(
      ({ statusCode = 200, headers, cookies = [], body = '', isBase64Encoded }) =>
        response
          .writeHead(statusCode, { ...(headers as Record<string, string>), 'set-cookie': cookies })
          .end(body, isBase64Encoded ? 'base64' : 'utf8'),
      () => response.destroy(),
    );
  };
