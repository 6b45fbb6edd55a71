import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { connect } from 'node:tls';
import { certificate } from '../lab/certificates';
import { ADMIN_TOKEN, apiAt, BIN, cleanEnv, cli, startFleetmend } from '../lab/fleetmend';
import { startTunnel } from '../lab/network';
import { cleanUp, eventually, listening, mustRun, scratchFolder } from '../lab/processes';
import { WEBHOOK_SECRET } from '../lab/sinks';

afterAll(cleanUp);

function fileOf(name, content, folder = scratchFolder()) {
  writeFileSync(join(folder, name), content, { mode: 0o700 });
  return join(folder, name);
}

test('it serves HTTPS to a command behind a proxy, calls out through one, and takes up a renewed certificate', async () => {
  const [issuer, tunnel, folder] = [await certificate(), await startTunnel(), scratchFolder()];
  const issue = async (host) => {
    const { cert, key } = await certificate({ host, issuer });
    return ['--tls-cert', fileOf('tls.crt', cert, folder), '--tls-key', fileOf('tls.key', key, folder)];
  };
  const { cert, key } = await certificate({ host: 'outside.invalid', issuer });
  const outside = `https://outside.invalid:${await listening(createServer({ cert, key }, (_, answer) => answer.end('{"ok":true}')))}`;
  const network = { HTTPS_PROXY: tunnel.url, NODE_EXTRA_CA_CERTS: fileOf('ca.crt', issuer.cert) };
  const { url } = await startFleetmend(['serve', ...(await issue('fleetmend.invalid'))], {
    isReady: false,
    env: { ...network, SLACK_BOT_TOKEN: 'xoxb', SLACK_API_URL: `${outside}/api/`, FLEETMEND_SINK_HOOK: WEBHOOK_SECRET },
    policy: { slack: { channel: 'C0MAIN' }, sinks: [{ name: 'hook', type: 'webhook', url: outside }] },
  });
  const env = {
    ...network,
    FLEETMEND_URL: url.replace('127.0.0.1', 'fleetmend.invalid'),
    FLEETMEND_TOKEN: ADMIN_TOKEN,
  };
  for (const command of ['slack test', 'sink test hook'])
    expect(await cli(command.split(' '), { env })).toMatchObject({ code: 0, stderr: '' });
  expect((await cli(['whoami'], { env: { ...env, NODE_EXTRA_CA_CERTS: '' } })).stderr).toContain('NODE_EXTRA_CA_CERTS');

  await issue('renewed.invalid');
  const served = () =>
    new Promise((done, fail) => {
      const options = { host: '127.0.0.1', port: new URL(url).port, ca: issuer.cert, servername: 'renewed.invalid' };
      const socket = connect(options, () => done(socket.getPeerCertificate().subject.CN, socket.end())).on(
        'error',
        fail,
      );
    });
  expect(await eventually(served)).toBe('renewed.invalid');
});

test("a key that is not the certificate's is refused at the start", async () => {
  const [one, other] = [await certificate({ host: 'a' }), await certificate({ host: 'a' })];
  const args = [
    'serve',
    '--data-dir',
    scratchFolder(),
    '--tls-cert',
    fileOf('c', one.cert),
    '--tls-key',
    fileOf('k', other.key),
  ];
  expect(await cli(args)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not a PEM certificate and its key'),
  });
});

