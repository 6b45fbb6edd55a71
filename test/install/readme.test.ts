import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { cleanUp, mustRun, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

afterAll(cleanUp);

test("the README's commands work, in order, in a clone of the last commit, with an empty cache", async () => {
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
  const own = {
    XDG_CACHE_HOME: home,
    npm_config_cache: join(home, 'npm'),
    PATH,
    KUBECONFIG: plane.kubeconfig,
    KUBECACHEDIR: home,
    XDG_STATE_HOME: home,
    npm_config_prefix: home,
  };
  const options = { cwd, env: { ...process.env, ...own } };
  await mustRun(tool('helm'), ['create', 'chart'], options);

  for (const command of commands) {
    const result = await runProgram('bash', ['-o', 'pipefail', '-c', command], options);
    expect([command, result.code, result.code && result.stdout + result.stderr]).toEqual([command, 0, 0]);
  }
  expect(commands.join()).toMatch(/npm run demo.*npm link.*fleetmend scan/);
}, 900_000);
