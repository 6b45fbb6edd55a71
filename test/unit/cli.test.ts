import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { readPolicy } from '../../cli/policy-file';
import { program } from '../../cli/program';
import { policySchema } from '../../shared/domain/policy/schema';
import { BUILT_IN_SOURCES } from '../../shared/engine/clues/secret-sources';
import { writeKubeconfig } from '../lab/control-plane';
import { BIN, cli, policyFile, startFleetmend } from '../lab/fleetmend';
import { manualPages } from '../lab/manual';
import { cleanUp, freePort, listening, ROOT, scratchFolder } from '../lab/processes';
import { denial } from '../lab/stage';

afterAll(cleanUp);

function fileOf(content) {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, content);
  return file;
}

describe('explain', () => {
  const LOG = `${denial('ops/robot', 'list', 'pods', { namespace: 'no' })}\nall is well\nsecret "web" not found\nsecret "web" not found\n`;
  const explained = async (input, ...args) =>
    JSON.parse((await cli(['explain', '--json', ...args], { input })).stdout).findings;

  test('prints each fault once, with a count and YAML', async () => {
    const [grant, missing] = await explained('', fileOf(LOG));
    expect([grant.count, missing.count]).toEqual([1, 2]);
    expect(parseAllDocuments(grant.fix.yaml, { version: '1.1' })[0].toJS()).toMatchObject({
      kind: 'Role',
      metadata: { namespace: 'no' },
      rules: [{ verbs: ['get', 'list', 'watch'] }],
    });
    expect((await cli(['explain'], { input: LOG })).stdout).toMatch(
      /may not list pods in no.*kind: RoleBinding.*Seen 2 times/s,
    );
  });

  test.each([
    ['the registry says: denied', 'did not recognise any of this text'],
    ['\n', 'no text to read'],
  ])('does not call %j healthy', async (input, words) => {
    expect((await cli(['explain'], { input })).stdout).toContain(words);
    expect(JSON.parse((await cli(['explain', '--json'], { input })).stdout).note).toContain(words);
  });

  test('offers no YAML for what is never granted', async () => {
    expect(await explained(denial('ops/robot', 'list', 'secrets'))).toEqual([
      expect.not.objectContaining({ fix: expect.anything() }),
    ]);
  });

  test.each([
    ['CRLF and a byte-order mark', `\uFEFF${LOG.replaceAll('\n', '\r\n')}`],
    [
      'colours, prefixes and wrapping',
      LOG.replace(' in API', '\n  in API').replace(/^/gm, '\x1b[32m[pod/a/b]\x1b[0m 2030-01-01T00:00:00.1Z '),
    ],
  ])('reads %s as it reads clean text', async (_, input) =>
    expect(await explained(input)).toEqual(await explained(LOG)),
  );

  test('reads an audit log by its verdicts', async () => {
    const entry = (code, decision, message) =>
      JSON.stringify({
        ...{ auditID: 'a', verb: 'get', requestURI: '/', user: { username: 'system:serviceaccount:ops:robot' } },
        objectRef: { resource: 'secrets', namespace: 'shop', name: `s${code}-${decision}` },
        responseStatus: { code, message },
        annotations: { 'authorization.k8s.io/decision': decision },
      });
    const log = [
      entry(403, 'forbid'),
      entry(403, 'allow', 'exceeded quota'),
      entry(404, 'allow', 'secrets "a" not found'),
    ].join('\n');
    expect(await explained(log)).toMatchObject([{ kind: 'rbac-denied', name: 's403-forbid', namespace: 'shop' }]);
  });

  test('reads a line far larger than its heap', async () => {
    const input = Buffer.concat([Buffer.alloc(200_000_000, 'x'), Buffer.from(' secret "web" not found')]);
    const { stdout } = await cli(['explain', '--json'], { input, env: { NODE_OPTIONS: '--max-old-space-size=48' } });
    expect(JSON.parse(stdout).findings).toMatchObject([{ name: 'web' }]);
  });
});

