import type { Agent } from 'node:http';
import type { AgentOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import { isLoopback } from '../../util/hosts';

/** Whether an entry of NO_PROXY covers a host: `*`, a range, or a domain and perhaps a port. With a dot in front, only its subdomains. */
function covers(entry: string, host: string, port: string): boolean {
  const [network = '', bits] = entry.split('/');
  const family = isIP(network);
  if (family && bits) {
    const type = family === 6 ? 'ipv6' : 'ipv4';
    if (!/^\d+$/.test(bits) || Number(bits) > (family === 6 ? 128 : 32) || isIP(host) !== family) return false;
    const range = new BlockList();
    range.addSubnet(network, Number(bits), type);
    return range.check(host, type);
  }
  const [, name = entry, itsPort = port] = family ? [] : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? []);
  const domain = name.replace(/^\*?\./, '');
  return entry === '*' || (itsPort === port && (host === name || host.endsWith(`.${domain}`)));
}

/** The proxy that HTTPS_PROXY and NO_PROXY give for a URL. Plain HTTP never goes through one. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const given = (env.HTTPS_PROXY || env.https_proxy)?.trim();
  if (!given || url.protocol !== 'https:') return undefined;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const exceptions = (env.NO_PROXY || env.no_proxy || '')
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if (exceptions.some((entry) => covers(entry, host, url.port || '443'))) return undefined;
  const proxy = given.includes('://') ? given : `http://${given}`;
  // The value may hold a password, so it is not repeated.
  if (!/^(?:https?|socks5h?):/.test(proxy) || !URL.canParse(proxy))
    throw new Error('HTTPS_PROXY must be an http, https or socks5 URL.');
  return new URL(proxy);
}

/** The same for an API server. kubectl reaches one on loopback directly, whatever the variables say. */
export const proxyForCluster = (server: URL, env: NodeJS.ProcessEnv): URL | undefined =>
  isLoopback(server.hostname) ? undefined : proxyFor(server, env);

/** A pool of connections through a proxy. Its code is loaded only now, since most processes have none. */
export async function agentThrough(proxy: URL, options: AgentOptions): Promise<Agent> {
  if (!proxy.protocol.startsWith('socks')) return new (await import('./tunnel')).HttpsProxyAgent(proxy, options);
  // As in kubectl, the proxy resolves names.
  return new (await import('./socks')).SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), options);
}
