import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { cleanUp, eventually, mustRun, ROOT, runProgram, scratchFolder, start } from '../lab/processes';
import { tool } from '../lab/tools';

afterAll(cleanUp);

test("the README's commands work, in order, in a clone of the last commit", async () => {
  const [cwd, home, plane] = [scratchFolder(), scratchFolder(), await startControlPlane()];
  await mustRun('git', ['clone', '--quiet', ROOT, cwd]);
  const commands = [...readFileSync(join(cwd, 'README.md'), 'utf8').matchAll(/```sh\n([^`]*)```/g)]
    .flatMap(([, block]) => block.trim().split('\n'))
    .map((line) => line.replace(/\s+#.*/, ''));
  // ".ci/run" runs this one.
  expect(commands.splice(1, 1)).toEqual(['npm ci && npm test']);
  const PATH = [join(home, 'bin'), process.env.PATH, ...['kubectl', 'helm'].map((each) => dirname(tool(each)))].join(
    ':',
  );
  const own = { PATH, KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: home, XDG_STATE_HOME: home, npm_config_prefix: home };
  const options = { cwd, env: { ...process.env, ...own } };
  await mustRun(tool('helm'), ['create', 'chart'], options);

  const incidents = async () => JSON.parse(await mustRun('fleetmend', ['incident', 'list', '--json'], options)).items;
  const grantIn = (state) =>
    eventually(async () => (await incidents()).find((each) => each.repair === 'rbac' && each.state === state));
  let running, id;
  for (const command of commands) {
    if (command.startsWith('fleetmend run')) {
      await running?.stop('SIGTERM');
      running = await start('sh', ['-c', `exec ${command}`], options);
      await running.until(() => running.output.includes('This link opens the console'), 'it watched');
      ({ id } = await grantIn(command.includes('--enforce') ? 'awaiting-approval' : 'observed'));
      continue;
    }
    const result = await runProgram('bash', ['-o', 'pipefail', '-c', command.replace(/\bID\b/, id)], options);
    expect([command, result.code, result.code && result.stdout + result.stderr]).toEqual([command, 0, 0]);
    if (command.includes('approve')) await grantIn('repaired');
    if (command.includes('undo')) await grantIn('undone');
  }
  expect(commands.join()).toMatch(/npm run demo.*fleetmend scan.*run --enforce.*approve.*undo/);
}, 900_000);
