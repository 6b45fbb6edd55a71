import { CLUSTER_OPERATORS, startControlPlane } from '../lab/control-plane';
import { base64, decoded } from '../lab/kube-api';
import { cleanUp, eventually } from '../lab/processes';
import { PULL, PULL_DATA, stageOn, TLS, TOKEN, tlsData, typeError, typeErrorIn, WANTS_TOKEN } from '../lab/stage';
import { AUTO, workshopOn } from '../lab/workshop';

const DAY = 86_400_000;
let plane, admin, stage, namespace, here, tls;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
});
beforeEach(async () => {
  namespace = await stage.namespace();
  here = { namespace };
});
afterAll(cleanUp);

const secret = (name = 'cert') => admin.get('Secret', namespace, name);
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
const advising = (words) => ({
  state: 'needs-human',
  runs: [],
  description: { advice: expect.stringContaining(words) },
});

describe('secret-type', () => {
  test("the owner's next server-side apply does not conflict", async () => {
    const owner = await admin.create({ kind: 'ConfigMap', metadata: { namespace, name: 'owner' } });
    const manifest = { kind: 'Secret', metadata: { namespace, name: 'cert', ...ownedBy(owner) }, data: tls };
    await admin.apply(manifest, 'operator');
    const origin = { namespace, kind: 'Deployment', name: 'operator' };
    expect((await (await workshopOn(plane)).handle(typeErrorIn(namespace, 'cert'), origin)).state).toBe('repaired');
    expect((await secret()).metadata).toMatchObject({ ...ownedBy(owner), managedFields: [{ manager: 'operator' }] });
    await admin.apply({ ...manifest, type: TLS, data: await tlsData() }, 'operator');
  });

  test('a Secret of 1 MiB with large annotations survives, and its backups expire after a week', async () => {
    const used = Object.values(tls).reduce((sum, value) => sum + Buffer.from(value, 'base64').length, 0);
    const data = { ...tls, filler: Buffer.alloc(2 ** 20 - used, 0xfe).toString('base64') };
    await stage.secret(namespace, 'cert', data, { annotations: { large: 'x'.repeat(200_000) } });
    const shop = await workshopOn(plane);
    expect((await shop.handle(typeErrorIn(namespace, 'cert'), here)).state).toBe('repaired');
    expect((await secret()).data).toEqual(data);
    await shop.settle(6 * DAY);
    expect(await stage.secretNames(namespace)).toHaveLength(3);
    await shop.settle(2 * DAY);
    expect(await stage.secretNames(namespace)).toEqual(['cert']);
    expect((await shop.decide('undo', await shop.only())).state).toBe('undone');
  });

  test('undo keeps a key that the owner has rotated since', async () => {
    await stage.secret(namespace, 'cert', tls);
    const shop = await workshopOn(plane);
    const repaired = await shop.handle(typeErrorIn(namespace, 'cert'), here);
    const data = await tlsData();
    await admin.update({ ...(await secret()), data });
    await shop.decide('undo', repaired);
    expect(await secret()).toMatchObject({ type: 'Opaque', data });
  });

  test.each([
    ['a custom type', {}, { type: 'SecretTypeTLS' }, 'Only a change from Opaque'],
    ['immutable', {}, { immutable: true }, 'immutable'],
    ['rubbish for PEM', {}, { data: { 'tls.crt': base64('x'), 'tls.key': base64('y') } }, 'does not parse'],
    ['owned by Helm', { labels: { 'app.kubernetes.io/managed-by': 'Helm' } }, {}, 'deployer of the Helm chart'],
    [
      'owned by Argo CD',
      { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:/Secret:a/b' } },
      {},
      'Argo CD application shop',
    ],
    ['owned by Flux', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } }, {}, 'Flux Kustomization apps'],
  ])('a Secret that is %s needs approval', async (_, metadata, rest, reason) => {
    const before = await stage.secret(namespace, 'cert', tls, metadata, rest);
    const shop = await workshopOn(plane);
    const asked = await shop.handle(typeErrorIn(namespace, 'cert'), here);
    expect(asked).toMatchObject({ state: 'awaiting-approval', reason: expect.stringContaining(reason) });
    await shop.decide('approve', asked);
    expect(await secret()).toMatchObject({ ...rest, metadata, data: before.data, type: TLS });
  });

  test.each([
    [TLS, () => tls],
    [PULL, () => PULL_DATA],
  ])('a client that wants Opaque over a good %s Secret is told that it is probably wrong', async (type, data) => {
    await stage.secret(namespace, 'cert', data(), {}, { type });
    const shop = await workshopOn(plane, AUTO);
    const told = await shop.handle(typeErrorIn(namespace, 'cert', 'Opaque'), here);
    expect(told).toMatchObject(advising('The client is probably wrong'));
    expect([told.plan, told.description.fix.manifests[0].type]).toEqual([undefined, type]);
  });

  test.each([
    ['lacks the keys', () => stage.secret(namespace, 'cert', { other: base64('x') }), TLS, 'needs the keys'],
    [
      'has a finalizer',
      () => stage.secret(namespace, 'cert', tls, { finalizers: ['lab.example/keep'] }),
      TLS,
      'finalizers',
    ],
    ['would become a token', () => stage.secret(namespace, 'cert', tls), TOKEN, 'never turned into'],
    [
      'has a dependent',
      async () =>
        admin.create({
          kind: 'ConfigMap',
          metadata: { namespace, name: 'child', ...ownedBy(await stage.secret(namespace, 'cert', tls)) },
        }),
      TLS,
      'ConfigMap child',
    ],
    [
      'is near its quota',
      () => stage.secret(namespace, 'cert', tls).then(() => stage.quota(namespace, 3)),
      TLS,
      'quota',
    ],
  ])('a Secret that %s is left alone whatever policy says', async (_, prepare, type, advice) => {
    await prepare();
    const before = await secret();
    expect(await (await workshopOn(plane, AUTO)).handle(typeErrorIn(namespace, 'cert', type), here)).toMatchObject(
      advising(advice),
    );
    expect(await secret()).toEqual(before);
  });

  test('two writers that disagree are not served in turn', async () => {
    await stage.secret(namespace, 'cert', tls);
    const shop = await workshopOn(plane, AUTO);
    expect(
      await shop.handle(
        `${typeErrorIn(namespace, 'cert')}\n${typeErrorIn(namespace, 'cert', 'example.com/other')}`,
        here,
      ),
    ).toMatchObject(advising('disagree'));
  });

  test('text with no namespace needs a unique match, and an approval', async () => {
    const origin = { source: 'status', kind: CLUSTER_OPERATORS.spec.names.kind, name: 'api' };
    await stage.secret(namespace, 'unique', tls);
    const shop = await workshopOn(plane, AUTO);
    expect(await shop.handle(typeError('unique'), origin)).toMatchObject({
      state: 'awaiting-approval',
      target: { namespace },
      count: 1,
    });

    for (const each of [namespace, await stage.namespace()]) await stage.secret(each, 'twin', tls);
    const other = await workshopOn(plane, AUTO);
    await other.handle(typeError('twin'), origin);
    await other.settle(61_000);
    expect(await other.only()).toMatchObject(advising('there is one that fits it in'));
  });
});

