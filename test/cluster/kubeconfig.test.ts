import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer, request } from 'node:https';
import { delimiter, dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { auditedControlPlane } from '../lab/audit';
import { certificate, jwt } from '../lab/certificates';
import { installChart } from '../lab/chart';
import { BIN, cleanEnv, cli, startFleetmend } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { startSocks, startTunnel } from '../lab/network';
import { cleanUp, eventually, listening, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

// Each kubeconfig is given to kubectl, to @kubernetes/client-node alone, and to fleetmend. fleetmend must do as kubectl does.
// It may have code of its own only where the library does not. When a new version of the library fails a test here by
// agreeing with kubectl, delete that code.

/** In the API server's certificate. Only the lab's proxies know where it is. */
const FAR_NAME = 'kubernetes.default.svc';
let plane, tunnel, socks, client, token, far, deadProxy;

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
  deadProxy = `http://127.0.0.1:${await listening(createHttpServer().on('connect', (_, socket) => socket.destroy()))}`;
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
  return {
    folder,
    env: { HOME: folder, KUBECONFIG, PATH: join(folder, 'bin') + delimiter + process.env.PATH, ...env },
  };
}

const API_VERSION = 'client.authentication.k8s.io/v1';
const credential = (status) => `echo '${JSON.stringify({ apiVersion: API_VERSION, kind: 'ExecCredential', status })}'`;
const plugin = (script, exec) => ({
  files: { 'bin/lab-plugin': `#!/bin/sh\nset -e\n${script.replaceAll('echo ', "printf '%s' ")}\n` },
  user: { exec: { apiVersion: API_VERSION, command: 'lab-plugin', interactiveMode: 'IfAvailable', ...exec } },
});

/** Stands before the API server, and lets in as the lab's administrator whoever sends this Authorization header. */
async function gatewayFor(authorization, { isTls = true, onCall } = {}) {
  function pass(incoming, response) {
    const { url, method, headers, socket } = incoming;
    onCall?.(socket);
    if (headers.authorization !== authorization) return response.writeHead(401).end();
    const own = { ...headers, authorization: `Bearer ${token}` };
    const upstream = request(plane.server + url, { method, headers: own, ca: plane.ca }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(upstream.on('error', () => response.destroy()));
  }
  const server = isTls ? createServer(plane.tls, pass) : createHttpServer(pass);
  return { server: `${isTls ? 'https' : 'http'}://127.0.0.1:${await listening(server)}` };
}

const oidcUser = (config) => ({
  'auth-provider': { name: 'oidc', config: { 'client-id': 'kubectl', 'idp-issuer-url': plane.server, ...config } },
});

const LIBRARY_AGREES = {
  'a token': () => ({}),
  'a CA and a client certificate in files': () => ({
    files: { 'ca.crt': plane.ca, 'me.crt': client.cert, 'me.key': client.key },
    cluster: { 'certificate-authority-data': undefined, 'certificate-authority': 'ca.crt' },
    user: { 'client-certificate': 'me.crt', 'client-key': 'me.key' },
  }),
  'an inline client certificate': () => ({
    user: { 'client-certificate-data': base64(client.cert), 'client-key-data': base64(client.key) },
  }),
  'a user name and a password': async () => ({
    cluster: await gatewayFor(`Basic ${btoa('erin:secret')}`),
    user: { username: 'erin', password: 'secret' },
  }),
  'an OIDC id-token': async (idToken = jwt(-1, 1)) => ({
    cluster: await gatewayFor(`Bearer ${idToken}`),
    user: oidcUser({ 'id-token': idToken }),
  }),
  as: () => ({ user: { token, as: 'carol' } }),
  'insecure-skip-tls-verify': () => ({
    cluster: { 'certificate-authority-data': undefined, 'insecure-skip-tls-verify': true },
  }),
  'tls-server-name': () => ({
    cluster: { server: far.replace(FAR_NAME, 'lab.invalid'), 'proxy-url': tunnel.url, 'tls-server-name': FAR_NAME },
  }),
  'a proxy-url for a server that has only an IP address': () => ({ cluster: { 'proxy-url': tunnel.url } }),
  'a server on loopback, which HTTPS_PROXY is not for': () => ({ env: { HTTPS_PROXY: deadProxy } }),
};

/** Each row is what the library alone says, and the kubeconfig. */
const LIBRARY_DIFFERS = {
  // kubeconfig-files.ts
  'an empty file in KUBECONFIG': ['undefined', () => ({ files: { empty: '' }, before: ['empty'] })],
  'a missing file in KUBECONFIG': ['ENOENT', () => ({ before: ['missing'] })],
  'an unrelated context that is broken': [
    'context.cluster is missing',
    () => ({
      more: {
        contexts: [{ name: 'old', context: { user: 'gone' } }],
        users: [{ name: 'odd', user: { 'client-key': 'lost.key' } }],
      },
    }),
  ],
  'a user that an earlier file gives, with a path of its own': [
    'Duplicate user',
    () => ({
      files: {
        'other/token': token,
        'other/first': stringify({ users: [{ name: 'lab', user: { tokenFile: 'token' } }] }),
      },
      before: ['other/first'],
      user: { token: 'stale' },
    }),
  ],
  'a merge key, and a key that is written twice': [
    'duplicated mapping key',
    () => ({
      text: (config) => `current-context: other\n${stringify(config).replace(/token: (.*)/, '<<: { token: $1 }')}`,
    }),
  ],
  // kubeconfig-user.ts
  'a tokenFile, by a relative path': [
    'answered 403',
    () => ({ files: { token: `${token}\n` }, user: { tokenFile: 'token' } }),
  ],
  'a tokenFile beside a stale token': [
    'answered 401',
    () => ({ files: { token }, user: { token: 'stale', tokenFile: 'token' } }),
  ],
  'as-groups, as-uid and as-user-extra': [
    'answered 403',
    () => ({
      user: {
        token,
        as: 'dave',
        'as-uid': '7',
        'as-groups': ['dev', 'sre'],
        'as-user-extra': { 'acme.com/why': ['a', 'b'] },
      },
    }),
  ],
  'a user name with no password': [
    'answered 401',
    async () => ({ cluster: await gatewayFor(`Basic ${btoa('erin:')}`), user: { username: 'erin' } }),
  ],
  'a token beside a plugin, which is then not run': [
    'It was run.',
    ({ files, user } = plugin('echo "It was run." >&2; exit 3')) => ({ files, user: { ...user, token } }),
  ],
  // credential-plugin.ts
  'a plugin with a relative path': ['ENOENT', () => plugin(credential({ token }), { command: './bin/lab-plugin' })],
  'a plugin that needs its arguments, variables and KUBERNETES_EXEC_INFO, and gives a certificate': [
    'KUBERNETES_EXEC_INFO: unset',
    () =>
      plugin(
        `[ "$1 $OWN" = "one two" ]; : "\${KUBERNETES_EXEC_INFO:?unset}"; printenv KUBERNETES_EXEC_INFO | grep '"interactive":false' | grep '"kind":"ExecCredential"' | grep -q '"server":"${plane.server}"'; ${credential({ clientCertificateData: client.cert, clientKeyData: client.key })}`,
        { args: ['one'], env: [{ name: 'OWN', value: 'two' }], provideClusterInfo: true },
      ),
  ],
  // kubeconfig.ts and http/proxy.ts
  'a server on plain HTTP, which is sent no credentials': [
    'HTTP protocol is not allowed',
    async () => ({ cluster: await gatewayFor(undefined, { isTls: false }) }),
  ],
  HTTPS_PROXY: [`looked up ${FAR_NAME}`, () => ({ cluster: { server: far }, env: { HTTPS_PROXY: tunnel.url } })],
  'a SOCKS proxy': [`looked up ${FAR_NAME}`, () => ({ cluster: { server: far }, env: { https_proxy: socks.url } })],
  'a SOCKS proxy-url, which wins over HTTPS_PROXY and NO_PROXY': [
    `looked up ${FAR_NAME}`,
    () => ({ cluster: { server: far, 'proxy-url': socks.url }, env: { HTTPS_PROXY: deadProxy, NO_PROXY: '*' } }),
  ],
};

const REFUSED = [
  ['a tokenFile that is missing', () => ({ user: { tokenFile: 'none' } }), 'cannot be read (ENOENT)'],
  [
    'a CA file that is missing',
    () => ({ cluster: { 'certificate-authority-data': undefined, 'certificate-authority': 'none' } }),
    'none cannot be read (ENOENT)',
  ],
  [
    'a client key that is missing',
    () => ({ user: { 'client-certificate-data': base64(client.cert), 'client-key': 'none' } }),
    'none cannot be read (ENOENT)',
  ],
  ['a wrong tls-server-name', () => ({ cluster: { 'tls-server-name': 'other.example' } }), 'is for another name'],
  [
    'a plugin that is missing',
    () => plugin('', { command: 'no-such-plugin', installHint: 'Get it here.' }),
    'Get it here.',
  ],
  ['a plugin that fails', () => plugin('echo "Your session has expired." >&2; exit 3'), 'Your session has expired.'],
  ['a plugin that must ask', () => plugin(credential({ token }), { interactiveMode: 'Always' }), 'needs a terminal'],
];

/** The library's own message would quote the credential. */
const QUOTED_BY_LIBRARY = [
  [
    'a token that reads as an alias',
    () => ({ text: (config) => stringify(config).replace(token, '*hunter2') }),
    'not a valid kubeconfig',
  ],
  [
    'a key that is no text',
    () => ({ user: { 'client-certificate-data': base64(client.cert), 'client-key-data': 20252025 } }),
    'wrong value for client-key-data',
  ],
  [
    'a key in place of its path',
    () => ({ user: { 'client-certificate-data': base64(client.cert), 'client-key': 'hunter2/'.repeat(40) } }),
    'with a very long path cannot be read',
  ],
  ['a plugin that prints no JSON', () => plugin('echo hunter2'), 'printed no ExecCredential'],
  [
    'a damaged OIDC id-token',
    () => ({ user: oidcUser({ 'id-token': `e30.${Buffer.from('hunter2').toString('base64url')}.x` }) }),
    'gave a token that cannot be read',
  ],
];
const CREDENTIAL = /hunter2|20252025/;

const commands = () => ({
  kubectl: [tool('kubectl'), 'get', 'serviceaccounts,secrets', '--request-timeout=20s'],
  library: [process.execPath, join(ROOT, 'test/lab/bare-library.mjs')],
  fleetmend: [process.execPath, BIN, 'scan', '--namespace', 'default'],
});

function run(who, env) {
  const [program, ...args] = commands()[who];
  return runProgram(program, args, { env: cleanEnv(env), input: '' });
}

async function runAll(parts) {
  const [{ env }, from] = [setUp(await parts), plane.auditLines().length - 1];
  const [kubectl, library, fleetmend] = await Promise.all(Object.keys(commands()).map((who) => run(who, env)));
  return { kubectl, library, fleetmend, from };
}

async function whoWas(program, from) {
  const entries = () => plane.auditLines().slice(from, -1).map(JSON.parse);
  const { user, impersonatedUser } = await eventually(() =>
    entries().find(({ userAgent }) => userAgent.startsWith(program)),
  );
  return { user, impersonatedUser };
}

test.each(Object.entries(LIBRARY_AGREES))('all three take %s', async (_, parts) => {
  const { from, ...results } = await runAll(parts());
  expect(results).toMatchObject({ kubectl: { code: 0 }, library: { code: 0 }, fleetmend: { code: 0, stderr: '' } });
  for (const program of ['fleetmend', 'library'])
    expect(await whoWas(program, from)).toEqual(await whoWas('kubectl', from));
});

test.each(Object.entries(LIBRARY_DIFFERS))('only the library fails with %s', async (_, [words, parts]) => {
  const { from, ...results } = await runAll(parts());
  expect(results).toMatchObject({
    kubectl: { code: 0 },
    library: { code: 1, stderr: expect.stringContaining(words) },
    fleetmend: { code: 0, stderr: '' },
  });
  expect(await whoWas('fleetmend', from)).toEqual(await whoWas('kubectl', from));
});

test.each(REFUSED)('kubectl and fleetmend refuse %s', async (_, parts, words) => {
  const { env } = setUp(parts());
  const [theirs, ours] = await Promise.all([run('kubectl', env), run('fleetmend', env)]);
  expect([theirs.code, ours.code, ours.stderr]).toEqual([1, 2, expect.stringContaining(words)]);
});

test.each(QUOTED_BY_LIBRARY)('all three refuse %s, and fleetmend does not quote it', async (_, parts, words) => {
  const { kubectl, library, fleetmend } = await runAll(parts());
  expect([kubectl.code, library.code, fleetmend.code]).toEqual([1, 1, 2]);
  expect(library.stderr).toMatch(CREDENTIAL);
  expect(fleetmend.stderr).toContain(words);
  expect(fleetmend.stderr).not.toMatch(CREDENTIAL);
});

test('only the library keeps a plugin from the terminal', async () => {
  const asks = `[ -t 0 ]; printenv KUBERNETES_EXEC_INFO | grep -q '"interactive":true'; read -r code; [ "$code" = 1234 ]`;
  const inTerminal = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
  const codes = {};
  for (const [who, command] of Object.entries(commands())) {
    const { env } = setUp(plugin(`${asks}; ${credential({ token })}`));
    const options = { env: cleanEnv(env), input: '1234\n' };
    codes[who] = (await runProgram(tool('python'), ['-c', inTerminal, ...command], options)).code;
  }
  expect(codes).toEqual({ kubectl: 0, library: 1, fleetmend: 0 });
});

test('only the library hides what a plugin says, and runs it again for each call', async () => {
  const seen = {};
  for (const who of Object.keys(commands())) {
    const { env, folder } = setUp(plugin(`echo "Sign in here." >&2; date >>"$HOME/runs"; ${credential({ token })}`));
    const { code, stderr } = await run(who, env);
    const runs = readFileSync(join(folder, 'runs'), 'utf8').trim().split('\n').length;
    seen[who] = { code, runs, isHeard: stderr.includes('Sign in here.') };
  }
  const once = { code: 0, runs: 1, isHeard: true };
  expect(seen).toEqual({ kubectl: once, library: { code: 0, runs: 2, isHeard: false }, fleetmend: once });
});

test('only the library opens a connection for each call', async () => {
  const isReused = {};
  for (const who of Object.keys(commands())) {
    const [sockets, { server }] = [
      [],
      await gatewayFor(`Bearer ${token}`, { onCall: (socket) => sockets.push(socket) }),
    ];
    expect((await run(who, setUp({ cluster: { server } }).env)).code).toBe(0);
    isReused[who] = new Set(sockets).size < sockets.length;
  }
  expect(isReused).toEqual({ kubectl: true, library: false, fleetmend: true });
});

test('only kubectl saves a refreshed OIDC token, so fleetmend leaves the refresh to it', async () => {
  const fresh = jwt(-1, 1);
  let refreshes = 0;
  const provider = createServer(plane.tls, ({ method }, response) => {
    if (method === 'POST') refreshes++;
    const tokens = { access_token: 'a', token_type: 'Bearer', id_token: fresh, refresh_token: 'second' };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify(method === 'POST' ? tokens : { issuer, token_endpoint: `${issuer}/token` }));
  });
  const issuer = `https://127.0.0.1:${await listening(provider)}`;
  const { env } = setUp({
    cluster: await gatewayFor(`Bearer ${fresh}`),
    user: oidcUser({
      ...{ 'id-token': jwt(-2, -1), 'refresh-token': 'first' },
      ...{ 'idp-issuer-url': issuer, 'idp-certificate-authority-data': base64(plane.ca) },
    }),
  });
  expect(await run('fleetmend', env)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Run any kubectl command'),
  });
  expect(refreshes).toBe(0);
  expect((await run('library', env)).code).toBe(1);
  expect(readFileSync(env.KUBECONFIG, 'utf8')).not.toContain(fresh);
  expect((await run('kubectl', env)).code).toBe(0);
  expect([(await run('fleetmend', env)).code, refreshes]).toEqual([0, 1]);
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
  expect([added.code, new Set(own.targets)]).toEqual([0, new Set([new URL(server).host])]);
  await fleetmend.process.stop();
  const again = await startFleetmend(['serve'], { env: { HTTPS_PROXY: own.url }, dataDir: fleetmend.dataDir });
  expect((await again.call('GET', '/v1/clusters/lab/check')).items[0].status).toBe('ok');
});
