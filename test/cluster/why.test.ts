import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { usedBy, why } from '../../cli/why/ask';
import { describeUsedBy, describeWhy } from '../../cli/why/describe';
import { certificate } from '../lab/certificates';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cli } from '../lab/fleetmend';
import { createCustom, custom, gateway } from '../lab/graph';
import { base64, decoded } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { application, binding, mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, mustRun, scratchFolder } from '../lab/processes';
import { denial, rule, stageOn, TLS } from '../lab/stage';
import { tool } from '../lab/tools';

const VALUE = 'Zq8xV2mPk7Lw4RtY9bNc';
const NO_LOGS = { 'fleetmend.io/logs': 'false' };
const WORKLOAD_CONTROLLERS = 'deployment,replicaset,job,serviceaccount,serviceaccount-token,clusterrole-aggregation';
let plane, admin, stage, node, proxy;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: WORKLOAD_CONTROLLERS });
  [admin, stage] = [plane.admin, stageOn(plane)];
  [node, proxy] = await Promise.all([startLogNode(plane), startFaultProxy(plane)]);
});
afterAll(cleanUp);

/** A fresh namespace, and short ways to fill it and to ask about it. */
async function scene(labels) {
  const namespace = await stage.namespace(undefined, labels);
  await eventually(() => admin.get('ServiceAccount', namespace, 'default'));
  const create = async (...objects) => {
    for (const each of objects) await admin.create({ ...each, metadata: { ...each.metadata, namespace } });
  };
  const podsOf = (name) => admin.list('Pod', namespace, `labelSelector=app=${name}`);
  return {
    namespace,
    create,
    why: (object, more) => why({ object, namespace, kubeconfig: proxy.kubeconfig, ...more }),
    usedBy: (object, more) => usedBy({ object, namespace, kubeconfig: proxy.kubeconfig, ...more }),
    /** Makes a workload under its real controller, and starts its one pod. */
    async run(name, pod = {}, kind = 'Deployment') {
      await create(workload(kind, name, { nodeName: node.name, ...pod }));
      const { metadata } = await eventually(async () => (await podsOf(name))[0]);
      return { name: metadata.name, ...(await node.start(namespace, metadata.name)) };
    },
    /** Someone who has one of Kubernetes' own roles in this namespace, and nothing else. */
    async tenant(role) {
      const name = `${namespace}-${role}`;
      await stage.account('default', name);
      await create(binding(`${namespace}/${name}`, role, `default/${name}`, 'ClusterRole'));
      const token = await admin.token('default', name);
      await eventually(() => plane.as(token).list('Pod', namespace));
      return { kubeconfig: writeKubeconfig(join(scratchFolder(), 'config'), { ...plane, token }) };
    },
  };
}

const secret = (name, values) => object('Secret', name, { stringData: values });
const waiting = (reason, message) => ({ ready: false, state: { running: null, waiting: { reason, message } } });
const ended = (terminated) => ({ ready: false, state: { running: null, terminated } });
const text = (answer) => describeWhy(answer).join('\n');
const brokenIn = (link) => [
  ...(link.isBroken ? [`${link.kind}/${link.name}`] : []),
  ...link.children.flatMap(brokenIn),
];

/** Runs the command that a cause's fix ends in, and resolves to the folder that it ran in. */
async function runFix({ steps }, variables = {}) {
  const cwd = scratchFolder();
  const env = { PATH: `${dirname(tool('kubectl'))}:${process.env.PATH}`, HOME: cwd, KUBECONFIG: plane.kubeconfig };
  await mustRun('sh', ['-c', steps.at(-1).split('run: ')[1]], { cwd, env: { ...env, ...variables } });
  return cwd;
}
const valueIn = async ({ namespace }, name, key) =>
  decoded((await admin.get('Secret', namespace, name)).data[key] ?? '');

/** A pod that crashes with these last words. */
async function crashWith(pod, line) {
  pod.log(line);
  await pod.report(ended({ exitCode: 1, finishedAt: new Date().toISOString() }));
}

