import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { ADMIN_TOKEN, cli, startFleetmend } from '../lab/fleetmend';
import { binding, mounting, object, workload } from '../lab/manifests';
import { cleanUp, listening, mustRun, scratchFolder } from '../lab/processes';

afterAll(cleanUp);

function fileOf(content, name = 'file.yaml', folder = scratchFolder()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const MISSING = 'secret "web" not found\n';

describe('text that is not UTF-8', () => {
  const LATIN_1 = Buffer.from('# développeurs\n{}', 'latin1');
  const utf16 = (text) => Buffer.from(text, 'utf16le');

  test.each([
    ['a policy in Latin-1', ['policy', 'check'], LATIN_1],
    ['a policy in UTF-16', ['policy', 'check'], utf16('\uFEFF{}')],
    ['a policy in UTF-16 with no byte-order mark', ['policy', 'check'], utf16('{}')],
    ['a wordings file', ['explain', '--wordings'], LATIN_1],
    ['a limits file', ['agent', '--limits'], LATIN_1],
    ['a kubeconfig', ['scan', '--kubeconfig'], LATIN_1],
    ['a manifest', ['scan'], LATIN_1],
    ['a baseline', ['scan', '-', '--baseline'], LATIN_1],
    ['a log in UTF-16', ['explain'], utf16(`\uFEFF${MISSING}`)],
    ['a log in big-endian UTF-16 with no byte-order mark', ['explain'], utf16(MISSING).swap16()],
  ])('is refused in %s, with the file and the cause', async (_, args, content) => {
    const file = fileOf(content);
    const { code, stdout, stderr } = await cli([...args, file], { env: { FLEETMEND_URL: 'http://127.0.0.1:1' } });
    expect([code > 0, stdout, stderr]).toEqual([true, '', expect.stringContaining(`${file}: it is not UTF-8`)]);
    expect(stderr).toContain('save it as UTF-8');
  });

  test('does not keep the rest of a log from being read, and a part in UTF-16 is pointed out', async () => {
    const explained = async (part) =>
      JSON.parse(
        (await cli(['explain', '--json'], { input: Buffer.concat([part, Buffer.from(`\n${MISSING}`)]) })).stdout,
      );
    const stray = await explained(Buffer.from([0x61, 0, 0, 0, 0, 0, 0xe9, 0xff]));
    expect([stray.findings.length, stray.note]).toEqual([1, undefined]);
    expect(await explained(utf16('secret "db" not found'))).toMatchObject({
      findings: [{ name: 'web' }],
      note: expect.stringContaining('was not read'),
    });
  });

  test("is refused in a request's body", async () => {
    const { url } = await startFleetmend(['serve']);
    const policy = JSON.stringify({ access: [{ groups: ['développeurs'], scope: 'read' }] });
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
    const put = async (body) => (await fetch(`${url}/v1/policy`, { method: 'PUT', headers, body })).json();
    expect(await put(Buffer.from(policy, 'latin1'))).toMatchObject({
      status: 400,
      detail: expect.stringContaining('UTF-8'),
    });
    expect(await put(Buffer.from(`\uFEFF${policy}`))).toMatchObject({ access: [{ groups: ['développeurs'] }] });
  });
});

describe('text from outside stays text', () => {
  const ODD = 'a\n::error::forged\r\nforged ##[error] ##vso[task.x] \x1b[2J\x9b\u202e\u2028\u{e0001}z';

  function expectHarmless({ stdout, stderr }) {
    const output = `${stdout}\n${stderr}`;
    expect(output).toContain('forged');
    expect(output).not.toMatch(/^\s*(?:::|forged)|##\w*\[|[^\P{Cc}\n]|[\p{Cf}\p{Zl}]/mu);
  }

  test.each(['text', 'json', 'sarif'])("in a scan's report as %s", async (format) => {
    const cwd = scratchFolder();
    fileOf(stringify(binding(`shop/${ODD}`, ODD, 'shop/app')), '::error::forged.yaml', cwd);
    fileOf('replicas: 2', `${ODD}.yaml`, cwd);
    const result = await cli(['scan', '.', '--format', format], { cwd });
    expectHarmless(result);
    if (format === 'json') expect(JSON.stringify(JSON.parse(result.stdout))).toContain(JSON.stringify(ODD));
  });

  test.each([
    ['a file that is not YAML', () => ['scan', fileOf('a: [', ODD)]],
    ["a policy's unknown key", () => ['policy', 'check', fileOf(stringify({ [ODD]: 1 }))]],
    ['a log that is missing', () => ['explain', ODD]],
    ['an argument that looks like an option', () => ['scan', `--${ODD}`]],
  ])('in the error for %s', async (_, args) => expectHarmless(await cli(args())));

  test('in what a back end answers, and YAML and JSON keep their values', async () => {
    const fix = { note: ODD, yaml: stringify(object('Role', `shop/${ODD}`, { last: `${ODD}\n` })) };
    const answers = {
      '/v1/incidents/one': { fix, rejections: [], next: {} },
      '/v1/audit': { items: [{ by: ODD, reason: ODD }] },
      '/v1/me': { name: ODD, scopes: [], teams: [] },
    };
    const server = createServer(({ url }, response) =>
      response.writeHead(answers[url] ? 200 : 500).end(JSON.stringify(answers[url] ?? { detail: ODD })),
    );
    const env = { FLEETMEND_URL: `http://127.0.0.1:${await listening(server)}`, FLEETMEND_TOKEN: 'a' };
    const printed = {};
    for (const command of ['incident fix one', 'audit', 'audit --json', 'whoami', 'token list']) {
      printed[command] = await cli(command.split(' '), { env });
      expectHarmless(printed[command]);
    }
    expect(parse(printed['incident fix one'].stdout)).toEqual(parse(fix.yaml));
    expect(JSON.parse(printed['audit --json'].stdout).by).toBe(ODD);
  });
});

describe('a scan of large input', () => {
  const scanned = async (input) => JSON.parse((await cli(['scan', '--json', '-'], { input })).stdout);
  const filler = (count) =>
    Array.from({ length: count }, (_, at) => object('ConfigMap', `shop/c${at}`, { data: { a: '],\n- "items": [\\' } }));
  const items = [object('Namespace', 'shop'), ...filler(1000), workload('Pod', 'shop/web', mounting('db-login'))];
  const list = { apiVersion: 'v1', items, kind: 'List' };
  const shared = { team: 'shop' };

  test.each([
    ['YAML', stringify(list)],
    ["kubectl's YAML, with CRLF", stringify(list, { indentSeq: false }).replaceAll('\n', '\r\n')],
    ['YAML whose items share an anchor', stringify({ ...list, items: items.map((each) => ({ ...each, shared })) })],
    ['YAML with nothing around it', stringify(items)],
    ['JSON with tabs', JSON.stringify(list, null, '\t')],
    ['JSON with nothing around it', JSON.stringify(items, null, 2)],
  ])('finds every object and the right line in a long list in %s', async (_, text) => {
    const line = text.split('\n').findIndex((each) => each.includes('db-login')) + 1;
    expect(await scanned(text)).toMatchObject({
      objects: items.length,
      problems: [{ location: { line } }],
      unread: [],
    });
  });

  test('reads a List that would not fit in its heap if it were parsed whole', async () => {
    const wide = Array.from({ length: 150 }, (_, at) => object('Wide', `shop/w${at}`, { spec: Array(10_000).fill(1) }));
    const input = JSON.stringify({ ...list, items: wide });
    const { stdout } = await cli(['scan', '-'], { input, env: { NODE_OPTIONS: '--max-old-space-size=100' } });
    expect(stdout).toContain('Checked 150 objects');
  });

  test('says that it is incomplete when there are too many problems to list', async () => {
    const volumes = Array.from({ length: 20_001 }, (_, at) => ({ secret: { secretName: `s${at}` } }));
    const { problems, complete, unread } = await scanned(JSON.stringify(workload('Pod', 'shop/web', { volumes })));
    expect([problems.length, complete, unread]).toEqual([20_000, false, [expect.stringContaining('1 of the mildest')]]);
  });

  test('refuses each file that it cannot read, checks the others, and does not call that "no problems"', async () => {
    const cwd = scratchFolder();
    truncateSync(fileOf('', 'huge.yaml', cwd), 65 * 2 ** 20);
    fileOf(`kind: Wide\na: [${'1,'.repeat(500_000)}]`, 'dense.yaml', cwd);
    fileOf(stringify(items[0]), 'good.yaml', cwd);
    await mustRun('mkfifo', [join(cwd, 'pipe.yaml')]);
    mkdirSync(join(cwd, 'my chart/templates'), { recursive: true });
    fileOf('', 'my chart/Chart.yaml', cwd);
    const { code, stdout, stderr } = await cli(['scan', '.'], { cwd });
    expect([code, stdout]).toEqual([2, expect.stringMatching(/Checked 1 object.*incomplete/)]);
    expect(stdout).not.toContain('no problems');
    for (const words of [
      'huge.yaml: it is larger than the limit of 64 MiB',
      'dense.yaml:1: this is larger than the limit for one object',
      'pipe.yaml: it is not an ordinary file',
      'Cannot render my chart.',
    ])
      expect(stderr).toContain(words);
  });
});

test('a certificate is not read past its limit', async () => {
  const file = fileOf('');
  truncateSync(file, 5 * 2 ** 20);
  const { stderr } = await cli(['serve', '--data-dir', scratchFolder(), '--tls-cert', file, '--tls-key', file]);
  expect(stderr).toContain('larger than the limit of 4 MiB');
});
