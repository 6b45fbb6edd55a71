import { backOff } from '../shared/adapters/kube/watch';
import type { Heartbeat } from '../shared/findings/schema';
import type { Post } from './backend';
import type { Outbox } from './outbox';

/** A change in what the forwarder can see or keep is told this soon, and not at the next heartbeat. */
const NEWS_BEAT_MS = 1000;
const DROP_BEAT_MS = 30_000;

/** Sends one batch at a time. Whatever is not confirmed stays in the outbox. */
export class Sender {
  requests = 0;
  failures = 0;
  #beatAt = 0;
  #toldDropped = 0;
  #wake = (): void => {};

  constructor(
    private readonly outbox: Outbox,
    private readonly post: Post,
    private readonly heartbeat: () => Heartbeat,
    private readonly log: (message: string) => void,
  ) {}

  wake(): void {
    this.#wake();
  }

  beatSoon(within = NEWS_BEAT_MS): void {
    this.#beatAt = Math.min(this.#beatAt, Date.now() + within);
    this.#wake();
  }

  async #send(everything: boolean): Promise<number> {
    const { findings, settle } = this.outbox.take(everything);
    const isBeat = everything || this.#beatAt <= Date.now();
    if (findings.length === 0 && !isBeat) return 0;
    const heartbeat = isBeat ? this.heartbeat() : undefined;
    if (heartbeat) this.#beatAt = Date.now() + heartbeat.intervalSeconds * 1000;
    this.requests++;
    const { deferred } = await this.post({ version: 1, findings, heartbeat }).catch((error) => {
      if (heartbeat) this.#beatAt = 0;
      this.failures++;
      throw error;
    });
    settle(deferred);
    this.#toldDropped = heartbeat?.dropped ?? this.#toldDropped;
    return findings.length - deferred.length;
  }

  #idle(signal: AbortSignal): Promise<void> {
    if (this.outbox.dropped > this.#toldDropped) this.beatSoon(this.#toldDropped ? DROP_BEAT_MS : NEWS_BEAT_MS);
    const wait = Math.min(this.outbox.nextAt(), this.#beatAt) - Date.now();
    if (wait <= 0 || signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, wait);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Runs until the signal aborts, then sends what is left for as long as the back end takes it. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.wake());
    let failed = 0;
    let lastCause = '';
    while (!signal.aborted) {
      try {
        await this.#send(false);
        if (failed > 0) this.log('The back end takes findings again.');
        failed = 0;
        await this.#idle(signal);
      } catch (error) {
        const { message } = error as Error;
        if (failed++ % 20 === 0 || message !== lastCause)
          this.log(`Cannot report to the back end, and will keep trying: ${message}`);
        lastCause = message;
        await backOff(failed, signal);
      }
    }
    try {
      while (this.outbox.nextAt() < Infinity && (await this.#send(true)) > 0);
    } catch (error) {
      this.log(`Stopping with findings unsent: ${(error as Error).message}`);
    }
  }
}