async function missingSecret() {
  const it = await scene();
  await it.create(secret('shop-db', { password: VALUE }));
  const pod = await it.run('api', reading('shop-bd', 'password'));
  await pod.report(waiting('CreateContainerConfigError', 'secret "shop-bd" not found'), { phase: 'Pending' });
  return { it, pod };
}

async function deniedPod(labels) {
  const it = await scene(labels);
  await it.create(object('ServiceAccount', 'api'));
  const pod = await it.run('api', { serviceAccountName: 'api' });
  await crashWith(pod, denial(`${it.namespace}/api`, 'list', 'pods', it));
  return { it, pod };
}

describe('why', () => {
  test('walks from a Deployment to its missing Secret, and exits with 1', async () => {
    const { it, pod } = await missingSecret();
    const { code, stdout } = await cli(['why', 'deploy', 'api', '-n', it.namespace, '--kubeconfig', proxy.kubeconfig]);
    expect(code).toBe(1);
    expect(stdout.split('\n').slice(0, 4)).toEqual([
      `Deployment ${it.namespace}/api: 0 of 1 pod ready`,
      `└─ Pod ${pod.name}: cannot start its container`,
      '   ├─ ServiceAccount default (its account)',
      '   └─ ✗ Secret shop-bd (variable IT, key password): does not exist',
    ]);
    expect(stdout).toMatch(/Fix:\n.*shop-db/);
    expect(stdout).not.toMatch(new RegExp(`approv|policy|${VALUE}`));
    expect(proxy.writes()).toEqual([]);
    for (const each of ['deployments.apps/api', 'Deployment.v1.apps/api', `po/${pod.name}`])
      expect(brokenIn((await it.why(each)).tree)).toEqual(['Secret/shop-bd']);
  });

  test("shows the edit of the account's own Role as a diff", async () => {
    const { it } = await deniedPod();
    await it.create(
      object('Role', 'api', { rules: [rule('', 'services', 'get')] }),
      binding(`${it.namespace}/api`, 'api', `${it.namespace}/api`),
    );
    expect(text(await it.why('deployment/api'))).toMatch(/@@ Role \S+\/api @@\n +rules:\n +\+ {2}- apiGroups:/);
  });

  test("gives an account's missing role as one cause", async () => {
    const { it } = await deniedPod();
    await it.create(binding(`${it.namespace}/api`, 'gone', `${it.namespace}/api`));
    expect((await it.why('sa/api')).causes.map(({ code }) => code)).toEqual(['binding-role-missing']);
  });

  test('the YAML for a denial gives the right, and the old log line then counts for nothing', async () => {
    const { it, pod } = await deniedPod();
    const [cause] = (await it.why('deployment/api')).causes;
    expect(cause).toMatchObject({ code: 'rbac-denied', isConfirmed: true, target: { name: 'api' } });
    expect(brokenIn((await it.why('sa/api')).tree)).toEqual(['ServiceAccount/api']);
    await mustRun(tool('kubectl'), ['apply', '-f', '-', '--kubeconfig', plane.kubeconfig], { input: cause.yaml });
    await eventually(() => stage.allowed(`${it.namespace}/api`, { ...it, verb: 'list', resource: 'pods' }));
    await pod.report({ state: { terminated: null, running: {} } });
    expect(await it.why('deployment/api')).toMatchObject({ verdict: 'healthy', causes: [], unread: [] });
  });

  test('follows a symptom to a malformed value, and gives steps in place of a plan', async () => {
    const it = await scene();
    await it.create(secret('partner', { token: `${VALUE}%s\\n"$x\r\n` }));
    const pod = await it.run('api', reading('partner', 'token'));
    await crashWith(pod, `net/http: invalid header field value for "Authorization" ${VALUE}`);
    const answer = await it.why('deployment/api');
    expect(answer.causes).toMatchObject([{ code: 'secret-value-malformed', target: { name: 'partner' } }]);
    expect(answer.causes[0]).toMatchObject({
      steps: [expect.stringContaining('take the line ending off'), expect.any(String)],
      afterwards: [expect.stringContaining('kubectl rollout restart deployment/api')],
    });
    expect(JSON.stringify(answer)).not.toMatch(new RegExp(`approv|${VALUE}`));
    const old = await valueIn(it, 'partner', 'token');
    const folder = await runFix(answer.causes[0]);
    expect(await valueIn(it, 'partner', 'token')).toBe(old.trimEnd());
    expect(readFileSync(join(folder, 'partner.backup.yaml'), 'utf8')).toContain(base64(old));
  });

  test('the command for a missing Secret makes it, but only once it is given a value', async () => {
    const { it } = await missingSecret();
    const [cause] = (await it.why('deploy/api')).causes;
    await expect(runFix(cause)).rejects.toThrow('NEW_PASSWORD');
    await runFix(cause, { NEW_PASSWORD: VALUE });
    expect(await valueIn(it, 'shop-bd', 'password')).toBe(VALUE);
    await admin.delete('Secret', it.namespace, 'shop-bd');
  });

  test('marks the Secret of a refused token, and its command has a new one signed', async () => {
    const it = await scene();
    await it.create(object('ServiceAccount', 'api'));
    await stage.refusedToken(it.namespace, 'api-token', 'api');
    const containers = reading('api-token', 'token').containers;
    await crashWith(await it.run('api', { containers }), 'Failed to watch *v1.Pod: Unauthorized');
    const { tree, causes } = await it.why('deploy/api');
    expect(brokenIn(tree)).toEqual(['Secret/api-token']);
    await runFix(causes[0]);
    await eventually(async () => plane.as(await valueIn(it, 'api-token', 'token')).call('GET', '/api'));
  });

  test('says which value to check when a sound password is refused', async () => {
    const it = await scene();
    await it.create(secret('db', { password: VALUE }));
    await crashWith(await it.run('api', reading('db', 'password')), 'password authentication failed for user "a"');
    const { verdict, summary, seen } = await it.why('deploy/api');
    expect([verdict, summary]).toEqual(['failing', expect.stringContaining('A password is refused')]);
    expect(seen.at(-1)).toContain('the key password of Secret db');
  });

  test("a working pod that logs another account's denial is healthy", async () => {
    const it = await scene();
    await it.create(object('ServiceAccount', 'other'));
    (await it.run('api')).log(denial(`${it.namespace}/other`, 'delete', 'pods', it));
    const seen = [expect.stringContaining('not the account that the pod runs as')];
    expect(await it.why('deploy/api')).toMatchObject({ verdict: 'healthy', seen });
  });

  test('an Ingress fails if its Service lacks the port', async () => {
    const it = await scene();
    await it.run('api');
    const ingress = (name, port) =>
      object('Ingress', name, { spec: { defaultBackend: { service: { name: 'api', port } } } });
    await it.create(
      object('Service', 'api', { spec: { selector: { app: 'api' }, ports: [{ name: 'web', port: 80 }] } }),
      ingress('right', { name: 'web' }),
      ingress('wrong', { number: 81 }),
    );
    expect((await it.why('ing/right')).verdict).toBe('healthy');
    expect((await it.why('ing/wrong')).seen).toEqual(['Its backend, Service api, has no port 81.']);
  });

  test('says what it saw when the cause is no credential, and never quotes the log', async () => {
    const it = await scene();
    await it.create(secret('db', { password: VALUE }));
    const [hungry, buggy] = [await it.run('hungry', reading('db', 'password')), await it.run('buggy')];
    await hungry.report(ended({ exitCode: 137, reason: 'OOMKilled' }));
    await crashWith(buggy, `secret "${VALUE.toLowerCase()}" not found\npanic: ${VALUE}`);
    await it.create(workload('Pod', 'large'));
    const unschedulable = {
      type: 'PodScheduled',
      status: 'False',
      reason: 'Unschedulable',
      message: 'Insufficient cpu',
    };
    await admin.patch('Pod', it.namespace, 'large/status', { status: { conditions: [unschedulable] } });
    const expected = { 'deploy/hungry': 'out of memory', 'deploy/buggy': 'code 1', 'pod/large': 'Insufficient cpu' };
    for (const [object, words] of Object.entries(expected)) {
      const answer = await it.why(object);
      expect(answer).toMatchObject({ verdict: 'failing', causes: [], seen: [expect.stringContaining(words)] });
      expect(JSON.stringify(answer)).not.toMatch(new RegExp(VALUE, 'i'));
    }
  });

  test('a pod that is ready only between its crashes is not called healthy', async () => {
    const it = await scene();
    await (await it.run('api')).crash();
    expect(await it.why('deploy/api')).toMatchObject({
      verdict: 'failing',
      seen: [expect.stringContaining('--previous')],
    });
  });

  test('reads no log where the pod or its namespace forbids that, and says so', async () => {
    const [ofNamespace, ofPod] = [await deniedPod(NO_LOGS), await deniedPod()];
    await admin.patch('Pod', ofPod.it.namespace, ofPod.pod.name, { metadata: { labels: NO_LOGS } });
    for (const { it, pod } of [ofNamespace, ofPod]) {
      const unread = [expect.stringContaining('fleetmend.io/logs=false')];
      expect(await it.why('deployment/api')).toMatchObject({ verdict: 'failing', unread });
      expect(pod.reads).toEqual([]);
    }
  });

  test("finds a workload's missing account when it has no pod, and a CronJob's before its first run", async () => {
    const it = await scene();
    await it.create(workload('Deployment', 'api', { serviceAccountName: 'gone' }));
    await it.create(workload('CronJob', 'nightly', { serviceAccountName: 'gone' }));
    await it.create(object('Service', 'api', { spec: { selector: { app: 'api' }, ports: [{ port: 80 }] } }));
    for (const object of ['deploy/api', 'cj/nightly', 'svc/api']) {
      const answer = await it.why(object);
      expect(answer.causes).toMatchObject([{ code: 'serviceaccount-missing' }]);
      expect(text(answer)).not.toMatch(/approv|reject/);
    }
  });

  test('explains a Job that failed yesterday, and says how to run it again', async () => {
    const it = await scene();
    const pod = await it.run('import', {}, 'Job');
    await admin.patch('Job', it.namespace, 'import', { spec: { backoffLimit: 0 } });
    const finishedAt = new Date(Date.now() - 86_400_000).toISOString();
    const message = denial(`${it.namespace}/default`, 'get', 'configmaps', it);
    await pod.report(ended({ exitCode: 1, finishedAt, message }), { phase: 'Failed' });
    const [cause] = (await it.why('job/import')).causes;
    expect(cause.evidence[0]).toContain('termination message');
    expect(cause.afterwards[0]).toContain('kubectl patch job import');
  });

  test('checks the certificate of an Ingress or a Gateway, and walks on to the pods behind an Ingress', async () => {
    const { it } = await missingSecret();
    const { cert, key } = await certificate({ host: 'shop.example', from: -90, until: -1 });
    const defaultBackend = { service: { name: 'api', port: { number: 80 } } };
    await it.create(
      object('Secret', 'front', { type: TLS, data: { 'tls.crt': base64(cert), 'tls.key': base64(key) } }),
      object('Service', 'api', { spec: { selector: { app: 'api' }, ports: [{ port: 80 }] } }),
      object('Ingress', 'front', { spec: { defaultBackend, tls: [{ secretName: 'front' }] } }),
    );
    expect(brokenIn((await it.why('ing/front')).tree).sort()).toEqual(['Secret/front', 'Secret/shop-bd']);
    await createCustom(admin, gateway(`${it.namespace}/edge`, 'front'));
    expect((await it.why('gateway/edge')).causes).toMatchObject([{ code: 'certificate-expired' }]);
  });

  test('lists nothing across all namespaces without a selector', async () => {
    const [{ it: missing }, { it: denied }] = [await missingSecret(), await deniedPod()];
    proxy.requests.length = 0;
    await Promise.all([missing.why('deploy/api'), denied.why('deploy/api')]);
    const wide = proxy.requests.filter(
      ({ path, query }) => !path.includes('/namespaces/') && !query.has('fieldSelector'),
    );
    const resources = wide.map(({ path }) => path.split('/').at(-1));
    expect(resources).toContain('clusterrolebindings');
    expect(resources.filter((each) => /^(?:pods|secrets|events|roles|rolebindings|deployments)$/.test(each))).toEqual(
      [],
    );
  });
});

