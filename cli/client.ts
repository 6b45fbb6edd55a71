import type { Command } from 'commander';
import { jsonClient, searchParamsOf } from '../shared/adapters/http/json-http';
import type { Page } from '../shared/domain/ports';
import { collect } from '../shared/engine/kube';
import { messageOf, sentenceOf } from '../shared/util/errors';
import { dataDirOption, FILES, readIfPresent } from './data-folder';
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
  list<T>(path: string, query?: Query): Promise<T[]>;
}

/** A subcommand that uses a back end, or its data folder. */
export const remote = (parent: Command, usage: string, description: string): Command =>
  parent.command(usage).description(description).option('--json', 'print JSON, for scripts').addOption(dataDirOption());

/** The back end answered, and not with a success. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const olderBackEnd = (url: string): Error =>
  new Error(`The back end at ${url} is older than this command line. Upgrade the back end first.`);

const HOW_TO_FIND =
  'Start "fleetmend run" or "fleetmend serve", run "fleetmend login URL", or set FLEETMEND_URL and FLEETMEND_TOKEN.';

export function backendUrl({ dataDir }: ClientOptions, given?: string, otherwise = HOW_TO_FIND): string {
  // A token in the environment was not made for wherever one signed in last.
  const latest = (): string | undefined =>
    process.env.FLEETMEND_TOKEN?.trim() ? undefined : readLogins(dataDir).at(-1)?.url;
  const found = given || process.env.FLEETMEND_URL || latest() || readIfPresent(dataDir, FILES.url);
  const url = found?.replace(/\/+$/, '');
  if (!url) throw new Error(`No back end is known. ${otherwise}`);
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error(
      `${given ? "The back end's address" : 'FLEETMEND_URL'} must be an http or https URL, not "${url}".`,
    );
  return url;
}

export function clientOf(options: ClientOptions, given?: string): Client {
  const [{ dataDir }, url] = [options, backendUrl(options, given)];
  // A session, and the folder's token, are each for one back end, and go nowhere else.
  const isOwn = url.replace('//localhost', '//127.0.0.1') === readIfPresent(dataDir, FILES.url);
  const token =
    process.env.FLEETMEND_TOKEN?.trim() ||
    readLogins(dataDir).find((login) => login.url === url)?.token ||
    (isOwn ? readIfPresent(dataDir, FILES.adminToken) : undefined);
  if (!token) throw new Error(`Set FLEETMEND_TOKEN to a token for ${url}, or run "fleetmend login".`);
  return clientAt(url, token);
}

export function clientAt(url: string, token?: string): Client {
  const send = jsonClient(url, {
    env: process.env,
    timeoutMs: TIMEOUT_MS,
    caSetting: 'NODE_EXTRA_CA_CERTS',
    maxAnswerBytes: MAX_ANSWER_BYTES,
  });

  async function call<T>(method: string, path: string, body?: unknown, query: Query = {}): Promise<T> {
    const params = searchParamsOf(query);
    const { status, body: answer } = await send({
      method,
      path: params.size > 0 ? `${path}?${params}` : path,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body,
    }).catch((error) => {
      throw new Error(
        `Cannot reach the back end at ${url}: ${sentenceOf(error)} Is it running${url.startsWith('http:') && /hang up|ECONNRESET/.test(messageOf(error)) ? ', and does it need https' : ''}?`,
      );
    });
    // A route that the back end has answers 405 to this method. So a second 404 means that the route itself is missing.
    if (status === 404 && answer && (await send({ method: 'OPTIONS', path, headers: {} })).status === 404)
      throw new Error(`${url} has no route ${path}. Check the address. If it is right: ${olderBackEnd(url).message}`);
    if (status >= 300 || !answer)
      throw new ApiError(
        status,
        (answer as { detail?: string } | undefined)?.detail ?? `${url} answered ${status}, and not as fleetmend does.`,
      );
    return answer as T;
  }

  async function* each<T>(path: string, query: Query = {}): AsyncGenerator<T> {
    let after: string | undefined;
    let warning: string | undefined;
    do {
      const page: Page<T> & { warnings?: string[] } = await call('GET', path, undefined, { ...query, after });
      yield* page.items;
      warning = page.items.length > 0 ? undefined : (warning ?? page.warnings?.[0]);
      after = page.next;
    } while (after);
    if (warning) throw new Error(warning);
  }

  return {
    url,
    call,
    each,
    get: (path, query) => call('GET', path, undefined, query),
    post: (path, body = {}) => call('POST', path, body),
    list: (path, query) => collect(each(path, query)),
  };
}
