import { join } from 'node:path';
import { findCredentials } from '../../cli/credentials/find';
import { partsIn } from '../../shared/engine/credentials/changes';
import { certificate } from '../lab/certificates';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { expiringSecrets, runningPod, secret } from '../lab/credentials';
import { startFaultProxy } from '../lab/fault-proxy';
import { cli } from '../lab/fleetmend';
import { createCustom, custom } from '../lab/graph';
import { base64 } from '../lab/kube-api';
import { binding, mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, scratchFolder, sleep } from '../lab/processes';
import { rule, stageOn } from '../lab/stage';
import { workshop } from '../lab/workshop';

const [MINUTE, DAY] = [60_000, 86_400_000];
const PASSWORD = { password: 'correct-horse-battery' };
let plane, admin, stage;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
});
afterAll(cleanUp);

async function namespaceWith(name, objects) {
  await stage.namespace(name);
  await eventually(() => admin.get('ServiceAccount', name, 'default'));
  for (const each of objects) await admin.create(each);
}
const local = (options) => findCredentials({ kubeconfig: plane.kubeconfig, ...options });
const namesIn = ({ items }) => items.map(({ name }) => name);
const byName = ({ items }, valueIn) => Object.fromEntries(items.map((item) => [item.name, valueIn(item)]));

