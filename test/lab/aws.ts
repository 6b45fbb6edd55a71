import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { KMSClient } from '@aws-sdk/client-kms';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { parse } from 'yaml';
import { dynamoStore } from '../../shared/adapters/aws/dynamodb';
import { clientSettings } from '../../shared/adapters/aws/settings';
import { cleanEnv } from './fleetmend';
import { freePort, listening, mustRun, ROOT, scratchFolder, start } from './processes';
import { tool } from './tools';

export const REGION = 'us-east-1';
export const ACCOUNT = '123456789012';
export const TEMPLATE = join(ROOT, '.serverless', 'cloudformation-template-update-stack.json');

const PROVISIONED = /^AWS::(?:DynamoDB::Table|KMS::Key|Events::EventBus|SQS::Queue)$/;

export const awsEnv = (endpoint, key = 'lab') => ({
  AWS_ENDPOINT_URL: endpoint,
  AWS_REGION: REGION,
  AWS_ACCESS_KEY_ID: key,
  AWS_SECRET_ACCESS_KEY: 'lab',
  AWS_EC2_METADATA_DISABLED: 'true',
  FLEETMEND_LAB_AWS_TIMEOUT_MS: '60000',
});

// No SDK client in the lab may look for credentials at the instance metadata address.
process.env.AWS_EC2_METADATA_DISABLED = 'true';

const CLIENTS = {
  dynamodb: DynamoDBClient,
  events: EventBridgeClient,
  kms: KMSClient,
  secretsmanager: SecretsManagerClient,
};

/** An SDK client with the product's settings, for a server of the lab's. */
export const labClient = (service, endpoint, attemptMs = 60_000) =>
  new CLIENTS[service]({
    ...clientSettings(attemptMs),
    endpoint,
    region: REGION,
    credentials: { accessKeyId: 'lab', secretAccessKey: 'lab' },
  });

/** Runs `npm run package` with nowhere to call, and returns its template. */
export async function packageService(root = ROOT) {
  await mustRun('npm', ['run', '--silent', 'package'], {
    cwd: root,
    env: cleanEnv({ HOME: scratchFolder(), ...awsEnv('http://127.0.0.1:1') }),
  });
  return JSON.parse(readFileSync(TEMPLATE.replace(ROOT, `${root}/`), 'utf8'));
}

/**
 * Moto copies every item of a table for each part of a transaction, to roll back with, which soon takes seconds. Only an
 * update changes an item in place, so here a snapshot shares its items, and an update works on a copy of its own.
 * Moto also sorts the whole table for each query, so here a query is handed only the items that can change its answer.
 */
const MOTO_SERVER = `
import copy
from collections import defaultdict
from moto.dynamodb.models import DynamoDBBackend, Table
from moto.server import main

def snapshot(table, memo):
    kept = copy.copy(table)
    kept.items = defaultdict(dict, {key: copy.copy(rows) for key, rows in table.items.items()})
    return kept

def update_a_copy(backend, table_name, key, *args, update=DynamoDBBackend.update_item, **named):
    item = backend.get_item(table_name, key)
    if item:
        backend.get_table(table_name).items[item.hash_key][item.range_key] = copy.deepcopy(item)
    return update(backend, table_name, key, *args, **named)

def query_fewer(table, hash_key, range_comparison, range_objs, *args, query=Table.query, **named):
    _limit, _start, _is_forward, _projection, index_name, *_ = args
    if index_name:
        items = [item for rows in table.items.values() for item in rows.values()]
    else:
        rows = sorted(table.items.get(hash_key, {}).values(), key=lambda item: item.range_key.value)
        # The first and the last always stay, because moto names a next page if any item follows a full one.
        items = [
            item for at, item in enumerate(rows)
            if at in (0, len(rows) - 1) or not range_comparison or item.range_key.compare(range_comparison, range_objs)
        ]
    fewer = copy.copy(table)
    fewer.all_items = lambda: items
    return query(fewer, hash_key, range_comparison, range_objs, *args, **named)

Table.query = query_fewer
Table.__deepcopy__ = snapshot
DynamoDBBackend.update_item = update_a_copy
main()
`;

/**
 * Moto, behind a gate that takes one DynamoDB request at a time: moto checks a condition and writes in two steps, where
 * DynamoDB does so in one. `inspect` sees each call, and may answer it with `{ status, body }`.
 */
