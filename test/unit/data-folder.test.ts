import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { ADMIN_TOKEN, BIN, cleanEnv, cli, startFleetmend } from '../lab/fleetmend';
import { cleanUp, eventually, freePort, mustRun, scratchFolder, start } from '../lab/processes';

afterAll(cleanUp);

const serve = (dataDir) => startFleetmend(['serve'], { dataDir });
const setGrace = (backend, graceSeconds) => backend.call('PUT', '/v1/policy', { graceSeconds });
const copyOver = (from, to) => mustRun('cp', ['-r', `${from}/.`, to]);
const contentsOf = (folder) => readdirSync(folder).map((file) => [file, readFileSync(join(folder, file), 'base64')]);

async function stateOf(dataDir) {
  const backend = await serve(dataDir);
  const [{ graceSeconds }, { pause }] = [
    await backend.call('GET', '/v1/policy'),
    await backend.call('GET', '/v1/fleet'),
  ];
  await backend.process.stop('SIGTERM');
  return { graceSeconds, isPaused: pause !== undefined };
}

describe('restoring', () => {
  const RESTORED = { graceSeconds: 11, isPaused: true };
  let backup, killed;

  function copyOf(folder) {
    const copy = scratchFolder();
    cpSync(folder, copy, { recursive: true });
    return copy;
  }

  // The backup has a grace of 11 seconds. The back end then changed that to 22, and was killed.
  beforeAll(async () => {
    const backend = await serve();
    [backup, killed] = [join(scratchFolder(), 'backup'), backend.dataDir];
    await setGrace(backend, 11);
    await cli(['backup', backup, '--data-dir', killed]);
    await setGrace(backend, 22);
    await backend.process.stop();
  });

  test('by copying a backup over a killed back end starts paused, and keeps the old log', async () => {
    const folder = copyOf(killed);
    await copyOver(backup, folder);
    const meanwhile = await cli(['backup', join(scratchFolder(), 'new'), '--data-dir', folder]);
    expect(await stateOf(folder)).toEqual(RESTORED);
    expect(meanwhile).toMatchObject({ code: 1, stderr: expect.stringContaining('copied over') });
    const aside = readdirSync(folder).find((name) => name.startsWith('replaced-'));
    const logIn = (where) => readFileSync(join(where, 'fleetmend.db-wal'), 'base64');
    expect(logIn(join(folder, aside))).toBe(logIn(killed));
  });

  test('by copying the folder of a back end that was stopped cleanly does the same', async () => {
    const [stopped, folder] = [copyOf(killed), copyOf(killed)];
    const backend = await serve(stopped);
    await setGrace(backend, 11);
    await backend.process.stop('SIGTERM');
    await copyOver(stopped, folder);
    expect(await stateOf(folder)).toEqual(RESTORED);
  });

  test('by copying over a running back end stops it before it spoils the copy', async () => {
    const backend = await serve(copyOf(killed));
    await copyOver(backup, backend.dataDir);
    await setGrace(backend, 33).catch(() => {});
    await eventually(() => !backend.process.isRunning, 'it to stop', 10_000);
    await backend.process.exited;
    expect(backend.process.output).toContain('was replaced or removed while this back end was using it');
    expect(await stateOf(backend.dataDir)).toEqual(RESTORED);
  });

  test.each([
    ['is empty', (file) => truncateSync(file, 0)],
    ['lacks its end', (file) => truncateSync(file, statSync(file).size - 100)],
    ['has zeros in place of its end', (file) => writeFileSync(file, readFileSync(file).fill(0, 8192))],
  ])('is refused if the copy of the database %s', async (_, spoil) => {
    const [half, over, intact] = [copyOf(backup), copyOf(killed), copyOf(killed)];
    spoil(join(half, 'fleetmend.db'));
    await copyOver(half, over);
    const refusal = { code: 1, stderr: expect.stringMatching(/fleetmend.db is|malformed/) };
    for (const folder of [half, over])
      expect(await cli(['serve', '--port', '0', '--data-dir', folder], { timeout: 20_000 })).toMatchObject(refusal);
    expect(await cli(['restore', half, '--data-dir', intact])).toMatchObject(refusal);
    expect(contentsOf(intact)).toEqual(contentsOf(killed));
  });

  test('with the command keeps what it replaces, so that it can be taken back', async () => {
    const [folder, before] = [copyOf(killed), contentsOf(backup)];
    const { replaced } = JSON.parse((await cli(['restore', backup, '--data-dir', folder, '--json'])).stdout);
    expect([await stateOf(folder), contentsOf(backup)]).toEqual([RESTORED, before]);
    expect(await cli(['restore', replaced, '--data-dir', folder])).toMatchObject({ code: 0 });
    expect(await stateOf(folder)).toEqual({ graceSeconds: 22, isPaused: true });
  });

  test('with the command is refused while a back end runs, and without the key', async () => {
    const [backend, keyless] = [await serve(copyOf(killed)), copyOf(backup)];
    rmSync(join(keyless, 'sealing-key'));
    for (const [from, words] of [
      [backup, 'another fleetmend is using it'],
      [keyless, 'has no sealing-key'],
    ])
      expect(await cli(['restore', from, '--data-dir', backend.dataDir])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(words),
      });
    expect((await backend.call('GET', '/v1/policy')).graceSeconds).toBe(22);
  });
});

test('commands find a back end that runs, whichever of those on the folder has stopped', async () => {
  const first = await serve();
  const whoami = () => cli(['whoami', '--data-dir', first.dataDir], { env: { FLEETMEND_TOKEN: ADMIN_TOKEN } });
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    await (await serve(first.dataDir)).process.stop(signal);
    expect(await whoami()).toMatchObject({ code: 0, stdout: expect.stringContaining(first.url) });
  }
  const last = await serve(first.dataDir);
  await first.process.stop();
  await eventually(async () => (await whoami()).stdout.includes(last.url));
});

test('the first request that reaches a starting back end is answered', async () => {
  const port = await freePort();
  // The code for single sign-on is loaded after the port has opened, which leaves time for a request.
  const env = cleanEnv({
    FLEETMEND_OIDC_ISSUER: `http://127.0.0.1:${await freePort()}`,
    FLEETMEND_OIDC_CLIENT_ID: 'a',
  });
  const backend = await start(process.execPath, [BIN, 'serve', '--port', port, '--data-dir', scratchFolder()], { env });
  const ask = () =>
    new Promise((resolve) =>
      request({ host: '127.0.0.1', port, path: '/healthz', timeout: 20_000 }, ({ statusCode }) => resolve(statusCode))
        .on('timeout', () => resolve('no answer'))
        .on('error', ({ code }) => resolve(code))
        .end(),
    );
  let answer = 'ECONNREFUSED';
  while (answer === 'ECONNREFUSED' && backend.isRunning) answer = await ask();
  expect(answer).toBe(200);
});
