import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { unzipSync } from 'fflate';
import { ACCOUNT, awsEnv, REGION } from './aws';
import { cleanEnv } from './fleetmend';
import { listening, onCleanup, ROOT, scratchFolder, sleep, start } from './processes';
import { tool } from './tools';
import { gatewayEvent } from './workshop';

const propertiesOf = (template, type) =>
  Object.entries(template.Resources).flatMap(([id, { Type, Properties }]) =>
    Type === type ? { id, ...Properties } : [],
  );

export const functionsOf = (template) => propertiesOf(template, 'AWS::Lambda::Function');

/** Unzips a packaged function, and returns its handler's file and export. */
export function unzipped({ Code, Handler }, root = ROOT) {
  const folder = scratchFolder();
  for (const [path, bytes] of Object.entries(
    unzipSync(readFileSync(join(root, '.serverless', basename(Code.S3Key)))),
  )) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  const [module, name] = Handler.split('.');
  // Lambda takes any of these endings.
  const file = ['js', 'mjs', 'cjs'].map((ending) => join(folder, `${module}.${ending}`)).find(existsSync);
  if (!file) throw new Error(`${Code.S3Key} holds no file for the handler ${Handler}.`);
  return [file, name];
}

const statementsOfRoles = new WeakMap();

/** Whether a function's role in the template allows a call. It knows the actions and conditions that are in use. */
export function isAllowed(template, resolve, { caller, action, input }) {
  const allows = (part, its) => isAllowed(template, resolve, { caller, action: `dynamodb:${part}`, input: its });
  // A transaction needs the right for each of its parts, and a batch for each of its keys.
  if (input.TransactItems)
    return input.TransactItems.flatMap(Object.entries).every(([part, its]) => allows(`${part}Item`, its));
  if (input.RequestItems)
    return Object.entries(input.RequestItems).every(([TableName, { Keys }]) =>
      Keys.every((Key) => allows('BatchGetItem', { TableName, Key })),
    );
  const role = template.Resources[template.Resources[caller].Properties.Role['Fn::GetAtt'][0]];
  const arn = (service, path) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${path}`;
  const resources = {
    dynamodb: () => [arn('dynamodb', `table/${input.TableName}${input.IndexName ? `/index/${input.IndexName}` : ''}`)],
    events: () => input.Entries.map(({ EventBusName }) => arn('events', `event-bus/${EventBusName}`)),
    kms: () => [input.KeyId],
    secretsmanager: () => [input.SecretId],
    sts: () => [input.RoleArn],
  }[action.split(':')[0]]?.() ?? ['unknown'];
  const leadingKey = (input.Key?.pk ?? input.Item?.pk ?? input.ExpressionAttributeValues?.[':collection'])?.S;
  if (!statementsOfRoles.has(role))
    statementsOfRoles.set(
      role,
      resolve(role.Properties.Policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement)),
    );
  const statements = statementsOfRoles.get(role);
  return resources.every((resource) =>
    statements.some(
      ({ Effect, Action, Resource, Condition }) =>
        Effect === 'Allow' &&
        [Action].flat().includes(action) &&
        [Resource].flat().some((pattern) => new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(resource)) &&
        (!Condition || Condition['ForAllValues:StringEquals']['dynamodb:LeadingKeys'].includes(leadingKey)),
    ),
  );
}

/** Plays Lambda, API Gateway and the SQS pollers for the packaged functions, wired as the template says. */
export async function startLambdas(moto, template, resolve, env = {}, root = ROOT) {
  const functions = {};
  async function startFunction(definition) {
    const args = [join(ROOT, 'test/lab/lambda-runtime.mjs'), ...unzipped(definition, root), String(definition.Timeout)];
    // The access key tells the gate which function is calling.
    const runtime = await start(tool('node'), args, {
      env: cleanEnv({ ...awsEnv(moto.url, definition.id), ...resolve(definition.Environment.Variables), ...env }),
    });
    const port = await runtime.until(() => /^node v24\S+ on port (\d+)/m.exec(runtime.output)?.[1], 'it loaded');
    const invoke = async (event) =>
      (await fetch(`http://127.0.0.1:${port}`, { method: 'POST', body: JSON.stringify(event) })).json();
    functions[definition.id] = { runtime, invoke };
  }
  await Promise.all(functionsOf(template).map(startFunction));

  const routes = Object.fromEntries(
    propertiesOf(template, 'AWS::ApiGatewayV2::Route').map(({ RouteKey, Target }) => {
      const integration = template.Resources[Target['Fn::Join'][1][1].Ref];
      return [RouteKey, functions[integration.Properties.IntegrationUri['Fn::GetAtt'][0]]];
    }),
  );
  const gateway = createServer(async (request, response) => {
    const asked = `${request.method} ${request.url.split('?')[0]}`;
    const key = Object.keys(routes).find((each) => new RegExp(`^${each.replace(/\{\w+\}/g, '[^/]+')}$`).test(asked));
    const { invoke } = routes[key ?? '$default'];
    const {
      statusCode = 502,
      headers,
      cookies = [],
      body = '',
      isBase64Encoded,
    } = await invoke(gatewayEvent(request.method, request.url, await text(request), request.headers)).catch(() => ({}));
    response
      .writeHead(statusCode, { ...headers, 'set-cookie': cookies })
      .end(body, isBase64Encoded ? 'base64' : 'utf8');
  });

  const sqs = (action, input) => moto.call('sqs', `AmazonSQS.${action}`, input);
  const busy = new Set();
  const lambdas = {
    functions,
    sqs,
    url: `http://127.0.0.1:${await listening(gateway)}`,
    batches: [],
    isPolling: true,
    polls: 0,
    isIdle: () => busy.size === 0,
  };
  let isStopped = false;
  const pollers = propertiesOf(template, 'AWS::Lambda::EventSourceMapping').map(async (mapping) => {
    const QueueUrl = resolve({ Ref: mapping.EventSourceArn['Fn::GetAtt'][0] });
    while (!isStopped) {
      const [polls, { queueWrites }] = [Number(lambdas.isPolling), moto];
      lambdas.polls += polls;
      const { Messages = [] } = lambdas.isPolling
        ? await sqs('ReceiveMessage', { QueueUrl, MaxNumberOfMessages: mapping.BatchSize })
        : {};
      lambdas.polls -= polls;
      busy[Messages.length > 0 ? 'add' : 'delete'](QueueUrl);
      if (Messages.length === 0) {
        // An empty poll costs moto as much as a full one.
        for (let waits = 0; waits < 50 && moto.queueWrites === queueWrites; waits++) await sleep(20);
        continue;
      }
      const Records = Messages.map(({ MessageId, Body }) => ({
        messageId: MessageId,
        body: Body,
        eventSource: 'aws:sqs',
      }));
      const { batchItemFailures, functionError } = await functions[mapping.FunctionName['Fn::GetAtt'][0]].invoke({
        Records,
      });
      const reported = mapping.FunctionResponseTypes?.includes('ReportBatchItemFailures') ? batchItemFailures : [];
      const failed = Messages.filter(
        ({ MessageId }) => functionError || reported.some(({ itemIdentifier }) => itemIdentifier === MessageId),
      );
      lambdas.batches.push({ size: Messages.length, failed: failed.map(({ Body }) => Body) });
      for (const message of Messages) {
        // A failed message comes back at once, and not after its minutes of invisibility.
        await sqs(failed.includes(message) ? 'ChangeMessageVisibility' : 'DeleteMessage', {
          QueueUrl,
          ReceiptHandle: message.ReceiptHandle,
          VisibilityTimeout: 0,
        });
      }
    }
  });
  onCleanup(() => {
    isStopped = true;
    return Promise.all(pollers);
  });
  return lambdas;
}
