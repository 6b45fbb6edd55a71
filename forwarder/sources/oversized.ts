import { describeTooLarge, type PassedOver } from '../../shared/adapters/kube/errors';
import type { Identity } from '../../shared/adapters/kube/split-json';

/** Enough to keep a source's health saying so. */
const MAX_REMEMBERED = 1000;

/** The objects of one watch that are too large to read. */
export class Oversized {
  /** By UID. One that could not be identified stays until the next full list. */
  readonly #objects = new Map<string | undefined, PassedOver>();

  add({ uid, namespace, name }: Partial<Identity> = {}): void {
    if (this.#objects.size < MAX_REMEMBERED) this.#objects.set(uid, { namespace, name });
  }

  /** Whether the object was among them. */
  remove(uid: string | undefined): boolean {
    return uid !== undefined && this.#objects.delete(uid);
  }

  clear(): void {
    this.#objects.clear();
  }

  problem(): string | undefined {
    return this.#objects.size > 0 ? describeTooLarge('objects', [...this.#objects.values()]) : undefined;
  }
}