describe('policy', () => {
  test.each([
    ['graceSeconds: 5\nrules:\n  - match: { repair: token }\n    acton: auto\n', ':4: unknown key "acton" in rules[0]'],
    ['rules:\n  - match:\n      repair: tokn\n    action: auto\n', ':3: rules[0].match.repair'],
    ['rules:\n  - match:\n    action: auto\n', ':2: rules[0].match'],
    ['# nothing\n', ':1: it is empty'],
    ['graceSeconds: 1\ngraceSeconds: 2\n', ':2: Map keys must be unique'],
    ['graceSeconds: 1\n---\ngraceSeconds: 2\n', ':2: a policy is one YAML document'],
    ['secretSources:\n  - match: { name: a }\n', ':2: secretSources[0]: needs exactly one of'],
    ['secretSources:\n  - match: { name: a }\n    copy: { namespace: "{team}" }\n', 'uses {team}'],
    [`rules: ${'['.repeat(20_000)}`, ':1:'],
    [`# ${'x'.repeat(200_000)}`, 'larger than the limit of 128 KiB'],
  ])('mistake %# is told with its file and line', (text, words) => {
    const file = policyFile(text);
    expect(() => readPolicy(file)).toThrow(words);
    expect(() => readPolicy(file)).toThrow(file);
  });

  test.each([
    'graceSeconds: 5\r\nrules:\r\n',
    '---\ngraceSeconds: 5\n---\n',
    '\uFEFFgraceSeconds: 5',
    '{"graceSeconds": 5}',
  ])('form %# is read', (content) => {
    expect(readPolicy(fileOf(content))).toEqual(policySchema.parse({ graceSeconds: 5 }));
  });

  test('a rule that can never match is valid, with a warning', async () => {
    const file = policyFile({ rules: [{ match: { clusterLabels: { env: 'prod,staging' } }, action: 'approve' }] });
    expect(await cli(['policy', 'check', file])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Rule 1 can never match'),
    });
  });

  test('the built-in sources are in the syntax that users write', () => {
    expect(policySchema.parse({ secretSources: BUILT_IN_SOURCES }).secretSources).toEqual(BUILT_IN_SOURCES);
  });

  test('every example in the manual is valid', () => {
    const pages = manualPages().map((page) => readFileSync(page, 'utf8'));
    const examples = pages.flatMap((page) =>
      [...page.matchAll(/```yaml\n(# policy\.yaml\n[^`]*)```/g)].map(([, yaml]) => yaml),
    );
    expect(examples.length).toBeGreaterThanOrEqual(3);
    for (const example of [...examples, readFileSync(join(ROOT, 'examples/policy.yaml'), 'utf8')])
      readPolicy(policyFile(example));
  });

  test('is applied, outlives a restart, and is shown in a form that can be applied again', async () => {
    const first = await startFleetmend(['serve'], { env: { FLEETMEND_TOKEN: '' } });
    const local = (...args) => cli([...args, '--data-dir', first.dataDir]);
    expect((await local('policy', 'apply', policyFile({ graceSeconds: 7 }))).code).toBe(0);
    await first.process.stop();
    await startFleetmend(['serve'], { env: { FLEETMEND_TOKEN: '' }, dataDir: first.dataDir });
    expect(policySchema.parse(parse((await local('policy', 'show')).stdout)).graceSeconds).toBe(7);
  });
});

test('a missing route is told apart from a missing record', async () => {
  const fleetmend = await startFleetmend(['serve']);
  const env = { FLEETMEND_URL: `${fleetmend.url}/elsewhere`, FLEETMEND_TOKEN: 'any' };
  for (const args of [
    ['incident', 'list', '--group'],
    ['policy', 'apply', policyFile({ graceSeconds: 7 })],
  ])
    expect(await cli(args, { env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/has no route .* Upgrade the back end/),
    });
  expect((await fleetmend.cli('rollout', 'show', 'none')).stderr).toContain('There is no rollout');
});

describe('one clear message, and no stack trace, for', () => {
  const run = (kubeconfig, ...more) => ['run', '--kubeconfig', kubeconfig, '--data-dir', scratchFolder(), ...more];
  const unreachable = async () =>
    writeKubeconfig(fileOf(''), { server: `https://127.0.0.1:${await freePort()}`, ca: '', token: 'a' });

  test.each([
    ['a missing kubeconfig', () => run('/nonexistent/config'), 1, 'there is no such file'],
    [
      'a kubeconfig that is not YAML',
      () => run(fileOf('users:\n- user: {token: hunter2\n  x: [')),
      1,
      'not a valid kubeconfig',
    ],
    ['an empty kubeconfig', () => run(fileOf('')), 1, 'has no current context'],
    ['an unknown context', async () => run(await unreachable(), '--context', 'other'), 1, 'Its contexts are: lab'],
    ['an unreachable cluster', async () => run(await unreachable()), 1, 'connection was refused'],
    [
      'a busy port',
      async () => ['serve', '--data-dir', scratchFolder(), '--port', String(await listening(createServer()))],
      1,
      'it is in use',
    ],
    [
      'a data folder that is a file',
      () => ['serve', '--port', '0', '--data-dir', fileOf('')],
      1,
      'Cannot use the data folder',
    ],
    [
      'a wrong policy key',
      () => ['serve', '--policy', policyFile('\nrulez: []')],
      1,
      'policy.yaml:2: unknown key "rulez"',
    ],
    ['no back end', () => ['incident', 'list'], 1, 'No back end is known'],
    ['a forwarder with no URL', () => ['forward'], 1, 'Set FLEETMEND_URL'],
    ['a log that is a folder', () => ['explain', scratchFolder()], 1, 'it is a folder'],
    ['an unknown option', () => ['incident', 'list', '--colour'], 2, 'unknown option'],
  ])('%s', async (_, args, code, words) => {
    const result = await cli(await args());
    expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(words) });
    expect(result.stderr).toMatch(/^[^\n]*\n$/);
    expect(result.stderr).not.toContain('hunter2');
  });
});

