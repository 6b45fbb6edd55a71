import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_OBJECT_SIZE } from '../../engine/kube/read-limits';
import { inMiB } from '../../util/sizes';
import { jsonIn } from '../../util/text';
import { searchParamsOf } from '../http/json-http';
import { errorOfNetwork, errorOfStatus, KubeError } from './errors';

const CALL_TIMEOUT_MS = 8000;
/** For every pool of connections. A load balancer may drop an idle one without telling either end. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 20_000 };
const MAX_ERROR_BYTES = 64 * 1024;
/** How often a call is sent again when the server answers 429. */
const MAX_RESENDS = 4;
/**
 * No call is sent again later than this after its first try. That leaves a read time to be answered. A write begins with
 * at least ten seconds of its lease left, so it is never sent after the lease has ended.
 */
const RESEND_WINDOW_MS = 6000;

export interface Connection {
  server: string;
  /** Asked before each request, because credentials expire. */
  options(): Promise<RequestOptions>;
  /** Called after a 401. */
  onRefusal?(): void;
}

export interface Call {
  method?: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  accept?: string;
  contentType?: string;
  body?: unknown;
  /** How long nothing may arrive. For `call`, it is also how long it may all take. */
  timeoutMs?: number;
  /** For a POST that only asks a question, and so may be sent twice. */
  isRepeatable?: boolean;
  signal?: AbortSignal;
}

const timedOut = (): Error => Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' });

