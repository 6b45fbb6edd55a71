import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { readBytes } from '../files/text-file';
import { runPlugin } from './credential-plugin';
import type { User } from './kubeconfig-files';

/** Files are read again after this long, since they may be rotated. */
const FILES_MS = 30_000;

export interface Credentials {
  options: RequestOptions;
  until: number;
}

/** The library sends `as`, but none of these. */
function impersonationOf(user: User): OutgoingHttpHeaders {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const headers = [
    ['impersonate-uid', user['as-uid']],
    ['impersonate-group', user['as-groups']],
    ...extras.map(([name, values]) => [`impersonate-extra-${encodeURIComponent(name)}`, values]),
  ];
  return Object.fromEntries(headers.filter(([, value]) => value?.length));
}

/** The library ignores `tokenFile`. kubectl prefers it to `token`, if it can be read. */
function tokenOf({ folder, token, tokenFile }: User): string | undefined {
  const path = tokenFile && resolve(folder, tokenFile);
  try {
    return (path && readBytes(path).toString().trim()) || token;
  } catch (error) {
    if (!token) throw Object.assign(error as Error, { path });
    return token;
  }
}

/** The library reads the certificates, asks any auth-provider, and makes the headers. */
async function optionsFromLibrary(user: User, cluster: object): Promise<RequestOptions> {
  const config = new KubeConfig();
  // The library would refresh an OIDC token and not save the result. Many identity providers take a refresh token only
  // once, so that would sign kubectl out.
  delete user['auth-provider']?.config?.['refresh-token'];
  config.loadFromString(
    JSON.stringify({
      'current-context': 'only',
      contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
      clusters: [{ name: 'only', cluster }],
      users: [{ name: 'only', user: { ...user, password: user.password ?? '', exec: undefined } }],
    }),
  );
  config.makePathsAbsolute(user.folder);
  const options: RequestOptions = { headers: impersonationOf(user) };
  await config.applyToHTTPSOptions(options).catch((error) => {
    // The parser's message would quote the token.
    throw error instanceof SyntaxError ? new Error('its auth-provider gave a token that cannot be read.') : error;
  });
  if (user['auth-provider']?.name === 'oidc' && !('Authorization' in (options.headers ?? {})))
    throw new Error(
      'its OIDC id-token is missing or has expired. Run any kubectl command in that context, such as "kubectl version", to refresh it. fleetmend does not refresh it, because that could sign kubectl out.',
    );
  return options;
}

/** `cluster` is the kubeconfig's entry for the cluster, with its CA inline. */
export async function credentialsOf(user: User, cluster: object): Promise<Credentials> {
  const token = tokenOf(user);
  const hasCredentials = token || user.username || user['client-certificate'] || user['client-certificate-data'];
  const plugin = user.exec && !hasCredentials ? await runPlugin(user.exec, user.folder, cluster) : undefined;
  const options = await optionsFromLibrary({ ...user, token: token ?? plugin?.token ?? undefined }, cluster);
  options.cert ??= plugin?.clientCertificateData ?? undefined;
  options.key ??= plugin?.clientKeyData ?? undefined;
  // A plugin may ask a person, so what it gave is kept until it expires or is refused.
  return { options, until: plugin ? Date.parse(plugin.expirationTimestamp ?? '') || Infinity : Date.now() + FILES_MS };
}
