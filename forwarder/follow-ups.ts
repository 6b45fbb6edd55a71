const MAX_WAITING = 10_000;
const ATTEMPTS = 5;
const RETRY_MS = 10_000;

type Look = () => Promise<void>;

/** Follow-up requests to the API server, made one at a time so that a burst of changes is not a burst of requests. */
export class FollowUps {
  readonly #waiting = new Set<string>();
  #queue: Promise<void> = Promise.resolve();

  constructor(
    private readonly signal: AbortSignal,
    private readonly onDropped: () => void,
  ) {}

  /** Does nothing if a follow-up with this key is queued already. */
  add(key: string, delayMs: number, look: Look, attempt = 1): void {
    if (this.#waiting.has(key)) return;
    if (this.#waiting.size >= MAX_WAITING || attempt > ATTEMPTS) return void this.onDropped();
    this.#waiting.add(key);
    const take = async (): Promise<void> => {
      this.#waiting.delete(key);
      if (this.signal.aborted) return;
      await look().catch((error) => {
        // A refusal is reported by the source that watches the same kind.
        if (error.status === 403) return;
        // An object that is too large to read will be no smaller the next time.
        if (error.status === 413) this.onDropped();
        else this.add(key, RETRY_MS * attempt, look, attempt + 1);
      });
    };
    setTimeout(() => {
      this.#queue = this.#queue.then(take);
    }, delayMs).unref();
  }
}
