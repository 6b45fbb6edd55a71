import type { IncomingMessage } from 'node:http';
import { createServer, type Server, type ServerOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../util/errors';
import { canonical } from '../../util/text';
import { SECOND } from '../../util/time';
import { readBytes } from '../files/text-file';

const REREAD_MS = 10 * SECOND;

export interface TlsFiles {
  tlsCert: string;
  tlsKey: string;
}

export function readPair({ tlsCert, tlsKey }: TlsFiles): { cert: string; key: string } {
  try {
    const pair = { cert: readBytes(tlsCert).toString(), key: readBytes(tlsKey).toString() };
    if (!pair.cert || !pair.key) throw new Error('one of them is empty');
    createSecureContext(pair);
    return pair;
  } catch (error) {
    throw new Error(`${tlsCert} and ${tlsKey} are not a PEM certificate and its key: ${messageOf(error)}.`);
  }
}

/** It takes up a renewed certificate by itself. One that is half written leaves the last in use. */
export function httpsServer(files: TlsFiles, warn: (message: string) => void, options?: ServerOptions): Server {
  const first = readPair(files);
  const server = createServer({ ...options, ...first });
  let last = canonical(first);
  const rereading = setInterval(() => {
    const before = last;
    try {
      const pair = readPair(files);
      last = canonical(pair);
      if (last !== before) server.setSecureContext(pair);
    } catch (error) {
      last = messageOf(error);
      if (last !== before) warn(`${last} The earlier certificate is still served.`);
    }
  }, REREAD_MS).unref();
  return server.on('close', () => clearInterval(rereading));
}

/** Nothing if it is too large. The rest is then discarded as it comes, so that the sender can read the refusal. */
export function bodyOf(request: IncomingMessage, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });
}
