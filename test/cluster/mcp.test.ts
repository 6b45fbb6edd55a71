import { symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { startControlPlane } from '../lab/control-plane';
import { ADMIN_TOKEN, BIN, cleanEnv, startFleetmend } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { workload } from '../lab/manifests';
import { cleanUp, runProgram, scratchFolder } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { variable } from '../lab/staged-pods';
import { tool } from '../lab/tools';

const VALUE = 'hunter2-Value';
const reading = (name, secret) =>
  workload('Deployment', name, { containers: [{ name: 'main', image: 'app', env: [variable('PIN', secret, 'pin')] }] });
const client = new Client({ name: 'lab', version: '1.0.0' });
let plane, stage, fleetmend, namespace;

beforeAll(async () => {
  plane = await startControlPlane();
  stage = stageOn(plane);
  namespace = await stage.namespace();
  await stage.secret(namespace, 'ledger', { pin: base64(VALUE) });
  for (const each of [reading('till', 'ledger'), reading('scales', 'weights')])
    await plane.admin.call('POST', `/apis/apps/v1/namespaces/${namespace}/deployments`, each);
  const policy = { graceSeconds: 0, scan: { intervalSeconds: 0 } };
  fleetmend = await startFleetmend(['run', '--kubeconfig', plane.kubeconfig], { policy });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [BIN, 'mcp', '--kubeconfig', plane.kubeconfig, '--context', plane.name],
      env: cleanEnv({ FLEETMEND_URL: fleetmend.url, FLEETMEND_TOKEN: ADMIN_TOKEN }),
    }),
  );
});
afterAll(() => client.close().finally(cleanUp));

async function answer(name, input) {
  const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error(content[0].text);
  expect(content[0].text).not.toMatch(new RegExp(`${VALUE}|${base64(VALUE)}`));
  return structuredContent;
}

test('a client is offered only tools that read', async () => {
  const { tools } = await client.listTools();
  expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual(
    ['why', 'used-by', 'credentials', 'scan', 'list-incidents', 'show-incident'].map((name) => [name, true]),
  );
});

test('it answers the questions about a cluster, and a fault that it finds is no error', async () => {
  const why = await answer('why', { object: 'deploy/scales', namespace });
  expect([why.verdict, JSON.stringify(why)]).toEqual(['credential', expect.stringContaining('weights does not exist')]);
  expect((await answer('used-by', { object: 'secret/ledger', namespace })).users).toMatchObject([{ name: 'till' }]);
  expect((await answer('credentials', { namespace })).items).toMatchObject([{ name: 'ledger' }]);
  expect((await answer('scan', { namespace })).problems).toMatchObject([{ target: { name: 'weights' } }]);
});

test('it reads incidents', async () => {
  await stage.warn(namespace, 'secret "tariffs" not found');
  const { id } = await fleetmend.incident({ name: 'tariffs' }, 'needs-human');
  expect((await answer('list-incidents', { namespace, state: 'needs-human' })).items).toMatchObject([{ id }]);
  expect(
    (await answer('list-incidents', { name: 'tar*', code: 'secret-missing', search: 'exist' })).items,
  ).toMatchObject([{ id }]);
  await expect(answer('list-incidents', { label: ['env=qa'] })).rejects.toThrow('No cluster has the label env=qa');
  expect((await answer('show-incident', { id })).summary).toContain('tariffs does not exist');
});

test('a long list is cut short, and the answer says so', async () => {
  const file = join(scratchFolder(), 'many.json');
  const items = Array.from({ length: 130 }, (_, at) => reading(`web-${at}`, `login-${at}`));
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const { problems, shortened } = await answer('scan', { paths: [file] });
  expect([problems.length, shortened]).toEqual([100, [expect.stringContaining('the first 100 of 130')]]);
});

test.each([
  ['a wrong name', 'why', () => ({ object: 'deploy/scale', namespace }), /Did you mean.*scales/],
  ['another context', 'credentials', () => ({ context: 'prod' }), /may ask only the context lab/],
  ['a path that looks like a flag', 'scan', () => ({ paths: ['--download'] }), /--download.*(not exist|no such)/i],
  ['standard input', 'scan', () => ({ paths: ['-'] }), /A path cannot be/],
  ['a flag that is not offered', 'scan', () => ({ download: true }), /download/],
])('%s is an error that names the cause', (_, name, input, cause) =>
  expect(answer(name, input())).rejects.toThrow(cause),
);

test('kubectl runs it as a plugin', async () => {
  const plugins = scratchFolder();
  symlinkSync(BIN, join(plugins, 'kubectl-fleetmend'));
  const env = cleanEnv({ PATH: `${plugins}:${dirname(process.execPath)}`, KUBECONFIG: plane.kubeconfig });
  const kubectl = (...args) => runProgram(tool('kubectl'), ['fleetmend', ...args], { env });
  expect((await kubectl('used-by', 'secret/ledger', '-n', namespace)).stdout).toContain('till');
  expect((await kubectl('why', '--help')).stdout).toContain('Usage: kubectl fleetmend why');
});
