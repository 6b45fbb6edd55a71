import { cleanUp } from '../lab/processes';
import { offlineWorkshop, rewrite } from '../lab/records';
import { frozen } from '../released/open';

const DAY = 86_400_000;
let shop;

beforeEach(async () => {
  shop = await offlineWorkshop();
  await shop.settle();
});
afterAll(cleanUp);

async function reported(name = 'cert') {
  await shop.report({ kind: 'secret-missing', name, namespace: 'web' }, { namespace: 'web' });
  const { id } = (await shop.listed()).find(({ target }) => target.name === name);
  return { collection: 'incidents', id };
}

const halfDone = (op) => ({
  state: 'repairing',
  runs: [
    {
      id: 'r',
      by: 'policy',
      phase: 'applying',
      done: 0,
      stepStates: [{}],
      plan: { hash: 'h', steps: [{ op }], checks: [{ test: op }] },
    },
  ],
});

test.each([
  ['repair', ({ record }) => Object.assign(record, { repair: 'certificate' }, halfDone('renew'))],
  ['step', ({ record }) => Object.assign(record, halfDone('renew'))],
  ['state', ({ record }) => Object.assign(record, { state: 'awaiting-merge' })],
  ['reason', ({ record }) => Object.assign(record, { reason: { code: 'from-a-newer-version' } })],
  ['format', (value) => Object.assign(value, { format: 4 })],
])('an incident with an unknown %s is left as it is, spoils no list, and raises an alert', async (_, change) => {
  const [key] = [await reported(), await reported('other')];
  const written = await rewrite(shop, key, change);
  await shop.call('PUT', '/v1/policy', { graceSeconds: 5 });
  for (const wait of [0, DAY, 400 * DAY]) await shop.settle(wait);
  for (const verb of ['cancel', 'undo', 'recheck'])
    expect((await shop.request('POST', `/v1/incidents/${key.id}/${verb}`, {})).status).toBe(409);
  for (const query of ['repair=missing-secret', 'cluster=lab'])
    expect((await shop.listed(query)).map(({ target }) => target.name)).toEqual(['other']);
  expect(await shop.listed('repair=newer-version')).toMatchObject([{ state: 'needs-human' }]);
  expect((await shop.ports.store.get(key)).value).toEqual(written);
  expect(JSON.stringify(shop.logged)).not.toContain('failed');
});

test('an unknown field outlasts a write, and evidence from an unknown source is shown', async () => {
  const key = await reported();
  await rewrite(shop, key, ({ record }) => {
    record.pullRequest = { state: 'open' };
    record.evidence[0].origin.source = 'agent';
  });
  await reported();
  expect((await shop.ports.store.get(key)).value.record).toMatchObject({ count: 2, pullRequest: { state: 'open' } });
  expect(await shop.cli('incident', 'show', key.id)).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining('undefined'),
  });
});

test.each([
  { protectedNamespaces: [{ name: 'vault' }] },
  { budgets: { perClusterPerHour: '5/h' } },
  { version: 2 },
  { regions: [{ name: 'eu' }] },
  { rules: [{ match: { team: 'shop' }, action: 'auto' }] },
  {
    teams: [{ name: 'shop', namespaces: ['*'], except: ['vault'] }],
    access: [{ groups: ['a'], scope: 'read', team: 'shop' }],
  },
])(
  'with %j in the policy, everything is observed, nobody gains access, the rest still holds, and that is said',
  async (limit) => {
    await shop.policy({ rules: [{ action: 'auto' }], graceSeconds: 7 });
    await rewrite(shop, { collection: 'policy', id: 'current' }, ({ record }) => Object.assign(record.policy, limit));
    const { rules, teams, access, graceSeconds } = await shop.call('GET', '/v1/policy');
    expect([rules, teams, access, graceSeconds]).toEqual([[{ match: {}, action: 'observe' }], undefined, undefined, 7]);
    expect((await shop.call('GET', '/v1/policy/warnings')).items.join()).toContain(Object.keys(limit)[0]);
  },
);

test('a source in an unknown state is passed over, and the rest of its batch is taken', async () => {
  const { findings } = frozen('batches.json').find(({ findings }) => findings.length > 0);
  const sources = [
    { name: 'events', state: 'ok' },
    { name: 'audit', state: 'rotating' },
  ];
  const batch = { version: 1, findings, heartbeat: { intervalSeconds: 60, sources, dropped: 0 } };
  expect((await shop.call('POST', '/v1/findings', batch, shop.tokens.get('lab'))).accepted).toBe(findings.length);
  await rewrite(shop, { collection: 'health', id: 'lab' }, ({ record }) => record.sources.push(sources[1]));
  expect((await shop.call('GET', '/v1/clusters/lab')).forwarder.sources).toEqual([sources[0]]);
});
