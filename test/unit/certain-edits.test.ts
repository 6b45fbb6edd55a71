import { diffLines } from 'diff';
import { parseAllDocuments } from 'yaml';
import { isAmongSources } from '../../shared/domain/policy/git';
import { policySchema } from '../../shared/domain/policy/schema';
import { Doubt, orDoubt } from '../../shared/editor/certain/doubt';
import { editedTexts } from '../../shared/editor/certain/edited-texts';
import { findSite } from '../../shared/editor/certain/find-site';
import { Layout } from '../../shared/editor/certain/layout';
import { Repository } from '../../shared/editor/certain/repository';
import { fieldChangesOf, withChanges } from '../../shared/engine/edits/field-changes';
import { checkedFixOf } from '../../shared/engine/patches/addition';
import { textOf } from '../../shared/util/words';
import { roleTemplate, secretTemplate, shopChart, yamlOf } from '../lab/forges/sources';
import { binding, mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, mustRun } from '../lab/processes';
import { repositoryOf } from '../lab/repository';
import { rule, TLS } from '../lab/stage';
import { tool } from '../lab/tools';
import { BROKEN_REPOSITORY } from '../node/broken-repository';

afterAll(cleanUp);

const MAPS = rule('', 'configmaps', 'get');
const PODS = rule('', 'pods', 'list');
const ref = (kind, name, namespace = 'shop') => ({ kind, namespace, name });
const addRules = (name, more) => ({
  change: 'add-rules',
  object: ref('Role', name),
  rules: [PODS],
  has: [MAPS],
  ...more,
});
const wrongKey = (name, secret, more) => ({
  ...{ change: 'secret-key', object: ref('Deployment', name), secret, from: 'pasword', to: 'password' },
  ...more,
});

function search(files, edit, { account = 'app', sources = ['**'] } = {}) {
  const repository = new Repository(new Map(Object.entries(files)), 'ops/fleet');
  const homes = ['prod', 'staging'].map((cluster) => ({ cluster, folder: `clusters/${cluster}`, isOwnFolder: true }));
  const mayEdit = (path) => isAmongSources(sources, path);
  const target = ref('ServiceAccount', account);
  const site = findSite({ layout: new Layout(repository, homes), edit, cluster: 'prod', target, mayEdit });
  return { ...site, edited: Object.fromEntries(editedTexts(repository, [site])) };
}

const doubtOf = (...args) => {
  const found = orDoubt(() => search(...args));
  return found instanceof Doubt ? [found.code, ...found.files] : ['edited', found.path];
};

const BOOTSTRAP = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
const HERE = 'https://example.com/ops/fleet.git';

const objectsOf = (text) => parseAllDocuments(text).flatMap((each) => each.toJS() ?? []);
const kustomize = (folder) => async (files) =>
  objectsOf(await mustRun(tool('kubectl'), ['kustomize', `${repositoryOf(files)}/${folder}`]));
const helm =
  (valuesOf = () => ({})) =>
  async (files) => {
    const root = repositoryOf({ ...files, 'given.yaml': yamlOf(valuesOf(files)) });
    const args = ['template', 'web', `${root}/charts/shop`, '-n', 'shop', '-f', `${root}/given.yaml`];
    return objectsOf(await mustRun(tool('helm'), args, { env: { HOME: root } }));
  };

/** The real tool must render just the intended change, from a small edit to the one expected file. */
async function expectProven(files, edit, path, render, options) {
  const { edited, ...site } = search(files, edit, options);
  expect(Object.keys(edited)).toEqual([path]);
  const changed = diffLines(files[path], edited[path]).filter(({ added, removed }) => added || removed);
  expect(changed.reduce((sum, { count }) => sum + count, 0)).toBeLessThan(10);
  const [before, after] = await Promise.all([render(files), render({ ...files, ...edited })]);
  const isIt = ({ kind, metadata }) => kind === edit.object.kind && metadata.name === edit.object.name;
  const changesIn = (each) => fieldChangesOf(edit, { ...each, metadata: edit.object });
  const wanted = before.map((each) => (isIt(each) ? withChanges(each, changesIn(each)) : each));
  expect(wanted).not.toEqual(before);
  expect(after).toEqual(wanted);
  expect(search({ ...files, ...edited }, edit, options).changes).toEqual([]);
  return { ...site, files: { ...files, ...edited } };
}