describe('in one cluster', () => {
  test('it finds every certificate and token that expires soon, in use or not, and shows no value', async () => {
    const secrets = await expiringSecrets('dates');
    const caBundle = base64((await certificate({ until: 14 })).cert);
    const hook = { name: 'check.example.com', sideEffects: 'None', admissionReviewVersions: ['v1'] };
    const webhooks = [{ ...hook, clientConfig: { url: 'https://unused.example', caBundle } }];
    await namespaceWith('dates', [
      ...secrets,
      object('ValidatingWebhookConfiguration', 'webhook-14', { webhooks }),
      workload('Deployment', 'dates/web', mounting('tls-1')),
    ]);
    await createCustom(admin, custom('cert-manager.io/v1', 'Certificate', 'dates/site', { secretName: 'tls-1' }));

    const { code, stdout } = await cli([
      'credentials',
      '--kubeconfig',
      plane.kubeconfig,
      '--expires-within',
      '30d',
      '--json',
    ]);
    const { items, unread } = JSON.parse(stdout);
    expect([code, unread]).toEqual([0, []]);
    const days = items.map(({ expiresAt }) => Math.round((Date.parse(expiresAt) - Date.now()) / DAY));
    expect(days).toEqual(Array.from({ length: 18 }, (_, at) => at + 1));
    expect(items.map(({ name }) => Number(name.split('-').at(-1)))).toEqual(days);
    expect(items[0]).toMatchObject({
      ...{ cluster: 'lab', kind: 'Secret', namespace: 'dates', key: 'tls.crt', producer: 'Certificate site' },
      users: [{ kind: 'Deployment', namespace: 'dates', name: 'web', via: 'file' }],
    });
    expect(items[1]).toMatchObject({ key: 'ca.crt', holds: 'ca' });
    for (const value of secrets.flatMap(({ data }) => Object.values(data)))
      expect(stdout).not.toContain(value.slice(-40));
  });

  test('a Secret is unused only if there is no sign of a reader', async () => {
    const plain = ['idle', 'nightly', 'pulled', 'by-name', 'in-flag', 'injected', 'left-over', 'basic', 'in-value'];
    const owner = (await admin.create(object('ConfigMap', 'default/operator'))).metadata;
    const flagged = {
      containers: [{ name: 'main', image: 'stand-in', args: ['--tls-secret', 'in-flag', '--login=usage/in-value'] }],
    };
    await namespaceWith('usage', [
      ...plain.map((name) => secret(`usage/${name}`, PASSWORD)),
      secret('usage/marked', PASSWORD, {}, { labels: { 'argocd.argoproj.io/secret-type': 'repository' } }),
      workload('Deployment', 'usage/idle', mounting('idle'), { replicas: 0 }),
      workload('CronJob', 'usage/nightly', reading('nightly', 'password')),
      workload('Deployment', 'usage/flagged', flagged),
      object(
        'Ingress',
        'usage/front',
        { spec: { rules: [{ host: 'shop.example' }] } },
        { annotations: { 'nginx.ingress.kubernetes.io/auth-secret': 'basic' } },
      ),
      workload('Pod', 'usage/bare', mounting('injected')),
      object('ServiceAccount', 'usage/app', {
        imagePullSecrets: [{ name: 'pulled' }],
        secrets: [{ name: 'forgotten' }],
      }),
      object('ServiceAccount', 'usage/pipeline'),
      binding('usage/pipeline', 'edit', 'usage/pipeline', 'ClusterRole'),
    ]);
    await namespaceWith('operated', [secret('operated/looked-up', PASSWORD)]);
    await namespaceWith('controller', [
      secret('controller/its-own', PASSWORD),
      workload('Deployment', 'controller/it'),
    ]);
    await admin.create(
      secret('default/owned', PASSWORD, {}, { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', ...owner }] }),
    );
    await stage.grant('usage/app', 'usage', [{ ...rule('', 'secrets', 'get'), resourceNames: ['by-name'] }]);
    await stage.grant('operated/default', 'operated', [rule('', 'secrets', 'list')]);
    await stage.grant('controller/default', undefined, [rule('', 'secrets', 'get list watch')]);
    for (const name of ['forgotten', 'presented']) await stage.tokenSecret('usage', name, 'app');
    const token = await eventually(async () => (await admin.get('Secret', 'usage', 'presented')).data?.token);
    await plane.as(Buffer.from(token, 'base64').toString()).call('GET', '/version');

    const tracks = plane.minor >= 27;
    expect(byName(await local({}), ({ usage, doubt }) => doubt ?? usage)).toMatchObject({
      ...{ idle: 'used', nightly: 'used', pulled: 'used', 'by-name': 'used', injected: 'used', 'left-over': 'unused' },
      ...{ 'in-flag': 'mentioned', marked: 'marked', owned: 'owned', 'looked-up': 'api-readers' },
      ...{ basic: 'mentioned', 'in-value': 'mentioned' },
      ...{ 'its-own': 'beside-controller', presented: tracks ? 'used' : 'untracked' },
    });
    const unused = await local({ namespace: 'usage', unused: true });
    expect(namesIn(unused)).toEqual(tracks ? ['forgotten', 'left-over'] : ['left-over']);
    expect(unused.notes).toEqual(
      ['unsure', 'controller/default', 'nats.io', 'another namespace'].map((each) => expect.stringContaining(each)),
    );
  });

  test('a Secret is stale only in pods that were given a key before that key changed', async () => {
    const names = ['variable', 'all-keys', 'sub-path', 'file', 'other-key', 'relabelled', 'restarted'];
    await namespaceWith(
      'stale',
      names.map((name) => secret(`stale/${name}`, { ...PASSWORD, user: 'shop' })),
    );
    const container = (fields) => ({ containers: [{ name: 'main', image: 'stand-in', ...fields }] });
    const mount = (name, more) => ({
      ...mounting(name),
      ...container({ volumeMounts: [{ name: 'it', mountPath: '/it', ...more }] }),
    });
    const specs = {
      'all-keys': container({ envFrom: [{ secretRef: { name: 'all-keys' } }] }),
      'sub-path': mount('sub-path', { subPath: 'password' }),
      file: mount('file'),
      'other-key': reading('other-key', 'user'),
    };
    for (const name of names)
      await runningPod(
        admin,
        `stale/${name}`,
        specs[name] ?? reading(name, 'password'),
        name === 'restarted' ? 600 : 0,
      );
    // The API server records times in whole seconds.
    await sleep(1050);
    for (const name of names) {
      const change =
        name === 'relabelled' ? { metadata: { labels: { new: 'yes' } } } : { data: { password: base64('new') } };
      const path = `/api/v1/namespaces/stale/secrets/${name}?fieldManager=rotator`;
      await admin.call('PATCH', path, change, 'application/merge-patch+json');
    }
    const stale = await local({ namespace: 'stale', stale: true });
    expect(namesIn(stale)).toEqual(['all-keys', 'sub-path', 'variable']);
    expect(stale.items[2].staleIn).toMatchObject([{ kind: 'Pod', name: 'variable', pods: 1, isSure: true }]);
  });

  test("with a tenant's rights it lists their namespace, and says what it could not read", async () => {
    await namespaceWith('tenant', [secret('tenant/spare', PASSWORD), object('ServiceAccount', 'tenant/person')]);
    const token = await admin.token('tenant', 'person');
    const options = {
      kubeconfig: writeKubeconfig(join(scratchFolder(), 'config'), { ...plane, token }),
      namespace: 'tenant',
    };
    await expect(local(options)).rejects.toThrow('No Secret could be read in tenant');
    await stage.grant('tenant/person', 'tenant', [rule('', 'secrets', 'list')]);
    expect((await eventually(() => local(options))).items).toMatchObject([{ usage: 'unsure', doubt: 'unread' }]);
    await admin.create(binding('tenant/person', 'edit', 'tenant/person', 'ClusterRole'));
    await eventually(async () => namesIn(await local({ ...options, unused: true })).includes('spare'));
    expect((await local(options)).unread).toEqual([expect.stringMatching(/may not list these kinds: .*RoleBinding/)]);
  });

  test('bad input names its cause, and exits with 2', async () => {
    await stage.namespace('payments');
    const { code, stderr } = await cli(['credentials', '--kubeconfig', plane.kubeconfig, '-n', 'paymnets']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('Did you mean payments?')]);
    await expect(local({ team: 'shop' })).rejects.toThrow('--team needs --fleet');
    await expect(local({ fleet: true })).rejects.toThrow('takes no --kubeconfig');
  });
});

describe.each(['registerDirect', 'registerAgent'])('in the fleet, with %s', (how) => {
  const [own, other] = ['shop', 'bank'].map((team) => `${team}-${how.slice('register'.length).toLowerCase()}`);
  let shop, proxy, token;
  const fleet = (query = '', as = undefined) => shop.call('GET', `/v1/credentials?limit=200&${query}`, undefined, as);
  async function scanNow(body = { cluster: 'lab' }) {
    await shop.call('POST', '/v1/scans', body);
    await shop.settle();
    await shop.settle(MINUTE);
  }

  beforeAll(async () => {
    const [soon, later] = [await certificate({ host: 'a', until: 20 }), await certificate({ host: 'b', until: 25 })];
    await namespaceWith(own, [secret(`${own}/site`, { 'tls.crt': soon.cert }), secret(`${own}/shared`, PASSWORD)]);
    await namespaceWith(other, [secret(`${other}/vault`, { 'tls.crt': later.cert })]);
    await stage.grant(`${other}/teller`, own, [{ ...rule('', 'secrets', 'get'), resourceNames: ['shared'] }]);
    [shop, proxy] = [workshop(), await startFaultProxy(plane)];
    await shop[how](proxy);
    await shop.policy({ teams: [own, other].map((name) => ({ name, namespaces: [name] })) });
    await shop.settle();
    ({ token } = await shop.call('POST', '/v1/tokens', { name: 'team', scopes: ['approve'], team: own }));
  });

  test('a cluster is said to be unscanned, and after a scan has what the cluster itself lists', async () => {
    expect(await fleet()).toEqual({ items: [], unread: ['In lab: No scan has listed the credentials yet.'] });
    await scanNow({});
    const [stored, live] = [await fleet(), await local({})];
    const facts = ({ items }) =>
      items.map(({ namespace, name, key, expiresAt, usage }) => [namespace, name, key, expiresAt, usage].join()).sort();
    expect([facts(stored), stored.unread]).toEqual([facts(live), []]);
    const { stdout } = await shop.cli('credentials', '--fleet', '--team', own, '--expires-within', '30d');
    expect(stdout).toMatch(new RegExp(`^CLUSTER.*\nlab +${own} +${own} +site +tls.crt .*in 20d.*\n$`));
  });

  test('a team sees only its own credentials, counts, timeline and users, and no gap names another namespace', async () => {
    proxy.intercept = ({ path }) => /\/ingresses$/.test(path) && !path.includes(other) && { status: 403 };
    await scanNow();
    proxy.intercept = () => undefined;
    const [seen, summary] = [
      await fleet('', token),
      await shop.call('GET', '/v1/credentials/summary', undefined, token),
    ];
    expect(seen.items).toMatchObject([
      { name: 'site', team: own },
      { name: 'shared', usage: 'used', users: [], moreUsers: 1 },
    ]);
    expect(summary).toMatchObject({ total: 2, expiring: 1, teams: [{ team: own }], timeline: [{ count: 1 }] });
    expect(seen.unread).toEqual([expect.stringContaining('could not read every Ingress')]);
    expect(JSON.stringify([seen, summary, await fleet('cluster=lab', token)])).not.toMatch(/bank|teller|vault/);
    expect((await fleet(`namespace=${other}`, token)).items).toEqual([]);
    await expect(fleet(`team=${other}`, token)).rejects.toThrow('You are in no team');
    expect((await fleet(`team=${own}`)).items[1].users).toMatchObject([{ namespace: other, name: 'teller' }]);
    expect((await shop.request('POST', '/v1/scans', { cluster: 'lab' }, token)).status).toBe(202);
  });

  test('a scan sends and writes only what has changed', async () => {
    await scanNow();
    const { store } = shop.ports;
    const [written, sent] = [[], []];
    const put = (write, version, effects = []) => {
      written.push(write, ...effects.map((effect) => effect.put ?? effect.remove ?? effect.count));
      return store.put(write, version, effects);
    };
    shop.ports.store = { ...store, put };
    const agent = shop.agents.get('lab') ?? {};
    agent.beforeSending = ({ result }) => result?.credentials && sent.push(partsIn(result.credentials));
    await scanNow();
    expect(written.filter(({ collection }) => /^(?:inventories|credential)/.test(collection))).toEqual([]);
    await admin.delete('Secret', own, 'site');
    await scanNow();
    shop.ports.store = store;
    expect(written.filter(({ collection }) => collection === 'credentials')).toHaveLength(1);
    expect(sent.map(({ length }) => length)).toEqual(how === 'registerAgent' ? [0, 1] : []);
    expect(namesIn(await fleet('', token))).toEqual(['shared']);
  });

  test('a scan that fails, or an agent that is too old to list them, is said', async () => {
    const agent = shop.agents.get('lab');
    // An agent of the last release passes over what is beside a question.
    if (agent) agent.afterReply = (_, { tasks = [] }) => tasks.map((task) => delete task.knownCredentials);
    else proxy.intercept = ({ path }) => path.endsWith('/daemonsets') && { status: 500 };
    await scanNow();
    const { items, unread } = await fleet('', token);
    expect([items.length, unread]).toEqual([1, [expect.stringContaining(agent ? 'agent is too old' : 'scan failed')]]);
    if (agent) expect((await shop.call('GET', '/v1/clusters/lab')).scan.state).not.toBe('failing');
    proxy.intercept = () => undefined;
  });

  test('removing the cluster removes its credentials', async () => {
    await shop.call('DELETE', '/v1/clusters/lab');
    expect(await fleet()).toEqual({ items: [], unread: [] });
    for (const collection of ['credentials', 'credential-index', 'inventories'])
      expect((await shop.ports.store.list(collection, { limit: 1 })).items).toEqual([]);
  });
});