describe('token', () => {
  const noToken = 'serviceaccount app does not have a token';
  const links = async () => (await admin.get('ServiceAccount', namespace, 'app')).secrets?.map(({ name }) => name);

  test('the link goes first and keeps the others, and a dropped link is made again to the same Secret', async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN, { secrets: [{ name: 'a' }, { name: 'b' }] });
    const shop = await workshopOn(plane);
    await shop.handle(noToken, here);
    expect(await links()).toEqual(['app-fleetmend-token', 'a', 'b']);

    await admin.patch('ServiceAccount', namespace, 'app', { secrets: [{ name: 'a' }] });
    const relinked = await shop.handle(noToken, here);
    expect(relinked.plan.steps.map(({ op }) => op)).toEqual(['linkToken']);
    expect(await links()).toEqual(['app-fleetmend-token', 'a']);

    await shop.decide('undo', relinked);
    expect([await links(), await stage.secretNames(namespace)]).toEqual([['a'], []]);
  });

  test('a token that is linked second is moved first, and moved back by undo', async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN, { secrets: [{ name: 'a' }, { name: 'own' }] });
    await stage.tokenSecret(namespace, 'own', 'app');
    await eventually(async () => (await secret('own')).data);
    const shop = await workshopOn(plane);
    const repaired = await shop.handle(noToken, here);
    expect(await links()).toEqual(['own', 'a']);
    await shop.decide('undo', repaired);
    expect([await links(), await stage.secretNames(namespace)]).toEqual([['a', 'own'], ['own']]);
  });

  test("someone else's token is never listed, and the plan says what Kubernetes does to one that is", async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN);
    await stage.tokenSecret(namespace, 'hand-made', 'app');
    await eventually(async () => (await secret('hand-made')).data);
    const { description } = await (await workshopOn(plane)).handle(noToken, here);
    expect(await links()).toEqual(['app-fleetmend-token']);
    expect(description.risks.join()).toMatch(/unused for a year.*invalidate it/);
  });

  test('an invalidated token is a fault only once something tries to use it', async () => {
    await stage.account(namespace, 'app', {}, { secrets: [{ name: 'old' }] });
    await stage.tokenSecret(namespace, 'old', 'app');
    await eventually(async () => (await secret('old')).data);
    const labels = {
      'kubernetes.io/legacy-token-invalid-since': '2021-01-01',
      'kubernetes.io/legacy-token-last-used': '2020-01-01',
    };
    await admin.patch('Secret', namespace, 'old', { metadata: { labels } });
    const shop = await workshopOn(plane);
    const fact = { kind: 'token-missing', name: 'app', namespace, secret: 'old', cause: 'invalidated' };
    expect(await shop.handle(fact, here)).toMatchObject({ state: 'resolved', notified: false });

    // The API server notes a refused use only from 1.29.
    if (plane.minor >= 29)
      await expect(plane.as(decoded((await secret('old')).data.token)).call('GET', '/api')).rejects.toThrow();
    else
      await admin.patch('Secret', namespace, 'old', {
        metadata: { labels: { 'kubernetes.io/legacy-token-last-used': '2022-01-01' } },
      });
    expect((await shop.handle(fact, here)).state).toBe('awaiting-approval');
  });

  test('an invalidated token is superseded, and a deleted one comes back under its name', async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN, { secrets: [{ name: 'old' }] });
    await stage.tokenSecret(namespace, 'old', 'app');
    await eventually(async () => (await secret('old')).data);
    await admin.patch('Secret', namespace, 'old', {
      metadata: { labels: { 'kubernetes.io/legacy-token-invalid-since': '2030-01-01' } },
    });
    const shop = await workshopOn(plane);
    await shop.handle({ kind: 'token-missing', name: 'app', secret: 'old', cause: 'invalidated' }, here);
    expect(await links()).toEqual(['app-fleetmend-token', 'old']);

    await admin.delete('Secret', namespace, 'app-fleetmend-token');
    await eventually(async () => (await links()).length === 1);
    await shop.handle({ kind: 'token-missing', name: 'app', secret: 'theirs', cause: 'deleted' }, here);
    expect(await links()).toEqual(['theirs', 'old']);
  });

  test('with no token controller, an empty Secret is never linked, and gets a diagnosis', async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN);
    process.kill(plane.manager.pid, 'SIGSTOP');
    try {
      expect(await (await workshopOn(plane)).handle(noToken, here)).toMatchObject({
        state: 'failed',
        reason: expect.stringContaining('kube-controller-manager'),
      });
      expect(await links()).toBeUndefined();
      await stage.tokenSecret(namespace, 'empty', 'app');
      expect(await (await workshopOn(plane)).handle(noToken, here)).toMatchObject(advising('would stay empty too'));
    } finally {
      process.kill(plane.manager.pid, 'SIGCONT');
    }
    await eventually(async () => (await stage.secretNames(namespace)).join() === 'empty');
  });

  test('a client that wants a fixed name gets it', async () => {
    await stage.account(namespace, 'app', WANTS_TOKEN);
    await (await workshopOn(plane)).handle('secrets "app.service-account-token" not found', here);
    expect((await secret('app.service-account-token')).data.token).toBeTruthy();
  });

  test('an account of another cluster is not invented', async () => {
    const noSuchAccount = 'serviceaccount faraway does not have a token';
    expect(await (await workshopOn(plane, AUTO)).handle(noSuchAccount, here)).toMatchObject({
      state: 'resolved',
      reason: expect.stringContaining('another cluster'),
    });
  });
});

