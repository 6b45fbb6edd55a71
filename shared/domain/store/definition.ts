import { Problem } from '../errors';
import type { Due, Effect, Row, Write } from '../ports';
import { COUNTERS } from './counters';

/** A record counts as one in each of these buckets of a counter. */
export interface Tally {
  id: string;
  buckets: string[];
  /** What the counter is about. It is stored when a record joins it. */
  about?: unknown;
}

/** A record of an earlier format. */
// biome-ignore lint/suspicious/noExplicitAny: no type describes it any longer
export type Stored = Record<string, any>;

/** How one kind of record is stored. All that is derived here is derived at each write, so none can be forgotten. */
export interface Definition<T> {
  /** Each takes a record one format on, from format 1. A change to a stored shape needs one; an optional field does not. */
  migrations?: ((record: Stored) => Stored)[];
  /** False for a record that holds something which only a newer version knows. It counts as being of a newer format. */
  isUnderstood?(record: T): boolean;
  /** Sets the fields of a record that are derived from its others. */
  beforeWrite?(record: T): T;
  due?(record: T): Due;
  expiresAt?(record: T): number | undefined;
  /** Keys under which the record is found in another collection, which kinds may share. Each ends in `/<id>`. */
  index?: { name: string; keysOf(record: T): string[] };
  tallies?(record: T, id: string): Tally[];
  /** What a change adds to counters for good, in the same transaction, and so exactly once. */
  counterIncrements?(before: T | undefined, after: T): Effect[];
}

export interface Envelope {
  format: number;
  record: object;
  /** Unset until its index entries and tallies have been stored. */
  indexed?: true;
}

/** A record was written by a newer version, and this one must leave it as it is. */
export class TooNew extends Problem {
  constructor(
    readonly collection: string,
    readonly id: string,
  ) {
    super(
      409,
      `The record ${collection}/${id} was written by a newer fleetmend, so this one leaves it alone. Upgrade fleetmend to work on it.`,
    );
  }
}

export const formatOf = <T>({ migrations = [] }: Definition<T>): number => migrations.length + 1;

/** Nothing if a newer version wrote it. This is the only check for that. */
export function decode<T>({ migrations = [], isUnderstood }: Definition<T>, { value }: Row): T | undefined {
  const { format, record: stored } = value as Envelope;
  if (format > migrations.length + 1) return undefined;
  const record = migrations.slice(format - 1).reduce((older, migrate) => migrate(older), stored as Stored) as T;
  return (isUnderstood?.(record) ?? true) ? record : undefined;
}

export const encode = <T extends object>(definition: Definition<T>, record: T): Envelope => ({
  format: formatOf(definition),
  record,
  indexed: (definition.index ?? definition.tallies) && true,
});

function counterEffects<T>(
  { tallies }: Definition<T>,
  id: string,
  before: T | undefined,
  after: T | undefined,
): Effect[] {
  const [left = [], joined = []] = [before, after].map((record) => record && tallies?.(record, id));
  return [...new Set([...left, ...joined].map(({ id }) => id))].flatMap((counter) => {
    const [was, is] = [left, joined].map((each) => each.find((tally) => tally.id === counter));
    const onlyIn = (one: Tally | undefined, other: Tally | undefined, amount: number): [string, number][] =>
      (one?.buckets ?? []).filter((bucket) => !other?.buckets.includes(bucket)).map((bucket) => [bucket, amount]);
    const amounts = [...onlyIn(was, is, -1), ...onlyIn(is, was, 1)];
    if (amounts.length === 0) return [];
    const value = was ? undefined : is?.about;
    return { count: { collection: COUNTERS, id: counter }, amounts: Object.fromEntries(amounts), value };
  });
}

/** What brings the index and the counters from one state of a record to the next. `entry` is what each new key holds. */
export function effectsOf<T>(
  definition: Definition<T>,
  id: string,
  before: T | undefined,
  after: T | undefined,
  entry: Pick<Write, 'value' | 'expiresAt'>,
): Effect[] {
  const { index } = definition;
  const counted = counterEffects(definition, id, before, after);
  if (!index) return counted;
  const [old = [], next = []] = [before, after].map((record) => record && index.keysOf(record));
  return [
    ...old.filter((id) => !next.includes(id)).map((id) => ({ remove: { collection: index.name, id } })),
    ...next.filter((id) => !old.includes(id)).map((id) => ({ put: { collection: index.name, id, ...entry } })),
    ...counted,
  ];
}
