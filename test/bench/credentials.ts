import { join } from 'node:path';
import Database from 'libsql';
import { sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { requestScan } from '../../shared/domain/fleet/scans';
import { everyItem } from '../../shared/domain/store/every-item';
import { certificate } from '../lab/certificates';
import { startControlPlane } from '../lab/control-plane';
import { madeUpCredentials, scanned, secret } from '../lab/credentials';
import { workload } from '../lab/manifests';
import { cleanUp, scratchFolder } from '../lab/processes';
import { stageOn, TLS } from '../lab/stage';
import { workshop } from '../lab/workshop';
import { priceOf } from './bill';
import { inParallel, report, timed } from './figures';
import { metered } from './fleet';

const [MINUTE, SECRETS] = [60_000, 1000];
/** US$ for a gigabyte in a month, in the table and in its continuous backup. */
const STORAGE_PRICE = 0.25 + 0.2;
/** What DynamoDB adds to each item, and the names of its attributes. */
const ITEM_OVERHEAD = 130;
/** A quarter of the Secrets are certificates, each of which is renewed after 60 days. */
const RENEWALS_A_DAY = Math.ceil(SECRETS / 4 / 60);

/** Ten teams with five namespaces in each cluster. The last of them depends on the clusters' labels. */
const TEAMS = Array.from({ length: 10 }, (_, at) => ({
  name: `team-${at}`,
  namespaces: [`apps-${at}`, `apps-*${at}`],
  ...(at === 9 && { clusterLabels: { env: 'prod' } }),
}));
const QUERIES = [
  '?',
  '?expiresWithinSeconds=2592000',
  '?unused=true',
  '?stale=true',
  '?namespace=apps-10',
  '?cluster=cluster-0-7',
  '?team=team-0&unused=true',
  '/summary',
];

/** The calls to the store for one request, and the rows and bytes that they return. */
async function costOf(shop, path, token) {
  const { store } = shop.ports;
  const cost = { calls: 0, rows: 0, bytes: 0 };
  const counting =
    (read) =>
    async (...args) => {
      const result = await read(...args);
      const rows = [result?.items ?? result ?? []].flat();
      cost.calls++;
      cost.rows += rows.length;
      cost.bytes += JSON.stringify(rows).length;
      return result;
    };
  shop.ports.store = {
    ...store,
    get: counting(store.get),
    getMany: counting(store.getMany),
    list: counting(store.list),
  };
  const { items, total, unread } = await shop.call('GET', `/v1/credentials${path}`, undefined, token);
  shop.ports.store = store;
  if (unread.length > 0 || !(items?.length === 100 || total > 0))
    throw new Error(`${path} gave ${items?.length} credentials. ${unread}`);
  return cost;
}

/** Gives the other 900 clusters the rows of the first 100. Scanning each would take ten minutes. */
function copyNineTimes(file) {
  const database = new Database(file);
  const renamed = (column) => `replace(${column}, 'cluster-0-', 'cluster-' || hundred || '-')`;
  database.exec(`
    PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
    DELETE FROM records WHERE collection = 'credential-index' AND id LIKE 'gaps/%';
    WITH copies(hundred) AS (SELECT value FROM json_each('[1, 2, 3, 4, 5, 6, 7, 8, 9]'))
    INSERT OR REPLACE INTO records (collection, id, version, value, due, due_set)
      SELECT collection, ${renamed('id')}, version, ${renamed('value')}, due, due_set FROM records CROSS JOIN copies
      WHERE collection IN ('credentials', 'credential-index', 'inventories') AND id LIKE '%cluster-0-%';
    UPDATE records SET counts = (SELECT json_group_object(key, 10 * each.value) FROM json_each(counts) AS each)
      WHERE collection = 'incident-counts' AND id LIKE 'credential-%';`);
  database.close();
}

/** The credentials are made up. Those of the first 100 clusters are stored by the code that takes in a scan. */
async function pages() {
  const file = join(scratchFolder(), 'fleetmend.db');
  const shop = workshop({ store: sqliteStore(file) });
  shop.stopClock();
  await shop.policy({ teams: TEAMS });
  const tokenOf = async (team) => (await shop.call('POST', '/v1/tokens', { name: team, scopes: ['read'], team })).token;
  const viewers = {
    'an admin': undefined,
    'a team': await tokenOf('team-0'),
    'a team by labels': await tokenOf('team-9'),
  };
  const asked = Object.entries(viewers).flatMap(([who, token]) =>
    (who === 'a team by labels' ? ['?'] : QUERIES).map((path) => ({ who, token, path })),
  );
  async function registerHundred(hundred) {
    const names = Array.from({ length: 100 }, (_, at) => `cluster-${hundred}-${at}`);
    for (const name of names)
      await registerLocal(shop.ports, {
        name,
        server: `https://${name}.example`,
        mode: 'observe',
        labels: { env: 'prod' },
      });
    await shop.work();
    return names;
  }
  async function costsWith(clusters) {
    const { total } = await shop.call('GET', '/v1/credentials/summary');
    if (total !== clusters * SECRETS) throw new Error(`${total} credentials are stored.`);
    const costs = [];
    for (const { path, token } of asked) costs.push(await costOf(shop, path, token));
    return costs;
  }
  for (const [at, name] of (await registerHundred(0)).entries())
    await scanned(shop.ports, name, madeUpCredentials(SECRETS, shop.ports.now(), at));
  const small = await costsWith(100);
  for (let hundred = 1; hundred < 10; hundred++) await registerHundred(hundred);
  copyNineTimes(file);
  const large = await costsWith(1000);
  for (const [at, { who, path }] of asked.entries()) {
    const [value, baseline] = [large[at], small[at]];
    // Such a team's page also reads the labels of each cluster on it, which is at most one more row for each credential.
    const atMost = who === 'a team by labels' ? 1.5 : 1.1;
    console.log(`For ${who}, /v1/credentials${path}, 1,000 clusters against 100`);
    for (const unit of ['calls', 'rows', 'bytes'])
      report('  Read', { value: value[unit], baseline: baseline[unit], unit, atMost: unit === 'calls' ? 1 : atMost });
  }
}

async function storedBytes({ ports: { store } }) {
  const ranges = { credentials: '', 'credential-index': '', inventories: '', 'incident-counts': 'credential' };
  let bytes = 0;
  for (const [collection, prefix] of Object.entries(ranges))
    for await (const row of everyItem((after) => store.list(collection, { prefix, after, limit: 1000 })))
      bytes += JSON.stringify(row).length + collection.length + ITEM_OVERHEAD;
  return bytes;
}

/** The whole of each daily scan is charged to the inventory, though most of a scan was paid for without it. */
async function monthOf(plane, register, renew) {
  const shop = workshop();
  const bytesOfStore = { ports: { ...shop.ports } };
  const meter = metered(shop);
  await shop[register](plane);
  await shop.policy({ teams: TEAMS });
  await shop.settle();
  const agent = shop.agents.get('lab');
  async function scan() {
    let [requests, sent, used] = [0, 0];
    if (agent)
      agent.beforeSending = ({ result }) => {
        requests++;
        sent += JSON.stringify(result?.credentials ?? '').length;
      };
    shop.skip(MINUTE);
    const ms = await timed(async () => {
      used = await meter(() => requestScan(shop.ports, 'lab').then(shop.work));
    });
    return { ...used, sent, price: priceOf({ ...used, kms: agent ? 0 : 1 }, { gb: 0.5, requests, waited: ms / 1000 }) };
  }
  const [first, quiet, renewing] = [await scan(), await scan(), await renew().then(scan)];
  const { total } = await shop.call('GET', '/v1/credentials/summary');
  if (total < SECRETS) throw new Error(`Only ${total} credentials were stored.`);
  const bytes = await storedBytes(bytesOfStore);
  const how = agent ? 'through an agent' : 'directly';
  console.log(`Scans ${how}: ${JSON.stringify({ first, quiet, renewing })}; ${bytes} bytes are stored`);
  const storage = (bytes / 2 ** 30) * STORAGE_PRICE;
  const months = {
    'in which nothing changes': 30 * quiet.price + storage,
    [`with its first scan, and ${RENEWALS_A_DAY} renewals a day`]: first.price + 29 * renewing.price + storage,
  };
  for (const [what, value] of Object.entries(months))
    report(`A month of 1,000 Secrets ${how}, ${what}`, { value, baseline: 0.05, unit: 'US$', atMost: 1 });
}

async function bill() {
  const plane = await startControlPlane();
  const pathOf = (at) => `apps-${at % 50}/service-${at}`;
  let days = 30;
  const renewed = async () => (await certificate({ host: 'shop.example', until: 30 + (days++ % 60) })).data;
  for (let at = 0; at < 50; at++) await stageOn(plane).namespace(`apps-${at}`);
  await inParallel(0, SECRETS, async (at) => {
    const fields = at % 4 === 0 ? { type: TLS, data: await renewed() } : {};
    await plane.admin.create(secret(pathOf(at), { password: `password-${at}` }, fields));
    const volumes = [{ name: 'it', secret: { secretName: `service-${at}` } }];
    if (at % 10 !== 1) await plane.admin.create(workload('Deployment', pathOf(at), { volumes }, { replicas: 0 }));
  });
  async function renew() {
    for (let at = 0; at < 4 * RENEWALS_A_DAY; at += 4)
      await plane.admin.patch('Secret', ...pathOf(at).split('/'), { data: await renewed() });
  }
  for (const register of ['registerDirect', 'registerAgent']) await monthOf(plane, register, renew);
}

export async function credentials() {
  await pages().finally(cleanUp);
  await bill();
}
