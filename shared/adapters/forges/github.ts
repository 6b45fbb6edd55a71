import { createPrivateKey } from 'node:crypto';
import { SignJWT } from 'jose';
import * as z from 'zod';
import { DeliveryError } from '../../domain/errors';
import type { Forge, Repository } from '../../domain/forge';
import { reusing } from '../../util/promises';
import { MINUTE, SECOND } from '../../util/time';
import { apiAt, encodePath, TooLarge } from './api';
import { githubLike, numberSchema, shaSchema } from './github-like';
import { filesIn, treeSchema } from './trees';

const refSchema = z.object({ object: shaSchema });
const installationSchema = z.object({ id: z.int() });
const tokenSchema = z.object({ token: z.string(), expires_at: z.string() });

function apiUrlOf(url: string): string {
  const { host } = new URL(url);
  if (host.startsWith('api.') || url.endsWith('/api/v3')) return url;
  return host === 'github.com' || host.endsWith('.ghe.com') ? `https://api.${host}` : `${url}/api/v3`;
}

async function appJwt({ appId, variable }: Repository, key: string): Promise<string> {
  // GitHub refuses one that its own clock puts in the future, or that lasts over ten minutes.
  const iat = Math.floor(Date.now() / SECOND) - 60;
  const jwt = new SignJWT({ iat, exp: iat + 540, iss: String(appId) }).setProtectedHeader({ alg: 'RS256', typ: 'JWT' });
  try {
    return await jwt.sign(createPrivateKey(key.replaceAll('\\n', '\n')));
  } catch {
    throw new DeliveryError('setup', `With an appId, ${variable} must hold the App's private key, as PEM.`);
  }
}

/** An App trades its key for an hour's token, which is asked for with only what a pull request needs. */
function installationTokens(repository: Repository, key: string, env: NodeJS.ProcessEnv): () => Promise<string> {
  const api = apiAt(apiUrlOf(repository.url), env, () => appJwt(repository, key));
  return reusing(async () => {
    const { id } = await api.call('GET', `/repos/${encodePath(repository.name)}/installation`, installationSchema);
    const made = await api.call('POST', `/app/installations/${id}/access_tokens`, tokenSchema, {
      repositories: repository.name.split('/').slice(1),
      permissions: { contents: 'write', pull_requests: 'write' },
    });
    return { value: made.token, until: Date.parse(made.expires_at) - 5 * MINUTE };
  });
}

export function github(repository: Repository, secret: string, env: NodeJS.ProcessEnv): Forge {
  const { url, name, appId } = repository;
  const api = apiAt(apiUrlOf(url), env, appId ? installationTokens(repository, secret, env) : async () => secret);
  const repo = `/repos/${encodePath(name)}`;
  return {
    ...githubLike(api, repo),
    head: async (branch) => (await api.find(`${repo}/git/ref/heads/${encodePath(branch)}`, refSchema))?.object.sha,
    async list(commit) {
      try {
        const { tree, truncated } = await api.call('GET', `${repo}/git/trees/${commit}?recursive=1`, treeSchema);
        return truncated ? undefined : filesIn(tree);
      } catch (error) {
        if (error instanceof TooLarge) return undefined;
        throw error;
      }
    },
    async commit({ branch, parent, startsFrom, message, files }) {
      const before = await api.call('GET', `${repo}/git/commits/${parent}`, z.object({ tree: shaSchema }));
      const tree = await api.call('POST', `${repo}/git/trees`, shaSchema, {
        base_tree: before.tree.sha,
        tree: files.map(({ path, text, mode = '100644' }) => ({
          path,
          mode,
          type: 'blob',
          ...(text === undefined ? { sha: null } : { content: text }),
        })),
      });
      const { sha } = await api.call('POST', `${repo}/git/commits`, shaSchema, {
        message,
        tree: tree.sha,
        parents: [parent],
      });
      if (startsFrom) await api.call('POST', `${repo}/git/refs`, refSchema, { ref: `refs/heads/${branch}`, sha });
      else await api.call('PATCH', `${repo}/git/refs/heads/${encodePath(branch)}`, refSchema, { sha, force: false });
      return { id: sha, parent };
    },
    async findPull(branch) {
      const query = new URLSearchParams({ head: `${name.split('/')[0]}:${branch}`, state: 'all' });
      return (await api.call('GET', `${repo}/pulls?${query}`, z.array(numberSchema)))[0]?.number;
    },
  };
}
