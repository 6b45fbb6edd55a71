import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { errorOfNetwork, errorOfStatus, KubeError } from './errors';

const CALL_TIMEOUT_MS = 8000;
/** For every pool of connections. A load balancer may drop an idle one without telling either end. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 20_000 };
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;
const FIRST_PAGE = 100;
const LARGEST_PAGE = 1000;
const PAGE_BYTES = 512 * 1024;
const MAX_ERROR_BYTES = 64 * 1024;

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
  /** For `open`, how long nothing may arrive. For `call`, how long it may all take. */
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

/** By events, which cost a small answer much less than an iterator does. */
function textOf(response: IncomingMessage, limit: number): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    response.setEncoding('utf8').on('error', reject);
    response.on('end', () => resolve(text));
    response.on('data', (chunk) => {
      text += chunk;
      if (text.length <= limit) return;
      resolve(text);
      response.destroy();
    });
  });
}

/** Given a URL, Node would make slow options of it, and copy those several times for each request. */
function addressOf(server: string, call: Call): RequestOptions {
  const { protocol, username, password, hostname, port, pathname, searchParams } = new URL(
    server.replace(/\/+$/, '') + call.path,
  );
  const query = new URLSearchParams(searchParams);
  for (const [name, value] of Object.entries(call.query ?? {})) if (value !== undefined) query.set(name, String(value));
  return {
    protocol,
    auth: username ? decodeURIComponent(`${username}:${password}`) : undefined,
    hostname: hostname.replace(/^\[|\]$/g, ''),
    port,
    path: query.size > 0 ? `${pathname}?${query}` : pathname,
  };
}

/** Nothing if the server closed an idle connection just as it was used again, and the call may be repeated. */
function sendOnce(server: string, options: RequestOptions, call: Call): Promise<IncomingMessage | undefined> {
  const {
    method = 'GET',
    isRepeatable = method === 'GET',
    accept = 'application/json',
    contentType = 'application/json',
    timeoutMs = CALL_TIMEOUT_MS,
  } = call;
  const body = call.body === undefined ? undefined : JSON.stringify(call.body);
  const content = body && { 'content-type': contentType, 'content-length': Buffer.byteLength(body) };
  const headers = { ...options.headers, accept, 'user-agent': 'fleetmend', ...content };
  return new Promise((resolve, reject) => {
    const address = addressOf(server, call);
    const request = (address.protocol === 'https:' ? httpsRequest : httpRequest)({
      ...options,
      ...address,
      method,
      headers,
      signal: call.signal,
    });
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

/** The body of a successful answer, as a stream. Anything else is a `KubeError`. */
export async function open(connection: Connection, call: Call): Promise<IncomingMessage> {
  const options = await connection.options();
  try {
    let response: IncomingMessage | undefined;
    while (!response) response = await sendOnce(connection.server, options, call);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    if (status === 401) connection.onRefusal?.();
    const what = `${call.method ?? 'GET'} ${call.path}`;
    throw errorOfStatus(status, await textOf(response, MAX_ERROR_BYTES), what, response.headers['retry-after']);
  } catch (error) {
    throw errorOfNetwork(error, connection.server);
  }
}

export function parseJson<T>(text: string): T {
  try {
    return JSON.parse(text) as T;
  } catch {
    // The parser's message would quote the text.
    throw new KubeError(502, 'The answer is not JSON. Is this the address of a Kubernetes API server?');
  }
}

/** A gateway's empty success must not pass for a write that was made, or for an object. */
function parseAnswer<T>(text: string): T {
  const answer = parseJson<Record<string, unknown> | null>(text);
  if (answer?.kind || answer?.metadata || typeof answer?.status === 'object' || answer?.gitVersion) return answer as T;
  throw new KubeError(502, 'The answer is no Kubernetes object. Is this the address of a Kubernetes API server?');
}

async function answerTo(connection: Connection, request: Call): Promise<string> {
  const { timeoutMs = CALL_TIMEOUT_MS } = request;
  const began = Date.now();
  // The server is told too, so that a write which is given up here does not land later.
  const response = await open(connection, { ...request, query: { ...request.query, timeout: `${timeoutMs}ms` } });
  const unfinished = setTimeout(() => response.destroy(timedOut()), began + timeoutMs - Date.now());
  try {
    return await textOf(response, MAX_ANSWER_BYTES);
  } catch (error) {
    throw errorOfNetwork(error, connection.server);
  } finally {
    clearTimeout(unfinished);
  }
}

export const call = async <T>(connection: Connection, request: Call): Promise<T> =>
  parseAnswer(await answerTo(connection, request));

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

/** A page is the most that is ever held at once, so each is sized by the bytes of the one before. */
export async function* pages<T>(connection: Connection, request: Call): AsyncGenerator<ListPage<T>> {
  let next: string | undefined;
  let limit = FIRST_PAGE;
  do {
    const text = await answerTo(connection, { ...request, query: { ...request.query, limit, continue: next } });
    limit = Math.min(LARGEST_PAGE, Math.ceil((limit * PAGE_BYTES) / text.length));
    const page: ListPage<T> = parseAnswer(text);
    next = page.metadata.continue || undefined;
    yield page;
  } while (next);
}

export const AS_TABLE = 'application/json;as=Table;g=meta.k8s.io;v=v1';
export const AS_METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const AS_METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
