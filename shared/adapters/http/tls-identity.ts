import type { RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';

/** Whose certificate is expected. Through a tunnel to an IP address, Node would check it against "localhost". */
export function identifiedAs(server: string, tlsServerName?: string): RequestOptions {
  const name = tlsServerName ?? new URL(server).hostname.replace(/^\[|\]$/g, '');
  return {
    ...(!isIP(name) && { servername: name }),
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
}
