import { setTimeout as sleep } from 'node:timers/promises';
import aws4 from 'aws4';
import { messageOf } from '../../util/errors';
import type { Env } from '../env';
import { type JsonAnswer, jsonClient } from '../http/json-http';
import { AWS_ATTEMPTS, attemptLimit } from './settings';

/** By the name that each is signed for and addressed by. */
const SERVICES = {
  dynamodb: { target: 'DynamoDB_20120810', version: '1.0', variable: 'DYNAMODB' },
  events: { target: 'AWSEvents', version: '1.1', variable: 'EVENTBRIDGE' },
  kms: { target: 'TrentService', version: '1.1', variable: 'KMS' },
  secretsmanager: { target: 'secretsmanager', version: '1.1', variable: 'SECRETS_MANAGER' },
};
type Service = keyof typeof SERVICES;

/** BatchGetItem's answer is the largest, at 16 MB before it is written as JSON. */
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;
const THROTTLED = /Throttl|LimitExceeded|ThroughputExceeded|TooManyRequests|TransactionInProgress/;

/** Calls one action. Inputs and outputs are those of AWS's API reference, so bytes are in base64. */
export type AwsClient = <Output>(action: string, input: object) => Promise<Output>;

/** Its name is AWS's code for it. */
export class AwsError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    readonly isPassing: boolean,
    readonly body: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export function endpointOf(service: Service, env: Env): string {
  const region = env.AWS_REGION ?? '';
  const domain = region.startsWith('cn-') ? 'com.cn' : region.startsWith('eusc-') ? 'eu' : 'com';
  // In GovCloud, the usual endpoints of these two are the FIPS ones.
  const isFipsAnyway = region.startsWith('us-gov-') && (service === 'dynamodb' || service === 'events');
  const fips = env.AWS_USE_FIPS_ENDPOINT === 'true' && !isFipsAnyway ? '-fips' : '';
  return (
    env[`AWS_ENDPOINT_URL_${SERVICES[service].variable}`] ||
    env.AWS_ENDPOINT_URL ||
    `https://${service}${fips}.${region}.amazonaws.${domain}`
  );
}

function errorOf({ status, headers, body }: JsonAnswer, what: string): AwsError {
  const said = (body ?? {}) as Record<string, unknown>;
  const name = /^(?:.*#)?([^:,]*)/.exec(String(headers['x-amzn-errortype'] ?? said.__type ?? ''))?.[1] || 'Unknown';
  const message = `AWS answered ${status} ${name} to ${what}. ${said.message ?? said.Message ?? ''}`.trim();
  return new AwsError(name, message, status === 200 || status === 429 || status >= 500 || THROTTLED.test(name), said);
}

/**
 * A client for the AWS services that speak JSON, with a function's own credentials. It stands where the SDK's would,
 * as loading those slows every cold start. A call that stalls for `attemptMs` is made again.
 */
export function awsClient(service: Service, env: Env = process.env, attemptMs?: number): AwsClient {
  const { target, version } = SERVICES[service];
  const url = new URL(endpointOf(service, env));
  const post = jsonClient(url.origin, {
    // A proxy is for what lies outside AWS.
    env: {},
    timeoutMs: attemptLimit(env, attemptMs),
    caSetting: 'NODE_EXTRA_CA_CERTS',
    maxAnswerBytes: MAX_ANSWER_BYTES,
  });

  async function attempt(action: string, input: object): Promise<unknown> {
    const [what, method, path] = [`${service}:${action}`, 'POST', url.pathname];
    const { AWS_REGION: region, AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    const unsigned = { 'content-type': `application/x-amz-json-${version}`, 'x-amz-target': `${target}.${action}` };
    const headers = aws4.sign(
      { service, region, method, path, host: url.host, headers: unsigned, body: JSON.stringify(input) },
      { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN },
    ).headers as Record<string, string>;
    const answer = await post({ method, path, headers, body: input }).catch((error) => {
      throw new AwsError('Unreachable', `Cannot reach ${url.host} for ${what}: ${messageOf(error)}`, true);
    });
    // An answer that cannot be read must never pass for "there is no such item".
    if (answer.status !== 200 || !answer.body) throw errorOf(answer, what);
    return answer.body;
  }

  return async <Output>(action: string, input: object): Promise<Output> => {
    for (let made = 1; ; made++) {
      try {
        return (await attempt(action, input)) as Output;
      } catch (error) {
        if (made === AWS_ATTEMPTS || !(error instanceof AwsError && error.isPassing)) throw error;
        await sleep(Math.random() * (THROTTLED.test(error.name) ? 250 : 50) * 2 ** made);
      }
    }
  };
}
