import { useEffect, useState } from 'preact/hooks';
import { type ApiError, apiEvents, STALLED } from './api';

const POLL_MS = 5000;
/** A slow read is repeated less often, so that a console never keeps the back end busy. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 60_000;
const STALL_MS = 8000;

export interface Data<T> {
  /** The last that was read. It stays while a later read fails, unless that says that it is gone or forbidden. */
  value?: T;
  error?: ApiError;
}

/** Reads something, and again at intervals and after each write. `key` names what `read` asks for. */
export function useData<T>(key: string, read: () => Promise<T>, pollMs = POLL_MS): Data<T> {
  const [state, setState] = useState<Data<T> & { key?: string }>({});
  useEffect(() => {
    let [latest, timer] = [0, 0];
    async function refresh(): Promise<void> {
      const [own, began] = [++latest, Date.now()];
      clearTimeout(timer);
      const show = (result: Data<T>): void =>
        setState((last) => ({ value: last.key === key ? last.value : undefined, ...result, key }));
      timer = window.setTimeout(() => show({ error: STALLED }), STALL_MS);
      const result = await read().then(
        (value) => ({ value, error: undefined }),
        (error: ApiError) => ({ error, ...([403, 404].includes(error.status) && { value: undefined }) }),
      );
      if (own !== latest) return;
      clearTimeout(timer);
      show(result);
      const rest = result.error
        ? POLL_MS
        : Math.max(pollMs, Math.min(LONGEST_REST_MS, REST_FACTOR * (Date.now() - began)));
      if (rest < Infinity) timer = window.setTimeout(refreshIfSeen, rest);
    }
    const refreshIfSeen = (): unknown => document.hidden || refresh();
    const ended = new AbortController();
    apiEvents.addEventListener('changed', refresh, { signal: ended.signal });
    for (const event of ['online', 'focus', 'visibilitychange'])
      window.addEventListener(event, refreshIfSeen, { signal: ended.signal });
    void refresh();
    return () => {
      latest++;
      clearTimeout(timer);
      ended.abort();
    };
  }, [key, pollMs]);
  return state.key === key ? state : {};
}

interface Action {
  isBusy: boolean;
  error?: string;
  run(work: () => Promise<unknown>): Promise<void>;
  /** Forgets the error, once what caused it has changed. */
  clear(): void;
}

/** The state of something that a person has started. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run' | 'clear'>>({ isBusy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    setState({ isBusy: true });
    const error = await work().then(
      () => undefined,
      (thrown: Error) => thrown.message,
    );
    setState({ isBusy: false, error });
  }
  return { ...state, run, clear: () => setState((last) => (last.error ? { isBusy: last.isBusy } : last)) };
}
