import { Agent, type RequestOptions } from 'node:https';
import { resolve } from 'node:path';
import { bufferFromFileOrString } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../../util/errors';
import { agentThrough, proxyForCluster } from '../http/proxy';
import { identifiedAs } from '../http/tls-identity';
import { KubeError } from './errors';
import { type Connection, KEEP_ALIVE } from './http';
import { clusterSchema, contextSchema, readKubeconfig, userSchema } from './kubeconfig-files';
import { type Credentials, credentialsOf } from './kubeconfig-user';

/** Credentials that could not be had, or were refused, are not asked for again sooner than this. */
const RETRY_MS = 5000;
/** A longer path may be a key or a token that was written in the wrong field. */
const MAX_SHOWN_PATH = 200;
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

export interface Context {
  name: string;
  connection: Connection;
  namespace?: string;
  /** What a registration needs to reach the same cluster. */
  access: { caCertificate?: string; proxyUrl?: string; tlsServerName?: string };
}

export const contextNames = (file?: string, path?: string): string[] => readKubeconfig(file, path).contextNames;

function unusable(context: string, error: unknown): string {
  const { path, code } = error as NodeJS.ErrnoException;
  const file = path && (path.length > MAX_SHOWN_PATH ? 'with a very long path' : path);
  const cause = file ? `its file ${file} cannot be read (${code ?? messageOf(error)}).` : messageOf(error);
  return `The context "${context}" cannot be used: ${cause}`;
}

/** Calls share one attempt, so that a plugin asks a person once. The library would run the plugin for each call. */
function kept(obtain: () => Promise<Credentials>): { get(): Promise<Credentials>; forget(): void } {
  let latest: { credentials: Promise<Credentials>; until: number; retryAt: number } | undefined;
  return {
    get() {
      if (latest && latest.until > Date.now()) return latest.credentials;
      const attempt = { credentials: obtain(), until: Infinity, retryAt: Infinity };
      const ended = (until?: number): unknown =>
        Object.assign(attempt, { retryAt: Date.now() + RETRY_MS, until: until ?? Date.now() + RETRY_MS });
      attempt.credentials.then(
        ({ until }) => ended(until),
        () => ended(),
      );
      latest = attempt;
      return attempt.credentials;
    },
    forget() {
      if (latest) latest.until = Math.min(latest.until, latest.retryAt);
    },
  };
}

/** `path` is the value of KUBECONFIG. */
export function fromKubeconfig(choice: { file?: string; path?: string; context?: string }): Context {
  const { where, currentContext, contextNames: known, entry } = readKubeconfig(choice.file, choice.path);
  const name = choice.context ?? currentContext ?? '';
  const context = entry('context', name, contextSchema);
  if (!context)
    throw new Error(
      `${where} has no ${name ? `context "${name}"` : 'current context'}. Its contexts are: ${known.join(', ') || 'none'}.`,
    );
  const cluster = entry('cluster', context.cluster ?? '', clusterSchema);
  const user = entry('user', context.user ?? '', userSchema) ?? { ...userSchema.parse({}), folder: '' };
  const server = cluster?.server ?? '';
  if (!cluster || !/^https?:\/\//.test(server) || !URL.canParse(server))
    throw new Error(`The context "${name}" in ${where} names no cluster with a server URL.`);
  const { 'proxy-url': proxyUrl, 'tls-server-name': tlsServerName, 'insecure-skip-tls-verify': isInsecure } = cluster;
  if (proxyUrl && !(/^(?:https?|socks5):/.test(proxyUrl) && URL.canParse(proxyUrl)))
    throw new Error(unusable(name, 'its proxy-url is no http, https or socks5 URL.'));
  let ca: Buffer | null;
  try {
    const file = cluster['certificate-authority'];
    ca = bufferFromFileOrString(file && resolve(cluster.folder, file), cluster['certificate-authority-data']);
  } catch (error) {
    throw new Error(unusable(name, error));
  }

  const inlined = {
    ...{ server, 'tls-server-name': tlsServerName, 'insecure-skip-tls-verify': isInsecure, 'proxy-url': proxyUrl },
    'certificate-authority-data': ca?.toString('base64'),
    config: cluster.extensions?.find((each) => each.name === PLUGIN_EXTENSION)?.extension,
  };
  // kubectl writes an auth-provider's new token into the kubeconfig, so a process that runs for long must read it again.
  const latestUser = (): typeof user =>
    (user['auth-provider'] && readKubeconfig(choice.file, choice.path).entry('user', context.user ?? '', userSchema)) ??
    user;
  const credentials = kept(async () => credentialsOf(latestUser(), inlined));
  const isTls = server.startsWith('https:');
  // The library's agents ignore HTTPS_PROXY, resolve names before a SOCKS proxy can, and use a connection only once.
  const proxy = proxyUrl ? new URL(proxyUrl) : proxyForCluster(new URL(server), process.env);
  const agent = proxy ? agentThrough(proxy, KEEP_ALIVE) : isTls ? new Agent(KEEP_ALIVE) : undefined;
  async function options(): Promise<RequestOptions> {
    // kubectl sends no credentials over plain HTTP. The library refuses such a server.
    if (!isTls) return { agent: await agent };
    const { options } = await credentials.get().catch((error) => {
      throw new KubeError(401, unusable(name, error));
    });
    return { ...options, servername: undefined, ...identifiedAs(server, tlsServerName), agent: await agent };
  }

  return {
    name,
    namespace: context.namespace,
    connection: { server, options, onRefusal: credentials.forget },
    access: { caCertificate: ca?.toString(), proxyUrl, tlsServerName },
  };
}
