import { randomUUID } from 'node:crypto';
import {
  type AttributeValue,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
} from '@aws-sdk/client-dynamodb';
import type { Due, Key, Row, Store } from '../domain/ports';
import { earliest, SECOND } from '../util/time';
import { AWS_SETTINGS } from './aws-settings';

/** Sparse: it holds only records that are due at some time, so a sweep reads just those that are due now. */
const DUE_INDEX = 'due';
const ALIVE = '(attribute_not_exists(expiresAt) OR expiresAt > :now)';

type Item = Record<string, AttributeValue>;

const keyOf = ({ collection, id }: Key): Item => ({ pk: { S: collection }, sk: { S: id } });
const number = (value: number): AttributeValue => ({ N: String(value) });
const toRow = (item: Item): Row => ({
  id: item.sk?.S ?? '',
  version: item.ver?.S ?? '',
  value: JSON.parse(item.body?.S ?? ''),
});

async function held(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if ((error as Error).name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}

/** The partition key is the collection, which lets each function's role be limited to the collections that it uses. */
export function dynamoStore(
  TableName: string,
  now: () => number = Date.now,
  dynamo = new DynamoDBClient(AWS_SETTINGS),
): Store {
  // DynamoDB may go on returning an item for days after its time to live.
  const isAlive = ({ expiresAt }: Item): boolean => !expiresAt || Number(expiresAt.N) > now();

  return {
    async get(key) {
      const { Item: item } = await dynamo.send(
        new GetItemCommand({ TableName, Key: keyOf(key), ConsistentRead: true }),
      );
      return item && isAlive(item) ? toRow(item) : undefined;
    },

    put(write, expected) {
      const { value, due = {}, expiresAt } = write;
      const version = { S: randomUUID() };
      const item: Item = { ...keyOf(write), ver: version, body: { S: JSON.stringify(value) } };
      const dueAt = earliest(...Object.values(due));
      if (dueAt !== undefined)
        Object.assign(item, { dueSet: { S: 'all' }, dueAt: number(dueAt), dueFor: { S: JSON.stringify(due) } });
      if (expiresAt !== undefined)
        Object.assign(item, { expiresAt: number(expiresAt), ttl: number(Math.ceil(expiresAt / SECOND)) });
      const condition =
        expected === undefined ? 'attribute_not_exists(pk) OR expiresAt <= :now' : `(ver = :expected AND ${ALIVE})`;
      return held(
        dynamo.send(
          new PutItemCommand({
            TableName,
            Item: item,
            // The SDK sends a write again if its answer is lost, and that must not read as someone else's write.
            ConditionExpression: `ver = :own OR ${condition}`,
            ExpressionAttributeValues: {
              ':own': version,
              ':now': number(now()),
              ...(expected !== undefined && { ':expected': { S: expected } }),
            },
          }),
        ),
      );
    },

    remove: (key, expected) =>
      held(
        dynamo.send(
          new DeleteItemCommand({
            TableName,
            Key: keyOf(key),
            ConditionExpression: `ver = :expected AND ${ALIVE}`,
            ExpressionAttributeValues: { ':expected': { S: expected }, ':now': number(now()) },
          }),
        ),
      ),

    async list(collection, { prefix = '', after, limit }) {
      // DynamoDB refuses a start key outside the range of the query.
      const isInRange = after?.startsWith(prefix);
      if (after && !isInRange && after > prefix) return { items: [] };
      const { Items = [], LastEvaluatedKey } = await dynamo.send(
        new QueryCommand({
          TableName,
          ConsistentRead: true,
          Limit: limit,
          KeyConditionExpression: prefix ? 'pk = :collection AND begins_with(sk, :prefix)' : 'pk = :collection',
          ExpressionAttributeValues: { ':collection': { S: collection }, ...(prefix && { ':prefix': { S: prefix } }) },
          ExclusiveStartKey: after && isInRange ? keyOf({ collection, id: after }) : undefined,
        }),
      );
      return { items: Items.filter(isAlive).map(toRow), next: LastEvaluatedKey?.sk?.S };
    },

    async *due(at) {
      let ExclusiveStartKey: Item | undefined;
      do {
        const page = await dynamo.send(
          new QueryCommand({
            TableName,
            IndexName: DUE_INDEX,
            KeyConditionExpression: 'dueSet = :all AND dueAt <= :at',
            ExpressionAttributeValues: { ':all': { S: 'all' }, ':at': number(at) },
            ExclusiveStartKey,
          }),
        );
        for (const { pk, sk, dueFor } of page.Items ?? [])
          yield { collection: pk?.S ?? '', id: sk?.S ?? '', due: JSON.parse(dueFor?.S ?? '{}') as Due };
        ExclusiveStartKey = page.LastEvaluatedKey;
      } while (ExclusiveStartKey);
    },
  };
}
