import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Database from 'libsql';
import { dynamoStore } from '../../shared/adapters/aws/dynamodb';
import { sqliteStore } from '../../shared/adapters/embedded/sqlite';
import { chunksOf } from '../../shared/util/lists';
import { steppedAgent } from '../lab/agent';
import { startMoto } from '../lab/aws';
import { ROOT, scratchFolder } from '../lab/processes';
import { startBackEnd } from './back-end';

/** The most items that DynamoDB takes in one write. */
const BATCH = 25;

/** Reads the files of one released format. */
export function release(format) {
  const path = (file) => join(ROOT, `test/released/format-${format}`, file);
  const text = (file) => readFileSync(path(file), 'utf8');
  const json = (file) => JSON.parse(text(file));
  return { format, path, text, json, context: json('context.json'), answers: json('answers.json') };
}

/** A JSON file of the first release. */
export const frozen = (file) => release(1).json(file);

/** Every row of a SQLite file, read without the product's adapter. */
export function rowsIn(file) {
  const database = new Database(file);
  const rows = database.prepare('SELECT * FROM records').all();
  database.close();
  return rows.map(({ collection, id, value, due, expires_at, counts }) => ({
    ...{ collection, id, value: JSON.parse(value), due: JSON.parse(due) },
    expiresAt: expires_at ?? undefined,
    counts: counts ? JSON.parse(counts) : undefined,
  }));
}

/**
 * The lab's servers have other addresses than the frozen ones had, and its cluster has another CA.
 * This returns a function that puts the new ones in a frozen text. Nothing else in a record is changed.
 */
export function adapterFor({ context }, plane, forgeUrl) {
  const replacements = [
    [context.server, plane.server],
    [JSON.stringify(context.ca), JSON.stringify(plane.ca)],
    ...(context.forgeUrl && forgeUrl ? [[context.forgeUrl, forgeUrl]] : []),
  ];
  return (text) => replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text);
}

export function restoreDataFolder({ path }, adapt = (text) => text) {
  const folder = scratchFolder();
  for (const file of readdirSync(path('data-folder'))) {
    const bytes = readFileSync(path(`data-folder/${file}`));
    writeFileSync(join(folder, file.replace(/\.gz$/, '')), file.endsWith('.gz') ? gunzipSync(bytes) : bytes);
  }
  const database = new Database(join(folder, 'fleetmend.db'));
  const update = database.prepare('UPDATE records SET value = ? WHERE rowid = ?');
  for (const { rowid, value } of database.prepare('SELECT rowid, value FROM records').all())
    if (adapt(value) !== value) update.run(adapt(value), rowid);
  database.close();
  return folder;
}

const openDataFolder = (released, adapt, now) =>
  sqliteStore(join(restoreDataFolder(released, adapt), 'fleetmend.db'), now);

async function openTable({ json }, adapt, now) {
  const [moto, { table, items }, TableName] = [await startMoto(), json('dynamodb.json'), 'released'];
  await moto.call('dynamodb', 'DynamoDB_20120810.CreateTable', { TableName, ...table });
  const puts = items.map((item) => ({
    PutRequest: { Item: { ...item, ...(item.body && { body: { S: adapt(item.body.S) } }) } },
  }));
  for (const batch of chunksOf(puts, BATCH))
    await moto.call('dynamodb', 'DynamoDB_20120810.BatchWriteItem', { RequestItems: { [TableName]: batch } });
  return dynamoStore(TableName, now, moto.client('dynamodb'));
}

/** The two stores that a release is opened from, for `describe.each`. */
export const STORES = [
  ['data folder', openDataFolder],
  ['DynamoDB table', openTable],
];

/** The workshop's own `settle` and `decide` sweep many times over, and on moto each sweep of a large table is slow. */
const waysToWork = (shop) => ({
  /** Moves the clock, sweeps once, and does the work that follows. With `only`, just those records get a worker. */
  async after(ms, only) {
    shop.skip(ms);
    await shop.stepAgents();
    await shop.handlers.sweep({}, {});
    const woken = shop.wakeUps.splice(0);
    shop.wakeUps.push(...woken.filter(({ id }) => !only || only.some((record) => record.id === id)));
    await shop.work();
  },
  /** Returns the incident's state once the decision has been carried out. */
  async decide(verb, { id, plan }) {
    await shop.call('POST', `/v1/incidents/${id}/${verb}`, { planHash: plan?.hash });
    await shop.work();
    return (await shop.show({ id })).state;
  },
});

/** Starts this checkout's back end on what a release stored, at the moment when that was frozen. */
export async function openBackEnd(released, openStore, plane) {
  const { context, text, json } = released;
  let adapt;
  const backEnd = await startBackEnd({
    at: context.at,
    sealingKey: text('data-folder/sealing-key'),
    openStore(now, github) {
      adapt = adapterFor(released, plane, github.url);
      return openStore(released, adapt, now);
    },
  });
  backEnd.shop.tokens.set('lab', context.forwarderToken);
  backEnd.slack.messages.push(...json('slack.json').map((message) => ({ ...message, edits: 0 })));
  return { ...backEnd, adapt, ...waysToWork(backEnd.shop) };
}

/** Starts this checkout's agent with the frozen token, beside the frozen journals. */
export function restoreAgent({ context: { agent } }, shop, { server, ca, token }) {
  const connect = () => shop.ports.connect({ server, caCertificate: ca, credentials: { token } });
  const restored = steppedAgent({ ...agent, connect, request: shop.request, now: shop.ports.now });
  shop.agents.set('edge', Object.assign(restored, { limits: agent.limits }));
}

/** Puts the frozen commits and pull requests in the lab's GitHub. */
export async function restoreRepository({ json }, github) {
  const [{ history, pulls }, repository] = [json('forge.json'), await github.repository({})];
  if (repository.bare.git(['fast-import', '--force'], `${history}\n`) === undefined)
    throw new Error('Git could not import the frozen commits');
  repository.bare.pulls.push(...pulls);
  return repository;
}
