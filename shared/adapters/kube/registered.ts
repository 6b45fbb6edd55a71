import { Agent, type RequestOptions } from 'node:https';
import type { ClusterAccess } from '../../domain/ports';
import type { Kube } from '../../engine/kube';
import { canonical, sha256 } from '../../util/text';
import { guarded } from '../http/guarded-lookup';
import { agentThrough, proxyForCluster } from '../http/proxy';
import { identifiedAs } from '../http/tls-identity';
import { kubeClient } from './client';
import { KEEP_ALIVE } from './http';

/** More than a fleet has, so that work on a group finds each client again. An idle one holds no connection. */
const MAX_CLIENTS = 20_000;

function clientFor({ server, caCertificate: ca, proxyUrl, tlsServerName, credentials }: ClusterAccess): Kube {
  const settings = { ...KEEP_ALIVE, lookup: guarded() };
  const proxy = proxyUrl ? new URL(proxyUrl) : proxyForCluster(new URL(server), process.env);
  const trust = { ca, ...identifiedAs(server, tlsServerName) };
  let agent: Promise<RequestOptions['agent']> | undefined;
  let eksToken: Promise<() => Promise<string>> | undefined;
  async function token(): Promise<string> {
    if ('token' in credentials) return credentials.token;
    eksToken ??= import('../aws/eks').then(({ eksTokens }) => eksTokens(credentials.eks));
    return (await eksToken)();
  }
  return kubeClient({
    server,
    async options() {
      agent ??= proxy ? agentThrough(proxy, settings) : Promise.resolve(new Agent(settings));
      return { agent: await agent, ...trust, headers: { authorization: `Bearer ${await token()}` } };
    },
  });
}

/** Clients for registered clusters. Recent ones are kept, for their connections and EKS tokens. */
export function connector(): (access: ClusterAccess) => Kube {
  const clients = new Map<string, Kube>();
  return (access) => {
    const key = sha256(canonical(access));
    const client = clients.get(key) ?? clientFor(access);
    clients.delete(key);
    clients.set(key, client);
    if (clients.size > MAX_CLIENTS) clients.delete(clients.keys().next().value ?? '');
    return client;
  };
}