describe('missing-secret', () => {
  const missing = 'MountVolume.SetUp failed for volume "v" : secret "wanted" not found';

  test('one that turns up within the grace period resolves, and nobody is told', async () => {
    const shop = await workshopOn(plane, { graceSeconds: 60 });
    expect((await shop.handle(missing, here)).state).toBe('open');
    await stage.secret(namespace, 'wanted', {});
    await shop.settle(30_000);
    expect((await shop.only()).history.map(({ to, notifyLevel }) => `${to} ${notifyLevel}`).at(-1)).toBe(
      'resolved silent',
    );
  });

  test('with no source, it names a Secret of that name elsewhere', async () => {
    const other = await stage.namespace();
    await stage.secret(other, 'strayed', {});
    expect(await (await workshopOn(plane, AUTO)).handle('secret "strayed" not found', here)).toMatchObject(
      advising(`exists in ${other}`),
    );
  });

  test('a log that names no namespace resolves when the Secret turns up in another', async () => {
    const shop = await workshopOn(plane);
    const ownLog = { source: 'logs', namespace, kind: 'Pod', name: 'operator' };
    expect((await shop.handle('secrets "awaited" not found', ownLog)).state).toBe('needs-human');
    const other = await stage.namespace();
    await stage.secret(other, 'awaited', {}, { labels: { 'app.kubernetes.io/managed-by': 'fleetmend' } });
    await shop.settle(6000);
    expect(await shop.only()).toMatchObject({ state: 'resolved', reason: expect.stringContaining(other) });
  });

  test('it names a missing key, and the keys that there are', async () => {
    await stage.secret(namespace, 'db', { password: base64('x') });
    const incident = await (await workshopOn(plane, AUTO)).handle(
      `couldn't find key passwd in Secret ${namespace}/db`,
      here,
    );
    expect(incident).toMatchObject(advising('Its keys are: password'));
    expect(incident.description.summary).toContain('lacks the key passwd');
  });

  test('it names an owner in another namespace, from the real collector', async () => {
    const other = await stage.namespace();
    const owner = await admin.create({ kind: 'ConfigMap', metadata: { namespace: other, name: 'parent' } });
    const event = await eventually(async () => {
      await stage.secret(namespace, 'child', {}, ownedBy(owner)).catch(() => {});
      return (await admin.list('Event', namespace, 'fieldSelector=reason=OwnerRefInvalidNamespace'))[0];
    });
    const incident = await (await workshopOn(plane, AUTO)).handle(event.message, {
      namespace,
      kind: 'Secret',
      name: 'child',
    });
    expect(incident).toMatchObject({
      state: 'needs-human',
      description: { summary: expect.stringContaining(`ConfigMap ${other}/parent`) },
    });
  });

  test('the built-in token source needs a live role', async () => {
    await stage.account(namespace, 'app');
    const owner = { apiVersion: 'nats.io/v1alpha2', kind: 'NatsServiceRole', name: 'app', uid: '0a' };
    const origin = { namespace, kind: 'Secret', name: 'app-main-bound-token' };
    expect(await (await workshopOn(plane, AUTO)).handle({ kind: 'owner-ref-invalid', owner }, origin)).toMatchObject(
      advising('never invents'),
    );
  });

  test('it names a pending request, and does not approve it', async () => {
    await import('reflect-metadata');
    const { Pkcs10CertificateRequestGenerator } = await import('@peculiar/x509');
    const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
    const keys = await crypto.subtle.generateKey(algorithm, false, ['sign', 'verify']);
    const request = base64(
      (await Pkcs10CertificateRequestGenerator.create({ name: 'CN=a', keys, signingAlgorithm: algorithm })).toString(
        'pem',
      ),
    );
    await admin.create({
      kind: 'CertificateSigningRequest',
      metadata: { name: `web-${namespace}-csr` },
      spec: { request, signerName: 'lab.example/signer', usages: ['server auth'] },
    });
    const incident = await (await workshopOn(plane, AUTO)).handle(missing, here);
    expect(incident).toMatchObject({
      state: 'needs-human',
      description: { summary: expect.stringContaining('is pending') },
    });
    expect((await admin.get('CertificateSigningRequest', undefined, `web-${namespace}-csr`)).status).toEqual({});
  });

  test('a copy keeps its type, and drops owners and tracking labels', async () => {
    const library = await stage.namespace();
    const owner = await admin.create({ kind: 'ConfigMap', metadata: { namespace: library, name: 'owner' } });
    const labels = {
      team: 'a',
      'app.kubernetes.io/instance': 'x',
      'kustomize.toolkit.fluxcd.io/name': 'x',
      'argocd.argoproj.io/instance': 'x',
    };
    await stage.secret(
      library,
      'pull',
      PULL_DATA,
      { labels, annotations: { 'meta.helm.sh/release-name': 'x' }, ...ownedBy(owner) },
      { type: PULL },
    );
    const shop = await workshopOn(plane, {
      secretSources: [{ match: { name: 'pull', namespace: 'team-*' }, copy: { namespace: library } }],
    });
    const asked = await shop.handle(
      'Unable to retrieve some image pull secrets (pull); attempting to pull the image may not succeed.',
      here,
    );
    expect(asked.state).toBe('awaiting-approval');
    await shop.decide('approve', asked);
    const { type, data, metadata } = await secret('pull');
    expect([type, data, metadata.ownerReferences]).toEqual([PULL, PULL_DATA, undefined]);
    expect(metadata.labels).toEqual({ team: 'a', 'app.kubernetes.io/managed-by': 'fleetmend' });
    expect(Object.keys(metadata.annotations)).toEqual([
      'fleetmend.io/incident',
      'fleetmend.io/run',
      'sealedsecrets.bitnami.com/managed',
    ]);
  });

  test.each(['Running', 'Succeeded'])('a pull-secret warning on a %s pod is no fault', async (phase) => {
    await stage.account(namespace, 'app');
    await admin.create({
      kind: 'Pod',
      metadata: { namespace, name: 'web' },
      spec: { serviceAccountName: 'app', containers: [{ name: 'a', image: 'a' }] },
    });
    await admin.patch('Pod', namespace, 'web/status', { status: { phase } });
    const incident = await (await workshopOn(plane)).handle('Unable to retrieve some image pull secrets (pull)', {
      namespace,
      kind: 'Pod',
      name: 'web',
    });
    expect(incident.state).toBe('resolved');
  });

  test('one that only a pod wanted resolves some time after that pod has gone', async () => {
    const shop = await workshopOn(plane);
    expect((await shop.handle(missing, { namespace, kind: 'Pod', name: 'gone' })).state).toBe('needs-human');
    await shop.settle(660_000);
    expect((await shop.only()).state).toBe('resolved');
  });

  test('undo leaves a Secret that someone has written to since', async () => {
    const shop = await workshopOn(plane, {
      secretSources: [{ match: { name: 'wanted' }, selfSigned: { dnsNames: ['web.{namespace}.svc'] }, action: 'auto' }],
    });
    const repaired = await shop.handle(missing, here);
    await admin.patch('Secret', namespace, 'wanted', { data: tls });
    expect(await shop.decide('undo', repaired)).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('is left in place'),
    });
    expect(await secret('wanted')).toMatchObject({ type: TLS, data: tls });
  });
});

