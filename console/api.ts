import type { Page } from '../shared/domain/ports';
import { inLocalTime } from './words';

const TIMEOUT_MS = 35_000;

export type Query = Record<string, string | number | boolean | undefined>;
export type Listing<T> = Page<T> & { warnings?: string[] };

/** With the status 0, nothing answered as fleetmend does. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same call may work a moment later. */
  get mayPass(): boolean {
    return this.status === 0 || this.status >= 429;
  }
}

export const STALLED = new ApiError(0, 'The back end is slow to answer.');

/** `changed` comes after each write, and `signed-out` when the session has ended. */
export const apiEvents = new EventTarget();

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === '' ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** These could reorder a line on screen. A policy is left exact, because it is edited and sent back. */
const withoutControls = (_: string, value: unknown): unknown =>
  typeof value === 'string' ? value.replace(/[\u202a-\u202e\u2066-\u2069\u200e\u200f]/g, '?') : value;

export async function call<T>(method: string, path: string, body?: unknown, token?: string): Promise<T> {
  const response = await fetch(path, {
    method,
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: body === undefined ? undefined : JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  const answer = await response
    ?.text()
    .then((text) => JSON.parse(text, path.startsWith('/v1/policy') ? undefined : withoutControls))
    .catch(() => undefined);
  if (!response || !answer || (!response.ok && !answer.detail)) {
    const doubt = method === 'GET' ? '' : ' It may have acted all the same, so look before you try again.';
    throw new ApiError(0, `The back end did not answer.${doubt}`);
  }
  if (response.status === 401 && !token)
    apiEvents.dispatchEvent(new CustomEvent('signed-out', { detail: answer.detail }));
  if (!response.ok) throw new ApiError(response.status, inLocalTime(answer.detail));
  return answer;
}

export const get = <T>(path: string, query?: Query): Promise<T> => call('GET', withQuery(path, query));

/** A write, after which all that is on screen is read again, whether or not it succeeded. */
export const change = <T>(method: string, path: string, body: unknown = {}): Promise<T> =>
  call<T>(method, path, body).finally(() => apiEvents.dispatchEvent(new Event('changed')));

/** Follows a list until it has `wanted` items. A page may be empty and still have a next, so the requests are bounded too. */
export async function list<T>(path: string, query: Query, wanted = Infinity): Promise<Listing<T>> {
  const whole = await get<Listing<T>>(path, { ...query, limit: Math.min(200, wanted) });
  for (let requests = 1; whole.next && whole.items.length < wanted && requests < wanted / 10; requests++) {
    const { items, next } = await get<Listing<T>>(path, { ...query, limit: 200, after: whole.next });
    whole.items.push(...items);
    whole.next = next;
  }
  return whole;
}
