import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { eventBridgeBus } from '../../shared/adapters/aws/eventbridge';
import { kmsSealer } from '../../shared/adapters/aws/kms';
import { localBus } from '../../shared/adapters/embedded/local-bus';
import { sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { localSealer } from '../../shared/adapters/envelope';
import { ACCOUNT, newTable, REGION, startMoto } from '../lab/aws';
import { cleanUp, eventually, ROOT, scratchFolder, sleep } from '../lab/processes';

let moto,
  clock,
  serial = 0;
const now = () => clock;

beforeAll(async () => {
  moto = await startMoto();
});
beforeEach(() => {
  clock = 1_900_000_000_000;
  moto.inspect = () => undefined;
});
afterAll(cleanUp);

const dynamo = () => newTable(moto, now);

async function eventBridge() {
  const Name = `bus-${++serial}`;
  await moto.call('events', 'AWSEvents.CreateEventBus', { Name });
  const { QueueUrl } = await moto.call('sqs', 'AmazonSQS.CreateQueue', { QueueName: Name });
  await moto.call('events', 'AWSEvents.PutRule', {
    Name,
    EventBusName: Name,
    EventPattern: '{"source":["fleetmend","fleetmend.internal"]}',
  });
  await moto.call('events', 'AWSEvents.PutTargets', {
    Rule: Name,
    EventBusName: Name,
    Targets: [{ Id: 'a', Arn: `arn:aws:sqs:${REGION}:${ACCOUNT}:${Name}` }],
  });
  const seen = [];
  async function received() {
    const { Messages = [] } = await moto.call('sqs', 'AmazonSQS.ReceiveMessage', { QueueUrl, MaxNumberOfMessages: 10 });
    seen.push(...Messages.map(({ Body }) => JSON.parse(Body).detail));
    return seen;
  }
  return [eventBridgeBus(Name, moto.client('events')), received];
}

function inProcess() {
  const seen = [];
  return [
    localBus({ onWakeUp: async (wakeUp) => seen.push(wakeUp), onEvent: (event) => seen.push(event) }, console),
    () => seen,
  ];
}

const key = { collection: 'things', id: 'a' };
const wakeUpsOf = (count) =>
  Array.from({ length: count }, (_, at) => ({ version: 1, worker: 'notify', collection: 'things', id: `id-${at}` }));

describe.each([
  ['SQLite', () => sqliteStore(join(scratchFolder(), 'db'), now)],
  ['DynamoDB', dynamo],
])('the %s store', (_, open) => {
  let store;
  beforeEach(async () => {
    store = await open();
  });

  test('writes and removes only at the version that was read', async () => {
    expect([await store.get(key), await store.put({ ...key, value: 0 }, 'guess')]).toEqual([undefined, false]);
    expect([await store.put({ ...key, value: { é: [1] } }), await store.put({ ...key, value: 2 })]).toEqual([
      true,
      false,
    ]);
    const { version, value } = await store.get(key);
    expect(value).toEqual({ é: [1] });
    expect([
      await store.put({ ...key, value: 3 }, version),
      await store.put({ ...key, value: 4 }, version),
      await store.remove(key, version),
    ]).toEqual([true, false, false]);
    expect(await store.remove(key, (await store.get(key)).version)).toBe(true);
    await store.put({ ...key, value: 5 });
    expect(await store.put({ ...key, value: 6 }, version)).toBe(false);
  });

  test('a write that may lag is seen at once, and is conditional like any other', async () => {
    const put = (value) => store.put({ ...key, value });
    expect([await put(1), await put(2), (await store.get(key)).value]).toEqual([true, false, 1]);
  });

  test('lets one of many racing writers win', async () => {
    for (let round = 0; round < 2; round++) {
      const version = (await store.get(key))?.version;
      const won = await Promise.all(Array.from({ length: 10 }, (_, value) => store.put({ ...key, value }, version)));
      expect([won.filter(Boolean).length, (await store.get(key)).value]).toEqual([1, won.indexOf(true)]);
    }
  });

  test('treats an expired record as absent, though it is still there', async () => {
    await store.put({ ...key, value: 1, expiresAt: clock + 1 });
    const { version } = await store.get(key);
    clock++;
    expect([await store.get(key), (await store.list('things', { limit: 5 })).items]).toEqual([undefined, []]);
    expect([await store.put({ ...key, value: 2 }, version), await store.put({ ...key, value: 3 })]).toEqual([
      false,
      true,
    ]);
  });

  test('lists a range in order, through pages of any size', async () => {
    for (const id of ['b-3', 'a-1', 'b-1', 'c-1', 'b-5', 'b-2', 'b-4'])
      await store.put({ ...key, id, value: 'x'.repeat(350_000) });
    await store.put({ collection: 'others', id: 'b-0', value: 0 });
    for (const limit of [2, 100]) {
      const ids = [];
      for (let page = { next: 'a' }; page.next; ids.push(...page.items.map(({ id }) => id)))
        page = await store.list('things', { prefix: 'b-', after: page.next, limit });
      expect(ids).toEqual(['b-1', 'b-2', 'b-3', 'b-4', 'b-5']);
      const reversed = [];
      for (let page = { next: 'd' }; page.next; reversed.push(...page.items.map(({ id }) => id)))
        page = await store.list('things', { prefix: 'b-', after: page.next, limit, isReversed: true });
      expect(reversed).toEqual(ids.toReversed());
    }
  });

  test('gives what is due, oldest first, and nothing else', async () => {
    const dues = {
      late: { notify: clock },
      early: { remediate: clock - 5, notify: clock + 9 },
      future: { notify: clock + 1 },
      routine: { recheck: clock - 9 },
      never: {},
      done: { notify: 1 },
    };
    for (const [id, due] of Object.entries(dues)) await store.put({ ...key, id, value: 0, due });
    await store.put(
      { ...key, id: 'done', value: 0, due: { notify: undefined } },
      (await store.get({ ...key, id: 'done' })).version,
    );
    const those = (...ids) => ids.map((id) => ({ ...key, id, due: dues[id] }));
    expect(await store.due('urgent', clock, 100)).toEqual(those('early', 'late'));
    expect(await store.due('routine', clock, 100)).toEqual(those('routine'));
  });

  test('gives no more of what is due than was asked for', async () => {
    for (let at = 0; at < 40; at++) await store.put({ ...key, id: `id-${at}`, value: 0, due: { recheck: at } });
    const { length } = await store.due('routine', clock, 16);
    expect([length > 8, length <= 16]).toEqual([true, true]);
  });

  test('reads many records at once', async () => {
    for (const id of ['id-0', 'id-149']) await store.put({ ...key, id, value: id });
    await store.put({ ...key, id: 'id-1', value: 0, expiresAt: clock });
    const rows = await store.getMany(
      'things',
      Array.from({ length: 150 }, (_, at) => `id-${at}`),
    );
    expect(rows.map(({ value }) => value).sort()).toEqual(['id-0', 'id-149']);
  });

  test('stores the effects of a write with it, or not at all', async () => {
    const [entry, counter] = ['entries', 'counters'].map((collection) => ({ collection, id: 'a' }));
    const adding = [{ put: { ...entry, value: 1 } }, { count: counter, amounts: { open: 1 }, value: 'about' }];
    expect([
      await store.put({ ...key, value: 1 }, undefined, adding),
      await store.put({ ...key, value: 2 }, undefined, adding),
    ]).toEqual([true, false]);
    expect([await store.get(entry), await store.get(counter)]).toMatchObject([{ value: 1 }, { counts: { open: 1 } }]);
    const removing = [{ remove: entry }, { count: counter, amounts: { open: -1, 'gone/ignored': 1 } }];
    expect([
      await store.remove(key, 'guess', removing),
      await store.remove(key, (await store.get(key)).version, removing),
    ]).toEqual([false, true]);
    expect([await store.get(entry), await store.get(counter)]).toMatchObject([
      undefined,
      { value: 'about', counts: { open: 0, 'gone/ignored': 1 } },
    ]);
  });
});

describe('DynamoDB alone', () => {
  const refusal = (__type) => ({ status: 400, body: JSON.stringify({ __type }) });

  test('a write whose answer is lost, and which is sent again, still counts as made', async () => {
    const store = await dynamo();
    moto.inspect = async (_, pass) => {
      moto.inspect = () => undefined;
      await pass();
      return 'drop';
    };
    expect(await store.put({ ...key, value: 1 })).toBe(true);
  });

  test('a transaction whose answer is lost is sent again with the same token, and the next has another', async () => {
    const store = await dynamo();
    const tokens = [];
    moto.inspect = ({ input }) => (tokens.push(input.ClientRequestToken) === 1 ? 'drop' : undefined);
    for (const id of ['a', 'b'])
      await store.put({ ...key, id, value: 1 }, undefined, [{ remove: { ...key, id: 'c' } }]);
    expect(tokens).toEqual([expect.any(String), tokens[0], expect.not.stringMatching(tokens[0])]);
  });

  test('a transaction that is still in progress is sent again unchanged, and is counted once', async () => {
    const store = await dynamo();
    const counter = { ...key, id: 'counter' };
    const sent = [];
    // Moto ignores tokens, so this answers as DynamoDB's reference says, for longer than the SDK itself retries.
    moto.inspect = async ({ input }, pass) => {
      if (sent.push(input) === 1) return pass().then(() => 'drop');
      if (input.ClientRequestToken !== sent[0].ClientRequestToken) return undefined;
      if (!isDeepStrictEqual(input, sent[0])) return refusal('IdempotentParameterMismatchException');
      return sent.length <= 3 ? refusal('TransactionInProgressException') : { status: 200, body: '{}' };
    };
    expect(await store.put({ ...key, value: 1 }, undefined, [{ count: counter, amounts: { a: 1 } }])).toBe(true);
    expect(sent).toEqual(Array(4).fill(sent[0]));
    moto.inspect = () => undefined;
    expect((await store.get(counter)).counts).toEqual({ a: 1 });
  });

  test.each([
    ['at once', []],
    ['after meeting a transaction', [refusal('TransactionConflictException')]],
  ])('a put that landed unseen, and finds a later write %s, is not reported as a conflict', async (_, between) => {
    const store = await dynamo();
    const answers = ['drop', ...between, refusal('ConditionalCheckFailedException')];
    moto.inspect = () => answers.shift();
    await expect(store.put({ ...key, value: 1 }, 'read')).rejects.toThrow('may or may not have applied');
  });

  test('a removal whose answer is lost is not reported as a conflict', async () => {
    const store = await dynamo();
    await store.put({ ...key, value: 1 });
    const { version } = await store.get(key);
    moto.inspect = (_, pass) => {
      moto.inspect = () => undefined;
      return pass().then(() => 'drop');
    };
    await expect(store.remove(key, version)).rejects.toThrow('may or may not have applied');
    expect(await store.get(key)).toBeUndefined();
  });

  test('writes the items of format 2 in the form in which they were frozen', async () => {
    const store = await dynamo();
    const { items } = JSON.parse(readFileSync(join(ROOT, 'test/released/format-2/dynamodb.json'), 'utf8'));
    const records = items.filter((item) => !Object.keys(item).some((name) => name.startsWith('count:')));
    const written = [];
    moto.inspect = ({ input }) => written.push(input.Item) && { status: 200, body: '{}' };
    for (const { pk, sk, body, dueFor, expiresAt } of records) {
      const [value, due] = [JSON.parse(body.S), dueFor && JSON.parse(dueFor.S)];
      await store.put({ collection: pk.S, id: sk.S, value, due, expiresAt: expiresAt && Number(expiresAt.N) });
    }
    expect(records.length).toBeGreaterThan(100);
    expect(written).toEqual(records.map((item) => ({ ...item, ver: { S: expect.any(String) } })));
  });

  test('gives up on keys that stay unprocessed, and does not report them as absent', async () => {
    const store = await dynamo();
    moto.inspect = ({ input }) => ({ status: 200, body: JSON.stringify({ UnprocessedKeys: input.RequestItems }) });
    await expect(store.getMany('things', ['a'])).rejects.toThrow('1 keys unread');
  });

  test('spreads due work over several partition keys', async () => {
    const store = await dynamo();
    const partitions = new Set();
    moto.inspect = ({ input }) => void partitions.add(input.Item.dueSet.S);
    for (let at = 0; at < 20; at++) await store.put({ ...key, id: `id-${at}`, value: 0, due: { remediate: 1 } });
    expect(partitions.size).toBeGreaterThan(4);
  });

  test('tries a transaction again that met another, and a batch that was cut short', async () => {
    const store = await dynamo();
    const once = (status, body) => {
      moto.inspect = ({ input }) => {
        moto.inspect = () => undefined;
        return { status, body: JSON.stringify(body(input)) };
      };
    };
    once(400, () => ({
      __type: 'TransactionCanceledException',
      CancellationReasons: [{ Code: 'None' }, { Code: 'TransactionConflict' }],
    }));
    expect(await store.put({ ...key, value: 1 }, undefined, [{ count: { ...key, id: 'b' }, amounts: { a: 1 } }])).toBe(
      true,
    );
    once(200, ({ RequestItems }) => ({ Responses: {}, UnprocessedKeys: RequestItems }));
    expect(await store.getMany('things', ['a'])).toMatchObject([{ value: 1 }]);
  });

  test('every page of what is due is followed, from the index', async () => {
    const store = await dynamo();
    const indexes = [];
    moto.inspect = ({ input }) => {
      const page = indexes.push(input.IndexName);
      const Items = [{ pk: { S: 'things' }, sk: { S: `after-${input.ExclusiveStartKey?.sk.S}` } }];
      return {
        status: 200,
        body: JSON.stringify({ Items, LastEvaluatedKey: page < 3 ? { sk: { S: String(page) } } : undefined }),
      };
    };
    expect((await store.due('unsorted', clock, 100)).map(({ id }) => id)).toEqual([
      'after-undefined',
      'after-1',
      'after-2',
    ]);
    expect(indexes).toEqual(['due', 'due', 'due']);
  });
});

test.each([
  ['in-process', inProcess],
  ['EventBridge', eventBridge],
])('the %s bus delivers any number of wake-ups and events', async (_, open) => {
  const [bus, received] = await open();
  const sent = [...wakeUpsOf(25), { version: 1, to: 'repaired' }];
  await Promise.all([bus.wake([]), bus.wake(sent.slice(0, 25)), bus.publish(sent.slice(25))]);
  await eventually(async () => (await received()).length === sent.length);
  expect(new Set(await received())).toEqual(new Set(sent));
});

test('the in-process bus starts fresh work at once, however much routine work is queued', async () => {
  const started = [];
  const bus = localBus({ onWakeUp: ({ worker }) => started.push(worker) && sleep(5) }, console);
  await bus.wake(wakeUpsOf(1000).map((each) => ({ ...each, worker: 'recheck' })));
  await bus.wake([{ ...wakeUpsOf(1)[0], worker: 'remediate' }]);
  await eventually(() => started.length === 1001);
  expect(started.indexOf('remediate')).toBeLessThan(10);
});

test("the in-process bus starts one cluster's work while that of a hundred others never ends", async () => {
  const started = [];
  const bus = localBus({ onWakeUp: ({ id }) => new Promise(() => started.push(id)) }, console);
  const wakeUpFor = (id) => ({ version: 1, worker: 'remediate', collection: 'incidents', id });
  await bus.wake(Array.from({ length: 500 }, (_, at) => wakeUpFor(`fault${at}-hanging${at % 100}`)));
  await bus.wake([wakeUpFor('fault-healthy')]);
  await new Promise(setImmediate);
  expect(started).toContain('fault-healthy');
});

test('EventBridge gets ten entries a call, and again just those that fail inside a 200', async () => {
  const [bus] = await eventBridge();
  const batches = [];
  moto.inspect = ({ input: { Entries } }) => {
    batches.push(Entries.length);
    const results = Entries.map(({ Detail }) =>
      Detail.includes('"id-11"') || (Detail.includes('"id-3"') && Entries.length === 10)
        ? { ErrorCode: 'InternalFailure' }
        : { EventId: 'a' },
    );
    return { status: 200, body: JSON.stringify({ Entries: results }) };
  };
  await expect(bus.wake(wakeUpsOf(12))).rejects.toThrow('refused 1 entries: InternalFailure');
  expect(batches.sort()).toEqual([1, 1, 1, 10, 2]);
});

test.each([
  ['local', () => localSealer(Buffer.alloc(32, 1))],
  [
    'KMS',
    async () => kmsSealer((await moto.call('kms', 'TrentService.CreateKey', {})).KeyMetadata.Arn, moto.client('kms')),
  ],
])('the %s sealer takes more than 4 KiB, and opens only unaltered and for the same cluster', async (_, open) => {
  const sealer = await open();
  const secret = 'crédentials'.repeat(1000);
  const sealed = await sealer.seal('one', secret);
  expect(await sealer.open('one', sealed)).toBe(secret);
  expect(await sealer.seal('one', secret)).not.toBe(sealed);
  await expect(sealer.open('two', sealed)).rejects.toThrow('cannot be unsealed');
  await expect(sealer.open('one', sealed.slice(0, -8))).rejects.toThrow('cannot be unsealed');
});
