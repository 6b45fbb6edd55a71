import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { clientSettings } from '../../shared/adapters/aws/settings';
import { connectForge } from '../../shared/adapters/forges/connect';
import { oidcProvider } from '../../shared/adapters/http/oidc';
import { oidcSettingsOf } from '../../shared/adapters/http/oidc-settings';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { slackChat } from '../../shared/adapters/http/slack';
import { DeliveryError } from '../../shared/domain/errors';
import type { IdentityProvider } from '../../shared/domain/identity';
import type { ApiPorts, CorePorts, NotifyPorts, SinkPorts } from '../../shared/domain/ports';
import { reusing } from '../../shared/util/promises';
import { jsonIn } from '../../shared/util/text';
import { MINUTE } from '../../shared/util/time';
import { setting } from './core';

const secretsManager = new SecretsManagerClient(clientSettings());

const slackSecretSchema = z.object({
  botToken: z.string().trim().optional(),
  signingSecret: z.string().trim().optional(),
});

/** A secret is read again after a minute, so that a new value needs no deployment. */
function fromSecret<T>(variable: string, use: (secret: string) => T): () => Promise<T> {
  return reusing(async () => {
    const SecretId = setting(variable);
    const { SecretString } = await secretsManager.send(new GetSecretValueCommand({ SecretId }));
    if (!SecretString) throw new Error(`The secret ${SecretId} is empty.`);
    return { value: use(SecretString.trim()), until: Date.now() + MINUTE };
  });
}

export const adminTokenPort = (): ApiPorts['adminToken'] => fromSecret('ADMIN_TOKEN_SECRET', (token) => token);

export const slackPort = (): ApiPorts['slack'] =>
  fromSecret('SLACK_SECRET', (secret) => {
    const { data } = slackSecretSchema.safeParse(jsonIn(secret));
    if (!data)
      throw new DeliveryError('setup', 'The Slack secret must be JSON with the keys botToken and signingSecret.');
    const { botToken, signingSecret } = data;
    const chat = botToken ? slackChat(botToken, process.env.SLACK_API_URL) : undefined;
    return { chat, signingSecret };
  });

function variablesIn(secret: string, what: string, example: string): Record<string, string> {
  const { data } = z.record(z.string(), z.string()).safeParse(jsonIn(secret));
  if (!data) throw new Error(`The ${what} secret must be JSON with the key ${example}.`);
  return data;
}

export function identityPort(): ApiPorts['identityProvider'] {
  // Kept while the secret is the same, so that the provider's keys are not fetched again each minute.
  let known: { secret: string; provider?: IdentityProvider } | undefined;
  return fromSecret('OIDC_SECRET', (secret) => {
    if (known?.secret === secret) return known.provider;
    const env = { ...process.env, ...variablesIn(secret, 'OIDC', 'FLEETMEND_OIDC_ISSUER') };
    const settings = oidcSettingsOf(env);
    known = { secret, provider: settings && oidcProvider(settings, env) };
    return known.provider;
  });
}

export function forgePort(): NotifyPorts['forge'] {
  const variables = fromSecret('GIT_SECRET', (secret) => variablesIn(secret, 'Git', 'FLEETMEND_GIT_TOKEN'));
  return async (repository) => connectForge(repository, { ...process.env, ...(await variables()) });
}

export function sinkPorts(): Omit<SinkPorts, keyof CorePorts> {
  const variables = fromSecret('SINK_SECRET', (secret) => variablesIn(secret, 'sink', 'FLEETMEND_SINK_<NAME>'));
  return {
    sinkCredential: async (variable) => (await variables())[variable],
    postToSink: sinkPoster(process.env),
    publicUrl: process.env.FLEETMEND_PUBLIC_URL,
  };
}