export async function startMoto() {
  const port = await freePort();
  const moto = await start(tool('python'), ['-c', MOTO_SERVER, '-H', '127.0.0.1', '-p', String(port)], {
    env: cleanEnv(awsEnv('')),
  });
  await moto.until(async () => (await fetch(`http://127.0.0.1:${port}/moto-api/data.json`)).ok, 'moto answered');
  const gate = { inspect: () => undefined, queueWrites: 0 };
  let queue = Promise.resolve();
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { host, connection, expect, 'content-length': length, ...headers } = request.headers;
    const [, caller, region, service] =
      /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)/.exec(headers.authorization ?? '') ?? [];
    const input = body.startsWith('{') ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const call = {
      caller,
      region,
      action: `${service}:${headers['x-amz-target']?.split('.')[1] ?? input.Action}`,
      input,
    };
    const pass = async () => {
      const answer = await fetch(`http://127.0.0.1:${port}${request.url}`, {
        method: request.method,
        headers,
        body: body || undefined,
      });
      if (/^(?:events:PutEvents|sqs:(?:Send|Change))/.test(call.action)) gate.queueWrites++;
      return { status: answer.status, body: await answer.text() };
    };
    const handle = async () => (await gate.inspect(call, pass)) ?? pass();
    const answered = (service === 'dynamodb' ? queue : Promise.resolve()).then(handle).then(
      (answer) =>
        answer === 'drop'
          ? response.destroy()
          : response.writeHead(answer.status, { 'content-type': headers['content-type'] }).end(answer.body),
      () => response.destroy(),
    );
    if (service === 'dynamodb') queue = answered;
  });
  gate.url = `http://127.0.0.1:${await listening(server)}`;
  gate.client = (service) => labClient(service, gate.url);
  gate.call = async (service, target, input) => {
    const isQuery = !target.includes('.');
    const headers = {
      authorization: `AWS4-HMAC-SHA256 Credential=lab/20300101/${REGION}/${service}/aws4_request, SignedHeaders=host, Signature=0`,
      ...(isQuery ? {} : { 'x-amz-target': target, 'content-type': 'application/x-amz-json-1.0' }),
    };
    const answer = await fetch(gate.url, {
      method: 'POST',
      headers,
      body: isQuery ? new URLSearchParams({ Action: target, ...input }) : JSON.stringify(input),
    });
    const said = await answer.text();
    if (!answer.ok) throw new Error(`${target}: ${said.slice(0, 1000)}`);
    return isQuery ? said : JSON.parse(said || '{}');
  };
  return gate;
}

/** Creates the template's bus, rules, queues, table, key and secrets in moto. Returns a resolver for its references. */
export async function provision(moto, template) {
  const ofType = (pattern) => Object.entries(template.Resources).filter(([, { Type }]) => pattern.test(Type));
  const TemplateBody = JSON.stringify({ Resources: Object.fromEntries(ofType(PROVISIONED)) });
  await moto.call('cloudformation', 'CreateStack', { StackName: 'fleetmend', TemplateBody });
  const described = await moto.call('cloudformation', 'DescribeStackResources', { StackName: 'fleetmend' });
  const field = (member, name) => new RegExp(`<${name}>([^<]*)`).exec(member)?.[1];
  const ids = Object.fromEntries(
    described
      .split('<member>')
      .slice(1)
      .map((member) => [field(member, 'LogicalResourceId'), field(member, 'PhysicalResourceId')]),
  );
  Object.assign(ids, { 'AWS::Partition': 'aws', Bus: template.Resources.Bus.Properties.Name });

  function arnOf(name) {
    const [service, prefix] = { Table: ['dynamodb', 'table/'], Key: ['kms', 'key/'], Bus: ['events', 'event-bus/'] }[
      name
    ] ?? ['sqs', ''];
    return `arn:aws:${service}:${REGION}:${ACCOUNT}:${prefix}${ids[name]?.split('/').at(-1) ?? name}`;
  }
  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object') return value;
    if (value.Ref) return ids[value.Ref];
    if (value['Fn::GetAtt']) return arnOf(value['Fn::GetAtt'][0]);
    if (value['Fn::If']?.[0] === 'HasPublicUrl') return 'https://fleetmend.example';
    if (value['Fn::If']) return {};
    if (value['Fn::Join']) return resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    if (value['Fn::Sub']) return value['Fn::Sub'].replace(/\$\{(\w+)\.Arn\}/g, (_, name) => arnOf(name));
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, resolve(part)]));
  }

  // Moto's CloudFormation makes no secrets, and makes rules without their targets.
  for (const [Name, { Properties }] of ofType(/Secret$/)) {
    ids[Name] = (
      await moto.call('secretsmanager', 'secretsmanager.CreateSecret', {
        Name,
        SecretString: Properties.SecretString ?? crypto.randomUUID(),
      })
    ).ARN;
  }
  for (const [Name, { Properties }] of ofType(/Events::Rule$/).filter(([, rule]) => rule.Properties.EventBusName)) {
    const { EventBusName, EventPattern, Targets } = resolve(Properties);
    await moto.call('events', 'AWSEvents.PutRule', { Name, EventBusName, EventPattern: JSON.stringify(EventPattern) });
    await moto.call('events', 'AWSEvents.PutTargets', { Rule: Name, EventBusName, Targets });
  }
  return resolve;
}

/** A store on a new table, made as the template says. `wrap` may add to its client. */
export async function newTable(moto, now, wrap = (client) => client) {
  const { Resources } = parse(readFileSync(join(ROOT, 'infra/aws/storage.yml'), 'utf8'), { logLevel: 'error' });
  const TableName = `table-${crypto.randomUUID()}`;
  await moto.call('dynamodb', 'DynamoDB_20120810.CreateTable', { TableName, ...Resources.Table.Properties });
  return dynamoStore(TableName, now, wrap(moto.client('dynamodb')));
}
