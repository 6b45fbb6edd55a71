import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { BUILT_IN_STATUS_KINDS, DEFAULT_LOG_SELECTORS } from '../../forwarder/config';
import { ownEvent } from '../../shared/engine/steps/own-event';
import { ALL_REPAIRS, BACKEND_CHART, CHART, helm, installChart } from '../lab/chart';
import { startControlPlane, writeKubeconfig } from '../lab/control-plane';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { base64, decoded, pathOf } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { NEVER, NEVER_CLUSTER_WIDE, NEVER_IN_AN_EVENT } from '../lab/never';
import { callHomeController, certificateRotator, eventRecorder, minioOperator, natsOperator } from '../lab/operators';
import { cleanUp, eventually, ROOT, runProgram, scratchFolder } from '../lab/processes';
import { denial, PULL, PULL_DATA, rule, stageOn, TOKEN, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';
import { startWebhook } from '../lab/webhook';
import { AUTO, workshopOn } from '../lab/workshop';

const REPAIRER = 'fleetmend/fleetmend-repairer';
let plane, admin, stage, fleetmend, repairer;

const render = (values, version = '1.34.0') =>
  helm(['template', 'fleetmend', CHART, '--kube-version', version], { url: 'https://a.example', ...values });
const objectsOf = async (values) =>
  parseAllDocuments((await render(values)).stdout)
    .map((each) => each.toJS())
    .filter(Boolean);
const asRepairer = async () => ({ ...plane, token: await admin.token('fleetmend', 'fleetmend-repairer') });

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
  fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 1 } });
  await installChart(plane, { url: fleetmend.url });
  repairer = plane.as((await asRepairer()).token);
  await stage.account(await stage.namespace('tenant'), 'app');
});
afterAll(cleanUp);

