import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import Database from 'libsql';
import { parse } from 'yaml';
import { toItem, toTransactItem } from '../../../shared/adapters/aws/table-layout';
import { sqliteStore } from '../../../shared/adapters/embedded/sqlite';
import { startMoto } from '../../lab/aws';
import { ROOT, scratchFolder } from '../../lab/processes';
import { everyPage } from '../../lab/records';
import { startBackEnd } from '../back-end';
import { CLUSTER_KINDS, isMadeByKubernetes } from '../cluster';
import { rowsIn } from '../open';

// Ways to read the state that is frozen.

/** Copies the database as it is at this moment, and returns the copy's path. */
export function copyDatabase(dataDir) {
  const copy = join(scratchFolder(), 'fleetmend.db');
  new Database(join(dataDir, 'fleetmend.db')).exec(`VACUUM INTO '${copy}'`);
  return copy;
}

/** The objects in the lab's own namespaces, and the kube-system namespace, whose UID identifies the cluster. */
export async function clusterObjects({ admin }) {
  const lists = await Promise.all(
    CLUSTER_KINDS.map(async (kind) => (await admin.list(kind)).map((object) => ({ kind, ...object }))),
  );
  return lists.flat().filter((object) => {
    const { name, namespace = name } = object.metadata;
    if (object.kind === 'Namespace' && name === 'kube-system') return true;
    return !/^(?:kube-|default$)/.test(namespace) && !isMadeByKubernetes(object);
  });
}

/** The same rows as the DynamoDB adapter writes them. */
export async function dynamoItems(database) {
  const moto = await startMoto();
  const call = (action, input) =>
    moto.call('dynamodb', `DynamoDB_20120810.${action}`, { TableName: 'frozen', ...input });
  const { Resources } = parse(readFileSync(join(ROOT, 'infra/aws/storage.yml'), 'utf8'), { logLevel: 'error' });
  await call('CreateTable', Resources.Table.Properties);
  const dynamo = DynamoDBDocument.from(moto.client('dynamodb'));
  for (const { counts, ...row } of rowsIn(database)) {
    if (counts) await dynamo.update(toTransactItem('frozen', { count: row, amounts: counts, value: row.value }).Update);
    else await dynamo.put({ TableName: 'frozen', Item: toItem(row) });
  }
  const items = [];
  for (let page = {}, isFirst = true; isFirst || page.LastEvaluatedKey; isFirst = false) {
    page = await call('Scan', { ExclusiveStartKey: page.LastEvaluatedKey });
    items.push(...page.Items);
  }
  return { table: Resources.Table.Properties, items };
}

/** What the API answers from a copy of the database. A list is given whole, as one page. */
export async function apiAnswers(database, sealingKey, at) {
  const copy = join(scratchFolder(), 'fleetmend.db');
  copyFileSync(database, copy);
  const { shop } = await startBackEnd({ sealingKey, at, openStore: (now) => sqliteStore(copy, now) });
  const answers = {};
  for (const list of [
    'incidents?ignored=true',
    'groups?ignored=true',
    ...['audit', 'clusters', 'patches', 'policy/versions', 'rollouts', 'tokens'].map((name) => `${name}?limit=200`),
  ])
    answers[`/v1/${list}`] = { items: await everyPage(shop, `/v1/${list}`) };
  const rollouts = answers['/v1/rollouts?limit=200'].items.map(({ id }) => `rollouts/${id}`);
  for (const path of ['activity', 'counts?ignored=true', 'fleet', 'policy', 'policy/versions/1', 'sinks', ...rollouts])
    answers[`/v1/${path}`] = await shop.call('GET', `/v1/${path}`);
  return answers;
}
