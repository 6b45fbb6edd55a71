import { STATUS_CODES } from 'node:http';
import middy, { type MiddlewareObj } from '@middy/core';
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2, Context } from 'aws-lambda';
import type * as z from 'zod';
import { Problem } from '../../shared/domain/errors';
import type { CorePorts } from '../../shared/domain/ports';
import { messageOf } from '../../shared/util/errors';
import { jsonIn, sha256, some } from '../../shared/util/text';

export const MAX_BODY_BYTES = 256 * 1024;
const MAX_NESTING = 20;
/** For one credential, on one instance of a function. */
const REQUESTS_PER_SECOND = 200;

export type Request = APIGatewayProxyEventV2;
export type Response = APIGatewayProxyStructuredResultV2;
export type HttpHandler = (request: Request, context: Context) => Promise<Response>;

const NO_SNIFFING = { 'x-content-type-options': 'nosniff' };

export const json = (statusCode: number, body: unknown): Response => ({
  ...text('application/json', JSON.stringify(body)),
  statusCode,
});

export const text = (mediaType: string, body: string): Response => ({
  statusCode: 200,
  headers: { 'content-type': mediaType, 'cache-control': 'no-store', ...NO_SNIFFING },
  body,
});

const EXTRA_HEADERS: Partial<Record<number, Record<string, string>>> = {
  401: { 'www-authenticate': 'Bearer' },
  429: { 'retry-after': '1' },
};

/** RFC 9457. */
export const problem = (status: number, detail: string): Response => ({
  statusCode: status,
  headers: { 'content-type': 'application/problem+json', ...NO_SNIFFING, ...EXTRA_HEADERS[status] },
  body: JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, detail }),
});

export const tooLarge = (): Problem =>
  new Problem(413, `The body is larger than the limit of ${MAX_BODY_BYTES / 1024} KiB.`);

export function rawBody({ body = '', isBase64Encoded }: Request): Buffer {
  const bytes = Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8');
  if (bytes.length > MAX_BODY_BYTES) throw tooLarge();
  return bytes;
}

export function bodyText(request: Request): string {
  const bytes = rawBody(request);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Problem(400, 'The body is not UTF-8 text. Send it as UTF-8.');
  }
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((part) => isDeeperThan(levels - 1, part));
}

export function parseJson(text: string): unknown {
  const value = jsonIn(text || '{}');
  if (value === undefined) throw new Problem(400, 'The body is not JSON.');
  if (isDeeperThan(MAX_NESTING, value))
    throw new Problem(400, `The body is nested deeper than the limit of ${MAX_NESTING} levels.`);
  return value;
}

export function parsed<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues.map(({ path, message }) => `${path.join('.') || what}: ${message}`.slice(0, 300));
  throw new Problem(400, `The ${what} is not valid. ${some(issues)}`);
}

export function bearerToken({ headers }: Request): string {
  const token = /^Bearer +(\S{1,9000}) *$/i.exec(headers.authorization ?? '')?.[1];
  if (!token) throw new Problem(401, 'Send a token in the header "Authorization: Bearer <token>".');
  return token;
}

function rateLimit(): MiddlewareObj<Request, Response> {
  const counts = new Map<string, number>();
  let second = 0;
  return {
    before({ event }) {
      if (second !== Math.floor(Date.now() / 1000)) counts.clear();
      second = Math.floor(Date.now() / 1000);
      const caller = sha256(event.headers.authorization ?? event.cookies?.join() ?? event.requestContext.http.sourceIp);
      const count = (counts.get(caller) ?? 0) + 1;
      counts.set(caller, count);
      if (count > REQUESTS_PER_SECOND) throw new Problem(429, `The limit is ${REQUESTS_PER_SECOND} requests a second.`);
    },
  };
}

function problemOf({ log }: CorePorts, error: unknown, { rawPath }: Request): Response {
  if (error instanceof Problem) return problem(error.status, error.message);
  log.error('A request failed', { path: rawPath, error: messageOf(error) });
  return problem(500, 'It failed inside fleetmend. The log has the cause.');
}

export const httpHandler = (ports: CorePorts, handle: HttpHandler): HttpHandler =>
  middy<Request, Response>()
    .use(rateLimit())
    .onError((request) => {
      request.response = problemOf(ports, request.error, request.event);
    })
    .handler(handle);