describe('why --can', () => {
  test('names the binding that gives a right, and the one that was meant to', async () => {
    const it = await scene();
    await it.create(
      object('ServiceAccount', 'api'),
      object('Role', 'reader', {
        rules: [rule('', 'pods/log', 'get'), { ...rule('', 'secrets', 'get'), resourceNames: ['db'] }],
      }),
      object('Role', 'scaler', { rules: [rule('apps', 'deployments', 'patch')] }),
      binding(`${it.namespace}/reads`, 'reader', `${it.namespace}/api`),
      binding(`${it.namespace}/scales`, 'scaler', 'staging/api'),
      workload('Deployment', 'api', { serviceAccountName: 'api' }),
    );
    const allowed = await it.why('deploy/api', { can: 'get po/log' });
    expect(allowed).toMatchObject({ verdict: 'healthy', isAllowed: true, summary: expect.stringContaining('/reads') });
    expect(text(await it.why('sa/api', { can: 'get secrets' }))).toContain('Role reader: allows it only for db');
    const everything = await it.why('sa/api', { can: '* *' });
    expect(everything).toMatchObject({ isAllowed: false, summary: expect.stringContaining('may not do everything') });
    const denied = await it.why('sa/api', { can: 'patch deploy' });
    expect(denied).toMatchObject({ isAllowed: false, causes: [{ code: 'binding-subject-missing' }] });
    expect(text(await it.why('sa/api', { can: 'get pods/log', allNamespaces: true }))).toContain(
      `Role reader: allows it only in ${it.namespace}`,
    );
  });
});