export const groupPath = (apiVersion: string): string => `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;

export function apiPath(
  apiVersion: string,
  resource: string,
  namespace?: string,
  ...rest: (string | undefined)[]
): string {
  const steps = [
    ...(namespace ? ['namespaces', namespace] : []),
    resource,
    ...rest.filter((step) => step !== undefined),
  ];
  if (steps.some((step) => /^\.{0,2}$/.test(step))) throw new KubeError(400, 'A name cannot be empty or only dots.');
  return `${groupPath(apiVersion)}/${steps.map(encodeURIComponent).join('/')}`;
}

/**
 * Reads an answer to its end, or until it has passed the limit. The rest of it is then left in the stream, which the
 * caller must read or destroy.
 */
export function readUpTo(
  response: IncomingMessage,
  limit: number,
  { server }: Connection,
): Promise<{ text: string; isWhole: boolean }> {
  return new Promise((resolve, reject) => {
    let text = '';
    const onEnd = (): void => resolve({ text, isWhole: true });
    function onData(chunk: string): void {
      text += chunk;
      if (text.length <= limit) return;
      response.pause().off('data', onData).off('end', onEnd);
      resolve({ text, isWhole: false });
    }
    response.setEncoding('utf8').on('error', (error) => reject(errorOfNetwork(error, server)));
    response.on('end', onEnd).on('data', onData);
  });
}

const describeCall = ({ method = 'GET', path }: Call): string => `${method} ${path}`;

/** Nothing if the server closed an idle connection just as it was used again, and the call may be repeated. */
function sendOnce(server: string, options: RequestOptions, call: Call): Promise<IncomingMessage | undefined> {
  const {
    method = 'GET',
    isRepeatable = method === 'GET',
    accept = 'application/json',
    contentType = 'application/json',
    timeoutMs = CALL_TIMEOUT_MS,
  } = call;
  const url = new URL(server.replace(/\/+$/, '') + call.path);
  url.search = searchParamsOf(call.query).toString();
  const body = call.body === undefined ? undefined : JSON.stringify(call.body);
  const content = body && { 'content-type': contentType, 'content-length': Buffer.byteLength(body) };
  const headers = { ...options.headers, accept, 'user-agent': 'fleetmend', ...content };
  return new Promise((resolve, reject) => {
    const makeRequest = url.protocol === 'https:' ? httpsRequest : httpRequest;
    const request = makeRequest(url, { ...options, method, headers, signal: call.signal });
    // A socket's own timeout does not cover waiting for a proxy's tunnel.
    const unanswered = setTimeout(() => {
      reject(timedOut());
      request.destroy();
    }, timeoutMs);
    request.on('response', (response) => {
      clearTimeout(unanswered);
      response.setTimeout(timeoutMs, () => response.destroy(timedOut()));
      resolve(response);
    });
    request.on('error', (error: NodeJS.ErrnoException) => {
      clearTimeout(unanswered);
      if (request.reusedSocket && error.code === 'ECONNRESET' && isRepeatable) resolve(undefined);
      else reject(error);
    });
    request.end(body);
  });
}

async function send(connection: Connection, options: RequestOptions, call: Call): Promise<IncomingMessage> {
  try {
    let response: IncomingMessage | undefined;
    while (!response) response = await sendOnce(connection.server, options, call);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    if (status === 401) connection.onRefusal?.();
    const { text, isWhole } = await readUpTo(response, MAX_ERROR_BYTES, connection);
    if (!isWhole) response.destroy();
    throw errorOfStatus(status, text, describeCall(call), response.headers['retry-after']);
  } catch (error) {
    throw errorOfNetwork(error, connection.server);
  }
}

/** The body of a successful answer, as a stream that may never end. Anything else is a `KubeError`. */
export const open = async (connection: Connection, call: Call): Promise<IncomingMessage> =>
  send(connection, await connection.options(), call);

/** The same for an answer that must have ended within `deadlineMs`. After a 429 it waits, and sends the call again. */
export async function openAnswer(connection: Connection, call: Call, deadlineMs: number): Promise<IncomingMessage> {
  const options = await connection.options();
  const began = Date.now();
  const lastResendAt = began + Math.min(RESEND_WINDOW_MS, deadlineMs * 0.75);
  for (let resends = 0, timeLeft = deadlineMs; ; resends++) {
    try {
      const response = await send(connection, options, {
        ...call,
        timeoutMs: Math.min(call.timeoutMs ?? CALL_TIMEOUT_MS, timeLeft),
        // The server is told too, so that a write which is given up here does not land later.
        query: { ...call.query, timeout: `${timeLeft}ms` },
      });
      const unfinished = setTimeout(() => response.destroy(timedOut()), began + deadlineMs - Date.now());
      return response.once('close', () => clearTimeout(unfinished));
    } catch (error) {
      const { retryAfterMs } = error as KubeError;
      if (retryAfterMs === undefined || resends === MAX_RESENDS || Date.now() + retryAfterMs > lastResendAt)
        throw error;
      await sleep(retryAfterMs, undefined, { signal: call.signal }).catch(() => Promise.reject(error));
      // A process that was stalled wakes late, and another worker may hold its lease by then.
      if (Date.now() > lastResendAt) throw error;
      timeLeft = began + deadlineMs - Date.now();
    }
  }
}

export function parseJson<T>(text: string): T {
  const value = jsonIn(text);
  if (value !== undefined) return value as T;
  if (/^\s*\{/.test(text))
    throw new KubeError(502, 'The answer was cut short or damaged on its way from the API server.');
  throw new KubeError(502, 'The answer is not JSON. Is this the address of a Kubernetes API server?');
}

/** A gateway's empty success must not pass for a write that was made, or for an object. */
export function parseAnswer<T>(text: string): T {
  const answer = parseJson<Record<string, unknown> | null>(text);
  if (answer?.kind || answer?.metadata || typeof answer?.status === 'object' || answer?.gitVersion) return answer as T;
  throw new KubeError(502, 'The answer is no Kubernetes object. Is this the address of a Kubernetes API server?');
}

export async function call<T>(connection: Connection, request: Call): Promise<T> {
  const response = await openAnswer(connection, request, request.timeoutMs ?? CALL_TIMEOUT_MS);
  const { text, isWhole } = await readUpTo(response, MAX_OBJECT_SIZE, connection);
  if (isWhole) return parseAnswer(text);
  response.destroy();
  throw new KubeError(
    413,
    `The answer to ${describeCall(request)} is larger than ${inMiB(MAX_OBJECT_SIZE)}, which is the limit for one object.`,
  );
}

/** For a `catch`: turns a 404 into undefined, and throws anything else. */
export function absent(error: unknown): undefined {
  if (error instanceof KubeError && error.status === 404) return undefined;
  throw error;
}

export interface ListPage<T> {
  metadata: { continue?: string; resourceVersion: string };
  items?: T[] | null;
  rows?: T[] | null;
}

export const AS_TABLE = 'application/json;as=Table;g=meta.k8s.io;v=v1';
export const AS_METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const AS_METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
