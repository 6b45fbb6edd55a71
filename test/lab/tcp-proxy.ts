import { connect, createServer } from 'node:net';
import { listening, onCleanup } from './processes';

/** Stands in for the network before a server on loopback, and spoils the connections that are open. */
export async function startTcpProxy(url) {
  let behind = new URL(url);
  const links = new Set();
  const proxy = {
    /** While this is set, new connections are accepted, and never answered. */
    isHanging: false,
    /** How many spoilt connections have been used since. */
    stumbles: 0,
    /** What is sent on them from now on goes nowhere, and nothing comes back. */
    silence() {
      for (const link of links) link.fate = 'silent';
    },
    /** Each is reset as soon as it is used again. */
    reset() {
      for (const link of links) link.fate = 'reset';
    },
    /** Closes them, and leads new ones to another server. */
    moveTo(other) {
      behind = new URL(other);
      for (const { client } of links) client.destroy();
    },
  };
  const server = createServer((client) => {
    const link = { client, upstream: connect(Number(behind.port), '127.0.0.1'), fate: proxy.isHanging && 'silent' };
    links.add(link);
    client.on('data', (chunk) => {
      if (!link.fate) return void link.upstream.write(chunk);
      proxy.stumbles++;
      if (link.fate === 'reset') client.resetAndDestroy();
    });
    client.on('error', () => {}).on('close', () => links.delete(link) && link.upstream.destroy());
    link.upstream.on('data', (chunk) => link.fate || client.write(chunk));
    link.upstream.on('error', () => {}).on('close', () => link.fate || client.end());
  });
  proxy.url = `${behind.protocol}//127.0.0.1:${await listening(server)}`;
  onCleanup(() => {
    for (const { client } of links) client.destroy();
  });
  return proxy;
}
