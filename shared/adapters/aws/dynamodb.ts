import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DynamoDBClient, DynamoDBServiceException, TransactionCanceledException } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument, paginateQuery } from '@aws-sdk/lib-dynamodb';
import type { Effect, Store } from '../../domain/ports';
import { chunksOf } from '../../util/lists';
import { SECOND } from '../../util/time';
import {
  duePartitionsOf,
  type Item,
  type ItemKey,
  keyOf,
  type TransactItem,
  toItem,
  toRow,
  toTransactItem,
} from './table-layout';

/** This index holds only records that have a due time, so a sweep reads just those that are due now. */
const DUE_INDEX = 'due';
const ALIVE = '(attribute_not_exists(expiresAt) OR expiresAt > :now)';
const KEYS_PER_CALL = 100;
const MAX_ATTEMPTS = 8;
/** No new call starts after this long, so that the last one still ends inside an incident's lease. */
const RETRY_FOR = 5 * SECOND;
/** The SDK retries these too briefly, or not at all. They mean two writes to one item at once, or throttling. */
const TEMPORARY = /^(?:TransactionConflict|TransactionInProgress|ThrottlingError|ProvisionedThroughputExceeded)/;

/** Returns a function that pauses before another attempt, or answers false when it is time to give up. */
function backoff(): () => Promise<boolean> {
  const deadline = Date.now() + RETRY_FOR;
  let attempts = 0;
  return async () => {
    if (++attempts === MAX_ATTEMPTS) return false;
    await sleep(Math.random() * 10 * 2 ** attempts);
    return Date.now() < deadline;
  };
}

/** Makes a conditional write, and returns whether its condition held. */
async function conditionHeld(write: () => Promise<unknown>): Promise<boolean> {
  const mayRetry = backoff();
  let wasResent = false;
  for (;;) {
    try {
      await write();
      return true;
    } catch (error) {
      if (!(error instanceof DynamoDBServiceException)) throw error;
      wasResent ||= (error.$metadata.attempts ?? 1) > 1;
      // Only a transaction has a token. Any other write may be failing because its own first attempt landed.
      // After "false" the caller would make its change a second time.
      if (wasResent && error.name === 'ConditionalCheckFailedException')
        throw new Error('DynamoDB may or may not have applied a write that was sent again.', { cause: error });
      const reasons = error instanceof TransactionCanceledException ? error.CancellationReasons : undefined;
      const causes = reasons?.map(({ Code = '' }) => Code) ?? [error.name];
      if (causes.some((cause) => cause.startsWith('ConditionalCheckFailed'))) return false;
      if (!causes.some((cause) => TEMPORARY.test(cause)) || !(await mayRetry())) throw error;
    }
  }
}

/** The partition key is the collection, which lets each function's role be limited to the collections that it uses. */
export function dynamoStore(TableName: string, now: () => number, client: DynamoDBClient): Store {
  const dynamo = DynamoDBDocument.from(client);
  // DynamoDB may go on returning an item for days after its time to live.
  const aliveRows = (items: object[] = []) =>
    (items as Item[]).filter(({ expiresAt = Infinity }) => expiresAt > now()).map(toRow);

  const conditionOf = (expected: string | undefined) => ({
    ConditionExpression:
      expected === undefined ? 'attribute_not_exists(pk) OR expiresAt <= :now' : `(ver = :expected AND ${ALIVE})`,
    ExpressionAttributeValues: { ':now': now(), ...(expected !== undefined && { ':expected': expected }) },
  });

  /** Every attempt sends the same token and the same items, so DynamoDB applies the transaction only once. */
  function transact(write: TransactItem, effects: Effect[]): Promise<boolean> {
    const TransactItems = [write, ...effects.map((effect) => toTransactItem(TableName, effect))];
    const ClientRequestToken = randomUUID();
    return conditionHeld(() => dynamo.transactWrite({ ClientRequestToken, TransactItems }));
  }

  async function getBatch(Keys: ItemKey[], mayRetry = backoff()): Promise<object[]> {
    const answer = await dynamo.batchGet({ RequestItems: { [TableName]: { Keys, ConsistentRead: true } } });
    const [items = [], unread = []] = [answer.Responses?.[TableName], answer.UnprocessedKeys?.[TableName]?.Keys];
    if (unread.length === 0) return items;
    if (!(await mayRetry())) throw new Error(`DynamoDB keeps leaving ${unread.length} keys unread.`);
    return [...items, ...(await getBatch(unread as ItemKey[], mayRetry))];
  }

  async function dueIn(partition: string, at: number, limit: number): Promise<Item[]> {
    const query = {
      TableName,
      IndexName: DUE_INDEX,
      KeyConditionExpression: 'dueSet = :partition AND dueAt <= :at',
      ExpressionAttributeValues: { ':partition': partition, ':at': at },
    };
    const items: Item[] = [];
    for await (const { Items = [] } of paginateQuery({ client: dynamo, pageSize: limit }, query)) {
      if (items.push(...(Items as Item[])) >= limit) break;
    }
    return items.slice(0, limit);
  }

  return {
    async get(key) {
      const { Item: item } = await dynamo.get({ TableName, Key: keyOf(key), ConsistentRead: true });
      return item && aliveRows([item])[0];
    },

    async getMany(collection, ids) {
      const keys = ids.map((id) => keyOf({ collection, id }));
      const batches = await Promise.all(chunksOf(keys, KEYS_PER_CALL).map((batch) => getBatch(batch)));
      return aliveRows(batches.flat());
    },

    put(write, expected, effects = []) {
      const put = { TableName, Item: toItem(write), ...conditionOf(expected) };
      if (effects.length > 0) return transact({ Put: put }, effects);
      // The SDK sends a put again if its answer is lost. The put then finds its own version, which is no conflict.
      const ConditionExpression = `ver = :own OR ${put.ConditionExpression}`;
      const ExpressionAttributeValues = { ...put.ExpressionAttributeValues, ':own': put.Item.ver };
      return conditionHeld(() => dynamo.put({ ...put, ConditionExpression, ExpressionAttributeValues }));
    },

    remove(key, expected, effects = []) {
      const remove = { TableName, Key: keyOf(key), ...conditionOf(expected) };
      return effects.length > 0 ? transact({ Delete: remove }, effects) : conditionHeld(() => dynamo.delete(remove));
    },

    async list(collection, { prefix = '', after, limit, isReversed = false }) {
      // DynamoDB refuses a start key outside the range of the query.
      const isInRange = after?.startsWith(prefix);
      if (after && !isInRange && after > prefix !== isReversed) return { items: [] };
      const { Items, LastEvaluatedKey } = await dynamo.query({
        TableName,
        ConsistentRead: true,
        Limit: limit,
        ScanIndexForward: !isReversed,
        KeyConditionExpression: prefix ? 'pk = :collection AND begins_with(sk, :prefix)' : 'pk = :collection',
        ExpressionAttributeValues: { ':collection': collection, ...(prefix && { ':prefix': prefix }) },
        ExclusiveStartKey: after && isInRange ? keyOf({ collection, id: after }) : undefined,
      });
      return { items: aliveRows(Items), next: LastEvaluatedKey?.sk };
    },

    async due(set, at, limit) {
      const partitions = duePartitionsOf(set);
      const items = await Promise.all(partitions.map((each) => dueIn(each, at, Math.ceil(limit / partitions.length))));
      return items
        .flat()
        .sort((a, b) => Number(a.dueAt) - Number(b.dueAt))
        .map((item) => ({ collection: item.pk, id: item.sk, due: toRow(item).due }));
    },
  };
}
