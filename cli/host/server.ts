import { createServer, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createSecureContext } from 'node:tls';
import { readBytes } from '../../shared/adapters/files/text-file';
import type { Log } from '../../shared/domain/ports';
import { messageOf } from '../../shared/util/errors';
import { canonical } from '../../shared/util/text';
import { SECOND } from '../../shared/util/time';

const REREAD_MS = 10 * SECOND;
const TIMEOUTS = { requestTimeout: 30 * SECOND, headersTimeout: 10 * SECOND, connectionsCheckingInterval: 5 * SECOND };

export interface TlsFiles {
  tlsCert?: string;
  tlsKey?: string;
}

function readPair({ tlsCert, tlsKey }: TlsFiles): { cert: string; key: string } {
  if (!tlsCert || !tlsKey) throw new Error('To serve HTTPS, give both --tls-cert and --tls-key.');
  try {
    const pair = { cert: readBytes(tlsCert).toString(), key: readBytes(tlsKey).toString() };
    if (!pair.cert || !pair.key) throw new Error('one of them is empty');
    createSecureContext(pair);
    return pair;
  } catch (error) {
    throw new Error(`${tlsCert} and ${tlsKey} are not a PEM certificate and its key: ${messageOf(error)}.`);
  }
}

/** With TLS files it serves HTTPS, and takes up a renewed certificate by itself. */
export function apiServer(files: TlsFiles, log: Log): Server {
  if (!files.tlsCert && !files.tlsKey) return createServer(TIMEOUTS);
  const first = readPair(files);
  const server = createTlsServer({ ...TIMEOUTS, ...first });
  let last = canonical(first);
  setInterval(() => {
    const before = last;
    try {
      const pair = readPair(files);
      last = canonical(pair);
      if (last !== before) server.setSecureContext(pair);
    } catch (error) {
      last = messageOf(error);
      if (last !== before) log.error(`${last} The earlier certificate is still served.`);
    }
  }, REREAD_MS).unref();
  return server;
}