describe("with a tenant's rights", () => {
  test('"edit" and "admin" confirm a denial, and claim nothing about roles that they cannot see', async () => {
    const { it } = await deniedPod();
    await it.create(binding(`${it.namespace}/asks`, 'system:basic-user', `${it.namespace}/api`, 'ClusterRole'));
    for (const role of ['edit', 'admin']) {
      const tenant = await it.tenant(role);
      const answer = await it.why('deploy/api', tenant);
      expect(answer.causes).toMatchObject([{ code: 'rbac-denied', isConfirmed: true }]);
      expect(answer.unread.join()).toContain('ClusterRoleBinding');
      expect(await it.why('sa/api', { ...tenant, can: 'list pods' })).toMatchObject({ isAllowed: false });
    }
  });

  test('"view" gets the likely cause, and is told what it could not read', async () => {
    const { it } = await missingSecret();
    const tenant = await it.tenant('view');
    const answer = await it.why('deploy/api', tenant);
    expect(answer.causes).toMatchObject([{ code: 'secret-missing', isConfirmed: false }]);
    expect(answer.unread).toEqual([`You may not read these kinds in ${it.namespace}: Secret.`]);
    await it.run('web', reading('shop-db', 'password'));
    expect(await it.why('deploy/web', tenant)).toMatchObject({ verdict: 'unsure' });
    await expect(it.why('deploy/web', { ...tenant, can: 'list pods' })).rejects.toThrow('You may not ask');
    await expect(it.why('deploy/web', { ...tenant, namespace: 'default' })).rejects.toThrow('choose that with -n');
    const { users, unread } = await it.usedBy('secret/shop-db', tenant);
    expect(users).toMatchObject([{ kind: 'Deployment', name: 'web' }]);
    expect(unread.join()).toContain('RoleBinding');
  });
});