describe('with kustomize', () => {
  const role = object('Role', 'reader', { rules: [MAPS] });
  const overlay = (more) => yamlOf({ namespace: 'shop', resources: ['../../base'], ...more });
  const repository = (prod = {}, more = {}) => ({
    'base/kustomization.yaml': yamlOf({ resources: ['rbac.yaml', 'web.yaml'] }),
    'base/rbac.yaml': yamlOf(object('ServiceAccount', 'app'), role, {
      ...binding('x/reader', 'reader', 'default/app'),
      metadata: { name: 'reader' },
    }),
    'base/web.yaml': yamlOf(workload('Deployment', 'web', reading('db', 'pasword')), object('Secret', 'db')),
    'clusters/prod/kustomization.yaml': overlay(prod),
    'clusters/staging/kustomization.yaml': overlay({ namespace: 'shop-staging' }),
    ...more,
  });
  const prod = kustomize('clusters/prod');
  const inProd = (name, ...objects) => ({ [`clusters/prod/${name}`]: yamlOf(...objects) });
  const PROD = 'clusters/prod/kustomization.yaml';

  test('a rule goes in the base, through a prefix, and the other overlay is said to get it', async () => {
    const files = repository({ namePrefix: 'eu-' });
    const { reach } = await expectProven(files, addRules('eu-reader'), 'base/rbac.yaml', prod, { account: 'eu-app' });
    expect(reach).toEqual({
      users: ['clusters/prod', 'clusters/staging'],
      unknownPlaces: [],
      clusters: [
        { cluster: 'prod', isSure: true, target: ref('ServiceAccount', 'eu-app') },
        { cluster: 'staging', isSure: true, target: ref('ServiceAccount', 'app', 'shop-staging') },
      ],
    });
  });

  test('a rule goes in the patch that replaces the rules, even one that is written inline', async () => {
    const files = repository({ patches: [{ patch: yamlOf(role) }] });
    const { reach } = await expectProven(files, addRules('reader'), PROD, prod);
    expect(reach.users).toEqual(['clusters/prod']);
  });

  const wrongSubject = (files) => ({ ...files, 'base/rbac.yaml': files['base/rbac.yaml'].replace('default', 'old') });
  const subjectEdit = {
    ...{ change: 'subject', object: ref('RoleBinding', 'reader') },
    ...{ from: { namespace: 'old', name: 'app' }, to: { namespace: 'shop', name: 'app' } },
  };

  test("a subject gets the namespace that is right in every overlay, and not just this cluster's", async () => {
    const { files } = await expectProven(wrongSubject(repository()), subjectEdit, 'base/rbac.yaml', prod);
    const built = (await kustomize('clusters/staging')(files)).find(({ kind }) => kind === 'RoleBinding');
    expect(built.subjects).toMatchObject([{ name: 'app', namespace: 'shop-staging' }]);
  });

  test('where all overlays have one namespace, a subject gets that', async () => {
    const same = wrongSubject(repository({}, { 'clusters/staging/kustomization.yaml': overlay() }));
    const { files } = await expectProven(same, subjectEdit, 'base/rbac.yaml', prod);
    expect(files['base/rbac.yaml']).toContain('namespace: shop');
  });

  test('a key is corrected beside a patch of another field, although the Secret has a suffix', async () => {
    const patch = workload('Deployment', 'web', {
      containers: [{ name: 'main', env: [{ name: 'MODE', value: 'eu' }] }],
    });
    const files = repository({ nameSuffix: '-eu', patches: [{ path: 'web.yaml' }] }, inProd('web.yaml', patch));
    await expectProven(files, wrongKey('web-eu', 'db-eu'), 'base/web.yaml', prod);
  });

  test('a name is written as it must be before kustomize adds its prefix and its hash', async () => {
    const more = {
      namePrefix: 'eu-',
      resources: ['job.yaml'],
      secretGenerator: [{ name: 'login', literals: ['a=b'] }],
    };
    const files = repository(more, inProd('job.yaml', workload('Job', 'job', mounting('logni'))));
    const { name: to } = (await prod(files)).find(({ kind }) => kind === 'Secret').metadata;
    const edit = { change: 'secret-name', object: ref('Job', 'eu-job'), from: 'logni', to };
    await expectProven(files, edit, 'clusters/prod/job.yaml', prod);
  });

  const flux = (path, sourceRef = BOOTSTRAP) => ({
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    ...{ kind: 'Kustomization', metadata: { name: 'apps' }, spec: { path, sourceRef, targetNamespace: 'shop' } },
  });
  const op = (path) => ({ patches: [{ target: { kind: 'Role' }, patch: yamlOf([{ op: 'add', path, value: MAPS }]) }] });
  const copying = (fieldPath) => ({
    replacements: [{ source: { kind: 'Secret' }, targets: [{ select: { kind: 'Role' }, fieldPaths: [fieldPath] }] }],
  });
  const plain = yamlOf(object('Role', 'shop/reader', { rules: [MAPS] }));
  const withStaging = (...objects) => ({
    'clusters/staging/kustomization.yaml': overlay({
      namespace: 'shop-staging',
      resources: ['../../base', 'more.yaml'],
    }),
    'clusters/staging/more.yaml': yamlOf(...objects),
  });
  const BASE = 'base/rbac.yaml';
  const STAGING = 'clusters/staging/kustomization.yaml';
  const inStaging = (more) => ({ [STAGING]: overlay(more) });
  const custom = (kind, name, spec) => ({ apiVersion: 'example.com/v1', kind, metadata: { name }, spec });
  const fromTeam = yamlOf(
    custom('GitRepository', 'flux-system', { url: 'ssh://git@example.com/ops/fleet.git' }),
    custom('GitRepository', 'team', { url: 'https://example.com/shop/apps' }),
    flux('./', { kind: 'GitRepository', name: 'team' }),
  );
  const rebinding = [{ op: 'replace', path: '/roleRef/name', value: 'reader' }];

  test.each([
    ['a plain file', { 'apps/role.yaml': plain }, ['edited', 'apps/role.yaml']],
    ['two plain files', { 'a/role.yaml': plain, 'b/role.yaml': plain }, ['two-places', 'a/role.yaml', 'b/role.yaml']],
    ["another cluster's file", { 'clusters/staging/role.yaml': plain }, ['not-found']],
    ["an unknown cluster's file", { 'clusters/test/role.yaml': plain }, ['not-found']],
    ['a file that its kustomization omits', { 'a/role.yaml': plain, 'a/kustomization.yaml': '{}' }, ['not-found']],
    ['a namesake in another namespace', { 'role.yaml': plain.replace('shop', 'bank') }, ['not-found']],
    ['a namesake with other rules', { 'role.yaml': plain.replace('configmaps', 'jobs') }, ['differs', 'role.yaml']],
    ['a file that does not parse', { 'role.yaml': `${plain}[` }, ['not-yaml', 'role.yaml']],
    ['a file that was not read', { 'role.yaml': plain, 'link.yaml': undefined }, ['unread', 'link.yaml']],
    ['a generated file', { 'role.yaml': `# Generated by jsonnet\n${plain}` }, ['protected', 'role.yaml']],
    ['an encrypted file', { 'role.yaml': `${plain}sops:\n  version: 3\n` }, ['protected', 'role.yaml']],
    [
      'a base that Flux applies',
      { ...repository(), [PROD]: 'resources: [apps.yaml]', ...inProd('apps.yaml', flux('./base')) },
      ['edited', BASE],
    ],
    ['a kustomization that includes itself', repository({ resources: ['.'] }), ['unread', PROD]],
    ['a JSON patch of the rules', repository(op('/rules/-')), ['patched', PROD]],
    ['a JSON patch of the name', repository(op('/metadata/name')), ['patched', PROD]],
    ['a JSON patch of a label', repository(op('/metadata/labels/a')), ['edited', BASE]],
    [
      'a patch for every Role',
      repository({ patches: [{ target: { kind: 'Role' }, patch: yamlOf(role) }] }),
      ['patched', PROD],
    ],
    ['a replacement in the rules', repository(copying('rules.0.resourceNames.0')), ['patched', PROD]],
    ['a replacement in a label', repository(copying('metadata.labels.a')), ['edited', BASE]],
    ['a transformer', repository({ transformers: ['plugin.yaml'] }), ['patched', PROD]],
    [
      "a component's patch",
      repository({ components: ['../../more'] }, { 'more/kustomization.yaml': yamlOf(op('/rules/0')) }),
      ['patched', 'more/kustomization.yaml'],
    ],
    [
      'a role that another overlay gives to someone else',
      repository({}, withStaging(binding('x/other', 'reader', 'x/other'))),
      ['shared-role', 'clusters/staging/more.yaml'],
    ],
    [
      'a workflow in the folder that Flux applies',
      { 'clusters/prod/sync.yaml': yamlOf(flux('./')), '.github/ci.yaml': undefined, 'role.yaml': plain },
      ['edited', 'role.yaml'],
    ],
    ['only an example', { 'docs/examples/role.yaml': plain }, ['not-found']],
    [
      'a path that Flux takes from another repository',
      { 'clusters/prod/team.yaml': fromTeam, 'clusters/staging/role.yaml': plain },
      ['not-found'],
    ],
    [
      "a file of the cluster's that was not read",
      { 'clusters/prod/large.yaml': undefined, 'apps/role.yaml': plain },
      ['unread', 'clusters/prod/large.yaml'],
    ],
    [
      'a broken file that names the role',
      repository({}, { 'a.yaml': `${yamlOf(binding('shop/a', 'reader', 'shop/a'))}[` }),
      ['not-yaml', 'a.yaml'],
    ],
    ['a broken overlay of the base', repository({}, { [STAGING]: `${overlay()}[` }), ['not-yaml', STAGING]],
    [
      'an overlay that adds a verb to a rule',
      repository({}, inStaging(op('/rules/0/verbs/-'))),
      ['breaks-others', 'clusters/staging'],
    ],
    [
      'a binding that a patch points at the role',
      repository(
        {},
        {
          ...withStaging(binding('x/other', 'else', 'x/other')),
          ...inStaging({
            resources: ['../../base', 'more.yaml'],
            patches: [{ target: { name: 'other' }, patch: yamlOf(rebinding) }],
          }),
        },
      ),
      ['shared-role', 'clusters/staging/more.yaml'],
    ],
    [
      'a chart that binds the role',
      repository(
        {},
        { 'a/Chart.yaml': 'name: a', 'a/templates/a.yaml': yamlOf(binding('shop/a', 'reader', 'shop/a')) },
      ),
      ['shared-role', 'a/templates/a.yaml'],
    ],
  ])('a rule, with %s', (_, files, expected) => {
    expect(doubtOf(files, addRules('reader'))).toEqual(expected);
  });

  test('a rule is not added to a base from which a cluster makes two applications', () => {
    const cart = {
      'clusters/prod/cart/kustomization.yaml': overlay({ namePrefix: 'cart-', resources: ['../../../base'] }),
    };
    const files = repository({ namePrefix: 'web-' }, cart);
    expect(doubtOf(files, addRules('web-reader'), { account: 'web-app' })).toEqual(['other-apps', BASE]);
  });

  test.each([
    ['another cluster', { [STAGING]: overlay({ namePrefix: 'cart-' }) }],
    ['another namespace', { [STAGING]: overlay({ namespace: 'cart' }) }],
    ['a cluster that is not registered', { 'clusters/edge/kustomization.yaml': overlay({ namePrefix: 'cart-' }) }],
  ])('a rule is not added to a base that makes another application in %s', (_, more) => {
    expect(doubtOf(repository({}, more), addRules('reader'))).toEqual(['other-apps', BASE]);
  });

  const SYNC = 'clusters/prod/sync.yaml';
  const source = (name, url) => custom('GitRepository', name, { url });
  const fromApps = flux('./apps', { kind: 'GitRepository', name: 'apps' });
  const argo = (repoURL) => ({
    ...custom('Application', 'apps', { source: { repoURL, path: 'apps' }, destination: { name: 'prod' } }),
    apiVersion: 'argoproj.io/v1alpha1',
  });
  test.each([
    ['the bootstrap source', [flux('./apps')], true],
    ['a source with its address', [fromApps, source('apps', 'git@example.com:Ops/fleet')], true],
    ['an Application with its address', [argo(HERE)], true],
    ['a source that it does not define', [fromApps], false],
    ["another owner's repository of the same name", [fromApps, source('apps', 'https://example.com/a/fleet')], false],
    ['a source beside its own', [fromApps, source('apps', 'https://example.com/a/b'), source('own', HERE)], false],
    ['a bootstrap source with another address', [flux('./apps'), source('flux-system', 'https://a.example/b')], false],
    ['an OCI artifact', [flux('./apps', { ...BOOTSTRAP, kind: 'OCIRepository' })], false],
    ['an Application with another address', [argo('https://example.com/a/b')], false],
    ['an Application whose address is a parameter', [argo('{{ url }}')], false],
  ])('a folder is edited only if it is deployed from this repository: %s', (_, deployers, isEdited) => {
    const found = doubtOf({ [SYNC]: yamlOf(...deployers), 'apps/role.yaml': plain }, addRules('reader'));
    expect(found).toEqual(isEdited ? ['edited', 'apps/role.yaml'] : ['other-source', SYNC]);
  });

  test.each([
    ['Kustomization', 'path'],
    ['GitRepository', 'url'],
  ])("nothing is edited if a patch changes a %s's %s", (kind, field) => {
    const patches = [{ target: { kind }, patch: yamlOf([{ op: 'replace', path: `/spec/${field}`, value: 'else' }]) }];
    const files = {
      [PROD]: yamlOf({ resources: ['sync.yaml'], patches }),
      [SYNC]: yamlOf(fromApps, source('apps', HERE)),
      'apps/role.yaml': plain,
    };
    expect(doubtOf(files, addRules('reader'))).toEqual(['patched-deployer', PROD]);
  });

  test.each([{ plugin: { name: 'ytt' } }, { directory: { exclude: 'role.yaml' } }])(
    'an Application with %j is not followed',
    (more) => {
      const application = argo(HERE);
      Object.assign(application.spec.source, more);
      expect(doubtOf({ [SYNC]: yamlOf(application), 'apps/role.yaml': plain }, addRules('reader'))).toEqual([
        'picked-files',
        SYNC,
      ]);
    },
  );

  test('a rule is not added to a role that an overlay labels for aggregation', () => {
    const labels = [{ pairs: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }];
    expect(doubtOf(repository({}, inStaging({ labels })), addRules('reader'))).toEqual(['shared-role', STAGING]);
  });

  test.each([
    { behavior: 'replace', literals: ['a=b'] },
    { behavior: 'merge', envs: ['db.env'] },
  ])("the keys of a base's Secret show nothing about an overlay that generates it with %j", (entry) => {
    const files = repository(
      {},
      {
        'base/web.yaml': yamlOf(
          workload('Deployment', 'web', reading('db', 'pasword')),
          object('Secret', 'db', { stringData: { password: 'a' } }),
        ),
        'clusters/edge/kustomization.yaml': overlay({ secretGenerator: [{ name: 'db', ...entry }] }),
      },
    );
    expect(doubtOf(files, wrongKey('web', 'db'))).toEqual(['unchecked', 'clusters/edge']);
  });

  test.each(['clusters/edge', 'overlays/edge'])(
    'a key is changed for %s only if that shows the same slip',
    (folder) => {
      const withSecret = (stringData) =>
        repository(
          {},
          {
            [`${folder}/kustomization.yaml`]: overlay({
              namespace: 'edge',
              patches: stringData && [{ patch: yamlOf(object('Secret', 'db', { stringData })) }],
            }),
          },
        );
      const found = (stringData) => doubtOf(withSecret(stringData), wrongKey('web', 'db'));
      expect(found(undefined)).toEqual(['unchecked', folder]);
      expect(found({ password: 'a' })).toEqual(['edited', 'base/web.yaml']);
      expect(found({ password: 'a', pasword: 'b' })).toEqual(['breaks-others', folder]);
    },
  );

  test("the four slips of the real node's repository each have their edit", () => {
    const layout = new Layout(new Repository(new Map(Object.entries(BROKEN_REPOSITORY)), 'ops/fleet'), [
      { cluster: 'lab', folder: 'clusters/lab', isOwnFolder: true },
    ]);
    const pathOf = (edit, target = edit.object) =>
      findSite({ layout, edit, cluster: 'lab', target, mayEdit: () => true }).path;
    const chartOf = (name) => ({ name, version: '1.0.0', release: 'lab' });
    const inventory = ref('ServiceAccount', 'inventory', 'inventory');
    expect([
      pathOf(
        addRules('lab-reports', { chart: chartOf('reports'), has: [rule('', 'services', 'list')] }),
        ref('ServiceAccount', 'lab-reports'),
      ),
      pathOf({
        change: 'secret-type',
        object: ref('Secret', 'client-signer'),
        from: 'Opaque',
        to: TLS,
        chart: chartOf('signer'),
      }),
      pathOf(
        {
          change: 'subject',
          object: { ...inventory, kind: 'RoleBinding' },
          from: { ...inventory, namespace: 'staging' },
          to: inventory,
        },
        inventory,
      ),
      pathOf(wrongKey('billing', 'database', { object: ref('Deployment', 'billing', 'billing'), from: 'db_password' })),
    ]).toEqual([
      'charts/reports/templates/rbac.yaml',
      'charts/signer/templates/secret.yaml',
      'apps/inventory/base/rbac.yaml',
      'apps/billing/base/deployment.yaml',
    ]);
  });

  test('a file outside the sources is named', () => {
    expect(doubtOf(repository(), addRules('reader'), { sources: ['clusters/**'] })).toEqual(['outside-sources', BASE]);
  });

  test('a key that a base and a patch both have wrong is in two places', () => {
    const patch = inProd('web.yaml', workload('Deployment', 'web', reading('db', 'pasword')));
    const [code, ...files] = doubtOf(repository({ patches: [{ path: 'web.yaml' }] }, patch), wrongKey('web', 'db'));
    expect([code, new Set(files)]).toEqual(['two-places', new Set(['base/web.yaml', 'clusters/prod/web.yaml'])]);
  });

  const OLD_KEY = object('Secret', 'db', { stringData: { pasword: 'a' } });
  test.each([
    ['Secret', withStaging(OLD_KEY)],
    ['Secret in a folder of its own', { 'clusters/staging/secrets/db.yaml': yamlOf(OLD_KEY) }],
    ['patch of the Secret', inStaging({ patches: [{ patch: yamlOf(OLD_KEY) }] })],
    ['SealedSecret', withStaging(custom('SealedSecret', 'db', { encryptedData: { pasword: 'a' } }))],
    [
      'ExternalSecret',
      withStaging(custom('ExternalSecret', 'a', { target: { name: 'db' }, data: [{ secretKey: 'pasword' }] })),
    ],
    [
      'generated Secret',
      inStaging({
        secretGenerator: [
          { name: 'db', files: ['keys/pasword'] },
          { name: 'other', literals: ['password=a'] },
        ],
      }),
    ],
    [
      'patch that names another Secret',
      inStaging({
        patches: [
          { patch: yamlOf(workload('Deployment', 'web', reading('other', 'KEY'))).replace(/ +key: KEY\n/, '') },
        ],
      }),
    ],
  ])("a key stays if it is right for another overlay's %s", (_, staging) => {
    expect(doubtOf(repository({}, staging), wrongKey('web', 'db'))).toEqual(['breaks-others', 'clusters/staging']);
  });

  test('another overlay is known to work with a new key only if the repository shows that it has it', () => {
    const inOther = (files) => search(files, wrongKey('web', 'db')).reach.clusters.at(-1).isShownRight;
    const has = withStaging(object('Secret', 'db', { stringData: { password: 'a' } }));
    expect([inOther(repository()), inOther(repository({}, has))]).toEqual([undefined, true]);
  });

  test("a subject stays if another cluster's folder has that account", () => {
    const account = { 'clusters/staging/tools/app.yaml': yamlOf(object('ServiceAccount', 'old/app')) };
    expect(doubtOf(wrongSubject(repository({}, account)), subjectEdit)).toEqual(
      expect.arrayContaining(['breaks-others', 'clusters/staging']),
    );
  });

  test('an overlay that replaces the rules is not said to get the new one', () => {
    const files = repository({}, inStaging({ patches: [{ patch: yamlOf(role) }] }));
    expect(search(files, addRules('reader')).reach.users).toEqual(['clusters/prod']);
  });

  test.each([
    ['a template of another program', { 'ansible/rbac.yml': 'kind: RoleBinding\n{% for a in b %}\n- name: {{ a }}\n' }],
    ['a file that is too large to read', { 'web/pnpm-lock.yaml': undefined }],
    ['a skeleton', { 'skeleton/kustomization.yaml': 'resources:\n{% if a %}\n- a.yaml\n' }],
    ['a stale overlay', { 'old/kustomization.yaml': 'resources: [gone.yaml]' }],
    ['an overlay with a prefix for its environment', inStaging({ namePrefix: 'staging-' })],
    ['an overlay that appends a rule', inStaging(op('/rules/-'))],
  ])('%s does not stop an edit', (_, more) => {
    expect(doubtOf(repository({}, more), addRules('reader'))).toEqual(['edited', BASE]);
  });

  test.each([
    ['built in', (text) => text.replace('kind: Role\n  name: reader', 'kind: ClusterRole\n  name: admin')],
    ['one of the Never column', (text) => text.replace('- get', '- escalate')],
  ])('a subject stays wrong if its role is %s', (_, change) => {
    const files = wrongSubject(repository());
    expect(doubtOf({ ...files, [BASE]: change(files[BASE]) }, subjectEdit)).toEqual(['strong-role', BASE]);
  });
});