describe('service-account', () => {
  const bind = (name) =>
    admin.create({
      kind: 'RoleBinding',
      metadata: { namespace, name },
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'ServiceAccount', name: 'app' }],
    });

  test('it always asks, shows what would be inherited, and asks again if that changes', async () => {
    const pod = {
      kind: 'Pod',
      metadata: { namespace, name: 'web' },
      spec: { serviceAccountName: 'app', containers: [{ name: 'a', image: 'a' }] },
    };
    await bind('first');
    const shop = await workshopOn(plane, AUTO);
    const asked = await shop.handle(await admin.create(pod).catch(({ message }) => message), here);
    expect(asked.state).toBe('awaiting-approval');
    expect(asked.description.risks[0]).toContain(`RoleBinding ${namespace}/first to ClusterRole view`);

    await bind('second');
    const again = await shop.decide('approve', asked);
    expect(again.state).toBe('awaiting-approval');
    const repaired = await shop.decide('approve', again);
    await admin.create(pod);
    await shop.decide('undo', repaired);
    expect(await admin.get('ServiceAccount', namespace, 'app')).toBeUndefined();
  });
});

describe('a copy', () => {
  async function planned(metadata) {
    const library = await stage.namespace();
    await stage.secret(library, 'login', { user: base64('app') }, metadata);
    const shop = await workshopOn(plane, {
      secretSources: [{ match: { name: 'login' }, copy: { namespace: library } }],
    });
    return [shop, await shop.handle(`secret ${namespace}/login not found`, here), library];
  }

  test('is asked about again if its source gains a key after the plan was shown', async () => {
    const [shop, shown, library] = await planned();
    await admin.patch('Secret', library, 'login', { data: { 'root-password': base64('x') } });
    const again = await shop.decide('approve', shown);
    expect([again.state, await secret('login')]).toEqual(['awaiting-approval', undefined]);
    expect((await shop.show(again)).plan.steps[0].description).toContain('with the keys root-password, user');
    await shop.decide('approve', again);
    expect(Object.keys((await secret('login')).data)).toEqual(['root-password', 'user']);
  });

  test("has no label by which its source's tool would delete it, and Sealed Secrets may take it over", async () => {
    const labels = {
      'reconcile.external-secrets.io/created-by': 'abc',
      'reconcile.external-secrets.io/managed': 'true',
      'hnc.x-k8s.io/inherited-from': 'parent',
      'sync.example.com/owner': 'abc',
      'example.com/team': 'shop',
    };
    const [shop, shown] = await planned({ labels });
    await shop.decide('approve', shown);
    const { metadata } = await secret('login');
    expect(metadata.labels).toEqual({ 'example.com/team': 'shop', 'app.kubernetes.io/managed-by': 'fleetmend' });
    expect(metadata.annotations['sealedsecrets.bitnami.com/managed']).toBe('true');
  });
});
