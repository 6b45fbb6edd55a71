import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { auditedControlPlane } from '../lab/audit';
import { certificate } from '../lab/certificates';
import { installChart } from '../lab/chart';
import { BIN, cleanEnv, cli, startFleetmend } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { startSocks, startTunnel } from '../lab/network';
import { cleanUp, eventually, runProgram, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

// Each kubeconfig is given to kubectl and to fleetmend. Both must get in as the same user, or both be refused.

/** In the API server's certificate. Only the lab's proxies know where it is. */
const FAR_NAME = 'kubernetes.default.svc';
let plane, tunnel, socks, client, token, far;

beforeAll(async () => {
  const issuer = await certificate();
  const caFile = join(scratchFolder(), 'clients.crt');
  writeFileSync(caFile, issuer.cert);
  const policy = join(scratchFolder(), 'audit.json');
  const rules = [{ level: 'Metadata', verbs: ['list'], resources: [{ group: '', resources: ['serviceaccounts'] }] }];
  writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  const flags = [`--client-ca-file=${caFile}`, `--audit-policy-file=${policy}`];
  [plane, tunnel, socks] = await Promise.all([auditedControlPlane(flags), startTunnel(), startSocks()]);
  [client, token, far] = [
    await certificate({ user: 'carol', issuer }),
    plane.token,
    plane.server.replace('127.0.0.1', FAR_NAME),
  ];
  await plane.admin.create({
    kind: 'ClusterRoleBinding',
    metadata: { name: 'people' },
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [
      { kind: 'User', name: 'carol' },
      { kind: 'Group', name: 'sre' },
    ],
  });
});
afterAll(cleanUp);

function configOf({ cluster, user = { token }, more }) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'lab',
    clusters: [
      { name: 'lab', cluster: { server: plane.server, 'certificate-authority-data': base64(plane.ca), ...cluster } },
    ],
    users: [{ name: 'lab', user }, ...(more?.users ?? [])],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }, ...(more?.contexts ?? [])],
  };
}

/** Writes a kubeconfig and the files beside it. `before` are files that KUBECONFIG names first. */
function setUp({ files = {}, before = [], env, text = stringify, ...parts }) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries({ ...files, config: text(configOf(parts)) })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o700 });
  }
  const KUBECONFIG = [...before, 'config'].map((name) => join(folder, name)).join(delimiter);
  return { folder, env: { HOME: folder, KUBECONFIG, ...env } };
}

const API_VERSION = 'client.authentication.k8s.io/v1';
const credential = (status) => `echo '${JSON.stringify({ apiVersion: API_VERSION, kind: 'ExecCredential', status })}'`;
const plugin = (script, exec) => ({
  files: { 'bin/plugin': `#!/bin/sh\nset -e\n${script.replace('echo ', "printf '%s' ")}\n` },
  user: { exec: { apiVersion: API_VERSION, command: './bin/plugin', interactiveMode: 'IfAvailable', ...exec } },
});

const ACCEPTED = {
  'a tokenFile, by a relative path': () => ({ files: { token: `${token}\n` }, user: { tokenFile: 'token' } }),
  'a tokenFile beside a stale token': () => ({ files: { token }, user: { token: 'stale', tokenFile: 'token' } }),
  'a CA and a client certificate in files': () => ({
    files: { 'ca.crt': plane.ca, 'me.crt': client.cert, 'me.key': client.key },
    cluster: { 'certificate-authority-data': undefined, 'certificate-authority': 'ca.crt' },
    user: { 'client-certificate': 'me.crt', 'client-key': 'me.key' },
  }),
  'a plugin with a relative path': () => plugin(credential({ token })),
  'a plugin that gives a certificate': () =>
    plugin(credential({ clientCertificateData: client.cert, clientKeyData: client.key })),
  'a plugin that needs its arguments, variables and KUBERNETES_EXEC_INFO': () =>
    plugin(
      `[ "$1 $OWN" = "one two" ]; printenv KUBERNETES_EXEC_INFO | grep '"interactive":false' | grep '"kind":"ExecCredential"' | grep -q '"server":"${plane.server}"'; ${credential({ token })}`,
      { args: ['one'], env: [{ name: 'OWN', value: 'two' }], provideClusterInfo: true },
    ),
  'an empty file and a missing one in KUBECONFIG': () => ({ files: { empty: '' }, before: ['empty', 'missing'] }),
  'an unrelated context that is broken': () => ({
    more: {
      contexts: [{ name: 'old', context: { user: 'gone' } }],
      users: [{ name: 'odd', user: { 'client-key': 'lost.key' } }],
    },
  }),
  'a user that an earlier file gives, with a path of its own': () => ({
    files: {
      'other/token': token,
      'other/first': stringify({ users: [{ name: 'lab', user: { tokenFile: 'token' } }] }),
    },
    before: ['other/first'],
    user: { token: 'stale' },
  }),
  'a merge key': () => ({ text: (config) => stringify(config).replace(/token: (.*)/, '<<: { token: $1 }') }),
  'a key that is written twice': () => ({ text: (config) => `current-context: other\n${stringify(config)}` }),
  'as, as-groups, as-uid and as-user-extra': () => ({
    user: {
      token,
      as: 'dave',
      'as-uid': '7',
      'as-groups': ['dev', 'sre'],
      'as-user-extra': { 'acme.com/why': ['a', 'b'] },
    },
  }),
  'insecure-skip-tls-verify': () => ({
    cluster: { 'certificate-authority-data': undefined, 'insecure-skip-tls-verify': true },
  }),
  'tls-server-name': () => ({
    cluster: { server: far.replace(FAR_NAME, 'lab.invalid'), 'proxy-url': tunnel.url, 'tls-server-name': FAR_NAME },
  }),
  HTTPS_PROXY: () => ({ cluster: { server: far }, env: { HTTPS_PROXY: tunnel.url } }),
  'a SOCKS proxy': () => ({ cluster: { server: far }, env: { https_proxy: socks.url } }),
  'a proxy-url, which wins over HTTPS_PROXY and NO_PROXY': () => ({
    cluster: { server: far, 'proxy-url': socks.url },
    env: { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '*' },
  }),
  'a server on loopback, which HTTPS_PROXY is not for': () => ({ env: { HTTPS_PROXY: 'http://127.0.0.1:1' } }),
};

