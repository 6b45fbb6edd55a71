import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { connectForge } from '../../shared/adapters/forges/connect';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { slackChat } from '../../shared/adapters/http/slack';
import { kubeClient } from '../../shared/adapters/kube/client';
import { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import { cleanUp, listening, scratchFolder } from '../lab/processes';

afterAll(cleanUp);

const serving = async (answer) =>
  `http://127.0.0.1:${await listening(createServer((_, response) => answer(response)))}`;
const large = (response) => response.end(JSON.stringify({ content: 'x'.repeat(5_000_000) }));
const readFrom = (url) =>
  connectForge({ provider: 'gitea', url, name: 'team/repo', variable: 'TOKEN' }, { TOKEN: 'token' }).read(
    'a.yaml',
    'main',
  );

test("a forge's answer that is too large is refused, with the file and the limit", async () => {
  await expect(readFrom(await serving(large))).rejects.toMatchObject({
    kind: 'setup',
    message: expect.stringMatching(/contents\/a\.yaml.*larger than 4 MiB/),
  });
});

test.each([
  ['in good form', (response) => response.end('{"type":"file","con')],
  ['by a reset', (response) => response.write('{"type":"file","con', () => response.destroy())],
])("a forge's answer that is cut short %s says so, and may be asked for again", async (_, answer) => {
  await expect(readFrom(await serving(answer))).rejects.toMatchObject({
    kind: 'passing',
    message: expect.stringContaining('cut short'),
  });
});

test("Slack's answer that is too large is refused, with the limit", async () => {
  await expect(slackChat('token', await serving(large)).post('#ops', { text: 'a' })).rejects.toThrow('4 MiB');
});

test('a sink that takes a message has taken it, however much it answers', async () => {
  expect(await sinkPoster({})({ url: await serving(large), headers: {}, body: {} })).toMatchObject({ status: 200 });
});

test('a list whose pages never end is refused', async () => {
  const server = await serving((response) => response.end('{"metadata":{"continue":"more"},"items":[]}'));
  await expect(kubeClient({ server, options: async () => ({}) }).list('Secret')).rejects.toMatchObject({
    status: 413,
    message: expect.stringContaining('10000 pages'),
  });
});

test('a credential plugin that prints too much is stopped', async () => {
  const file = join(scratchFolder(), 'config');
  const config = {
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'a', user: { exec: { command: 'head', args: ['-c', '50000000', '/dev/zero'] } } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  };
  writeFileSync(file, JSON.stringify(config));
  await expect(fromKubeconfig({ file }).connection.options()).rejects.toThrow('printed more than 1 MiB');
});
