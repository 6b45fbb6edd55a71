import { cleanUp } from '../lab/processes';
import { offlineWorkshop } from '../lab/records';
import { gatewayEvent } from '../lab/workshop';

let shop;
beforeEach(async () => {
  shop = await offlineWorkshop();
});
afterAll(cleanUp);

const findings = Array.from({ length: 100 }, (_, at) => ({
  series: `series-${at}`,
  total: 1,
  fact: { kind: 'secret-missing', name: `name-${at}`, namespace: 'web' },
  origin: { source: 'events', namespace: 'web' },
}));

async function send(batch, remaining = 28_000) {
  const request = gatewayEvent(
    'POST',
    '/v1/findings',
    { version: 1, findings: batch },
    { authorization: `Bearer ${shop.tokens.get('lab')}` },
  );
  return JSON.parse((await shop.handlers.ingest(request, { getRemainingTimeInMillis: () => remaining })).body);
}

test('a batch has one read of its incidents, one charge to its namespace and one call to the bus', async () => {
  const calls = {};
  for (const [port, method] of [
    ['store', 'get'],
    ['store', 'getMany'],
    ['store', 'put'],
    ['bus', 'wake'],
  ]) {
    const real = shop.ports[port][method];
    shop.ports[port][method] = (...args) => {
      calls[method] = (calls[method] ?? 0) + 1;
      return real(...args);
    };
  }
  expect((await send(findings)).accepted).toBe(100);
  expect(calls).toEqual({ get: 3, getMany: 1, put: 101, wake: 1 });
});

test('what a slow store leaves no time for is deferred, and is taken when it is sent again', async () => {
  const { put } = shop.ports.store;
  shop.ports.store.put = (...write) => shop.skip(500) ?? put(...write);
  const { accepted, deferred } = await send(findings);
  expect([accepted > 20, deferred.length > 20, (await shop.listed()).length]).toEqual([true, true, accepted]);
  shop.ports.store.put = put;
  expect(await send(findings.filter(({ series }) => deferred.includes(series)))).toMatchObject({ deferred: [] });
  expect((await shop.listed()).map(({ count }) => count)).toEqual(Array(100).fill(1));
});

test('a write that never ends costs only its own finding', async () => {
  const { put } = shop.ports.store;
  shop.ports.store.put = (write, ...rest) =>
    write.value.record.target?.name === 'name-1' ? new Promise(() => {}) : put(write, ...rest);
  expect(await send(findings.slice(0, 3), 2000)).toEqual({ accepted: 2, skipped: 0, deferred: ['series-1'] });
});

test('resends that overlap are charged once, and are no flood', async () => {
  await Promise.all([0, 1, 2].map(() => send(findings.slice(0, 60))));
  expect(await send(findings)).toMatchObject({ accepted: 100, deferred: [] });
  expect(await shop.listed('repair=flood')).toEqual([]);
});
