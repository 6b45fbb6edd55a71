import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type {
  AttributeValue,
  BatchGetItemOutput,
  CancellationReason,
  GetItemOutput,
  QueryInput,
  QueryOutput,
  TransactWriteItem,
} from '@aws-sdk/client-dynamodb';
import type { Effect, Store } from '../../domain/ports';
import { chunksOf } from '../../util/lists';
import { type AwsClient, AwsError } from './aws-json';
import { duePartitionsOf, type Item, keyOf, number, toItem, toRow, toTransactItem } from './dynamodb-items';

/** Sparse: it holds only records that are due at some time, so a sweep reads just those that are due now. */
const DUE_INDEX = 'due';
const ALIVE = '(attribute_not_exists(expiresAt) OR expiresAt > :now)';
const KEYS_PER_CALL = 100;
const MAX_ATTEMPTS = 8;
/** The client does not repeat these for long enough. They come of two transactions on one item, or of throttling inside one. */
const PASSING = /^(?:TransactionConflict|TransactionInProgress|ThrottlingError|ProvisionedThroughputExceeded)/;

const pauseAfter = (attempt: number): Promise<void> => sleep(Math.random() * 10 * 2 ** attempt);

/** Whether a write's condition held. */
async function held(write: () => Promise<unknown>): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    try {
      await write();
      return true;
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      const reasons = (error.body.CancellationReasons ?? []) as CancellationReason[];
      const causes = [error.name, ...reasons.map(({ Code = '' }) => Code)];
      if (causes.some((cause) => cause.startsWith('ConditionalCheckFailed'))) return false;
      if (attempt === MAX_ATTEMPTS || !causes.some((cause) => PASSING.test(cause))) throw error;
      await pauseAfter(attempt);
    }
  }
}

/** The partition key is the collection, which lets each function's role be limited to the collections that it uses. */
export function dynamoStore(TableName: string, now: () => number, dynamo: AwsClient): Store {
  const query = (input: QueryInput): Promise<QueryOutput> => dynamo('Query', input);
  // DynamoDB may go on returning an item for days after its time to live.
  const isAlive = ({ expiresAt }: Item): boolean => !expiresAt || Number(expiresAt.N) > now();

  const conditionOf = (
    expected: string | undefined,
  ): { ConditionExpression: string; ExpressionAttributeValues: Item } => ({
    ConditionExpression:
      expected === undefined ? 'attribute_not_exists(pk) OR expiresAt <= :now' : `(ver = :expected AND ${ALIVE})`,
    ExpressionAttributeValues: {
      ':now': number(now()),
      ...(expected !== undefined && { ':expected': { S: expected } }),
    },
  });

  /** With a token, a transaction that is sent again because its answer was lost is applied once. */
  const transact = (write: TransactWriteItem, effects: Effect[]): Promise<boolean> =>
    held(() =>
      dynamo('TransactWriteItems', {
        ClientRequestToken: randomUUID(),
        TransactItems: [write, ...effects.map((effect) => toTransactItem(TableName, effect))],
      }),
    );

  async function getBatch(Keys: Item[], attempt = 1): Promise<Item[]> {
    const { Responses, UnprocessedKeys } = await dynamo<BatchGetItemOutput>('BatchGetItem', {
      RequestItems: { [TableName]: { Keys, ConsistentRead: true } },
    });
    const [items = [], left = []] = [Responses?.[TableName], UnprocessedKeys?.[TableName]?.Keys];
    if (left.length === 0) return items;
    if (attempt === MAX_ATTEMPTS) throw new Error(`DynamoDB left ${left.length} keys unread, ${attempt} times over.`);
    await pauseAfter(attempt);
    return [...items, ...(await getBatch(left, attempt + 1))];
  }

  async function dueIn(partition: string, at: number, limit: number): Promise<Item[]> {
    const items: Item[] = [];
    let ExclusiveStartKey: Item | undefined;
    do {
      const page = await query({
        TableName,
        IndexName: DUE_INDEX,
        KeyConditionExpression: 'dueSet = :partition AND dueAt <= :at',
        ExpressionAttributeValues: { ':partition': { S: partition }, ':at': number(at) },
        Limit: limit - items.length,
        ExclusiveStartKey,
      });
      items.push(...(page.Items ?? []));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey && items.length < limit);
    return items;
  }

  return {
    async get(key) {
      const { Item: item } = await dynamo<GetItemOutput>('GetItem', {
        TableName,
        Key: keyOf(key),
        ConsistentRead: true,
      });
      return item && isAlive(item) ? toRow(item) : undefined;
    },

    async getMany(collection, ids) {
      const batches = chunksOf(
        ids.map((id) => keyOf({ collection, id })),
        KEYS_PER_CALL,
      );
      return (await Promise.all(batches.map((keys) => getBatch(keys)))).flat().filter(isAlive).map(toRow);
    },

    put(write, expected, effects = []) {
      const put = { TableName, Item: toItem(write), ...conditionOf(expected) };
      if (effects.length > 0) return transact({ Put: put }, effects);
      // A write is sent again if its answer is lost, and that must not read as someone else's write.
      const ConditionExpression = `ver = :own OR ${put.ConditionExpression}`;
      const ExpressionAttributeValues = { ...put.ExpressionAttributeValues, ':own': put.Item.ver as AttributeValue };
      return held(() => dynamo('PutItem', { ...put, ConditionExpression, ExpressionAttributeValues }));
    },

    remove(key, expected, effects = []) {
      const remove = { TableName, Key: keyOf(key), ...conditionOf(expected) };
      return effects.length > 0 ? transact({ Delete: remove }, effects) : held(() => dynamo('DeleteItem', remove));
    },

    async list(collection, { prefix = '', after, limit, isReversed = false }) {
      // DynamoDB refuses a start key outside the range of the query.
      const isInRange = after?.startsWith(prefix);
      if (after && !isInRange && after > prefix !== isReversed) return { items: [] };
      const { Items = [], LastEvaluatedKey } = await query({
        TableName,
        ConsistentRead: true,
        Limit: limit,
        ScanIndexForward: !isReversed,
        KeyConditionExpression: prefix ? 'pk = :collection AND begins_with(sk, :prefix)' : 'pk = :collection',
        ExpressionAttributeValues: { ':collection': { S: collection }, ...(prefix && { ':prefix': { S: prefix } }) },
        ExclusiveStartKey: after && isInRange ? keyOf({ collection, id: after }) : undefined,
      });
      return { items: Items.filter(isAlive).map(toRow), next: LastEvaluatedKey?.sk?.S };
    },

    async due(set, at, limit) {
      const partitions = duePartitionsOf(set);
      const items = await Promise.all(partitions.map((each) => dueIn(each, at, Math.ceil(limit / partitions.length))));
      return items
        .flat()
        .sort((a, b) => Number(a.dueAt?.N) - Number(b.dueAt?.N))
        .map((item) => ({ collection: item.pk?.S ?? '', id: item.sk?.S ?? '', due: toRow(item).due }));
    },
  };
}
