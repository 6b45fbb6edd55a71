import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { UnsecuredJWT } from 'jose';
import { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import { cleanUp, eventually, listening, scratchFolder } from '../lab/processes';

afterAll(cleanUp);

const idToken = (secondsLeft) => new UnsecuredJWT({ exp: Math.floor(Date.now() / 1000) + secondsLeft }).encode();

function writeConfig(file, issuer, token) {
  const config = { 'idp-issuer-url': issuer, 'client-id': 'kubectl', 'refresh-token': 'once', 'id-token': token };
  const kubeconfig = {
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'a', user: { 'auth-provider': { name: 'oidc', config } } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  };
  writeFileSync(file, JSON.stringify(kubeconfig));
}

test("an OIDC auth-provider's expired token is left for kubectl to refresh, and the new one is then used", async () => {
  let calls = 0;
  const provider = createServer((socket) => {
    calls++;
    socket.destroy();
  });
  const [file, issuer] = [join(scratchFolder(), 'config'), `https://127.0.0.1:${await listening(provider)}`];
  writeConfig(file, issuer, idToken(-60));
  const before = readFileSync(file, 'utf8');
  const { connection } = fromKubeconfig({ file });
  await expect(connection.options()).rejects.toThrow(/id-token is missing or has expired\. Run any kubectl command/);
  expect([calls, readFileSync(file, 'utf8')]).toEqual([0, before]);

  const refreshed = idToken(600);
  writeConfig(file, issuer, refreshed);
  expect((await eventually(connection.options)).headers.Authorization).toBe(`Bearer ${refreshed}`);
});
