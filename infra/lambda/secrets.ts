import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { readSecret } from '../../shared/adapters/aws/secrets-manager';
import { clientSettings } from '../../shared/adapters/aws/settings';
import { connectForge } from '../../shared/adapters/forges/connect';
import { oidcProvider } from '../../shared/adapters/http/oidc';
import { oidcSettingsOf } from '../../shared/adapters/http/oidc-settings';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { slackChat } from '../../shared/adapters/http/slack';
import { DeliveryError } from '../../shared/domain/errors';
import type { IdentityProvider } from '../../shared/domain/identity';
import type { ApiPorts, CorePorts, NotifyPorts, SinkPorts } from '../../shared/domain/ports';
import { MINUTE } from '../../shared/util/time';
import { setting } from './core';

const secretsManager = new SecretsManagerClient(clientSettings());

const slackSecretSchema = z.object({
  botToken: z.string().trim().optional(),
  signingSecret: z.string().trim().optional(),
});

/** A secret is read again after a minute, so that a new value needs no deployment. */
function fromSecret<T>(variable: string, use: (secret: string) => T | Promise<T>): () => Promise<T> {
  let cached: { value: T; until: number } | undefined;
  return async () => {
    if (!cached || cached.until < Date.now()) {
      cached = { value: await use(await readSecret(setting(variable), secretsManager)), until: Date.now() + MINUTE };
    }
    return cached.value;
  };
}

function parsedSecret<T>(schema: z.ZodType<T>, secret: string, complaint: Error): T {
  try {
    return schema.parse(JSON.parse(secret));
  } catch {
    // The parser's message would quote the secret.
    throw complaint;
  }
}

export const adminTokenPort = (): ApiPorts['adminToken'] => fromSecret('ADMIN_TOKEN_SECRET', (token) => token);

export const slackPort = (): ApiPorts['slack'] =>
  fromSecret('SLACK_SECRET', (secret) => {
    const { botToken, signingSecret } = parsedSecret(
      slackSecretSchema,
      secret,
      new DeliveryError('setup', 'The Slack secret must be JSON with the keys botToken and signingSecret.'),
    );
    const chat = botToken ? slackChat(botToken, process.env.SLACK_API_URL) : undefined;
    return { chat, signingSecret };
  });

const variablesIn = (secret: string, what: string, example: string): Record<string, string> =>
  parsedSecret(
    z.record(z.string(), z.string()),
    secret,
    new Error(`The ${what} secret must be JSON with the key ${example}.`),
  );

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
