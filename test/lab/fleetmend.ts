import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { stringify } from 'yaml';
import { agentNamespace, THROUGH_AGENT } from './agent';
import { eventually, ROOT, runProgram, scratchFolder, start } from './processes';

export const BIN = join(ROOT, 'dist', 'fleetmend.js');
export const ADMIN_TOKEN = 'lab-admin-token';

/** Nothing of the developer's own set-up may reach a program under test. */
export const cleanEnv = (more = {}) => ({
  PATH: process.env.PATH,
  HOME: '/nonexistent',
  AWS_EC2_METADATA_DISABLED: 'true',
  ...more,
});

export const cli = (args, { env, ...options } = {}) =>
  runProgram(process.execPath, [BIN, ...args], { env: cleanEnv(env), ...options });

export function policyFile(policy) {
  const file = join(scratchFolder(), 'policy.yaml');
  writeFileSync(file, typeof policy === 'string' ? policy : stringify(policy));
  return file;
}

export function apiAt(url, adminToken = ADMIN_TOKEN) {
  async function request(method, path, body, token = adminToken) {
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
  async function call(...args) {
    const { status, body } = await request(...args);
    if (status >= 300) throw new Error(`${status}: ${body.detail}`);
    return body;
  }
  async function incidents(query = '') {
    const items = [];
    for (let page = { next: '' }; page.next !== undefined; items.push(...page.items)) {
      page = await call('GET', `/v1/incidents?${query}${page.next && `&after=${page.next}`}`);
    }
    return items;
  }
  /** Waits for an incident in a state. `about` is matched against its fields and its target's. */
  async function incident(about, state) {
    const isIt = (each) =>
      Object.entries(about).every(([field, value]) => ({ ...each.target, ...each })[field] === value);
    return eventually(
      async () => {
        const found = (await incidents()).filter(isIt);
        const reached = found.find((each) => each.state === state);
        if (!reached)
          throw new Error(
            found.map((each) => `${each.state}: ${each.reason} ${each.advice ?? ''}`).join('; ') || 'there is none',
          );
        return reached;
      },
      `${JSON.stringify(about)} to be ${state}`,
    );
  }
  const decide = (verb) => async (shown, state) => {
    await call('POST', `/v1/incidents/${shown.id}/${verb}`, { planHash: shown.plan?.hash });
    return incident({ id: shown.id }, state ?? { approve: 'repaired', reject: 'rejected', undo: 'undone' }[verb]);
  };
  return {
    ...{ url, request, call, incidents, incident },
    approve: decide('approve'),
    reject: decide('reject'),
    undo: decide('undo'),
    register: (plane, changes = {}, name = plane.name) =>
      call('PUT', `/v1/clusters/${name}`, {
        server: plane.server,
        caCertificate: plane.ca,
        credentials: { token: plane.token },
        mode: 'enforce',
        ...changes,
      }),
    cli: (...args) => cli(args, { env: { FLEETMEND_URL: url, FLEETMEND_TOKEN: adminToken } }),
  };
}

async function startListening(args, env, command = [process.execPath, BIN], isReady = true) {
  const [program, ...first] = command;
  const started = await start(program, [...first, ...args, ...(args.includes('--port') ? [] : ['--port', '0'])], {
    env: cleanEnv(env),
  });
  const url = await started.until(
    () => /are on (http:\S+)|is on (https?:\S+),/.exec(started.output)?.slice(1).join(''),
    'it listened',
  );
  if (isReady)
    await started.until(
      async () => (await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(2000) })).ok,
      'it was ready',
    );
  return { process: started, url };
}

