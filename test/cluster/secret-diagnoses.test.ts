import { gzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { connector } from '../../shared/adapters/kube/registered';
import { scan } from '../../shared/engine/scan/scan';
import { certificate, jwt } from '../lab/certificates';
import { base64 } from '../lab/kube-api';
import { binding, mounting, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, sleep } from '../lab/processes';
import { startScene } from '../lab/scene';
import { denial, PULL, TLS, TOKEN, tlsData, typeErrorIn } from '../lab/stage';

const DAY = 24 * 60;
let scene, admin, stage, node, shop, namespace;

const CUSTOM_KINDS = {
  SecretProviderClass: ['secrets-store.csi.x-k8s.io', 'v1', 'secretproviderclasses'],
  Gateway: ['gateway.networking.k8s.io', 'v1', 'gateways'],
  ReferenceGrant: ['gateway.networking.k8s.io', 'v1beta1', 'referencegrants'],
};

async function define(kind) {
  const [group, version, plural] = CUSTOM_KINDS[kind];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  await admin.create({
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  });
  await eventually(() => admin.call('GET', `/apis/${group}/${version}/${plural}`));
}

function makeCustom({ kind, metadata, spec }) {
  const [group, version, plural] = CUSTOM_KINDS[kind];
  const path = `/apis/${group}/${version}/namespaces/${metadata.namespace}/${plural}`;
  return admin.call('POST', path, { apiVersion: `${group}/${version}`, kind, metadata, spec });
}

beforeAll(async () => {
  const kinds = ['ExternalSecret', 'SecretStore', 'SealedSecret', 'Certificate', 'Issuer', 'Application'];
  scene = await startScene({ kinds });
  ({ admin, stage, node, shop } = scene);
  await Promise.all(Object.keys(CUSTOM_KINDS).map(define));
});
beforeEach(async () => {
  namespace = await scene.next();
});
afterAll(cleanUp);

const quietPod = (name, spec, account) => node.pod(namespace, name, { labels: {}, spec, account });
const kubeletSays = (message, name = 'web') =>
  stage.warn(namespace, message, { involvedObject: { kind: 'Pod', name } });
const setCondition = (kind, name, status, reason, more) =>
  admin.patch(kind, namespace, `${name}/status`, {
    status: { conditions: [{ type: 'Ready', status, reason, ...more }] },
  });
async function make(kind, name, spec, ...condition) {
  await admin.create({ kind, metadata: { namespace, name }, spec });
  if (condition.length > 0) await setCondition(kind, name, ...condition);
}
async function podWants(name) {
  await quietPod('web', mounting(name));
  await kubeletSays(`MountVolume.SetUp failed for volume "it" : secret "${name}" not found`);
}

async function scannedProblems() {
  const { server, ca, token } = scene.plane;
  const kube = connector()({ server, caCertificate: ca, credentials: { token } });
  return (await scan({ kube, namespaces: [namespace], now: Date.now() })).problems;
}

/** Gives the name of the Deployment's pod. */
async function deploy(name, spec, metadata) {
  const deployment = workload('Deployment', `${namespace}/${name}`, spec);
  await admin.create({ ...deployment, metadata: { ...deployment.metadata, ...metadata } });
  return (await eventually(async () => (await admin.list('Pod', namespace, `labelSelector=app=${name}`))[0])).metadata
    .name;
}

/** A report as the forwarder would send it, without the wait. */
const reportMissing = (name, pod = 'web') =>
  shop.report(`secret "${name}" not found`, { namespace, kind: 'Pod', name: pod });

describe("a Secret's producer", () => {
  test('that fails is one incident with the missing Secret, and resolves by itself', async () => {
    await make('SecretStore', 'safe', {}, 'True');
    const spec = { secretStoreRef: { name: 'safe' }, target: { name: 'db' } };
    await make('ExternalSecret', 'db-sync', spec, 'False', 'SecretSyncedError', { message: 'bad value hunter2' });
    await podWants('db');
    await scene.heard();
    const incident = await scene.fault('producer-failed');
    expect(incident).toMatchObject({ state: 'needs-human', owner: 'ExternalSecret db-sync', target: { name: 'db' } });
    expect(new Set(incident.evidence.map(({ origin }) => origin.kind))).toEqual(new Set(['ExternalSecret', 'Pod']));
    expect(JSON.stringify(incident)).not.toMatch(/hunter2|create the Secret/);

    await setCondition('ExternalSecret', 'db-sync', 'True', 'SecretSynced');
    await stage.secret(namespace, 'db', {});
    expect(await scene.later(incident)).toBe('resolved');
  });

  test('whose store is down shares one incident with the others, until only its own fault is left', async () => {
    await make('SecretStore', 'safe', {}, 'False', 'InvalidProviderConfig');
    const names = Array.from({ length: 12 }, (_, at) => `part-${at}`);
    const spec = { secretStoreRef: { name: 'safe' } };
    await Promise.all(names.map((name) => make('ExternalSecret', name, spec, 'False', 'SecretSyncedError')));
    await make('ExternalSecret', 'unharmed', { secretStoreRef: { name: 'other' } }, 'True');
    await podWants('part-0');
    await scene.heard();
    const incident = await scene.fault('supplier-failed');
    expect(incident.summary).toBe(
      `SecretStore ${namespace}/safe is not ready (InvalidProviderConfig). That holds up 12 ExternalSecrets: ${names.toSorted().join(', ')}.`,
    );
    expect(await shop.listed(`namespace=${namespace}`)).toHaveLength(1);
    expect(await scannedProblems()).toMatchObject([{ code: 'supplier-failed', severity: 'error' }]);

    await setCondition('SecretStore', 'safe', 'True', 'Valid');
    await Promise.all(names.slice(1).map((name) => setCondition('ExternalSecret', name, 'True', 'SecretSynced')));
    expect(await scene.later(incident)).toBe('resolved');
    expect((await scene.fault('producer-failed')).target.name).toBe('part-0');
  });

  test('that cannot renew an expired certificate is one incident with the expiry', async () => {
    await make('Issuer', 'acme', {}, 'True');
    const { data } = await certificate({ host: 'a', from: -90, until: -1 });
    await stage.secret(namespace, 'site-tls', data, {}, { type: TLS });
    await quietPod('web', mounting('site-tls'));
    const spec = { secretName: 'site-tls', issuerRef: { name: 'acme' } };
    await make('Certificate', 'site', spec, 'False', 'Failed', { type: 'Issuing' });
    const expiring = { kind: 'credential-expiring', namespace, name: 'site-tls', key: 'tls.crt' };
    await shop.report(expiring, { namespace, kind: 'Pod', name: 'web' });
    expect((await scene.fault('producer-failed')).summary).toMatch(/Certificate site.* under tls.crt expired at/);
    expect(await scannedProblems()).toMatchObject([{ code: 'producer-failed', severity: 'error' }]);
  });

  test('that cannot unseal says to seal it again, though an earlier Secret is still there', async () => {
    await stage.secret(namespace, 'db', {});
    await make('SealedSecret', 'db', {}, 'False', undefined, {
      type: 'Synced',
      message: 'no key could decrypt secret (url)',
    });
    expect(await scene.fault('producer-failed')).toMatchObject({
      summary: expect.stringContaining('is not being kept up to date'),
      advice: expect.stringContaining('kubeseal'),
    });
  });

  test('that is still issuing is pending, and has failed once its Issuer is gone', async () => {
    await make('Issuer', 'acme', {}, 'True');
    await make('Certificate', 'site', { secretName: 'site-tls', issuerRef: { name: 'acme' } }, 'False', 'DoesNotExist');
    const incident = await scene.fault('producer-pending');
    await admin.delete('Issuer', namespace, 'acme');
    await scene.later(incident);
    expect((await scene.fault('supplier-missing')).summary).toBe(
      `Issuer ${namespace}/acme does not exist. That holds up 1 Certificate: site.`,
    );
  });

  const hook = (name, container, spec) =>
    admin.create({
      kind: 'Job',
      metadata: { namespace, name, annotations: { 'helm.sh/hook': 'pre-install' } },
      spec: {
        template: { spec: { restartPolicy: 'Never', containers: [{ name, image: 'a', ...container }], ...spec } },
      },
    });

  test('that is a hook Job is named, pending and then failed', async () => {
    await hook('certgen', { args: ['create', '--secret-name=admission'] });
    await podWants('admission');
    const incident = await scene.fault('producer-pending');
    await admin.patch('Job', namespace, 'certgen/status', { status: { failed: 1 } });
    await scene.later(incident);
    expect((await scene.fault('producer-failed')).owner).toBe('hook Job certgen');
  });

  test('is not one that works, one that makes another Secret, or a hook that reads it or calls a namesake', async () => {
    await make('ExternalSecret', 'db', { target: { name: 'other' } }, 'True', 'SecretSynced');
    await make('ExternalSecret', 'merger', { target: { name: 'db', creationPolicy: 'Merge' } }, 'True');
    await hook('migrate', { args: ['--secret', 'db'] }, mounting('db'));
    await hook('wait', { env: [{ name: 'HOST', value: 'db' }] });
    await podWants('db');
    expect((await scene.fault('secret-missing')).target.name).toBe('db');
  });
});

describe('a Secret that does not exist', () => {
  const FIELD = 'spec.template.spec.containers[0].env[0].valueFrom.secretKeyRef.name of Deployment till';
  const holding = (name, ...keys) =>
    stage.secret(namespace, name, Object.fromEntries(keys.map((key) => [key, base64('hunter2')])));

  test.each([
    ['has nearly its name', 'ledger-lgoin', 'is probably'],
    ['has a part of its name, and its key', 'ledger', 'has the key pin, and is probably'],
    ['is the only unused one with its key', 'cashbox', 'is the only unused Secret with the key pin'],
  ])('is told from one that %s, with the field to change', async (_, name, why) => {
    await Promise.all([holding(name, 'pin'), holding('unrelated', 'url')]);
    await reportMissing('ledger-login', await deploy('till', reading('ledger-login', 'pin')));
    const incident = await scene.fault('secret-missing');
    expect(incident.summary).toContain(`Secret ${name} ${why}`);
    expect(incident.advice ?? incident.fix.note).toContain(`change ${FIELD} to ${name}.`);
    expect(JSON.stringify(incident)).not.toMatch(new RegExp(`hunter2|${base64('hunter2')}`));
  });

  test('is not taken for one that lacks its key or is in use, and resolves as soon as its workload is corrected', async () => {
    await Promise.all([holding('ledger', 'url'), holding('cashbox', 'pin'), quietPod('other', mounting('cashbox'))]);
    await reportMissing('ledger-login', await deploy('till', reading('ledger-login', 'pin')));
    const incident = await scene.fault('secret-missing');
    expect(incident.summary).toBe(`Secret ${namespace}/ledger-login does not exist.`);
    expect(incident.advice).toContain(`It is named in ${FIELD}.`);
    expect(incident.owner).toBeUndefined();

    // Creation times are in whole seconds. The old pod stays, because the new one never becomes ready here.
    await sleep(1100);
    await admin.patch('Deployment', namespace, 'till', { spec: { template: { spec: reading('cashbox', 'pin') } } });
    await eventually(async () => (await admin.list('Pod', namespace, 'labelSelector=app=till')).length === 2);
    await shop.call('POST', `/v1/incidents/${incident.id}/recheck`, {});
    expect(await scene.later(incident, 0)).toBe('resolved');
  });

  test.each([
    ['ledger-login', 'Helm release shop'],
    ['another', undefined],
  ])("is a release's only if the release holds it, and not for its reader's sake: %s", async (held, owner) => {
    const manifest = `---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: ${held}\n`;
    const release = base64(base64(gzipSync(JSON.stringify({ name: 'shop', namespace, manifest }))));
    const labels = { owner: 'helm', name: 'shop', status: 'deployed', version: '1' };
    await stage.secret(
      namespace,
      'sh.helm.release.v1.shop.v1',
      { release },
      { labels },
      { type: 'helm.sh/release.v1' },
    );
    const annotations = { 'meta.helm.sh/release-name': 'shop' };
    await reportMissing('ledger-login', await deploy('till', reading('ledger-login', 'pin'), { annotations }));
    const incident = await scene.fault('secret-missing');
    expect([incident.owner, incident.summary.includes('deleted since')]).toEqual([owner, Boolean(owner)]);
  });

  const providerClass = (name, spec = {}) =>
    makeCustom({ kind: 'SecretProviderClass', metadata: { namespace, name }, spec });
  function mountingClass(secretProviderClass) {
    const [container] = reading('ledger-login', 'pin').containers;
    const csi = { driver: 'secrets-store.csi.k8s.io', volumeAttributes: { secretProviderClass } };
    return {
      volumes: [{ name: 'safe', csi }],
      containers: [{ ...container, volumeMounts: [{ name: 'safe', mountPath: '/safe' }] }],
    };
  }

  test.each([
    ['it has no spec.secretObjects', undefined, true],
    ['its spec.secretObjects has only queue-login', 'queue-login', true],
    ['no pod mounts that class', 'ledger-login', false],
    ['a pod mounts that class', 'ledger-login', true],
  ])('names the SecretProviderClass that should sync it, where %s', async (why, secretName, isMounted) => {
    await providerClass('strongroom', secretName && { secretObjects: [{ secretName }] });
    await quietPod('web', isMounted ? mountingClass('strongroom') : reading('ledger-login', 'pin'));
    await reportMissing('ledger-login');
    expect((await scene.fault('secret-missing')).summary).toMatch(
      new RegExp(`SecretProviderClass strongroom.*(but|and) ${why}`),
    );
  });

  const ingress = (annotations, tls) => {
    const spec = { defaultBackend: { service: { name: 'web', port: { number: 80 } } }, tls: [tls] };
    return admin.create({ kind: 'Ingress', metadata: { namespace, name: 'front', annotations }, spec });
  };
  const servingCert = (name) => {
    const annotations = { 'service.beta.openshift.io/serving-cert-secret-name': name };
    return admin.create({
      kind: 'Service',
      metadata: { namespace, name: 'till', annotations },
      spec: { clusterIP: 'None' },
    });
  };
  async function reflected(name, namespaces) {
    const prefix = 'reflector.v1.k8s.emberstack.com/reflection';
    const annotations = {
      [`${prefix}-allowed`]: 'true',
      [`${prefix}-auto-enabled`]: 'true',
      [`${prefix}-auto-namespaces`]: namespaces,
    };
    await stage.secret(await stage.namespace(), name, {}, { annotations });
  }

  test.each([
    [
      'by-ingress',
      (secretName) => ingress({ 'cert-manager.io/issuer': 'acme' }, { secretName, hosts: ['a.example'] }),
      /Ingress front asks cert-manager.*Issuer acme, which does not exist/,
    ],
    ['no-hosts', (secretName) => ingress({ 'cert-manager.io/issuer': 'acme' }, { secretName }), /Add hosts/],
    ['by-service', servingCert, /Service till asks OpenShift's service CA/],
    ['left-out', (name) => reflected(name, 'blog,shop-.*'), /add team-\d+ to reflector\S+auto-namespaces/],
    ['not-copied', (name) => reflected(name, 'team-.*'), /Check that Reflector runs/],
  ])('names the tool that should have made it: %s', async (name, prepare, words) => {
    await Promise.all([prepare(name), quietPod('web', mounting(name))]);
    await reportMissing(name);
    const { summary, advice } = await scene.fault('secret-missing');
    expect(`${summary} ${advice}`).toMatch(words);
  });

  test('is not blamed on tools that make other Secrets', async () => {
    await Promise.all([
      providerClass('strongroom', { secretObjects: [{ secretName: 'queue' }] }),
      ingress({ 'cert-manager.io/issuer': 'acme' }, { secretName: 'front' }),
      servingCert('till'),
      quietPod('web', mounting('ledger-login')),
    ]);
    await reportMissing('ledger-login');
    expect((await scene.fault('secret-missing')).summary).toBe(`Secret ${namespace}/ledger-login does not exist.`);
  });

  test('is another fault than a SecretProviderClass that does not exist', async () => {
    await Promise.all([providerClass('strongroom'), quietPod('web', mountingClass('strongrom'))]);
    const missing = (name) => ({ kind: 'secret-provider-class-missing', namespace, name });
    await shop.report(['strongrom', 'strongroom', 'unwanted'].map(missing), { namespace, kind: 'Pod', name: 'web' });
    const incident = await scene.fault('secret-provider-class-missing');
    expect(incident.advice).toBe(
      'In Pod web, change csi.volumeAttributes.secretProviderClass of the volume safe to strongroom.',
    );
    await providerClass('strongrom');
    expect(await scene.later(incident)).toBe('resolved');
  });
});

test("a Gateway that may not use another namespace's Secret gets the ReferenceGrant that ends the fault", async () => {
  const home = await stage.namespace();
  const gateway = (name, certificate) =>
    makeCustom({
      kind: 'Gateway',
      metadata: { namespace, name },
      spec: { listeners: [{ tls: { certificateRefs: [certificate] } }] },
    });
  const from = [{ group: 'gateway.networking.k8s.io', kind: 'Gateway', namespace }];
  const spec = { from, to: [{ group: '', kind: 'Secret', name: 'shared' }] };
  await makeCustom({ kind: 'ReferenceGrant', metadata: { namespace: home, name: 'shared' }, spec });
  const gateways = {
    edge: { namespace: home, name: 'wildcard' },
    granted: { namespace: home, name: 'shared' },
    local: { name: 'own' },
  };
  for (const [name, certificate] of Object.entries(gateways)) {
    await gateway(name, certificate);
    await shop.report({ kind: 'reference-not-permitted' }, { source: 'status', namespace, kind: 'Gateway', name });
  }
  const incident = await scene.fault('reference-not-permitted');
  expect(incident).toMatchObject({ target: { name: 'edge' }, summary: expect.stringContaining(`${home}/wildcard`) });
  await makeCustom(parse(incident.fix.yaml));
  expect(await scene.later(incident)).toBe('resolved');
});

describe('a missing key', () => {
  const items = [{ key: 'url', path: 'url' }];
  const OF_VOLUME = 'MountVolume.SetUp failed for volume "it" : references non-existent secret key: url';
  test.each([
    ['a variable', reading('db', 'url'), () => `Error: couldn't find key url in Secret ${namespace}/db`],
    ['a volume', mounting('db', { items }), () => OF_VOLUME],
    [
      'a projected volume, beside a Secret that has it',
      {
        volumes: [
          {
            name: 'it',
            projected: {
              sources: ['whole', 'db'].map((name) => ({ secret: { name, items: [{ key: 'url', path: name }] } })),
            },
          },
        ],
      },
      () => OF_VOLUME,
    ],
  ])('of %s: which Secret, which key, and which it has', async (_, spec, message) => {
    await stage.secret(namespace, 'whole', { url: base64('a') });
    await stage.secret(namespace, 'db', { URL: base64('hunter2'), user: base64('b') });
    await quietPod('web', spec);
    await kubeletSays(message());
    const incident = await scene.fault('secret-key-missing');
    expect(incident).toMatchObject({
      summary: `Secret ${namespace}/db lacks the key url.`,
      advice: expect.stringMatching(/^Its key URL is probably the one that was meant.* Its keys are: URL, user\./),
    });
    await admin.patch('Secret', namespace, 'db', { data: { url: base64('a') } });
    expect(await scene.later(incident)).toBe('resolved');
  });

  test('is named with every other that its pod lacks, and the owner that must add them', async () => {
    await stage.secret(namespace, 'db', {}, { annotations: { 'meta.helm.sh/release-name': 'site' } });
    await quietPod('web', mounting('db', { items: [...items, { key: 'user', path: 'user' }] }));
    await kubeletSays(OF_VOLUME);
    const incident = await scene.fault('secret-key-missing');
    expect(incident).toMatchObject({
      summary: expect.stringContaining('the keys url, user'),
      advice: expect.stringContaining('in the Helm release site'),
    });
    await admin.patch('Secret', namespace, 'db', { data: { url: base64('a') } });
    expect(await scene.later(incident)).toBe('needs-human');
  });

  test("is not a ConfigMap's, or another store's", async () => {
    await stage.secret(namespace, 'db', {});
    await quietPod('web', mounting('db', { items, optional: true }));
    await kubeletSays('MountVolume.SetUp failed for volume "c" : configmap references non-existent config key: url');
    await kubeletSays(`couldn't find key url in ConfigMap ${namespace}/db`);
    const pod = await node.pod(namespace, 'signer');
    pod.log('key "a1" not found in secret "signing"');
    await scene.heard(pod.log);
    await scene.heard();
    expect(await scene.faults()).toEqual([]);
  });
});

describe('a refused pull', () => {
  const IMAGE = 'registry.example/shop/web:1';
  const login = (name, config) =>
    stage.secret(namespace, name, { '.dockerconfigjson': base64(JSON.stringify(config)) }, {}, { type: PULL });
  const loginFor = (name, host) => login(name, { auths: { [host]: { auth: base64('robot:hunter2') } } });
  async function pulling(
    names,
    why = 'failed to authorize: failed to fetch anonymous token: 401 Unauthorized',
    name = 'web',
  ) {
    await quietPod(name, {
      containers: [{ name: 'main', image: IMAGE }],
      imagePullSecrets: names.map((name) => ({ name })),
    });
    const containerStatuses = [
      {
        name: 'main',
        image: IMAGE,
        imageID: '',
        ready: false,
        restartCount: 0,
        state: { waiting: { reason: 'ImagePullBackOff' } },
      },
    ];
    await admin.patch('Pod', namespace, `${name}/status`, {
      status: { phase: 'Pending', conditions: null, containerStatuses },
    });
    await kubeletSays(`Failed to pull image "${IMAGE}": failed to resolve reference "${IMAGE}": ${why}`, name);
  }

  test.each([
    ['pull-secret-none', undefined],
    ['pull-secret-other-registry', () => loginFor('login', 'registry.example.org')],
    ['pull-secret-malformed', () => login('login', { 'registry.example': { auth: base64('robot:hunter2') } })],
    ['pull-credentials-refused', () => loginFor('login', 'https://registry.example/v1/')],
  ])('%s', async (code, prepare) => {
    await prepare?.();
    await pulling(prepare ? ['login'] : []);
    const incident = await scene.fault(code);
    expect(incident).toMatchObject({ state: 'needs-human', summary: expect.stringContaining('registry.example') });
    expect(JSON.stringify(incident)).not.toMatch(new RegExp(`hunter2|${base64('robot:hunter2')}`));
    await admin.delete('Pod', namespace, 'web');
    expect(await scene.later(incident)).toBe('resolved');
  });

  test('for want of a Secret that does not exist is an incident about that one, with its type', async () => {
    await pulling(['login']);
    await scene.heard();
    expect(await scene.fault('secret-missing')).toMatchObject({
      advice: expect.stringContaining(`docker-registry login -n ${namespace}`),
      fix: { yaml: expect.stringContaining(PULL) },
    });
    expect(await shop.listed(`namespace=${namespace}`)).toHaveLength(1);
  });

  test('offers a fitting Secret, which new pods then get, and undo takes it off again', async () => {
    await Promise.all([loginFor('elsewhere', 'other.example'), loginFor('fits', '*.example')]);
    await pulling([]);
    const incident = await scene.fault('pull-secret-none');
    expect(incident).toMatchObject({
      state: 'awaiting-approval',
      risks: [expect.anything(), expect.stringContaining('create it anew')],
    });
    expect((await shop.decide('approve', incident)).state).toBe('repaired');
    // Admission reads accounts from a cache.
    const successor = () =>
      admin.call('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, workload('Pod', 'successor'));
    expect(await eventually(async () => (await successor()).spec.imagePullSecrets)).toEqual([{ name: 'fits' }]);
    expect((await shop.decide('undo', incident)).state).toBe('undone');
    expect((await admin.get('ServiceAccount', namespace, 'default')).imagePullSecrets).toBeUndefined();
  });

  test("only advises where a deployer applies the account's list", async () => {
    await Promise.all([loginFor('elsewhere', 'other.example'), loginFor('fits', 'registry.example')]);
    const account = {
      kind: 'ServiceAccount',
      metadata: { namespace, name: 'default' },
      imagePullSecrets: [{ name: 'elsewhere' }],
    };
    await admin.apply(account, 'kustomize-controller');
    await pulling(['elsewhere']);
    expect(await scene.fault('pull-secret-other-registry')).toMatchObject({
      state: 'needs-human',
      advice: expect.stringContaining('kustomize-controller'),
    });
  });

  test('is not a tag that does not exist, a rate limit or a network fault', async () => {
    await loginFor('fits', 'registry.example');
    for (const [at, why] of ['not found', '429 Too Many Requests', 'dial tcp 192.0.2.1:443: i/o timeout'].entries())
      await pulling([], why, `web-${at}`);
    await scene.heard();
    expect(await scene.faults()).toEqual([]);
  });
});

describe('expiry', () => {
  const tls = async (name, dates) =>
    stage.secret(namespace, name, (await certificate({ host: 'a', ...dates })).data, {}, { type: TLS });

  test('of a certificate that a pod mounts is found with no complaint, and resolves on renewal', async () => {
    await quietPod('web', mounting('site'));
    const { data } = await tls('site', { from: -90, until: -1 });
    // The forwarder tells of the new Secret ten seconds later, and scans are a minute apart.
    await eventually(async () => {
      await shop.settle(5000);
      return (await scene.faults()).length > 0 || sleep(200);
    });
    const incident = await scene.fault('certificate-expired');
    expect(incident.summary).toMatch(/under tls.crt in Secret .*site expired at \d{4}-.*Pod web uses it/);
    expect(JSON.stringify(incident)).not.toContain(data['tls.key'].slice(40, 80));
    await admin.patch('Secret', namespace, 'site', { data: (await certificate({ host: 'a' })).data });
    expect(await scene.later(incident)).toBe('resolved');
  });

  test('is foreseen for an Ingress and a token, but not for what is unused, fresh, short-lived or only trusted', async () => {
    const old = await certificate({ from: -400, until: -1 });
    await Promise.all([
      tls('near', { from: -80, until: 10 }),
      tls('unused', { from: -90, until: -1 }),
      tls('short-lived', { from: -1, until: 6 }),
      stage.secret(namespace, 'roots', { 'ca.crt': old.data['tls.crt'] }),
      stage.secret(namespace, 'api', { token: base64(jwt(-100, 5)) }),
      stage.secret(namespace, 'partly', { token: base64(jwt(-100, -5)), url: base64('a') }),
    ]);
    const spec = { defaultBackend: { service: { name: 'web', port: { number: 80 } } }, tls: [{ secretName: 'near' }] };
    await admin.create({ kind: 'Ingress', metadata: { namespace, name: 'front' }, spec });
    for (const name of ['short-lived', 'roots', 'api']) await quietPod(name, mounting(name));
    await quietPod('partly', mounting('partly', { items: [{ key: 'url', path: 'url' }] }));
    const found = await eventually(async () => {
      await shop.settle(DAY * 60_000);
      await shop.settle(10_000);
      const faults = await scene.faults();
      return faults.length > 0 && faults;
    });
    expect(found.map(({ target, code }) => `${target.name} ${code}`).sort()).toEqual([
      'api token-expiring',
      'near certificate-expiring',
    ]);
  });
});

describe('the scheduled scan', () => {
  async function scanned(scan) {
    await shop.policy({ scan });
    // Scans are a minute apart, and an agent's answer is taken a moment later.
    for (const ms of [0, 10_000, 61_000, 10_000, 61_000, 10_000]) await shop.settle(ms);
    return (await scene.faults()).map(({ code }) => code).sort();
  }
  afterEach(() => shop.policy({}));

  test('follows policy, and its incident ends when nothing names the Secret any longer', async () => {
    await shop.policy({ scan: { intervalSeconds: 0 } });
    await admin.create(workload('CronJob', `${namespace}/nightly`, mounting('db')));
    await admin.create(binding(`${namespace}/left-over`, 'view', `${namespace}/gone`, 'ClusterRole'));
    expect(await scanned({ intervalSeconds: 0, severity: 'warning' })).toEqual([]);
    expect(await scanned({ intervalSeconds: 60 })).toEqual(['secret-missing']);
    expect(await scanned({ intervalSeconds: 60, severity: 'warning' })).toEqual([
      'binding-subject-missing',
      'secret-missing',
    ]);
    await Promise.all([admin.delete('CronJob', namespace, 'nightly'), stage.account(namespace, 'gone')]);
    await shop.settle(600_000);
    expect(await scene.faults()).toEqual([]);
  });

  test('leads to no unasked repair, until a client complains of the same fault', async () => {
    await stage.secret(namespace, 'signer', await tlsData(), {
      annotations: { 'auth.openshift.io/certificate-not-after': 'a' },
    });
    await scanned({ severity: 'warning' });
    expect(await scene.fault('secret-type-mismatch')).toMatchObject({
      state: 'awaiting-approval',
      reason: expect.stringContaining('no client has complained'),
    });
    await shop.report(typeErrorIn(namespace, 'signer'), { namespace });
    await scanned({ severity: 'note' });
    expect((await admin.get('Secret', namespace, 'signer')).type).toBe(TLS);
  });
});

describe('a complaint that live state must decide', () => {
  const nginxSays = () =>
    stage.warn(
      namespace,
      `Configuration for ${namespace}/front was added or updated ; with warning(s): TLS secret site is invalid: secret doesn't exist or of an unsupported type`,
      {
        involvedObject: { kind: 'Ingress', name: 'front' },
      },
    );

  test('is of a Secret that is absent', async () => {
    await nginxSays();
    expect((await scene.fault('secret-missing')).target.name).toBe('site');
  });

  test('or of one that has the wrong type', async () => {
    await stage.secret(namespace, 'site', await tlsData());
    await nginxSays();
    await scene.heard();
    expect([(await admin.get('Secret', namespace, 'site')).type, await scene.faults()]).toEqual([TLS, []]);
  });
});

test.each(['builder', 'builder-token'])(
  'a client that waits for the Secret %s gets the token of its account, on approval',
  async (name) => {
    await stage.account(namespace, 'builder');
    (await node.pod(namespace, 'client')).log(`waiting: secrets "${name}" not found in namespace ${namespace}`);
    const incident = await scene.fault('secret-missing');
    expect(incident.state).toBe('awaiting-approval');
    expect((await shop.decide('approve', incident)).state).toBe('repaired');
    expect(await admin.get('Secret', namespace, name)).toMatchObject({
      type: TOKEN,
      data: { token: expect.any(String) },
    });
  },
);

test("but not a pod that mounts its chart's Secret, which has the account's name too", async () => {
  await stage.account(namespace, 'site');
  await podWants('site');
  expect((await scene.fault('secret-missing')).state).toBe('needs-human');
});

test("a denial in an Argo CD Application's conditions is found with no setting", async () => {
  await stage.account(namespace, 'deployer');
  await make('Application', 'site', {}, undefined, undefined, {
    type: 'ComparisonError',
    message: `Failed to load live state: ${denial(`${namespace}/deployer`, 'list', 'configmaps', { namespace })}`,
  });
  expect((await scene.fault('rbac-denied')).state).toBe('awaiting-approval');
});

test("the owner of a pod with Helm's labels and no release is what deploys its Deployment", async () => {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm', 'app.kubernetes.io/instance': 'site' };
  const annotations = { 'argocd.argoproj.io/tracking-id': `shop-prod:apps/Deployment:${namespace}/site` };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'a' }], ...mounting('db') } };
  await admin.create({
    kind: 'Deployment',
    metadata: { namespace, name: 'site', labels, annotations },
    spec: { selector: { matchLabels: labels }, template },
  });
  const pod = await eventually(async () => (await admin.list('Pod', namespace))[0]);
  await kubeletSays('secret "db" not found', pod.metadata.name);
  expect((await scene.fault('secret-missing')).owner).toBe('Argo CD application shop-prod');
});
