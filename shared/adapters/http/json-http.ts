import { Agent as HttpAgent, request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import type { LookupFunction } from 'node:net';
import { inMiB } from '../../util/sizes';
import { jsonIn } from '../../util/text';
import { SECOND } from '../../util/time';
import { agentThrough, proxyFor } from './proxy';
import { identifiedAs } from './tls-identity';

const MAX_ANSWER_BYTES = 4 * 1024 * 1024;
const KEEP_ALIVE = { keepAlive: true, timeout: 4000 };

interface JsonCall {
  method: string;
  path: string;
  headers: Record<string, string>;
  /** Sent as JSON, unless it is a form. */
  body?: unknown;
  signal?: AbortSignal;
}

export interface JsonAnswer {
  status: number;
  headers: IncomingHttpHeaders;
  /** Nothing if it is no JSON. */
  body: unknown;
  /** The host of the proxy that it came through. */
  proxy?: string;
}

/** The service answered, but its answer could not be read to the end. */
export class UnreadAnswer extends Error {
  constructor(
    readonly reason: 'too-large' | 'cut-short',
    message: string,
    readonly answer: JsonAnswer,
  ) {
    super(message);
  }
}

export type JsonClient = (call: JsonCall) => Promise<JsonAnswer>;

interface Settings {
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  /** Where a private CA is given. */
  caSetting: string;
  lookup?: LookupFunction;
  maxAnswerBytes?: number;
}

/** A query or a form, without the fields that are unset. A value that is not text is written as JSON. */
export function searchParamsOf(fields: object = {}): URLSearchParams {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(fields))
    if (value !== undefined) params.set(name, typeof value === 'string' ? value : JSON.stringify(value));
  return params;
}

function causeOf({ code = '', message }: NodeJS.ErrnoException, caSetting: string, proxy: URL | undefined): string {
  if (/UNABLE_TO_VERIFY|SELF_SIGNED|UNABLE_TO_GET_ISSUER/.test(code))
    return `its certificate is not from a CA that is trusted here (${code}). Give the CA in ${caSetting}.`;
  return `${message || code}${proxy ? `, through the proxy ${proxy.host}` : ''}`;
}

/** It heeds HTTPS_PROXY, and follows no redirect. It uses node:http, because `fetch` would load a second HTTP stack. */
export function jsonClient(base: string, settings: Settings): JsonClient {
  const { env, timeoutMs, caSetting, lookup, maxAnswerBytes = MAX_ANSWER_BYTES } = settings;
  const url = new URL(base);
  const [request, Agent] = url.protocol === 'https:' ? [httpsRequest, HttpsAgent] : [httpRequest, HttpAgent];
  const proxy = proxyFor(url, env);
  const pool = proxy ? agentThrough(proxy, KEEP_ALIVE) : new Agent({ ...KEEP_ALIVE, lookup });

  return async ({ method, path, headers, body, signal }) => {
    const agent = await pool;
    const isForm = body instanceof URLSearchParams;
    let timer: NodeJS.Timeout | undefined;
    return new Promise<JsonAnswer>((resolve, reject) => {
      const sending = request(base.replace(/\/+$/, '') + path, {
        ...{ method, agent, signal },
        headers: { 'content-type': isForm ? 'application/x-www-form-urlencoded' : 'application/json', ...headers },
        ...identifiedAs(base),
      });
      function fail(error: Error): void {
        reject(new Error(causeOf(error, caSetting, proxy)));
        sending.destroy();
      }
      // A request's own timeout does not cover waiting for a proxy's tunnel.
      timer = setTimeout(() => fail(new Error('it did not answer in time')), timeoutMs);
      sending.on('error', fail).on('response', (response) => {
        const answer = {
          status: response.statusCode ?? 0,
          headers: response.headers,
          body: undefined,
          proxy: proxy?.host,
        };
        const cutShort = (): void => reject(new UnreadAnswer('cut-short', 'its answer was cut short', answer));
        let text = '';
        response.setEncoding('utf8').on('error', cutShort);
        response.on('data', (chunk) => {
          text += chunk;
          if (text.length <= maxAnswerBytes) return;
          const message = `its answer is larger than ${inMiB(maxAnswerBytes)}, which is the limit`;
          reject(new UnreadAnswer('too-large', message, answer));
          sending.destroy();
        });
        response.on('end', () => {
          const body = jsonIn(text);
          // A proxy may end an answer in good form though it got only a part.
          if (body === undefined && answer.status < 300 && /^\s*[{[]/.test(text)) cutShort();
          else resolve({ ...answer, body });
        });
      });
      sending.end(isForm ? body.toString() : JSON.stringify(body));
    }).finally(() => clearTimeout(timer));
  };
}

/** The wait that an answer's Retry-After asks for, as seconds or as a date. */
export function retryAfterOf({ headers }: JsonAnswer): number | undefined {
  const after = String(headers['retry-after'] ?? '').trim();
  if (!after) return undefined;
  return (/^\d+(?:\.\d+)?$/.test(after) ? Math.ceil(Number(after) * SECOND) : Date.parse(after) - Date.now()) || SECOND;
}
