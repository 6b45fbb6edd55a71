import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Database from 'libsql';
import { dynamoStore } from '../../shared/adapters/dynamodb';
import { pathOf } from '../lab/kube-api';
import { ROOT, scratchFolder } from '../lab/processes';

export const frozenPath = (file) => join(ROOT, 'test/released/format-1', file);
export const frozenText = (file) => readFileSync(frozenPath(file), 'utf8');
export const frozen = (file) => JSON.parse(frozenText(file));

/**
 * Puts the frozen objects in a new cluster. That cluster has its own address, CA and UIDs, so this returns a function
 * that puts those in a stored record. Nothing else in a record is changed.
 */
export async function restoreCluster(plane) {
  const { server, ca } = frozen('context.json');
  const replacements = [
    [server, plane.server],
    [JSON.stringify(ca), JSON.stringify(plane.ca)],
  ];
  for (const { metadata, data, secrets, ...rest } of frozen('cluster-objects.json')) {
    const { name, namespace, labels, annotations, uid } = metadata;
    const isToken = rest.type === 'kubernetes.io/service-account-token';
    if (isToken) delete annotations['kubernetes.io/service-account.uid'];
    const made = await plane.admin.call(
      'POST',
      `${pathOf(rest.kind, namespace)}?fieldManager=${labels?.['app.kubernetes.io/managed-by'] ?? 'lab'}`,
      {
        ...rest,
        metadata: { name, namespace, labels, annotations },
        data: isToken ? undefined : data,
        secrets,
      },
    );
    replacements.push([uid, made.metadata.uid]);
  }
  return (text) => replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text);
}

export function restoreDataFolder(adapt = (text) => text) {
  const folder = scratchFolder();
  for (const file of ['sealing-key', 'admin-token'])
    copyFileSync(frozenPath(`data-folder/${file}`), join(folder, file));
  writeFileSync(join(folder, 'fleetmend.db'), gunzipSync(readFileSync(frozenPath('data-folder/fleetmend.db.gz'))));
  const database = new Database(join(folder, 'fleetmend.db'));
  for (const { rowid, value } of database.prepare('SELECT rowid, value FROM records').all())
    database.prepare('UPDATE records SET value = ? WHERE rowid = ?').run(adapt(value), rowid);
  database.close();
  return folder;
}

export async function restoreTable(moto, adapt, now) {
  const { table, items } = frozen('dynamodb.json');
  const TableName = 'released';
  await moto.call('dynamodb', 'DynamoDB_20120810.CreateTable', { TableName, ...table });
  for (const item of items)
    await moto.call('dynamodb', 'DynamoDB_20120810.PutItem', {
      TableName,
      Item: { ...item, body: { S: adapt(item.body.S) } },
    });
  return dynamoStore(TableName, now, moto.client('dynamodb'));
}
