import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { Agent, createServer } from 'node:https';
import { call } from '../../shared/adapters/kube/http';
import { tlsData } from '../lab/stage';

async function pair() {
  const data = await tlsData();
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => Buffer.from(data[name], 'base64').toString());
  return { cert, key, fingerprint: new X509Certificate(cert).fingerprint256 };
}

test('a connection is used again, but never after the client certificate has been renewed', async () => {
  const [own, first, renewed] = [await pair(), await pair(), await pair()];
  const server = createServer({ ...own, requestCert: true, rejectUnauthorized: false }, ({ socket }, response) =>
    response.end(
      JSON.stringify({ kind: 'Seen', by: socket.getPeerCertificate().fingerprint256, port: socket.remotePort }),
    ),
  ).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const agent = new Agent({ keepAlive: true, rejectUnauthorized: false });
  const as = ({ cert, key }) =>
    call(
      { server: `https://127.0.0.1:${server.address().port}`, options: async () => ({ agent, cert, key }) },
      { path: '/' },
    );
  try {
    const seen = await as(first);
    expect(seen.by).toBe(first.fingerprint);
    expect(await as(first)).toEqual(seen);
    expect(renewed.fingerprint).not.toBe(first.fingerprint);
    expect((await as(renewed)).by).toBe(renewed.fingerprint);
  } finally {
    agent.destroy();
    server.close();
  }
});
