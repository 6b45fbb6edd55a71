import { readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { Agent } from 'node:https';
import { isIPv6 } from 'node:net';
import { TOKEN_FOLDER } from '../../findings/names';
import { type Connection, KEEP_ALIVE } from './http';

/**
 * The pod's own account. Its token is read for each request, because the kubelet rotates it.
 * @kubernetes/client-node could do this too, but loading it would add about 7 MiB to each pod.
 */
export function inCluster(host: string, port: string): Connection {
  const agent = new Agent({ ...KEEP_ALIVE, ca: readFileSync(`${TOKEN_FOLDER}/ca.crt`) });
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    options: async () => ({
      agent,
      headers: { authorization: `Bearer ${(await readFile(`${TOKEN_FOLDER}/token`, 'utf8')).trim()}` },
    }),
  };
}