const REFUSED = [
  ['a tokenFile that is missing', () => ({ user: { tokenFile: 'none' } }), 'cannot be read (ENOENT)'],
  [
    'a token that reads as an alias',
    () => ({ text: (config) => stringify(config).replace(token, '*hunter2') }),
    'not a valid kubeconfig',
  ],
  ['a wrong tls-server-name', () => ({ cluster: { 'tls-server-name': 'other.example' } }), 'is for another name'],
  [
    'a plugin that is missing',
    () => plugin('', { command: 'no-such-plugin', installHint: 'Get it here.' }),
    'Get it here.',
  ],
  ['a plugin that fails', () => plugin('echo "Your session has expired." >&2; exit 3'), 'Your session has expired.'],
  ['a plugin that prints no JSON', () => plugin('echo hunter2'), 'printed no ExecCredential'],
  ['a plugin that must ask', () => plugin(credential({ token }), { interactiveMode: 'Always' }), 'needs a terminal'],
];

const KUBECTL = ['get', 'serviceaccounts', '--request-timeout=20s'];
const SCAN = ['scan', '--namespace', 'default'];

async function whoWas(program, from) {
  const entries = () => plane.auditLines().slice(from, -1).map(JSON.parse);
  const { user, impersonatedUser } = await eventually(() =>
    entries().find(({ userAgent }) => userAgent.startsWith(program)),
  );
  return { user, impersonatedUser };
}

test.each(Object.keys(ACCEPTED))('both take %s', async (name) => {
  const [{ env }, from] = [setUp(ACCEPTED[name]()), plane.auditLines().length - 1];
  const results = await Promise.all([runProgram(tool('kubectl'), KUBECTL, { env: cleanEnv(env) }), cli(SCAN, { env })]);
  expect(results).toMatchObject([{ code: 0 }, { code: 0, stderr: '' }]);
  expect(await whoWas('fleetmend', from)).toEqual(await whoWas('kubectl', from));
});

test.each(REFUSED)('both refuse %s', async (_, parts, words) => {
  const { env } = setUp(parts());
  const [theirs, ours] = await Promise.all([
    runProgram(tool('kubectl'), KUBECTL, { env: cleanEnv(env) }),
    cli(SCAN, { env }),
  ]);
  expect([theirs.code, ours.code, ours.stderr]).toEqual([1, 2, expect.stringContaining(words)]);
  expect(ours.stderr).not.toContain('hunter2');
});

test('both let a plugin ask at a terminal, once', async () => {
  const asks = `printenv KUBERNETES_EXEC_INFO | grep -q '"interactive":true'; date >>"$HOME/asked"; read -r code; [ "$code" = 1234 ]`;
  const inTerminal = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
  for (const command of [
    [tool('kubectl'), ...KUBECTL],
    [process.execPath, BIN, ...SCAN],
  ]) {
    const { env, folder } = setUp(plugin(`${asks}; ${credential({ token })}`));
    const result = await runProgram(tool('python'), ['-c', inTerminal, ...command], {
      env: cleanEnv(env),
      input: '1234\n',
    });
    expect([result.code, readFileSync(join(folder, 'asked'), 'utf8').trim().split('\n').length]).toEqual([0, 1]);
  }
});

test('cluster add passes on tls-server-name, and the command and the back end each heed their own HTTPS_PROXY', async () => {
  const own = await startTunnel();
  const fleetmend = await startFleetmend(['serve'], { env: { HTTPS_PROXY: own.url } });
  await installChart(plane, { url: fleetmend.url });
  const server = far.replace(FAR_NAME, 'lab.invalid');
  const { env } = setUp({ cluster: { server, 'tls-server-name': FAR_NAME }, env: { HTTPS_PROXY: tunnel.url } });
  const added = await cli(['cluster', 'add'], {
    env: { ...env, FLEETMEND_URL: fleetmend.url, FLEETMEND_TOKEN: 'lab-admin-token' },
  });
  expect([added.code, added.stderr, new Set(own.targets)]).toEqual([0, '', new Set([new URL(server).host])]);
  await fleetmend.process.stop();
  const again = await startFleetmend(['serve'], { env: { HTTPS_PROXY: own.url }, dataDir: fleetmend.dataDir });
  expect((await again.call('GET', '/v1/clusters/lab/check')).items[0].status).toBe('ok');
});
