import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startControlPlane } from '../lab/control-plane';
import { enforcing } from '../lab/fleetmend';
import { cleanUp, mustRun, ROOT, runProgram, scratchFolder, start } from '../lab/processes';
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
  'installed from a %s on %s, it scans, serves the console, repairs, and is an agent',
  async (source, node) => {
    const cwd = scratchFolder();
    const env = { ...process.env, PATH: `${dirname(NODES[node]())}:${process.env.PATH}` };
    writeFileSync(join(cwd, 'package.json'), '{}');
    await mustRun('npm', ['install', await SOURCES[source]()], { cwd, env });
    const installed = (path) => join(cwd, 'node_modules/fleetmend', path);
    const wanted = [
      'LICENSE',
      'infra/chart/values.schema.json',
      'infra/backend-chart/values.schema.json',
      'infra/monitoring/rules.yaml',
      'dist/policy.schema.json',
      'dist/openapi.json',
      'dist/forwarder/index.mjs',
    ];
    expect([...wanted, 'test'].filter((path) => existsSync(installed(path)))).toEqual(wanted);

    const plane = await startControlPlane();
    const bin = join(cwd, 'node_modules/.bin/fleetmend');
    const scan = await runProgram(bin, ['scan', '--json', installed('examples/staged-faults.yaml')], { cwd, env });
    expect(JSON.parse(scan.stdout).problems.length).toBeGreaterThan(0);
    const plugin = await runProgram(join(dirname(bin), 'kubectl-fleetmend'), ['--help'], { cwd, env });
    expect(plugin.stdout).toContain('Usage: kubectl fleetmend');
    const fleetmend = await enforcing(plane, {
      command: [bin],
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

    // One cluster cannot have two names, so the agent gets a control plane of its own.
    const edge = await startControlPlane({ name: 'edge' });
    const { agentToken } = await fleetmend.call('PUT', '/v1/clusters/edge', { connection: 'agent' });
    const agent = await start(
      bin,
      ['agent', '--kubeconfig', edge.kubeconfig, '--namespace', 'default', '--port', '0'],
      {
        env: { PATH: env.PATH, FLEETMEND_URL: fleetmend.url, FLEETMEND_AGENT_TOKEN: agentToken },
      },
    );
    await agent.until(() => agent.output.includes('Connected to the back end'), 'it connected');
    expect((await fleetmend.call('GET', '/v1/clusters/edge/check')).items[0]).toMatchObject({
      name: 'agent',
      status: 'ok',
    });
  },
  400_000,
);