/** Starts `fleetmend run` or `fleetmend serve`, and waits until it is ready. */
export async function startFleetmend(args, { policy, env, dataDir = scratchFolder(), command, isReady } = {}) {
  const all = [...args, '--data-dir', dataDir, ...(policy ? ['--policy', policyFile(policy)] : [])];
  const started = await startListening(all, { FLEETMEND_TOKEN: ADMIN_TOKEN, ...env }, command, isReady);
  const api = apiAt(started.url);
  /** One control plane may stand in for several clusters, so the back end is made to forget that it has a name already. */
  function forgetNames() {
    const database = new Database(join(dataDir, 'fleetmend.db'));
    database.exec("PRAGMA busy_timeout = 5000; DELETE FROM records WHERE collection = 'cluster-names'");
    database.close();
  }
  function registerAnew(...what) {
    forgetNames();
    return api.register(...what);
  }
  // Just after its start, the back end may note the names again.
  const register = (...what) => registerAnew(...what).catch(() => registerAnew(...what));
  return { ...started, ...api, register, forgetNames, dataDir };
}

const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/**
 * Starts a program that works in a cluster. `access` is a kubeconfig's path, or else a control plane. With that, the program
 * finds its token where a pod does, in a mount namespace of its own. That needs Linux, and is how memory is measured.
 */
function startInCluster(access, args, env, command, isReady) {
  if (typeof access === 'string') return startListening([...args, '--kubeconfig', access], env, command, isReady);
  const [folder, { hostname, port }] = [scratchFolder(), new URL(access.server)];
  writeFileSync(join(folder, 'token'), access.token);
  writeFileSync(join(folder, 'ca.crt'), access.ca);
  const script = `mount -t tmpfs tmpfs /run && mkdir -p ${ACCOUNT_FOLDER} && cp "$0"/* ${ACCOUNT_FOLDER} && exec "$@"`;
  const asPod = ['unshare', '--map-root-user', '--mount', 'sh', '-c', script, folder, ...command];
  return startListening(
    args,
    { ...env, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port },
    asPod,
    isReady,
  );
}

export function startAgent(
  access,
  url,
  { token, limits, namespace = 'fleetmend', env, isReady, command = [process.execPath, BIN] } = {},
) {
  return startInCluster(
    access,
    ['agent', '--namespace', namespace, ...(limits ? ['--limits', policyFile(limits)] : [])],
    { FLEETMEND_URL: url, ...(token && { FLEETMEND_AGENT_TOKEN: token }), ...env },
    command,
    isReady,
  );
}

/** A back end, an agent and a forwarder, each in its own process. They reach the back end at the URL that `via` gives. */
export async function withAgent(
  plane,
  { via = (url) => url, clientEnv = () => ({}), access = plane.kubeconfig, ...options } = {},
) {
  const fleetmend = await startFleetmend(['serve'], options);
  const { clusterToken, agentToken: token } = await fleetmend.call('PUT', `/v1/clusters/${plane.name}`, {
    connection: 'agent',
    mode: 'enforce',
  });
  const [url, namespace] = [await via(fleetmend.url), await agentNamespace(plane)];
  const limits = { mode: 'enforce', secretSources: options.policy?.secretSources };
  const anotherAgent = (more) => startAgent(access, url, { token, limits, namespace, env: clientEnv(), ...more });
  const [agent, forwarder] = [await anotherAgent(), await startForwarder(access, url, clusterToken, clientEnv())];
  const stop = () => Promise.all([fleetmend, agent, forwarder].map(({ process }) => process.stop()));
  return { ...fleetmend, agent, forwarder, anotherAgent, namespace, stop };
}

export const enforcingDirectly = (plane, options) =>
  startFleetmend(['run', '--enforce', '--kubeconfig', plane.kubeconfig], options);

export const enforcing = THROUGH_AGENT ? withAgent : enforcingDirectly;

export async function startForwarder(access, url, token, env = {}, command = [process.execPath, BIN, 'forward']) {
  const started = await startInCluster(
    access,
    [],
    { FLEETMEND_URL: url, FLEETMEND_CLUSTER_TOKEN: token, ...env },
    command,
  );
  const metric = async (name) =>
    Number(new RegExp(`^fleetmend_${name} (\\d+)`, 'm').exec(await (await fetch(`${started.url}/metrics`)).text())[1]);
  return { ...started, metric };
}
