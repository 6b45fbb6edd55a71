import { inMiB, MIB, sizeInMemory } from '../../util/sizes';
import { some } from '../../util/text';
import { describeScope, KubeError } from '../kube';
import { ItemsTooLarge } from '../kube/items-too-large';
import type { Outline } from './outline';

/** The most memory that the outlines of one kind may take in one namespace, so that it leaves room for the others. */
const MAX_PER_NAMESPACE = 24 * MIB;
/** The most for a whole cluster. A scheduled scan may run in an agent, which has 256 MiB. */
const MAX_SCHEDULED = 96 * MIB;
const MAX_ON_DEMAND = 1024 * MIB;

/** Bounds the memory that a scan keeps, and remembers what it had to leave out. */
export class SizeLimits {
  readonly #limit: number;
  #size = 0;
  readonly #sizes = new Map<string, number>();
  /** By kind: the namespaces in which some objects were left out. An empty name stands for all. */
  readonly #gaps = new Map<string, Set<string>>();
  readonly #crowded = new Set<string>();
  readonly #refusals = new Set<string>();

  constructor(isScheduled = false) {
    this.#limit = isScheduled ? MAX_SCHEDULED : MAX_ON_DEMAND;
  }

  /** Whether the outline may be kept. It throws a 413 if the whole scan has no room left for it. */
  admits(outline: Outline): boolean {
    const { kind, namespace } = outline.ref;
    const place = `${kind} ${describeScope(namespace)}`;
    const size = sizeInMemory(outline);
    const sizeThere = (this.#sizes.get(place) ?? 0) + size;
    if (sizeThere > MAX_PER_NAMESPACE) {
      this.#crowded.add(place);
      this.#addGap(kind, namespace);
      return false;
    }
    if (this.#size + size > this.#limit)
      throw new KubeError(413, `A scan keeps at most ${inMiB(this.#limit)}, so it did not read every ${kind}.`);
    this.#sizes.set(place, sizeThere);
    this.#size += size;
    return true;
  }

  /** Takes note of the 413 that ended a list of a kind, in one namespace or in all. */
  noteRefusal(error: KubeError, kind: string, namespace?: string): void {
    this.#refusals.add(error.message);
    for (const item of error instanceof ItemsTooLarge ? error.items : [{ namespace }])
      this.#addGap(kind, item.namespace ?? namespace);
  }

  /** Whether an object of the kind may have been left out there. With no namespace, the question is about anywhere. */
  hasGap(kind: string, namespace?: string): boolean {
    const gaps = this.#gaps.get(kind);
    return gaps !== undefined && (!namespace || gaps.has('') || gaps.has(namespace));
  }

  /** Whole sentences. */
  unread(): string[] {
    const crowded = `A scan keeps at most ${inMiB(MAX_PER_NAMESPACE)} of one kind in one namespace, so it did not read all of these: ${some([...this.#crowded])}.`;
    return [...this.#refusals, ...(this.#crowded.size > 0 ? [crowded] : [])];
  }

  #addGap(kind: string, namespace = ''): void {
    this.#gaps.set(kind, (this.#gaps.get(kind) ?? new Set<string>()).add(namespace));
  }
}
