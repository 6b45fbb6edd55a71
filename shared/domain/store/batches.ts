import type { Effect } from '../ports';
import { type Definition, effectsOf, encode } from './definition';

/** DynamoDB takes 100 items in a transaction. This leaves room for the record that they are stored along with. */
const MAX_EFFECTS = 95;

export interface RecordChange<T> {
  id: string;
  before?: T;
  after?: T;
}

/** A transaction may touch each item only once, so all that is added to one counter becomes one effect. */
function withCountersMerged(effects: Effect[]): Effect[] {
  const counters = new Map<string, Extract<Effect, { count: unknown }>>();
  for (const effect of effects) {
    if (!('count' in effect)) continue;
    const merged = counters.get(effect.count.id) ?? { ...effect, amounts: {} };
    for (const [bucket, amount] of Object.entries(effect.amounts))
      merged.amounts[bucket] = (merged.amounts[bucket] ?? 0) + amount;
    counters.set(effect.count.id, { ...merged, value: merged.value ?? effect.value });
  }
  const changed = [...counters.values()].filter(({ amounts }) => Object.values(amounts).some(Boolean));
  return [...effects.filter((effect) => !('count' in effect)), ...changed];
}

/**
 * Changes to many records, with their index entries and counters, as a few transactions. Effects are stored whatever
 * is there already, so the caller must be the only writer of these records. They can have no due time.
 */
export function* inBatches<T extends object>(
  collection: string,
  definition: Definition<T>,
  changes: RecordChange<T>[],
): Generator<Effect[]> {
  const entry = { value: { format: 1, record: { collection } } };
  let batch: Effect[] = [];
  for (const { id, before, after } of changes) {
    const own: Effect = after
      ? { put: { collection, id, value: encode(definition, after) } }
      : { remove: { collection, id } };
    const effects = [own, ...effectsOf(definition, id, before, after, entry)];
    if (batch.length + effects.length > MAX_EFFECTS) {
      yield batch;
      batch = [];
    }
    batch = withCountersMerged([...batch, ...effects]);
  }
  if (batch.length > 0) yield batch;
}