test('a back end that can store nothing more is not ready, and says why', async () => {
  const command = ['sh', '-c', 'ulimit -f 400 && exec "$@"', 'sh', process.execPath, BIN];
  const fleetmend = await startFleetmend(['serve'], { command });
  let answer = { status: 201 };
  for (let at = 0; at < 190 && answer.status === 201; at++)
    answer = await fleetmend.request('POST', '/v1/tokens', { name: `ci-${at}`, scopes: ['read'] });
  const refusal = { status: 503, body: { detail: expect.stringContaining('Check that its disk has room') } };
  expect([await fleetmend.request('GET', '/readyz'), answer]).toMatchObject([refusal, refusal]);
  expect((await fleetmend.request('GET', '/healthz')).status).toBe(200);
});

test('every command that prints anything of a back end takes --json', async () => {
  const leavesOf = (command) => (command.commands.length > 0 ? command.commands.flatMap(leavesOf) : command);
  const without = leavesOf(await program()).filter(({ options }) => !options.some(({ long }) => long === '--json'));
  expect(without.map((each) => each.name())).toEqual([
    'mcp',
    'run',
    'serve',
    'forward',
    'agent',
    'completion',
    '__complete',
  ]);
});

test('each command is there when only its own file is loaded', async () => {
  const namesIn = ({ commands }) => commands.map((each) => each.name());
  for (const name of namesIn(await program())) expect(namesIn(await program('fleetmend', name))).toContain(name);
});

test('the package, the charts and --version agree', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const chart of ['chart', 'backend-chart'])
    expect(parse(readFileSync(join(ROOT, 'infra', chart, 'Chart.yaml'), 'utf8'))).toMatchObject({
      version,
      appVersion: version,
    });
  expect((await cli(['--version'])).stdout).toBe(`${version}\n`);
});
