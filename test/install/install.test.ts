import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { enforcing } from '../lab/fleetmend';
import { cleanUp, mustRun, ROOT, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

const SOURCES = {
  async tarball() {
    const folder = scratchFolder();
    await mustRun('npm', ['pack', '--pack-destination', folder], { cwd: ROOT });
    return join(folder, readdirSync(folder)[0]);
  },
  'git URL': () => `git+file://${ROOT}`,
};
const NODES = { 'this Node': () => process.execPath, 'Node 24': () => tool('node') };

afterEach(cleanUp);

test.each(Object.keys(SOURCES).flatMap((source) => Object.keys(NODES).map((node) => [source, node])))(
  'installed from a %s on %s, it repairs the staged faults',
  async (source, node) => {
    const cwd = scratchFolder();
    const env = { ...process.env, PATH: `${dirname(NODES[node]())}:${process.env.PATH}` };
    writeFileSync(join(cwd, 'package.json'), '{}');
    await mustRun('npm', ['install', await SOURCES[source]()], { cwd, env });
    const installed = (path) => join(cwd, 'node_modules/fleetmend', path);
    const wanted = [
      'LICENSE',
      'infra/chart/values.schema.json',
      'dist/policy.schema.json',
      'dist/openapi.json',
      'dist/forwarder/index.mjs',
    ];
    expect([...wanted, 'test'].filter((path) => existsSync(installed(path)))).toEqual(wanted);

    const plane = await startControlPlane();
    const fleetmend = await enforcing(plane, {
      command: [join(cwd, 'node_modules/.bin/fleetmend')],
      env: { PATH: env.PATH },
      policy: { graceSeconds: 0 },
    });
    expect(await (await fetch(fleetmend.url)).text()).toContain('/assets/console-');
    await mustRun(tool('kubectl'), [
      '--kubeconfig',
      plane.kubeconfig,
      '--cache-dir',
      cwd,
      'apply',
      '-f',
      installed('examples/staged-faults.yaml'),
    ]);
    await fleetmend.incident({ repair: 'token' }, 'repaired');
    for (const repair of ['secret-type', 'rbac', 'service-account'])
      await fleetmend.approve(await fleetmend.incident({ repair }, 'awaiting-approval'));
  },
  400_000,
);
