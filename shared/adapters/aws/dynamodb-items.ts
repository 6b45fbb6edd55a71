import { randomUUID } from 'node:crypto';
import type { AttributeValue, TransactWriteItem } from '@aws-sdk/client-dynamodb';
import type { DueSet, Effect, Key, Row, Write } from '../../domain/ports';
import { dueSetOf } from '../../domain/ports';
import { digest } from '../../util/text';
import { earliest, SECOND } from '../../util/time';

export type Item = Record<string, AttributeValue>;

/** One partition takes 1,000 writes a second, so each set of due work is spread over several. Never lower this. */
const DUE_SHARDS = 8;
const COUNT_PREFIX = 'count:';

export const keyOf = ({ collection, id }: Key): Item => ({ pk: { S: collection }, sk: { S: id } });
export const number = (value: number): AttributeValue => ({ N: String(value) });

/** The partition keys that a set has in the index of due work. */
export const duePartitionsOf = (set: DueSet): string[] =>
  set === 'unsorted' ? ['all'] : Array.from({ length: DUE_SHARDS }, (_, shard) => `${set}/${shard}`);

export function toRow(item: Item): Row {
  const counts = Object.entries(item).flatMap(([name, { N }]) =>
    name.startsWith(COUNT_PREFIX) ? [[name.slice(COUNT_PREFIX.length), Number(N)]] : [],
  );
  return {
    id: item.sk?.S ?? '',
    version: item.ver?.S ?? '',
    value: JSON.parse(item.body?.S ?? 'null'),
    due: JSON.parse(item.dueFor?.S ?? '{}'),
    ...(counts.length > 0 && { counts: Object.fromEntries(counts) }),
  };
}

const expiryOf = ({ expiresAt }: Pick<Write, 'expiresAt'>): Item =>
  expiresAt === undefined ? {} : { expiresAt: number(expiresAt), ttl: number(Math.ceil(expiresAt / SECOND)) };

export function toItem(write: Write): Item {
  const { id, value, due = {} } = write;
  const dueAt = earliest(...Object.values(due));
  const partition = duePartitionsOf(dueSetOf(due))[Number.parseInt(digest(id, 4), 36) % DUE_SHARDS] ?? '';
  return {
    ...keyOf(write),
    ver: { S: randomUUID() },
    body: { S: JSON.stringify(value) },
    ...(dueAt !== undefined && { dueSet: { S: partition }, dueAt: number(dueAt), dueFor: { S: JSON.stringify(due) } }),
    ...expiryOf(write),
  };
}

export function toTransactItem(TableName: string, effect: Effect): TransactWriteItem {
  if ('put' in effect) return { Put: { TableName, Item: toItem(effect.put) } };
  if ('remove' in effect) return { Delete: { TableName, Key: keyOf(effect.remove) } };
  const amounts = Object.entries(effect.amounts);
  const set = Object.entries({
    ver: { S: randomUUID() },
    ...(effect.value !== undefined && { body: { S: JSON.stringify(effect.value) } }),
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
        ...amounts.map(([, amount], at) => [`:amount${at}`, number(amount)]),
      ]),
    },
  };
}
