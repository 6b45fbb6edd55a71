import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { SignatureV4 } from '@smithy/signature-v4';
import type { EksCredentials } from '../../domain/ports';
import { KubeError } from '../../engine/kube';
import { messageOf } from '../../util/errors';
import { reusing } from '../../util/promises';
import { MINUTE } from '../../util/time';
import { agentThrough, proxyFor } from '../http/proxy';
import { clientSettings } from './settings';

/** EKS accepts a token for 15 minutes. */
const REUSE = 10 * MINUTE;

/** Roles are assumed at home. The cluster's region may be one that this account has not opted in to. */
async function stsAtHome(otherwise: string): Promise<STSClient> {
  const region = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || otherwise;
  const proxy = proxyFor(new URL(process.env.AWS_ENDPOINT_URL ?? `https://sts.${region}.amazonaws.com`), process.env);
  const httpsAgent = proxy && (await agentThrough(proxy, {}));
  return new STSClient({ region, ...clientSettings(undefined, { httpsAgent }) });
}

async function mint(sts: STSClient, { clusterName, region, roleArn, externalId }: EksCredentials): Promise<string> {
  const assume = new AssumeRoleCommand({
    RoleArn: roleArn,
    ExternalId: externalId,
    RoleSessionName: 'fleetmend',
    DurationSeconds: 900,
  });
  const { Credentials: role } = await sts.send(assume).catch((error) => {
    throw new KubeError(401, `The role ${roleArn} cannot be assumed: ${messageOf(error)}`);
  });
  const credentials = {
    accessKeyId: role?.AccessKeyId ?? '',
    secretAccessKey: role?.SecretAccessKey ?? '',
    sessionToken: role?.SessionToken,
  };
  const { hostname } = sts.config.endpointProvider({ Region: region, UseFIPS: false, UseDualStack: false }).url;
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: sts.config.sha256 });
  const { query } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn: 60 },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
}

/** Bearer tokens for an EKS cluster: a presigned GetCallerIdentity call, made as the assumed role. */
export function eksTokens(eks: EksCredentials): () => Promise<string> {
  let sts: STSClient | undefined;
  return reusing(async () => {
    sts ??= await stsAtHome(eks.region);
    return { value: await mint(sts, eks), until: Date.now() + REUSE };
  });
}
