import { DeliveryError } from '../../domain/errors';
import type { Forge, Repository } from '../../domain/forge';
import { canonical } from '../../util/text';
import { gitea } from './gitea';
import { github } from './github';
import { gitlab } from './gitlab';

const PROVIDERS = { github, gitlab, gitea, forgejo: gitea };

/** Kept for their connections, and for an App's token. */
const connected = new Map<string, { secret: string; forge: Forge }>();

export function connectForge(repository: Repository, env: NodeJS.ProcessEnv): Forge {
  const { provider, variable, appId } = repository;
  const secret = env[variable]?.trim();
  if (!secret) throw new DeliveryError('setup', `The back end has no token for it. Set ${variable}.`);
  if (!appId && !/^[!-~]+$/.test(secret))
    throw new DeliveryError(
      'setup',
      `${variable} does not hold a token. For a GitHub App's key, give its appId in policy.`,
    );
  const known = connected.get(canonical(repository));
  const forge = known?.secret === secret ? known.forge : PROVIDERS[provider](repository, secret, env);
  connected.set(canonical(repository), { secret, forge });
  return forge;
}
