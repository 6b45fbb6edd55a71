import type { RequestOptions } from 'node:https';
import { messageOf } from '../../util/errors';
import { agentThrough, proxyForCluster } from '../http/proxy';
import { identifiedAs } from '../http/tls-identity';
import { KubeError } from './errors';
import { type Connection, KEEP_ALIVE } from './http';
import { clusterSchema, contextSchema, readKubeconfig, userSchema } from './kubeconfig-files';
import { type Credentials, contentOf, credentialsOf } from './kubeconfig-user';
import { Pool } from './pool';

/** Credentials that could not be had, or were refused, are not asked for again sooner than this. */
const RETRY_MS = 5000;
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

export interface Context {
  name: string;
  connection: Connection;
  namespace?: string;
  /** What a registration needs to reach the same cluster. */
  access: { caCertificate?: string; proxyUrl?: string; tlsServerName?: string };
}

export const contextNames = (file?: string, path?: string): string[] => readKubeconfig(file, path).contextNames;

/** Calls that come together share one attempt, so that a plugin asks a person once. */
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
  const unusable = (error: unknown): string => `The context "${name}" cannot be used: ${messageOf(error)}`;
  const cluster = entry('cluster', context.cluster ?? '', clusterSchema);
  const user = entry('user', context.user ?? '', userSchema) ?? { ...userSchema.parse({}), folder: '' };
  let ca: string | undefined;
  try {
    ca = cluster && contentOf(cluster.folder, cluster['certificate-authority'], cluster['certificate-authority-data']);
  } catch (error) {
    throw new Error(unusable(error));
  }
  const server = cluster?.server ?? '';
  if (!cluster || !/^https?:\/\//.test(server) || !URL.canParse(server))
    throw new Error(`The context "${name}" in ${where} names no cluster with a server URL.`);
  const { 'proxy-url': proxyUrl, 'tls-server-name': tlsServerName, 'insecure-skip-tls-verify': isInsecure } = cluster;
  if (proxyUrl && !(/^(?:https?|socks5):/.test(proxyUrl) && URL.canParse(proxyUrl)))
    throw new Error(unusable('its proxy-url is no http, https or socks5 URL.'));

  const forPlugin = {
    ...{ server, 'tls-server-name': tlsServerName, 'insecure-skip-tls-verify': isInsecure, 'proxy-url': proxyUrl },
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: cluster.extensions?.find((each) => each.name === PLUGIN_EXTENSION)?.extension,
  };
  // kubectl writes an auth-provider's new token into the kubeconfig, so a process that runs for long must read it again.
  const latestUser = (): typeof user =>
    (user['auth-provider'] && readKubeconfig(choice.file, choice.path).entry('user', context.user ?? '', userSchema)) ??
    user;
  const credentials = kept(async () => credentialsOf(latestUser(), forPlugin));
  const isTls = server.startsWith('https:');
  const proxy = proxyUrl ? new URL(proxyUrl) : proxyForCluster(new URL(server), process.env);
  const agent = proxy ? agentThrough(proxy, KEEP_ALIVE) : isTls ? new Pool(KEEP_ALIVE) : undefined;
  async function options(): Promise<RequestOptions> {
    // Nor does kubectl send credentials in the clear.
    if (!isTls) return { agent: await agent };
    const { headers, cert, key } = await credentials.get().catch((error) => {
      throw new KubeError(401, unusable(error));
    });
    const trust = {
      ca,
      ...identifiedAs(server, tlsServerName),
      ...(isInsecure && { rejectUnauthorized: false }),
    };
    return { agent: await agent, headers, cert, key, ...trust };
  }

  return {
    name,
    namespace: context.namespace,
    connection: { server, options, onRefusal: credentials.forget },
    access: { caCertificate: ca, proxyUrl, tlsServerName },
  };
}