describe('with Helm', () => {
  const [RBAC, WEB, VALUES] = ['templates/rbac.yaml', 'templates/deployment.yaml', 'values.yaml'].map(
    (each) => `charts/shop/${each}`,
  );
  const chart = { name: 'shop', version: '0.1.0', release: 'web' };
  const options = { account: 'web-shop' };
  const more = addRules('web-shop', { chart });
  const RELEASE = 'clusters/prod/shop.yaml';
  const release = (values, name = './charts/shop', sourceRef = BOOTSTRAP) => ({
    [RELEASE]: yamlOf({
      ...{ apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', metadata: { name: 'web', namespace: 'shop' } },
      spec: { chart: { spec: { chart: name, sourceRef } }, values },
    }),
  });
  const asFlux = helm((files) => objectsOf(files[RELEASE])[0].spec.values);

  async function withEnv(key, values = '', templates = {}) {
    const files = await shopChart(templates);
    const lines = [
      'env:',
      '  - name: PASSWORD',
      '    valueFrom:',
      '      secretKeyRef:',
      '        name: {{ include "shop.fullname" . }}-db',
      `        key: ${key}`,
    ];
    const env = lines.map((line) => `          ${line}\n`).join('');
    return {
      ...files,
      [WEB]: files[WEB].replace(/^ +ports:\n/m, (ports) => env + ports),
      [VALUES]: files[VALUES] + values,
    };
  }
  const keyEdit = wrongKey('web-shop', 'web-shop-db', { chart });
  const KEY = '{{ .Values.db.key | quote }}';

  test('a rule goes in the Role of that name, and any cluster may get it', async () => {
    const files = await shopChart({ 'leader.yaml': roleTemplate('-leader', 'configmaps') });
    const { reach } = await expectProven(files, more, RBAC, helm(), options);
    expect(reach.clusters.map(({ cluster, isSure }) => [cluster, isSure])).toContainEqual(['staging', false]);
    expect(doubtOf(files, addRules('web-shop-leader', { chart }), options)).toEqual([
      'edited',
      'charts/shop/templates/leader.yaml',
    ]);
    expect(search({ ...files, ...release({}) }, more, options).reach.clusters).toMatchObject([{ cluster: 'prod' }]);
  });

  test("a Secret's type is changed, and a byte-order mark and line ends stay", async () => {
    const path = 'charts/shop/templates/secrets.yaml';
    const text = `\uFEFF${secretTemplate('-db')}---\n${secretTemplate('-tls')}`.replaceAll('\n', '\r\n');
    const edit = { change: 'secret-type', object: ref('Secret', 'web-shop-tls'), from: 'Opaque', to: TLS, chart };
    const { files } = await expectProven(await shopChart({ 'secrets.yaml': text }), edit, path, helm());
    expect(files[path]).toBe(text.replace(/Opaque(?!.*Opaque)/s, TLS));
  });

  test("a subject gets the release's namespace, and not this cluster's", async () => {
    const files = await shopChart({
      'rbac.yaml': roleTemplate('', 'configmaps').replace('{{ .Release.Namespace }}', 'old'),
    });
    const [from, to] = ['old', 'shop'].map((namespace) => ({ namespace, name: 'web-shop' }));
    const edit = { change: 'subject', object: ref('RoleBinding', 'web-shop'), from, to, chart };
    expect((await expectProven(files, edit, RBAC, helm(), options)).files[RBAC]).toContain('{{ .Release.Namespace }}');
  });

  test('a key is corrected in the template, in values.yaml, or in the release that overrides it', async () => {
    await expectProven(await withEnv('pasword'), keyEdit, WEB, helm());
    const files = await withEnv(KEY, 'db:\n  key: pasword\n');
    await expectProven(files, keyEdit, VALUES, helm());
    await expectProven({ ...files, ...release({ db: { key: 'pasword' } }) }, keyEdit, RELEASE, asFlux);
  });

  test("a name is corrected in a list that Argo CD's values give as text", async () => {
    const source = { repoURL: HERE, path: 'charts/shop', helm: { values: yamlOf(mounting('logni')) } };
    const spec = { source, destination: { name: 'prod', namespace: 'shop' } };
    const application = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name: 'web' }, spec };
    const files = { ...(await shopChart()), 'apps/web.yaml': yamlOf(application) };
    const edit = { change: 'secret-name', object: ref('Deployment', 'web-shop'), from: 'logni', to: 'login', chart };
    const asArgo = helm((all) => objectsOf(objectsOf(all['apps/web.yaml'])[0].spec.source.helm.values)[0]);
    await expectProven(files, edit, 'apps/web.yaml', asArgo);
  });

  test('a chart that may not be edited gets the rule in its value for extra rules', async () => {
    const extra = '\n  {{- with .Values.extraRules }}\n  {{- toYaml . | nindent 2 }}\n  {{- end }}\n---';
    const jobs = rule('batch', 'jobs', 'get');
    const files = {
      ...(await shopChart({ 'rbac.yaml': roleTemplate('', 'configmaps').replace('\n---', extra) })),
      ...release({ extraRules: [jobs] }),
    };
    const edit = { ...more, has: [MAPS, jobs] };
    await expectProven(files, edit, RELEASE, asFlux, { ...options, sources: ['clusters/**'] });
    // With the chart elsewhere, only the rules that the role already has from that value show what the value is for.
    expect(doubtOf(release({ rbac: { extraRules: [jobs] } }, 'shop'), edit, options)).toEqual(['edited', RELEASE]);
    expect(doubtOf(release({ rbac: { extraRules: [jobs] } }, 'shop'), more, options)).toEqual(['third-party']);
    expect(doubtOf(release({ rbac: { extraRules: [] } }, 'shop'), more, options)).toEqual(['third-party']);
  });

  const ROLE = roleTemplate('', 'configmaps');
  const unknownName = (text) => text.replaceAll('include "shop.fullname"', 'include "shop.other"');
  test.each([
    ['another name', { 'rbac.yaml': roleTemplate('-leader', 'configmaps') }, ['differs', 'charts/shop']],
    ['other rules', { 'rbac.yaml': roleTemplate('', 'jobs') }, ['differs', 'charts/shop']],
    ['two names that may be it', { 'a.yaml': unknownName(ROLE) }, ['two-places', RBAC, 'charts/shop/templates/a.yaml']],
    ['a range of roles', { 'rbac.yaml': `{{- range .Values.all }}\n${ROLE}---\n{{- end }}\n` }, ['printed', RBAC]],
    [
      'a kind that varies',
      { 'rbac.yaml': ROLE.replace('kind: Role\n', 'kind: {{ .Values.kind }}\n') },
      ['printed', RBAC],
    ],
    [
      'that rule under a condition',
      { 'rbac.yaml': ROLE.replace('---', `{{- if .Values.pods }}\n  - ${JSON.stringify(PODS)}\n{{- end }}\n---`) },
      ['conditional', RBAC],
    ],
    ['a second subject', { 'rbac.yaml': `${ROLE}  - kind: Group\n    name: staff\n` }, ['shared-role', RBAC]],
    ['printed subjects', { 'rbac.yaml': `${ROLE}  {{- toYaml .Values.more | nindent 2 }}\n` }, ['shared-role', RBAC]],
  ])('a rule is not added to a template with %s', async (_, templates, expected) => {
    expect(doubtOf(await shopChart(templates), more, options)).toEqual(expected);
  });

  test('a rule is not added to a chart that other applications use, or whose role Flux patches', async () => {
    const files = { ...(await shopChart()), ...release({}) };
    const second = (name) => ({ 'clusters/prod/second.yaml': files[RELEASE].replace('name: web', `name: ${name}`) });
    expect(doubtOf({ ...files, ...second('cart') }, more, options)).toEqual(['other-apps', RBAC]);
    expect(doubtOf({ ...files, ...second('web-staging') }, more, options)).toEqual(['edited', RBAC]);

    const setFor = (server, name = 'web-{{cluster}}') => {
      const source = { repoURL: HERE, path: 'charts/shop' };
      const spec = {
        generators: [{ list: {} }],
        template: { metadata: { name }, spec: { source, destination: { server } } },
      };
      return { 'set.yaml': yamlOf({ kind: 'ApplicationSet', metadata: { name: 'all' }, spec }) };
    };
    for (const name of ['cart-{{cluster}}', '{{app}}-{{cluster}}'])
      expect(doubtOf({ ...files, ...setFor('{{server}}', name) }, more, options)).toEqual(['other-apps', RBAC]);
    expect(doubtOf({ ...files, ...setFor('https://a.example.com') }, more, options)).toEqual([
      'other-apps',
      'set.yaml',
    ]);
    expect(doubtOf({ ...files, ...setFor('{{server}}') }, more, options)).toEqual(['edited', RBAC]);

    const patches = [{ target: { kind: 'Role' }, patch: yamlOf([{ op: 'remove', path: '/rules/1' }]) }];
    const patched = `${files[RELEASE]}  postRenderers: ${JSON.stringify([{ kustomize: { patches } }])}\n`;
    expect(doubtOf({ ...files, [RELEASE]: patched }, more, options)).toEqual(['patched', RELEASE]);
  });

  test.each(['staging', 'edge'])('a rule may go to the same application in %s, and to no other', async (cluster) => {
    const files = { ...(await shopChart()), ...release({}) };
    const withRelease = (name) => ({
      ...files,
      [`clusters/${cluster}/shop.yaml`]: files[RELEASE].replace('web', name),
    });
    expect(doubtOf(withRelease('web'), more, options)).toEqual(['edited', RBAC]);
    expect(doubtOf(withRelease('cart'), more, options)).toEqual(['other-apps', RBAC]);
  });

  test.each([
    ['./charts/shop', { kind: 'GitRepository', name: 'team' }],
    ['shop', { kind: 'HelmRepository', name: 'public' }],
  ])('a chart is not edited if %s is installed from %j', async (name, sourceRef) => {
    expect(doubtOf({ ...(await shopChart()), ...release({}, name, sourceRef) }, more, options)).toEqual([
      'third-party',
    ]);
  });

  test('a key stays if a cluster that is not registered installs the chart, unless it shows the same slip', async () => {
    const files = { ...(await withEnv('pasword')), ...release({}) };
    const EDGE = 'clusters/edge/shop.yaml';
    const secret = yamlOf(object('Secret', 'web-shop-db', { stringData: { password: 'a' } }));
    expect(doubtOf({ ...files, [EDGE]: files[RELEASE] }, keyEdit)).toEqual(['unchecked', EDGE]);
    expect(doubtOf({ ...files, [EDGE]: `${files[RELEASE]}---\n${secret}` }, keyEdit)).toEqual(['edited', WEB]);
  });

  const parent = (name) => yamlOf({ name, dependencies: [{ name: 'shop', repository: 'file://../shop' }] });
  test.each([
    ['helmfile.yaml', yamlOf({ releases: [{ name: 'cart', chart: './charts/shop' }] })],
    ['helmfile.yaml.gotmpl', undefined],
    ['cart/kustomization.yaml', yamlOf({ helmCharts: [{ name: 'shop', releaseName: 'cart' }] })],
    ['charts/cart/Chart.yaml', parent('cart')],
  ])('a chart gets no rule and no new key if %s installs it too', async (path, text) => {
    const files = { ...(await withEnv('pasword')), ...release({}), [path]: text };
    expect(doubtOf(files, more, options)).toEqual(['other-apps', RBAC]);
    expect(doubtOf(files, keyEdit)).toEqual(['unchecked', path]);
  });

  test("a key stays if an unknown cluster has values for the chart, and is checked if the chart's Secret is optional", async () => {
    const path = 'charts/shop/values-edge.yaml';
    expect(doubtOf({ ...(await withEnv('pasword')), [path]: 'a: b' }, keyEdit)).toEqual(['unchecked', path]);
    const optional = { 'db.yaml': `{{- if .Values.create }}\n${secretTemplate('-db')}{{- end }}\n` };
    expect(search(await withEnv('pasword', '', optional), keyEdit).need).toMatchObject({ key: 'password' });
  });

  test('a default key stays if it is right for another release, and does not reach one that sets its own', async () => {
    const files = { ...(await withEnv(KEY, 'db:\n  key: pasword\n')), ...release({}) };
    const OTHER = 'clusters/staging/shop.yaml';
    const secret = yamlOf(object('Secret', 'web-shop-db', { stringData: { pasword: 'a' } }));
    expect(doubtOf({ ...files, [OTHER]: `${files[RELEASE]}---\n${secret}` }, keyEdit)).toEqual([
      'breaks-others',
      OTHER,
    ]);
    const { reach, need } = search({ ...files, [OTHER]: release({ db: { key: 'own' } })[RELEASE] }, keyEdit);
    expect([reach.users, need.key]).toEqual([[RELEASE], 'password']);
    const withSecret = await withEnv('pasword', '', { 'db.yaml': secretTemplate('-db') });
    expect(search(withSecret, keyEdit).need).toBeUndefined();
  });

  test('a key stays if its value is also used elsewhere, is given twice, or is worked out', async () => {
    const values = 'db:\n  key: pasword\n';
    const used = await withEnv(KEY, values, { 'db.yaml': secretTemplate('-db').replace('password', KEY) });
    expect(doubtOf(used, keyEdit)[0]).toBe('shared-value');
    const twice = { ...(await withEnv(KEY, values)), 'env/eu.yaml': values };
    expect(doubtOf(twice, keyEdit)).toEqual(['two-places', VALUES, 'env/eu.yaml']);
    expect(doubtOf(await withEnv('{{ .Values.db.key | lower }}', values), keyEdit)).toEqual(['printed', WEB]);
  });
});

