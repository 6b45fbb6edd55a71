import { randomUUID } from 'node:crypto';
import type { TransactWriteCommandInput } from '@aws-sdk/lib-dynamodb';
import { type DueSet, dueSetOf, type Effect, type Key, type Row, type Write } from '../../domain/ports';
import { digest } from '../../util/text';
import { earliest, SECOND } from '../../util/time';

/** A record in the table. A counter also has an attribute `count:NAME` for each of its counts. */
export interface Item {
  pk: string;
  sk: string;
  ver: string;
  /** The record's value, as JSON. */
  body?: string;
  dueSet?: string;
  dueAt?: number;
  /** Each worker's due time, as JSON. */
  dueFor?: string;
  expiresAt?: number;
  ttl?: number;
}
export type ItemKey = Pick<Item, 'pk' | 'sk'>;
export type TransactItem = NonNullable<TransactWriteCommandInput['TransactItems']>[number];

/** One partition takes 1,000 writes a second, so each set of due work is spread over several. Never lower this. */
const DUE_SHARDS = 8;
const COUNT_PREFIX = 'count:';

export const keyOf = ({ collection, id }: Key): ItemKey => ({ pk: collection, sk: id });

/** The partition keys that a set has in the index of due work. */
export const duePartitionsOf = (set: DueSet): string[] =>
  set === 'unsorted' ? ['all'] : Array.from({ length: DUE_SHARDS }, (_, shard) => `${set}/${shard}`);

export function toRow({ sk, ver, body = 'null', dueFor = '{}', ...others }: Item): Row {
  const counts = Object.entries(others).flatMap(([name, count]) =>
    name.startsWith(COUNT_PREFIX) ? [[name.slice(COUNT_PREFIX.length), count]] : [],
  );
  const row = { id: sk, version: ver, value: JSON.parse(body), due: JSON.parse(dueFor) };
  return counts.length > 0 ? { ...row, counts: Object.fromEntries(counts) } : row;
}

const expiryOf = ({ expiresAt }: Pick<Write, 'expiresAt'>): Pick<Item, 'expiresAt' | 'ttl'> =>
  expiresAt === undefined ? {} : { expiresAt, ttl: Math.ceil(expiresAt / SECOND) };

export function toItem(write: Write): Item {
  const { id, value, due = {} } = write;
  const dueAt = earliest(...Object.values(due));
  const dueSet = duePartitionsOf(dueSetOf(due))[Number.parseInt(digest(id, 4), 36) % DUE_SHARDS];
  return {
    ...keyOf(write),
    ver: randomUUID(),
    body: JSON.stringify(value),
    ...(dueAt !== undefined && { dueSet, dueAt, dueFor: JSON.stringify(due) }),
    ...expiryOf(write),
  };
}

export function toTransactItem(TableName: string, effect: Effect): TransactItem {
  if ('put' in effect) return { Put: { TableName, Item: toItem(effect.put) } };
  if ('remove' in effect) return { Delete: { TableName, Key: keyOf(effect.remove) } };
  const amounts = Object.entries(effect.amounts);
  const set = Object.entries({
    ver: randomUUID(),
    ...(effect.value !== undefined && { body: JSON.stringify(effect.value) }),
    ...expiryOf(effect.count),
  });
  return {
    Update: {
      TableName,
      Key: keyOf(effect.count),
      UpdateExpression: `SET ${set.map(([name]) => `#${name} = :${name}`).join(', ')} ADD ${amounts.map((_, at) => `#count${at} :amount${at}`).join(', ')}`,
      ExpressionAttributeNames: Object.fromEntries([
        ...set.map(([name]) => [`#${name}`, name]),
        ...amounts.map(([bucket], at) => [`#count${at}`, COUNT_PREFIX + bucket]),
      ]),
      ExpressionAttributeValues: Object.fromEntries([
        ...set.map(([name, value]) => [`:${name}`, value]),
        ...amounts.map(([, amount], at) => [`:amount${at}`, amount]),
      ]),
    },
  };
}