describe('a backup', () => {
  test('that is made while the back end writes is one moment of it, is private, and starts paused', async () => {
    const first = await startFleetmend(['serve'], { env: { FLEETMEND_TOKEN: '' } });
    const token = (await mustRun('cat', [join(first.dataDir, 'admin-token')])).trim();
    let [made, isBackedUp] = [0, false];
    const writing = (async () => {
      for (; !isBackedUp; made++) {
        await apiAt(first.url, token).call('PUT', '/v1/policy', { graceSeconds: made });
        await new Promise((next) => setTimeout(next, 10));
      }
    })();
    await eventually(() => made > 5);
    const [before, copy] = [made, join(scratchFolder(), "new/it's here")];
    const result = await cli(['backup', copy, '--data-dir', first.dataDir]);
    isBackedUp = true;
    await writing;
    expect(result).toMatchObject({ code: 0, stderr: '' });
    const modes = ['.', ...readdirSync(copy)].map(
      (file) => `${file} ${(statSync(join(copy, file)).mode & 0o777).toString(8)}`,
    );
    expect(modes).toEqual(['. 700', 'admin-token 600', 'fleetmend.db 600', 'sealing-key 600']);

    const restored = apiAt(
      (await startFleetmend(['serve'], { env: { FLEETMEND_TOKEN: '' }, dataDir: copy })).url,
      token,
    );
    const [{ graceSeconds }, { items }] = [
      await restored.call('GET', '/v1/policy'),
      await restored.call('GET', '/v1/policy/versions'),
    ];
    expect([graceSeconds >= before - 1, items[0].number]).toEqual([true, graceSeconds + 1]);
    expect((await restored.call('GET', '/v1/fleet')).pause.reason).toContain('restored');
    expect((await apiAt(first.url, token).call('GET', '/v1/fleet')).pause).toBeUndefined();
  });

  test('overwrites nothing, and leaves nothing when it fails', async () => {
    const { dataDir } = await startFleetmend(['serve']);
    const [taken, damaged, parent] = [
      dirname(fileOf('mine', '')),
      dirname(fileOf('fleetmend.db', 'rubbish'.repeat(999))),
      scratchFolder(),
    ];
    for (const [from, to, words] of [
      [dataDir, taken, 'it is not empty'],
      [taken, join(parent, 'a'), "holds no back end's data"],
      [damaged, join(parent, 'b'), 'not a database'],
    ])
      expect(await cli(['backup', to, '--data-dir', from])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(words),
      });
    expect([readdirSync(taken), readdirSync(parent)]).toEqual([['mine'], []]);
  });

  test('of the default folder is refused or comes with a warning, if the user may mean another back end', async () => {
    const [state, elsewhere] = [scratchFolder(), { FLEETMEND_URL: 'https://fleet.example' }];
    const { url, dataDir, process: trial } = await startFleetmend(['serve'], { dataDir: join(state, 'fleetmend') });
    const run = (args, env) => cli(args, { env: { XDG_STATE_HOME: state, ...env } });
    const backUp = (env, ...flags) => run(['backup', join(scratchFolder(), 'new'), ...flags], env);
    const copied = { code: 0, stdout: expect.stringContaining(`from ${dataDir}.`), stderr: '' };
    const warned = (words) => ({ code: 0, stderr: expect.stringMatching(`Warning: .*${words}`) });
    const refused = { code: 1, stdout: '', stderr: expect.stringContaining('No backup was made') };

    const { from, folder } = JSON.parse((await backUp({}, '--json')).stdout);
    expect(from).toBe(dataDir);
    expect(await backUp({ FLEETMEND_URL: `${url}/` })).toMatchObject(copied);
    expect(await backUp(elsewhere)).toMatchObject(warned('names another address'));

    await trial.stop('SIGTERM');
    expect(await backUp({})).toMatchObject(warned('does not seem to be in use'));
    expect(await backUp(elsewhere)).toMatchObject(refused);
    // A port-forward to the real back end may have the address that the trial had.
    expect(await backUp({ FLEETMEND_URL: url })).toMatchObject(refused);
    expect(await backUp(elsewhere, '--data-dir', dataDir)).toMatchObject(copied);
    expect(await backUp({ ...elsewhere, FLEETMEND_DATA_DIR: dataDir })).toMatchObject(copied);
    expect(await run(['restore', folder], elsewhere)).toMatchObject(warned('names another address'));
    expect(await run(['restore', folder], {})).toMatchObject({ code: 0, stderr: '' });

    const logins = [{ url: elsewhere.FLEETMEND_URL, token: 'session' }];
    writeFileSync(join(dataDir, 'logins.json'), JSON.stringify({ version: 1, logins }));
    expect(await backUp({})).toMatchObject(refused);
  });
});

test.each([
  ['inc', 'incident'],
  ['incident re', 'recheck reject'],
  ['cluster set prod --m', '--mode'],
  ['cluster set prod --mode ', 'observe enforce'],
  ['agent --li', '--limits'],
  ['policy apply ', ''],
])('bash completes "fleetmend %s" with "%s"', async (line, offered) => {
  const shim = fileOf('fleetmend', `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`);
  const script =
    'source <(fleetmend completion bash); COMP_WORDS=(fleetmend "$@"); COMP_CWORD=$#; _fleetmend; echo $(declare -p COMPREPLY | grep -o \'"[^"]*"\' | xargs)';
  const env = cleanEnv({ PATH: `${dirname(shim)}:${process.env.PATH}` });
  expect(await mustRun('bash', ['-c', script, 'bash', ...line.split(' ')], { env })).toBe(`${offered}\n`);
});