describe('what the back end takes from an agent', () => {
  const subject = { repair: 'rbac', target: ref('ServiceAccount', 'app'), scope: 'shop' };
  const checked = (edit, gives = [], mayEdit = true) => {
    const fix = { note: 'Note.', manifests: [], edits: [edit] };
    const { refusal } = checkedFixOf(subject, { summary: '', fix, cause: { ...fix, summary: '', gives } }, mayEdit);
    return refusal && textOf(refusal);
  };
  const correction = { change: 'subject', object: ref('RoleBinding', 'a'), to: { namespace: 'shop', name: 'app' } };
  const giving = (each) => [{ namespace: 'shop', rules: [each] }];

  test('an edit about its own account passes, but only where policy has sources', () => {
    expect([checked(addRules('a')), checked(correction, giving(PODS))]).toEqual([undefined, undefined]);
    expect(checked(addRules('a'), [], false)).toContain('set "sources"');
  });

  test.each([
    ['another namespace', addRules('a', { object: ref('Role', 'a', 'bank') })],
    ['a ClusterRole, for one namespace', addRules('a', { object: { kind: 'ClusterRole', name: 'a' } })],
    ['a built-in role', addRules('system:reader')],
    ['a wildcard', addRules('a', { rules: [rule('', '*', 'get')] })],
    ['a template', addRules('a', { rules: [rule('', '{{.Values}}', 'get')] })],
    ['a further field', addRules('a', { rules: [{ ...PODS, password: ['hunter2'] }] })],
    ['a right of the Never column', addRules('a', { rules: [rule('', 'pods/exec', 'create')] })],
    ['another account', { ...correction, to: { namespace: 'shop', name: 'other' } }, giving(PODS)],
    ['a binding whose rights it does not state', correction],
    ['a binding that gives a right of the Never column', correction, giving(rule('', 'pods/exec', 'create'))],
    ["a Secret, for an account's fault", wrongKey('web', 'db')],
  ])('an edit with %s is refused', (_, ...given) => {
    expect(checked(...given)).toEqual(expect.stringContaining('Note.'));
  });
});

describe('sources', () => {
  test.each([
    ['**', 'a/b/c.yaml', true],
    ['base/*.yaml', 'base/a/b.yaml', false],
    ['charts/**/templates/*', 'charts/templates/a.yaml', true],
    ['charts/**', 'charts-old/a.yaml', false],
  ])('%s and %s', (glob, path, expected) => {
    expect(isAmongSources([glob], path)).toBe(expected);
  });

  test.each([
    ['../**', 'inside the repository'],
    ['/etc/*', 'inside the repository'],
    ['*.{yaml,yml}', 'inside the repository'],
    ['a**b/*', 'inside the repository'],
    ['charts/', 'add /**'],
  ])('%s is refused', (glob, words) => {
    const git = [{ provider: 'github', repository: 'a/b', path: '.', sources: [glob] }];
    expect(policySchema.safeParse({ git }).error.issues).toMatchObject([{ message: expect.stringContaining(words) }]);
  });
});
