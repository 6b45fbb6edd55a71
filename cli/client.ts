import type { Command } from 'commander';
import { type JsonAnswer, jsonClient, searchParamsOf, UnreadAnswer } from '../shared/adapters/http/json-http';
import type { Page } from '../shared/domain/ports';
import { collect } from '../shared/engine/kube';
import { messageOf, sentenceOf } from '../shared/util/errors';
import { dataDirOption, FILES, readIfPresent } from './data-folder';
import { Failure, type FailureCode } from './failure';
import { readLogins } from './logins';

const TIMEOUT_MS = 35_000;
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

export interface ClientOptions {
  dataDir: string;
  json?: boolean;
}

type Query = Record<string, string | number | boolean | undefined>;

export interface Client {
  url: string;
  call<T>(method: string, path: string, body?: unknown, query?: Query): Promise<T>;
  get<T>(path: string, query?: Query): Promise<T>;
  post<T>(path: string, body?: unknown): Promise<T>;
  /** Follows every page. A list that is empty because a filter names nothing is an error. */
  each<T>(path: string, query?: Query): AsyncIterable<T>;
  /** `onWarning` hears what the back end has to say of a list that is not empty. */
  list<T>(path: string, query?: Query, onWarning?: (warning: string) => void): Promise<T[]>;
}

/** A subcommand that uses a back end, or its data folder. */
export const remote = (parent: Command, usage: string, description: string): Command =>
  parent.command(usage).description(description).option('--json', 'print JSON, for scripts').addOption(dataDirOption());

const CODES_OF_STATUSES: Partial<Record<number, FailureCode>> = {
  400: 'invalid',
  401: 'not-allowed',
  403: 'not-allowed',
  404: 'not-found',
  409: 'conflict',
  413: 'invalid',
  422: 'invalid',
  429: 'unreachable',
  500: 'back-end-failed',
  503: 'unreachable',
};

/** The back end, or something in front of it, answered, and not with a success. */
export class ApiError extends Failure {
  constructor(
    code: FailureCode,
    readonly status: number,
    message: string,
  ) {
    super(code, message, { status });
  }
}

const detailOf = ({ body }: JsonAnswer): string | undefined => (body as { detail?: string } | undefined)?.detail;

function errorOf(url: string, answer: JsonAnswer): ApiError {
  const [{ status }, detail] = [answer, detailOf(answer)];
  const code = CODES_OF_STATUSES[status];
  if (detail) return new ApiError(code ?? 'failed', status, detail);
  // A proxy answers 404 too when the back end is gone, and that says nothing about what was asked for.
  const isRefusal = code === 'not-allowed' || code === 'invalid';
  return new ApiError(
    isRefusal ? code : 'unreachable',
    status,
    `${url} answered ${status}, and not as fleetmend does.`,
  );
}

function unreachable(url: string, error: unknown): Failure {
  const isTooLarge = error instanceof UnreadAnswer && error.reason === 'too-large';
  const mayNeedTls = url.startsWith('http:') && /hang up|ECONNRESET/.test(messageOf(error));
  return new Failure(
    isTooLarge ? 'failed' : 'unreachable',
    `Cannot reach the back end at ${url}: ${sentenceOf(error)} Is it running${mayNeedTls ? ', and does it need https' : ''}?`,
  );
}

export const olderBackEnd = (url: string): Failure =>
  new Failure('older-back-end', `The back end at ${url} is older than this command line. Upgrade the back end first.`);

const HOW_TO_FIND =
  'Start "fleetmend run" or "fleetmend serve", run "fleetmend login URL", or set FLEETMEND_URL and FLEETMEND_TOKEN.';

/** The back end that the user has chosen, with FLEETMEND_URL or by signing in. */
export function chosenUrl(dataDir: string): string | undefined {
  if (process.env.FLEETMEND_URL) return process.env.FLEETMEND_URL;
  // A token in the environment was not made for wherever one signed in last.
  return process.env.FLEETMEND_TOKEN?.trim() ? undefined : readLogins(dataDir).at(-1)?.url;
}

export function backendUrl({ dataDir }: ClientOptions, given?: string, otherwise = HOW_TO_FIND): string {
  const found = given || chosenUrl(dataDir) || readIfPresent(dataDir, FILES.url);
  const url = found?.replace(/\/+$/, '');
  if (!url) throw new Failure('not-configured', `No back end is known. ${otherwise}`);
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Failure(
      'not-configured',
      `${given ? "The back end's address" : 'FLEETMEND_URL'} must be an http or https URL, not "${url}".`,
    );
  return url;
}

/** Whether the back end that uses this data folder, or that used it last, has this address. */
export const isOwnUrl = (dataDir: string, url: string): boolean =>
  url.replace(/\/+$/, '').replace('//localhost', '//127.0.0.1') === readIfPresent(dataDir, FILES.url);

export function clientOf(options: ClientOptions, given?: string): Client {
  const [{ dataDir }, url] = [options, backendUrl(options, given)];
  // A session, and the folder's token, are each for one back end, and go nowhere else.
  const token =
    process.env.FLEETMEND_TOKEN?.trim() ||
    readLogins(dataDir).find((login) => login.url === url)?.token ||
    (isOwnUrl(dataDir, url) ? readIfPresent(dataDir, FILES.adminToken) : undefined);
  if (!token)
    throw new Failure('not-configured', `Set FLEETMEND_TOKEN to a token for ${url}, or run "fleetmend login".`);
  return clientAt(url, token);
}

export function clientAt(url: string, token?: string): Client {
  const client = jsonClient(url, {
    env: process.env,
    timeoutMs: TIMEOUT_MS,
    caSetting: 'NODE_EXTRA_CA_CERTS',
    maxAnswerBytes: MAX_ANSWER_BYTES,
  });

  const send: typeof client = (request) => client(request).catch((error) => Promise.reject(unreachable(url, error)));

  async function call<T>(method: string, path: string, body?: unknown, query: Query = {}): Promise<T> {
    const params = searchParamsOf(query);
    const answer = await send({
      method,
      path: params.size > 0 ? `${path}?${params}` : path,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body,
    });
    // A route that the back end has answers 405 to this method. So a second 404 means that the route itself is missing.
    if (
      answer.status === 404 &&
      detailOf(answer) &&
      (await send({ method: 'OPTIONS', path, headers: {} })).status === 404
    )
      throw new Failure(
        'older-back-end',
        `${url} has no route ${path}. Check the address. If it is right: ${olderBackEnd(url).message}`,
      );
    if (answer.status >= 300 || !answer.body) throw errorOf(url, answer);
    return answer.body as T;
  }

  async function* each<T>(path: string, query: Query = {}, onWarning?: (warning: string) => void): AsyncGenerator<T> {
    let after: string | undefined;
    let warning: string | undefined;
    let isEmpty = true;
    do {
      const page: Page<T> & { warnings?: string[] } = await call('GET', path, undefined, { ...query, after });
      yield* page.items;
      warning ??= page.warnings?.[0];
      isEmpty &&= page.items.length === 0;
      after = page.next;
    } while (after);
    if (warning && isEmpty) throw new Failure('not-found', warning);
    if (warning) onWarning?.(warning);
  }

  return {
    url,
    call,
    each,
    get: (path, query) => call('GET', path, undefined, query),
    post: (path, body = {}) => call('POST', path, body),
    list: (path, query, onWarning) => collect(each(path, query, onWarning)),
  };
}