describe('rendering', () => {
  test('is the same every time', async () => {
    const values = { clusterToken: 'abc', repairer: { repairs: ALL_REPAIRS } };
    const first = await render(values);
    expect(first.code).toBe(0);
    expect(await render(values)).toEqual(first);
  });

  test.each([
    [{ url: '' }, '1.34.0', 'Set url'],
    [{ repairer: { repairs: { rbca: {} } } }, '1.34.0', 'rbca'],
    [{ clusterToken: 'a', existingSecret: 'b' }, '1.34.0', 'not both'],
    [{ agent: { enabled: true, enrolment: { token: 'a' } } }, '1.34.0', 'agent.enrolment.clusterName'],
    [{ forwarder: { audit: { webhook: { clusterIP: '10.0.0.9' } } } }, '1.34.0', 'existingSecret'],
    [{ admissionPolicy: { enabled: null } }, '1.34.0', 'admissionPolicy.enabled is missing'],
    [{ agent: null }, '1.34.0', '--reset-then-reuse-values'],
    [{ agent: { enabled: true, resources: null } }, '1.34.0', 'agent.resources is missing'],
    [{ agent: { enabled: true, namespaces: null } }, '1.34.0', 'agent.namespaces is blank'],
    [{ forwarder: { audit: null } }, '1.34.0', 'forwarder.audit.webhook is missing'],
    [{ repairer: { repairs: { imagePull: null } } }, '1.34.0', 'imagePull.enabled is missing'],
    [{}, '1.29.0', 'admissionPolicy.enabled=false'],
  ])('refuses %j on %s', async (values, version, words) => {
    expect(await render(values, version)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  });

  test("gives a pod that meets the restricted standard, with probes, limits and the user's own Secret", async () => {
    const objects = await objectsOf({ existingSecret: 'mine' });
    const { spec } = objects.find(({ kind }) => kind === 'Deployment').spec.template;
    expect(objects.map(({ kind }) => kind)).not.toContain('Secret');
    expect(spec.containers[0]).toMatchObject({
      securityContext: { readOnlyRootFilesystem: true },
      livenessProbe: {},
      readinessProbe: {},
      resources: { limits: {} },
    });
    expect(JSON.stringify(spec)).toContain('"name":"mine"');
    await stage.account(
      await stage.namespace('strict', { 'pod-security.kubernetes.io/enforce': 'restricted' }),
      spec.serviceAccountName,
    );
    await admin.create({ kind: 'Pod', metadata: { namespace: 'strict', name: 'a' }, spec });
  });

  test.each(['argocd-applicationset', 'flux-helmrelease'])('takes the values of the example %s', async (example) => {
    const text = readFileSync(join(ROOT, `examples/${example}.yaml`), 'utf8').replace(
      /\{\{.*?\}\}|\$\{\w+\}/g,
      'edge-1',
    );
    const { spec } = parseAllDocuments(text).at(-1).toJS();
    const objects = await objectsOf(spec.values ?? spec.template.spec.source.helm.valuesObject);
    const agent = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'fleetmend-agent');
    expect(agent.spec.template.spec.containers[0].env).toContainEqual({
      name: 'FLEETMEND_CLUSTER_NAME',
      value: 'edge-1',
    });
  });

  test('gives both pods the proxy and the private CA, within the restricted standard', async () => {
    const values = { agent: { enabled: true }, proxy: { url: 'http://proxy.example:3128' }, privateCa: plane.ca };
    const objects = await objectsOf({ ...values, forwarder: { audit: { webhook: { existingSecret: 'audit' } } } });
    const pods = objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template.spec);
    const namespace = await stage.namespace(undefined, { 'pod-security.kubernetes.io/enforce': 'restricted' });
    expect(pods).toHaveLength(2);
    for (const spec of pods) {
      expect(spec.containers[0].env.map(({ name }) => name)).toEqual(
        expect.arrayContaining(['HTTPS_PROXY', 'NODE_EXTRA_CA_CERTS']),
      );
      await stage.account(namespace, spec.serviceAccountName);
      await admin.create({ kind: 'Pod', metadata: { namespace, name: spec.serviceAccountName }, spec });
    }
  });

  test('takes labels, placement, volumes, a registry and a ServiceMonitor, and no label changes a selector', async () => {
    const pod = {
      podLabels: { tier: 'ops', 'app.kubernetes.io/component': 'other' },
      affinity: { nodeAffinity: {} },
      extraVolumes: [{ name: 'more', emptyDir: {} }],
      extraVolumeMounts: [{ name: 'more', mountPath: '/more' }],
    };
    const objects = await objectsOf({
      ...{ forwarder: pod, agent: { ...pod, enabled: true }, repairer: { repairs: ALL_REPAIRS } },
      ...{ commonLabels: { owner: 'platform', 'app.kubernetes.io/name': 'other' }, serviceMonitor: { enabled: true } },
      ...{ global: { imageRegistry: 'mirror.example' }, image: { repository: 'registry.example:5000/ops/fleetmend' } },
    });
    expect(objects.filter(({ metadata }) => metadata.labels.owner !== 'platform')).toEqual([]);
    const ofKind = (wanted) => objects.filter(({ kind }) => kind === wanted);
    expect([ofKind('Deployment').length, ofKind('ServiceMonitor').length]).toEqual([2, 2]);
    for (const {
      spec: { selector, template },
    } of ofKind('Deployment')) {
      expect(template.metadata.labels).toMatchObject({ ...selector.matchLabels, tier: 'ops', owner: 'platform' });
      const [{ image, volumeMounts, ports }] = template.spec.containers;
      expect([image, template.spec.affinity, template.spec.volumes.at(-1), volumeMounts.at(-1), ports[0].name]).toEqual(
        [
          'mirror.example/ops/fleetmend:0.1.0',
          ...[pod.affinity, pod.extraVolumes[0], pod.extraVolumeMounts[0], 'metrics'],
        ],
      );
      for (const [kind, selectorOf] of [
        ['Service', (spec) => spec.selector],
        ['ServiceMonitor', (spec) => spec.selector.matchLabels],
      ])
        expect(ofKind(kind).map(({ spec }) => selectorOf(spec))).toContainEqual(selector.matchLabels);
    }
  });

  test.each([
    ['its defaults', {}],
    [
      'everything on',
      {
        ...{ existingSecret: 'settings', policy: { graceSeconds: 5 }, tls: { existingSecret: 'tls' }, runAsUser: null },
        ...{ ingress: { enabled: true, host: 'a.example', tlsSecret: 'tls' }, proxy: { url: 'http://proxy.example' } },
        ...{ privateCa: '-----BEGIN CERTIFICATE-----', serviceMonitor: { enabled: true, tokenSecret: 'read' } },
      },
    ],
  ])(
    "of the back end's chart with %s gives objects that the API server takes, within the restricted standard",
    async (_, values) => {
      await stage.namespace('restricted', { 'pod-security.kubernetes.io/warn': 'restricted' }).catch(() => {});
      const { stdout, stderr } = await helm(['template', 'backend', BACKEND_CHART, '--kube-version', '1.34.0'], values);
      const input = stdout
        .replaceAll('namespace: "fleetmend"', 'namespace: restricted')
        .split(/^(?=---)/m)
        .filter((object) => !object.includes('kind: ServiceMonitor'));
      const args = ['create', '--dry-run=server', '-f', '-', '--kubeconfig', plane.kubeconfig];
      const result = await runProgram(tool('kubectl'), args, { input: input.join(''), env: { HOME: plane.folder } });
      expect([stderr, result.stderr, input.length]).toEqual(['', '', values.ingress ? 5 : 3]);
    },
  );

  test('gives the right to make Events only with a repair', async () => {
    const mayMakeEvents = async (repairs) =>
      (await objectsOf({ repairer: { repairs } })).some(({ rules = [] }) =>
        rules.some(({ resources, verbs }) => resources?.includes('events') && verbs.includes('create')),
      );
    expect([await mayMakeEvents({}), await mayMakeEvents({ imagePull: { enabled: true } })]).toEqual([false, true]);
  });

  test("agrees with the forwarder's own lists, and lets it only read", async () => {
    const objects = await objectsOf({});
    const { rules } = objects.find(
      ({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'fleetmend-forwarder',
    );
    expect(rules.slice(6).map((each) => `${each.resources}.${each.apiGroups}`)).toEqual(BUILT_IN_STATUS_KINDS);
    expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list', 'watch']));
    expect(JSON.stringify(objects)).toContain(DEFAULT_LOG_SELECTORS.join(';'));
  });
});

test('a repair that lacks a right names the value that gives it, and goes ahead once that is set', async () => {
  await stage.namespace('scoped');
  const secretSources = [{ match: { name: 'signed' }, selfSigned: { dnsNames: ['web'] } }];
  const shop = await workshopOn(await asRepairer(), { ...AUTO, secretSources });
  await shop.report('secret "signed" not found', { namespace: 'scoped' });
  for (const namespace of ['tenant', 'scoped']) {
    await stage.secret(namespace, 'cert', await tlsData());
    await shop.report(typeErrorIn(namespace, 'cert'), { namespace });
  }
  await shop.report(denial('tenant/app', 'list', 'pods', { namespace: 'tenant' }), { namespace: 'tenant' });
  await shop.settle();
  const outcome = async (repair, namespace) => {
    const { state, description } = (await shop.all()).find(
      (each) => each.repair === repair && each.target.namespace === namespace,
    );
    return description.advice ?? state;
  };
  expect(await outcome('secret-type', 'scoped')).toContain('repairer.repairs.secretType.enabled=true');

  await installChart(plane, {
    url: fleetmend.url,
    repairer: {
      repairs: {
        rbac: { enabled: true },
        secretType: { enabled: true, namespaces: ['scoped'], ownerKinds: ['deployments.apps', 'configmaps'] },
      },
    },
  });
  const probe = { kind: 'Secret', apiVersion: 'v1', metadata: { name: 'probe' } };
  await eventually(() => repairer.call('POST', `${pathOf('Secret', 'scoped')}?dryRun=All`, probe));
  await shop.settle(60_000);
  expect(await outcome('secret-type', 'scoped')).toBe('repaired');
  expect(
    await stage.allowed(REPAIRER, {
      verb: 'update',
      resource: 'configmaps',
      subresource: 'finalizers',
      namespace: 'scoped',
    }),
  ).toBe(true);
  expect(await outcome('secret-type', 'tenant')).toContain('"namespaces" cover this one');
  expect(await outcome('rbac', 'tenant')).toContain('repairer.repairs.rbac.escalate=true');
  // Before 1.30 there is no admission policy, and the right to make backups is enough.
  expect(await outcome('missing-secret', 'scoped')).toContain(plane.minor < 30 ? 'repaired' : 'missingSecret.enabled');
});

describe('with every repair switched on', () => {
  const labels = { 'app.kubernetes.io/managed-by': 'fleetmend' };
  const metadata = (namespace) => ({ name: 'fleetmend:try', namespace, labels });
  const role = (namespace, rules, rest) => ({
    kind: namespace ? 'Role' : 'ClusterRole',
    metadata: metadata(namespace),
    rules,
    ...rest,
  });
  const app = { kind: 'ServiceAccount', namespace: 'tenant', name: 'app' };
  const binding = (roleRef, subject) => ({
    kind: 'RoleBinding',
    metadata: metadata('tenant'),
    roleRef: { kind: 'Role', name: 'fleetmend:try', ...roleRef },
    subjects: [subject],
  });
  const verdictOn = (attempt) =>
    attempt.then(
      () => 'allowed',
      ({ message }) =>
        /ValidatingAdmissionPolicy.*denied request: (?!expression)/.test(message) ? 'refused' : message,
    );

  beforeAll(async () => {
    await installChart(plane, {
      url: fleetmend.url,
      protectedNamespaces: ['stri*'],
      repairer: { repairs: ALL_REPAIRS },
    });
    await eventually(() =>
      stage.allowed(REPAIRER, { verb: 'escalate', group: 'rbac.authorization.k8s.io', resource: 'clusterroles' }),
    );
    await eventually(() => repairer.create(role('tenant', [rule('', 'secrets', 'get')])));
  });

  test("cluster add registers the chart's repairer, and never the user", async () => {
    const added = await fleetmend.cli(
      'cluster',
      'add',
      'lab',
      '--kubeconfig',
      plane.kubeconfig,
      '--mode',
      'enforce',
      '--label',
      'env=dev',
    );
    expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining('Registered lab in enforce mode') });
    const before = await fleetmend.cli('cluster', 'check', 'lab');
    expect(before).toMatchObject({ code: 1, stdout: expect.stringMatching(/forwarder +failed +has never reported/) });

    const kubeconfig = writeKubeconfig(join(scratchFolder(), 'config'), {
      ...plane,
      token: await admin.token('fleetmend', 'fleetmend-forwarder'),
    });
    await startForwarder(
      kubeconfig,
      fleetmend.url,
      decoded((await admin.get('Secret', 'fleetmend', 'fleetmend-forwarder')).data.token),
    );
    const { items } = await eventually(async () => {
      const { code, stdout } = await fleetmend.cli('cluster', 'check', 'lab', '--json');
      return code === 0 && JSON.parse(stdout);
    });
    expect(items.filter(({ status }) => status !== 'ok')).toEqual([]);
    expect(items.map(({ name }) => name)).toContain('repairer token');
    expect((await fleetmend.cli('cluster', 'add', 'lab', '--kubeconfig', plane.kubeconfig)).stdout).toContain(
      'Updated lab in enforce mode',
    );
  });

  test("all five founding cases are repaired and undone with only the chart's rights", async () => {
    const node = await startLogNode(plane);
    const cases = [
      [eventRecorder, { name: 'db-operator' }],
      [certificateRotator, { name: 'client-signer' }],
      [callHomeController, { name: 'autoscaler' }, 'asks'],
      [natsOperator, { namespace: 'orders' }],
      [minioOperator, { name: 'operator-tls' }, 'asks'],
    ];
    for (const [breaks, about, asks] of cases) {
      const operator = await breaks(plane, node);
      if (asks) await fleetmend.approve(await fleetmend.incident(about, 'awaiting-approval'));
      const repaired = await fleetmend.incident(about, 'repaired');
      await eventually(() => operator.succeeding);
      await operator.stop();
      if (breaks !== minioOperator) await fleetmend.undo(repaired);
    }
    await stage.warn('tenant', `${denial('tenant/app', 'list', 'nodes')}; serviceaccount "other" not found`);
    for (const name of ['app', 'other'])
      await fleetmend.undo(await fleetmend.approve(await fleetmend.incident({ name }, 'awaiting-approval')));
    const [backup] = await admin.list('Secret', 'api-ops', 'labelSelector=fleetmend.io/backup-of');
    await repairer.delete('Secret', 'api-ops', backup.metadata.name);
  });

  test("each Never, tried with the repairer's own token, is refused by the API server", async () => {
    if (plane.minor < 30)
      return expect(installChart(plane, { url: fleetmend.url, admissionPolicy: { enabled: true } })).rejects.toThrow(
        'needs Kubernetes 1.30',
      );
    await stage.secret('tenant', 'held', {}, { finalizers: ['lab.example/keep'] });
    await stage.tokenSecret('tenant', 'theirs', 'app');
    await stage.grant('tenant/app', 'tenant', []);
    const theirRole = (await admin.list('Role', 'tenant')).find(({ metadata }) => metadata.name.startsWith('lab-'));
    const secret = (namespace, rest) => ({
      kind: 'Secret',
      metadata: { namespace, name: 'try', labels, annotations: { 'kubernetes.io/service-account.name': 'app' } },
      ...rest,
    });
    const granting =
      (namespace) =>
      ([verb, group, resource]) => [
        `${verb} ${group} ${resource} in ${namespace}`,
        () => repairer.create(role(namespace, [rule(group, resource, verb)])),
      ];
    const event = (more) => ({
      ...ownEvent({ key: 'try', about: { ...app, apiVersion: 'v1' }, reason: 'Diagnosed', message: 'Why.', at: 0 }),
      ...more,
    });
    await repairer.create(event());
    const attempts = [
      ...NEVER_IN_AN_EVENT.map((more) => [`an Event with ${Object.keys(more)}`, () => repairer.create(event(more))]),
      ['changing an Event', () => repairer.patch('Event', 'tenant', 'fleetmend.try', { count: 2 })],
      ...NEVER.map(granting('tenant')),
      ...[...NEVER, ...NEVER_CLUSTER_WIDE].map(granting(undefined)),
      ...['kube-system', 'fleetmend', 'strict'].map((namespace) => [
        `a Secret in ${namespace}`,
        () => repairer.create(secret(namespace)),
      ]),
      [
        'a second resource in a rule',
        () => repairer.create(role('tenant', [rule('', 'configmaps pods/exec', 'create')])),
      ],
      ['every path', () => repairer.create(role(undefined, [{ nonResourceURLs: ['/*'], verbs: ['get'] }]))],
      [
        'aggregating',
        () =>
          repairer.create(
            role(undefined, [], { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] } }),
          ),
      ],
      [
        'being aggregated',
        () =>
          repairer.create({
            ...role(undefined, []),
            metadata: {
              name: 'fleetmend:a',
              labels: { ...labels, 'rbac.authorization.k8s.io/aggregate-to-view': 'true' },
            },
          }),
      ],
      ['binding cluster-admin', () => repairer.create(binding({ kind: 'ClusterRole', name: 'cluster-admin' }, app))],
      ['binding a user', () => repairer.create(binding({}, { kind: 'User', name: 'someone' }))],
      ['binding a group', () => repairer.create(binding({}, { kind: 'Group', name: 'system:authenticated' }))],
      [
        'binding itself',
        () => repairer.create(binding({}, { ...app, namespace: 'fleetmend', name: 'fleetmend-repairer' })),
      ],
      ["deleting someone's role", () => repairer.delete('Role', 'tenant', theirRole.metadata.name)],
      ['deleting a Secret with finalizers', () => repairer.delete('Secret', 'tenant', 'held')],
      ["deleting someone's token", () => repairer.delete('Secret', 'tenant', 'theirs')],
      ['data as a token', () => repairer.create(secret('tenant', { type: TOKEN, data: { token: base64('x') } }))],
      ['a bootstrap token', () => repairer.create(secret('tenant', { type: 'bootstrap.kubernetes.io/token' }))],
      [
        "changing a Secret's data",
        () => repairer.patch('Secret', 'tenant', 'cert', { data: { 'tls.key': base64('x') } }),
      ],
      [
        'annotating an account',
        () => repairer.patch('ServiceAccount', 'tenant', 'app', { metadata: { annotations: { a: 'b' } } }),
      ],
      ["deleting someone's account", () => repairer.delete('ServiceAccount', 'tenant', 'app')],
      ['a token for the API server', () => repairer.token('tenant', 'app')],
      ['a token in kube-system', () => repairer.token('kube-system', 'default', { audiences: ['nats://a'] })],
    ];
    await admin.delete('Role', 'tenant', 'fleetmend:try');
    const verdicts = [];
    for (const [name, attempt] of attempts) verdicts.push([name, await verdictOn(attempt())]);
    expect(verdicts).toEqual(attempts.map(([name]) => [name, 'refused']));
    expect(
      await stage.allowed(REPAIRER, {
        verb: 'update',
        group: 'certificates.k8s.io',
        resource: 'certificatesigningrequests',
        subresource: 'approval',
      }),
    ).toBe(false);
    expect(await verdictOn(repairer.token('fleetmend', 'fleetmend-repairer'))).toBe('allowed');
  });

  test.each([
    ['a retype', (namespace) => typeErrorIn(namespace, 'cert')],
    ['a token', () => 'serviceaccount app does not have a token'],
    ['a new account', () => 'serviceaccount "other" not found'],
    ['a self-signed pair', () => 'secret "signed" not found'],
    ['a cluster-wide grant', (namespace) => denial(`${namespace}/app`, 'list', 'nodes')],
    ['a pull Secret', () => ({ kind: 'pull-refused', registry: 'registry.example' })],
  ])('%s is not offered in a namespace that only the chart protects', async (name, fault) => {
    const namespace = await stage.namespace(`strip-${name.replaceAll(' ', '-').toLowerCase()}`);
    await stage.account(namespace, 'app');
    await stage.secret(namespace, 'cert', await tlsData());
    await stage.secret(namespace, 'login', PULL_DATA, {}, { type: PULL });
    const spec = { serviceAccountName: 'app', containers: [{ name: 'main', image: 'registry.example/web' }] };
    await admin.create({ kind: 'Pod', metadata: { namespace, name: 'web' }, spec });
    const secretSources = [{ match: { name: 'signed' }, selfSigned: { dnsNames: ['web'] } }];
    const shop = await workshopOn(await asRepairer(), { rules: [{ action: 'approve' }], secretSources });
    const report = fault(namespace);
    const { state, description } = await shop.handle(report, { namespace, serviceAccount: report.registry && 'app' });
    expect([state, description.advice]).toEqual(
      plane.minor < 30 ? ['awaiting-approval', undefined] : ['needs-human', expect.stringContaining('protected')],
    );
  });

  test.each([
    ['in a namespace', 'tenant', 'cost-centre', 'repaired', 'Repaired'],
    ['cluster-wide', undefined, 'cost-centre', 'repaired', 'Repaired'],
    [
      'cluster-wide, so that it aggregates,',
      undefined,
      'joins-monitoring',
      'needs-human',
      'another ClusterRole would aggregate it',
    ],
  ])('a role that a webhook labels %s is judged by what the label does', async (_, namespace, label, state, words) => {
    const account = `labelled-${label}-${namespace}`;
    await stage.account('tenant', account);
    const clusterRoleSelectors = [{ matchExpressions: [{ key: 'joins-monitoring', operator: 'In', values: ['yes'] }] }];
    await admin.create({ kind: 'ClusterRole', metadata: { name: account }, aggregationRule: { clusterRoleSelectors } });
    const patch = base64(JSON.stringify([{ op: 'add', path: `/metadata/labels/${label}`, value: 'yes' }]));
    const rule = { apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles', 'clusterroles'] };
    const remove = await startWebhook(plane, { kind: 'Mutating', rule }, () => ({ patchType: 'JSONPatch', patch }));
    const dryRun = () =>
      admin.call('POST', `${pathOf('Role', 'tenant')}?dryRun=All`, { metadata: { name: 'probe', labels } });
    await eventually(async () => (await dryRun()).metadata.labels[label]);

    const shop = await workshopOn(await asRepairer());
    const asked = await shop.handle(denial(`tenant/${account}`, 'get', 'configmaps', { namespace }), {
      namespace: 'tenant',
    });
    const ended = asked.plan ? await shop.decide('approve', asked) : asked;
    await remove();
    await eventually(async () => !(await dryRun()).metadata.labels[label]);
    // Before 1.30 there is no admission policy to refuse it.
    const expected = plane.minor < 30 ? ['repaired', 'Repaired'] : [state, words];
    expect([ended.state, ended.description.advice ?? ended.reason]).toEqual([
      expected[0],
      expect.stringContaining(expected[1]),
    ]);
  });

  test('a rotated token is installed, and removal lists what is left and deletes nothing', async () => {
    const tokenOf = async () => (await admin.get('Secret', 'fleetmend', 'fleetmend-forwarder')).data.token;
    const old = await tokenOf();
    expect((await fleetmend.cli('cluster', 'rotate', 'lab', '--install', '--kubeconfig', plane.kubeconfig)).code).toBe(
      0,
    );
    expect(await tokenOf()).not.toBe(old);
    expect((await fleetmend.cli('cluster', 'remove', 'lab')).stdout).toContain('Secret minio-operator/operator-tls');
    expect(await admin.get('Secret', 'minio-operator', 'operator-tls')).toBeDefined();
    expect(
      (await fleetmend.request('POST', '/v1/findings', { version: 1, findings: [] }, decoded(await tokenOf()))).status,
    ).toBe(401);
  });

  test('the token that cluster add made goes with the chart', async () => {
    const uninstall = ['uninstall', 'fleetmend', '--namespace', 'fleetmend', '--kubeconfig', plane.kubeconfig];
    expect(await runProgram(tool('helm'), uninstall, { env: { HOME: plane.folder } })).toMatchObject({ code: 0 });
    await eventually(async () => (await stage.secretNames('fleetmend')).length === 0, 'the Secret to be collected');
  });
});
