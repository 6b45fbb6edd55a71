import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { KMS } from '@aws-sdk/client-kms';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SignatureV4 } from '@smithy/signature-v4';
import { awsClient, endpointOf } from '../../shared/adapters/aws/aws-json';
import { AWS_ATTEMPTS } from '../../shared/adapters/aws/settings';
import { REGION } from '../lab/aws';
import { cleanUp, listening } from '../lab/processes';

// Moto checks no signature and few headers, so here AWS's own SDK is the standard.
const CALLS = [
  ['dynamodb', DynamoDB, 'GetItem', { TableName: 'table', Key: { pk: { S: 'clé 🔑' } }, ConsistentRead: true }],
  ['events', EventBridge, 'PutEvents', { Entries: [{ Source: 'fleetmend', Detail: '{"a":"é"}' }] }],
  ['kms', KMS, 'GenerateDataKey', { KeyId: 'key', KeySpec: 'AES_256', EncryptionContext: { cluster: 'one' } }],
  ['secretsmanager', SecretsManager, 'GetSecretValue', { SecretId: 'arn:aws:secretsmanager:::secret:a' }],
];
const REGIONS = [
  REGION,
  'eu-west-1',
  'ap-southeast-7',
  'cn-north-1',
  'us-gov-west-1',
  'us-gov-east-1',
  'eusc-de-east-1',
];
const credentials = { accessKeyId: 'ASIAEXAMPLE', secretAccessKey: 'a/b+c', sessionToken: 'd/e+f==' };

let url, env, seen, answer;
beforeAll(async () => {
  const server = createServer(async (request, response) => {
    seen.push({ method: request.method, path: request.url, headers: request.headers, body: await text(request) });
    answer(response);
  });
  url = `http://127.0.0.1:${await listening(server)}`;
  env = {
    AWS_ENDPOINT_URL: url,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_SESSION_TOKEN: credentials.sessionToken,
  };
});
beforeEach(() => {
  seen = [];
  answer = (response) => response.end('{}');
});
afterAll(cleanUp);

const sdkClient = (Sdk) => new Sdk({ endpoint: url, region: REGION, credentials, maxAttempts: AWS_ATTEMPTS });
const bySdk = ([, Sdk, action, input]) => sdkClient(Sdk)[action[0].toLowerCase() + action.slice(1)](input);
const byUs = ([service, , action, input], attemptMs) => awsClient(service, env, attemptMs)(action, input);

describe.each(CALLS)('%s', (...call) => {
  const [service, Sdk] = call;

  test('is addressed as by the SDK, in every partition, with and without FIPS', () => {
    const { endpointProvider } = sdkClient(Sdk).config;
    const each = (endpointIn) => REGIONS.flatMap((region) => [false, true].map((isFips) => endpointIn(region, isFips)));
    expect(
      each((AWS_REGION, isFips) => endpointOf(service, { AWS_REGION, AWS_USE_FIPS_ENDPOINT: `${isFips}` })),
    ).toEqual(each((Region, UseFIPS) => endpointProvider({ Region, UseFIPS, UseDualStack: false }).url.origin));
  });

  test('is sent what the SDK sends', async () => {
    await bySdk(call);
    await byUs(call);
    const [theirs, ours] = seen.map(({ method, path, headers, body }) => [
      method,
      path,
      ['host', 'content-type', 'content-length', 'x-amz-target', 'x-amz-security-token'].map((name) => headers[name]),
      /Credential=\w+\/\d+([^,]+)/.exec(headers.authorization)[1],
      JSON.parse(body),
    ]);
    expect(ours).toEqual(theirs);
  });

  test("gets the signature that the SDK's signer gives to the bytes that arrived", async () => {
    await byUs(call);
    const [{ headers, ...request }] = seen;
    const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
    const { sha256 } = sdkClient(Sdk).config;
    const signingDate = new Date(headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
    const again = await new SignatureV4({ service, region: REGION, credentials, sha256, applyChecksum: false }).sign(
      { ...request, headers: Object.fromEntries(signed.map((name) => [name, headers[name]])) },
      { signingDate },
    );
    expect(signed).toEqual(expect.arrayContaining(['host', 'x-amz-target', 'x-amz-security-token']));
    expect(headers.authorization).toBe(again.headers.authorization);
  });
});

test.each([
  [400, {}, { __type: 'com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException' }],
  [400, {}, { __type: 'com.amazon.coral.service#AccessDeniedException', Message: 'No.' }],
  [400, { 'x-amzn-errortype': 'ValidationException:http://internal.example/' }, { message: 'No.' }],
  [400, {}, { __type: 'ProvisionedThroughputExceededException' }],
  [400, {}, { __type: 'ThrottlingException' }],
  [400, {}, { __type: 'RequestLimitExceeded' }],
  [500, {}, { __type: 'InternalServerError' }],
  [503, {}, { __type: 'ServiceUnavailable' }],
])('%s %j %j has the name and the attempts that the SDK gives it', async (status, headers, body) => {
  answer = (response) => response.writeHead(status, headers).end(JSON.stringify(body));
  const outcome = (send) => send(CALLS[0]).catch(({ name }) => [name, seen.splice(0).length]);
  expect(await outcome(byUs)).toEqual(await outcome(bySdk));
});

test.each([
  ['is empty', (response) => response.end()],
  ['is no JSON', (response) => response.end('<html>')],
  [
    'is cut short',
    (response) => response.writeHead(200, { 'content-length': 99 }).write('{}', () => response.destroy()),
  ],
  ['never comes', () => {}],
])('an answer that %s is asked for again, and never read as "no such item"', async (_, flawed) => {
  answer = flawed;
  await expect(byUs(CALLS[0], 300)).rejects.toThrow('dynamodb:GetItem');
  answer = (response) => {
    answer = (next) => next.end('{"Item":{}}');
    flawed(response);
  };
  expect(await byUs(CALLS[0], 300)).toEqual({ Item: {} });
});
