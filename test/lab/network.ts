import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { listening, onCleanup, scratchFolder } from './processes';

/** Serves a back end over TLS with a private CA, and records what passes. `rewrite` may change a request's body. */
export async function startRecorder({ tls }, backend) {
  const recorder = { said: [], caFile: join(scratchFolder(), 'ca.crt'), rewrite: (body) => body };
  writeFileSync(recorder.caFile, tls.cert);
  const server = createServer(tls, async (request, response) => {
    const { method, url, headers } = request;
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    try {
      const body = recorder.rewrite(await text(request));
      recorder.said.push(JSON.stringify(headers), body);
      const answer = await fetch(backend + url, {
        method,
        body,
        headers: { authorization: headers.authorization },
        signal: gone.signal,
      });
      recorder.said.push(await answer.text());
      response.writeHead(answer.status).end(recorder.said.at(-1));
    } catch {
      response.destroy();
    }
  });
  return Object.assign(recorder, { url: `https://127.0.0.1:${await listening(server)}` });
}

/** An HTTP proxy that tunnels to ports on loopback, for callers with its password. */
export async function startTunnel() {
  const tunnel = { targets: [] };
  const server = createHttpServer().on('connect', ({ url, headers }, client) => {
    client.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa('lab:open-sesame')}`)
      return client.end('HTTP/1.1 407 No\r\n\r\n');
    tunnel.targets.push(url);
    const upstream = connect(Number(url.split(':').at(-1)), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
    onCleanup(() => client.destroy());
  });
  return Object.assign(tunnel, { url: `http://lab:open-sesame@127.0.0.1:${await listening(server)}` });
}

/** The same as a SOCKS5 proxy with no password, for targets that are given by name. */
export async function startSocks() {
  const socks = { targets: [] };
  const server = createTcpServer(async (client) => {
    client.on('error', () => {});
    onCleanup(() => client.destroy());
    await once(client, 'data');
    client.write(Buffer.from([5, 0]));
    const [request] = await once(client, 'data');
    const port = request.readUInt16BE(request.length - 2);
    socks.targets.push(`${request.subarray(5, -2)}:${port}`);
    const upstream = connect(port, '127.0.0.1', () => {
      client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
  });
  return Object.assign(socks, { url: `socks5://127.0.0.1:${await listening(server)}` });
}