describe('used-by', () => {
  const named = ({ users }) => users.map(({ kind, name }) => `${kind}/${name}`);

  test('folds pods into workloads, names those to restart, and finds readers through the API', async () => {
    const it = await scene();
    const rules = [{ ...rule('', 'secrets', 'get'), resourceNames: ['db'] }];
    await it.create(
      secret('db', { password: VALUE, user: 'shop' }),
      object('Role', 'db', { rules }),
      object('Role', 'other', { rules: [{ ...rules[0], resourceNames: ['other'] }] }),
      binding(`${it.namespace}/db`, 'db', `${it.namespace}/backup`),
      binding(`${it.namespace}/other`, 'other', `${it.namespace}/stranger`),
    );
    const api = await it.run('api', reading('db', 'password'));
    await it.run('files', mounting('db'));
    const answer = await it.usedBy('secrets/db');
    expect(answer.users.map(({ name, podsToRestart, reach }) => [name, podsToRestart, reach])).toEqual([
      ['api', [api.name], undefined],
      ['files', undefined, undefined],
      ['backup', undefined, 'name'],
    ]);
    expect(answer.unread).toEqual([]);
    expect(describeUsedBy(answer).join('\n')).toContain(`Deployment ${it.namespace}/api: ${api.name}`);
    expect(named(await it.usedBy('secret/db', { key: 'user' }))).toEqual(['Deployment/files', 'ServiceAccount/backup']);
    await expect(it.usedBy('secret/db', { key: 'pasword' })).rejects.toThrow('Did you mean password?');
  });

  test('follows a role or a binding to the workloads that run with it', async () => {
    const it = await scene();
    await it.create(...application(it.namespace, 'shop'));
    const [bound, account, server] = ['RoleBinding/shop-reads', 'ServiceAccount/shop-runner', 'Deployment/shop-server'];
    expect(named(await it.usedBy('role/shop-reader'))).toEqual([bound, account, server]);
    expect(named(await it.usedBy('rolebinding/shop-reads'))).toEqual([account, server]);
    expect(named(await it.usedBy('sa/shop-runner'))).toEqual([server, bound]);
    expect(named(await it.usedBy('clusterrole/system:aggregate-to-view'))).toEqual(['ClusterRole/view']);
  });

  test("both commands know the user's own kinds", async () => {
    const it = await scene();
    await createCustom(admin, custom('db.example.com/v1', 'Database', `${it.namespace}/orders`, { login: 'absent' }));
    const kinds = join(scratchFolder(), 'kinds.yaml');
    const row = { kind: 'Database', group: 'db.example.com', references: [{ field: 'spec.login' }] };
    writeFileSync(kinds, JSON.stringify({ kinds: [row] }));
    expect(await it.usedBy('secret/absent', { kinds })).toMatchObject({ exists: false, users: [{ name: 'orders' }] });
    expect(brokenIn((await it.why('database/orders', { kinds })).tree)).toEqual(['Secret/absent']);
  });
});

