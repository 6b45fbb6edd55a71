import { MAX_PROBLEM_LENGTH, MAX_SOURCES } from '../shared/findings/limits';
import type { SourceStatus } from '../shared/findings/schema';

const printable = (text: string, most: number): string => text.replace(/[^ -~]/g, '?').slice(0, most);

/** What each source can see, for the heartbeat, the probes and the log. */
export class SourceHealth {
  readonly #sources = new Map<string, SourceStatus>();
  /** Sources that have neither synced nor been refused. */
  readonly #awaited = new Set<string>();
  #wasReady = false;

  constructor(private readonly onChange: (status: SourceStatus) => void) {}

  expect(name: string): void {
    this.#sources.set(name, { name: printable(name, 200), state: 'syncing' });
    this.#awaited.add(name);
  }

  /** A source that is `refused` will not sync by waiting, so readiness does not wait for it. */
  set(name: string, state: SourceStatus['state'], problem?: string, refused = false): void {
    if (state !== 'blind' || refused) this.#awaited.delete(name);
    const before = this.#sources.get(name)?.state ?? 'ok';
    const status = { name: printable(name, 200), state, problem: problem && printable(problem, MAX_PROBLEM_LENGTH) };
    this.#sources.set(name, status);
    if (state !== before && !(before === 'syncing' && state === 'ok')) this.onChange(status);
  }

  forget(name: string): void {
    if (this.#sources.has(name)) this.set(name, 'ok');
    this.#sources.delete(name);
  }

  /** Empty from the first time that every source has synced. */
  awaited(): string[] {
    this.#wasReady ||= this.#awaited.size === 0;
    return this.#wasReady ? [] : [...this.#awaited];
  }

  /** Those in trouble come first, in case there are too many to send. */
  statuses(): SourceStatus[] {
    const all = [...this.#sources.values()];
    return [...all.filter(({ problem }) => problem), ...all.filter(({ problem }) => !problem)].slice(0, MAX_SOURCES);
  }
}
