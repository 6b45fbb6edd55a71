import type { OutgoingHttpHeaders } from 'node:http';
import { resolve } from 'node:path';
import { decodeJwt } from 'jose/jwt/decode';
import type * as z from 'zod';
import { readBytes } from '../files/text-file';
import { runPlugin } from './credential-plugin';
import type { userSchema } from './kubeconfig-files';

/** Files are read again after this long, since they may be rotated. */
const FILES_MS = 30_000;

type User = z.infer<typeof userSchema> & { folder: string };

export interface Credentials {
  headers: OutgoingHttpHeaders;
  cert?: string;
  key?: string;
  until: number;
}

/** What a kubeconfig gives either in base64 or as a path. */
export function contentOf(folder: string, file: string | undefined, base64?: string): string | undefined {
  if (base64) return Buffer.from(base64, 'base64').toString();
  try {
    return file && readBytes(resolve(folder, file)).toString();
  } catch (error) {
    throw new Error(
      `its file ${resolve(folder, file ?? '')} cannot be read (${(error as NodeJS.ErrnoException).code ?? (error as Error).message}).`,
    );
  }
}

function impersonationOf(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const headers = [
    ['impersonate-user', user.as],
    ['impersonate-uid', user['as-uid']],
    ['impersonate-group', user['as-groups']],
    ...extras.map(([name, values]) => [`impersonate-extra-${encodeURIComponent(name)}`, values]),
  ];
  return Object.fromEntries(headers.filter(([, value]) => value?.length));
}

function tokenOf({ folder, token, tokenFile }: User): string | undefined {
  try {
    return contentOf(folder, tokenFile)?.trim() || token;
  } catch (error) {
    if (!token) throw error;
    return token;
  }
}

function hasExpired(jwt: string): boolean {
  try {
    return (decodeJwt(jwt).exp ?? Infinity) * 1000 <= Date.now();
  } catch {
    // The API server will say what it makes of it.
    return false;
  }
}

/**
 * The token is never refreshed here. Many identity providers take a refresh token only once, so using it would sign
 * kubectl out, unless the new one were written to a file that kubectl may be writing too.
 */
function oidcTokenIn(config: Record<string, unknown> = {}): string {
  const token = config['id-token'];
  if (typeof token === 'string' && token && !hasExpired(token)) return token;
  throw new Error(
    `its OIDC id-token ${token ? 'has expired' : 'is missing'}. Run any kubectl command in that context, such as "kubectl version", to refresh it. fleetmend does not refresh it, because that could sign kubectl out.`,
  );
}

/** For the providers that came before plugins. The library knows those of the clouds, which use no refresh token. */
async function authorizationFrom(authProvider: User['auth-provider']): Promise<string | undefined> {
  if (authProvider?.name === 'oidc') return `Bearer ${oidcTokenIn(authProvider.config)}`;
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'any', server: 'https://any', skipTLSVerify: false },
    { name: 'any', authProvider },
  );
  const options: { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  return options.headers.Authorization;
}

/** `cluster` is for a plugin that asks about it. */
export async function credentialsOf(user: User, cluster: object): Promise<Credentials> {
  const { folder, exec, username, password = '' } = user;
  const token = tokenOf(user);
  const cert = contentOf(folder, user['client-certificate'], user['client-certificate-data']);
  const key = contentOf(folder, user['client-key'], user['client-key-data']);
  const plugin = exec && !token && !username && !cert ? await runPlugin(exec, folder, cluster) : undefined;
  const bearer = token ?? plugin?.token;
  const authorization =
    (bearer && `Bearer ${bearer}`) ||
    (username && `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`) ||
    (user['auth-provider'] && (await authorizationFrom(user['auth-provider'])));
  return {
    headers: { ...impersonationOf(user), ...(authorization && { authorization }) },
    cert: cert ?? plugin?.clientCertificateData ?? undefined,
    key: key ?? plugin?.clientKeyData ?? undefined,
    // A plugin may ask a person, so what it gave is kept until it expires or is refused.
    until: plugin ? Date.parse(plugin.expirationTimestamp ?? '') || Infinity : Date.now() + FILES_MS,
  };
}