test('bad input gets the nearest right word, and exits with 2', async () => {
  const { it } = await missingSecret();
  const mistakes = [
    [() => it.why('api'), 'KIND/NAME'],
    [() => it.why('deploymnet/api'), 'Did you mean deployment?'],
    [() => it.why('deploy/apii'), 'Did you mean api?'],
    [() => it.why('deploy/api', { namespace: 'default' }), 'Choose the namespace with -n.'],
    [() => it.why('deploy/api', { namespace: 'defualt' }), 'Did you mean default?'],
    [() => it.why(`ns/${it.namespace}`), 'fleetmend scan'],
    [() => it.why('secret/shop-db'), 'fleetmend used-by secret/shop-db'],
    [() => it.why('deploy/api', { can: 'lsit pods' }), 'Did you mean list?'],
    [() => it.why('deploy/api', { can: 'list secrts' }), 'Did you mean secrets?'],
    [() => it.why('deploy/api', { can: 'get pods/logs' }), 'Did you mean log?'],
    [() => it.why('deploy/api', { can: '' }), 'VERB RESOURCE'],
    [() => it.usedBy('secret/shop-dbb'), 'Did you mean shop-db?'],
    [() => it.usedBy('deploy/api'), 'fleetmend why deploy/api'],
  ];
  for (const [ask, words] of mistakes) await expect(ask()).rejects.toThrow(words);
  expect(await cli(['used-by', 'secret/none', '--kubeconfig', plane.kubeconfig])).toMatchObject({
    code: 2,
    stdout: '',
  });
});
