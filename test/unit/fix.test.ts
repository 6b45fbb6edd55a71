import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, chownSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { gateway } from '../../cli/host/gateway';
import { additionsOf } from '../../shared/engine/edits/edit';
import { newRoleFor } from '../../shared/engine/repairs/rbac/rule-edits';
import { makeEdits } from '../../shared/sources/fix/make-edits';
import { withCheckoutFor } from '../../shared/sources/fix/open';
import { writeDrafts } from '../../shared/sources/fix/write';
import { asBytes, editedBy, filesIn, scanFixed } from '../lab/fixes';
import { ADMIN_TOKEN, cli } from '../lab/fleetmend';
import { cleanUp, listening } from '../lab/processes';
import { repositoryOf, toolsEnv } from '../lab/repository';
import { storeCluster, storeFault } from '../lab/stored-faults';
import { tool } from '../lab/tools';
import { workshop } from '../lab/workshop';

afterAll(cleanUp);

const RBAC = 'apiVersion: rbac.authorization.k8s.io/v1';
const PODS = '  - apiGroups: [""]\n    resources: [pods]\n    verbs: [get]\n';
const JOBS = '  - apiGroups: [batch]\n    resources: [jobs]\n    verbs: [list]\n';
const rules = [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['list'] }];
const addRules = (name = 'web', more = {}) => ({
  change: 'add-rules',
  object: { kind: 'Role', namespace: 'shop', name },
  rules,
  has: [],
  ...more,
});
const ofChart = { chart: { name: 'app', release: 'web' } };

const account = (name = 'web') => `apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: ${name}\n`;
const role = (name = 'web', more = '') => `${RBAC}\nkind: Role\nmetadata:\n  name: ${name}\nrules:\n${PODS}${more}`;
const binding = (name = 'web', more = '') =>
  `${RBAC}\nkind: RoleBinding\nmetadata:\n  name: ${name}\nroleRef:\n  kind: Role\n  name: ${name}\nsubjects:\n  - kind: ServiceAccount\n    name: ${name}\n${more}`;
const reading = (secret, key = 'password') =>
  `apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n    - name: web\n      env:\n        - name: A\n          valueFrom:\n            secretKeyRef:\n              name: ${secret}\n              key: ${key}\n`;
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: database\nstringData:\n  password: hunter2\n';
const renaming = (more = {}) => ({
  change: 'secret-name',
  object: { kind: 'Pod', namespace: 'shop', name: 'web' },
  from: 'databse',
  to: 'database',
  ...more,
});

const overlays = (base, staging = '') => ({
  'base/kustomization.yaml': 'resources:\n  - all.yaml\n',
  'base/all.yaml': base,
  'prod/kustomization.yaml': 'namespace: shop\nresources: [../base]\n',
  'staging/kustomization.yaml': `namespace: staging\nresources: [../base]\n${staging}`,
});
const NAME = '{{ .Release.Name }}';
const chart = (folder, extra = '', values = '') => ({
  [`${folder}/Chart.yaml`]: 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
  [`${folder}/values.yaml`]: values,
  [`${folder}/templates/rbac.yaml`]: [account(NAME), binding(NAME), role(NAME, extra)].join('---\n'),
});
const OFFER = '  {{- with .Values.rbac.extraRules }}\n  {{- toYaml . | nindent 2 }}\n  {{- end }}\n';
const offering = (folder) => chart(folder, OFFER, 'rbac:\n  extraRules: []\n');
const PARENT =
  'apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies:\n  - {name: app, version: 1.0.0, repository: "https://charts.example"}\n';
const indented = (text, by) => text.replace(/^(?=.)/gm, ' '.repeat(by));

/** Checks that only these files changed, and that a second run finds nothing to do. */
async function expectEdit(edit, files, changed, options = {}) {
  const first = await editedBy([edit], files, options);
  expect([first.result.message, first.files]).toEqual([undefined, asBytes({ ...files, ...changed })]);
  expect(await editedBy([edit], files, { ...options, root: first.root })).toMatchObject({
    result: { state: 'present' },
    written: false,
  });
  return first;
}

async function expectRefusal(edit, files, reason, options = {}) {
  const outcome = await editedBy([edit], files, options);
  expect(outcome).toMatchObject({ result: { state: 'left', reason }, written: false, files: asBytes(files) });
  return outcome.result;
}

describe('a shared base', () => {
  const base = [account(), binding(), role()].join('---\n');

  test('gains a rule, and the other overlay is named though it was not in the folder', async () => {
    const { result } = await expectEdit(
      addRules(),
      overlays(base),
      { 'base/all.yaml': base + JOBS },
      { folder: 'prod' },
    );
    expect(result.alsoChanges).toEqual([{ object: 'Role staging/web', in: 'staging' }]);
  });

  test('is not widened if another overlay gives the role to more accounts', async () => {
    const patch =
      'patches:\n  - target: {kind: RoleBinding}\n    patch: |\n      - {op: add, path: /subjects/-, value: {kind: Group, name: testers}}\n';
    await expectRefusal(addRules(), overlays(base, patch), { code: 'changes-more', objects: [{ in: 'staging' }] });
  });

  test('keeps a name that works in another overlay, and gives the patch for this one', async () => {
    const files = overlays(reading('databse'), 'secretGenerator:\n  - {name: databse, literals: [password=x]}\n');
    const { overlayPatch } = await expectRefusal(renaming(), files, { code: 'changes-more' });
    files[overlayPatch.file] += `patches:\n${overlayPatch.yaml}`;
    expect((await editedBy([renaming()], files)).result.state).toBe('present');
  });

  test('keeps a name that may work in the cluster of another overlay, unless the user knows better', async () => {
    const files = overlays(reading('databse'));
    await expectRefusal(renaming(), files, { code: 'unchecked', objects: [{ in: 'staging' }] });
    const { files: after } = await editedBy([renaming()], files, { everywhere: true });
    expect(after).toEqual(overlays(reading('database')));
  });

  test("does not bind one overlay's account in all of them", async () => {
    const files = overlays([account(), role(), binding('web', '    namespace: tools\n')].join('---\n'));
    const object = { kind: 'RoleBinding', namespace: 'shop', name: 'web' };
    const edit = {
      change: 'subject',
      object,
      from: { namespace: 'tools', name: 'web' },
      to: { namespace: 'shop', name: 'web' },
    };
    await expectEdit(edit, files, { 'base/all.yaml': [account(), role(), binding()].join('---\n') });
  });

  test('is left alone if an inline patch replaces its rules', async () => {
    const patched = (more) =>
      `namespace: shop\nresources: [../base]\npatches:\n  - patch: |\n${indented(role('web', more), 6)}`;
    const files = {
      ...overlays(base),
      'prod/kustomization.yaml': patched('  - {nonResourceURLs: [/x], verbs: [get]}\n'),
    };
    const { files: after } = await editedBy([addRules()], files);
    expect(after['base/all.yaml']).toBe(base);
    expect(after['prod/kustomization.yaml']).toContain('resources: [jobs]');
  });

  test('gets a new account in a file of its own', async () => {
    const manifest = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'web', namespace: 'shop' } };
    await expectEdit(
      { change: 'add-object', object: { kind: 'ServiceAccount', ...manifest.metadata }, manifest },
      overlays(binding()),
      {
        'base/kustomization.yaml': 'resources:\n  - all.yaml\n  - web-serviceaccount.yaml\n',
        'base/web-serviceaccount.yaml': account(),
      },
    );
  });
});

test('a generated Secret gets a type, and the diff shows no value', async () => {
  const generator =
    'namespace: shop\ngeneratorOptions: {disableNameSuffixHash: true}\nsecretGenerator:\n  - name: pull\n    literals:\n      - a=hunter2\n';
  const edit = {
    change: 'secret-type',
    object: { kind: 'Secret', namespace: 'shop', name: 'pull' },
    from: 'Opaque',
    to: 'example.com/x',
  };
  const { diff } = await expectEdit(
    edit,
    { 'kustomization.yaml': generator },
    { 'kustomization.yaml': `${generator}    type: example.com/x\n` },
  );
  expect(diff).not.toContain('hunter2');
});

describe('an overlay with a prefix', () => {
  const prefixed = (more = '') => `namespace: shop\nnamePrefix: prod-\nresources: [../base]\n${more}`;

  test('has a name corrected in its JSON patch, without the prefix', async () => {
    const patch = (name) =>
      prefixed(
        `patches:\n  - target: {kind: Pod}\n    patch: |\n      - {op: replace, path: /spec/containers/0/env/0/valueFrom/secretKeyRef/name, value: ${name}}\n`,
      );
    const files = { ...overlays(`${SECRET}---\n${reading('other')}`), 'prod/kustomization.yaml': patch('databse') };
    const edit = renaming({ object: { kind: 'Pod', namespace: 'shop', name: 'prod-web' }, to: 'prod-database' });
    await expectEdit(edit, files, { 'prod/kustomization.yaml': patch('database') });
  });

  test('gets the account that a binding waits for', async () => {
    const manifest = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'web', namespace: 'shop' } };
    const edit = { change: 'add-object', object: { kind: 'ServiceAccount', ...manifest.metadata }, manifest };
    const { files } = await editedBy([edit], { ...overlays(binding()), 'prod/kustomization.yaml': prefixed() });
    expect(files['base/web-serviceaccount.yaml']).toBe(account());
  });
});

describe('a chart', () => {
  test("of the user's own gains a rule in its template, despite random values", async () => {
    const files = {
      ...offering('app'),
      'app/templates/secret.yaml': SECRET.replace('hunter2', '{{ randAlphaNum 20 | quote }}'),
    };
    const template = files['app/templates/rbac.yaml'].replace(OFFER, JOBS + OFFER);
    await expectEdit(addRules('web', ofChart), files, { 'app/templates/rbac.yaml': template });
  });

  test('has its Secret retyped, and the checksum may follow', async () => {
    const sum =
      '  annotations:\n    sum: {{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}\nspec:';
    const files = {
      ...chart('app'),
      'app/templates/secret.yaml': SECRET,
      'app/templates/pod.yaml': reading('database').replace('spec:', sum),
    };
    const edit = {
      change: 'secret-type',
      object: { kind: 'Secret', namespace: 'shop', name: 'database' },
      from: 'Opaque',
      to: 'a.b/c',
    };
    await expectEdit(edit, files, {
      'app/templates/secret.yaml': SECRET.replace('stringData', 'type: a.b/c\nstringData'),
    });
  });

  const withValue = {
    ...chart('app', '', 'secret: databse\nimagePullSecrets: []\n'),
    'app/templates/pod.yaml': `${reading('{{ .Values.secret }}')}  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}\n`,
  };

  test("is corrected in the user's values, and never over a value from --set", async () => {
    const files = { ...withValue, 'prod.yaml': 'pass: hunter2\nsecret: databse\n' };
    await expectEdit(
      renaming(),
      files,
      { 'prod.yaml': 'pass: hunter2\nsecret: database\n' },
      { values: ['prod.yaml'] },
    );
    await expectRefusal(renaming(), withValue, {}, { set: ['secret=databse'] });
  });

  test('gets a pull Secret in the values of its Application', async () => {
    const application =
      'apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: web\nspec:\n  destination: {namespace: shop}\n  source:\n    path: app\n    helm:\n      values: |\n        secret: db\n';
    const edit = { change: 'add-pull-secret', object: renaming().object, name: 'registry' };
    await expectEdit(
      edit,
      { ...withValue, 'apps/web.yaml': application },
      { 'apps/web.yaml': `${application}        imagePullSecrets:\n          - name: registry\n` },
    );
  });
});

describe("a third party's chart", () => {
  const packed = (files) => {
    const root = repositoryOf(files);
    execFileSync(tool('helm'), ['package', 'app'], { cwd: root, env: toolsEnv(), stdio: 'pipe' });
    return readFileSync(join(root, 'app-1.0.0.tgz'));
  };

  test.each([
    ['vendored', () => offering('top/charts/app')],
    ['packed', () => ({ 'top/charts/app-1.0.0.tgz': packed(offering('app')) })],
  ])('that is %s is given the value that it offers', async (_, dependency) => {
    const files = { 'top/Chart.yaml': PARENT, 'top/values.yaml': 'app:\n  replicas: 2\n', ...dependency() };
    const values = `app:\n  replicas: 2\n  rbac:\n    extraRules:\n${indented(JOBS, 4)}`;
    await expectEdit(addRules('web', ofChart), files, { 'top/values.yaml': values });
  });

  test('that offers none gets a role beside it, and a report for its makers', async () => {
    const files = { 'top/Chart.yaml': PARENT, ...chart('top/charts/app') };
    const { result, files: after, root } = await editedBy([addRules('web', ofChart)], files);
    expect(result).toMatchObject({ isBeside: true, files: ['top/templates/web-extra-role.yaml'] });
    expect(result.upstreamReport).toMatch(/Chart: app\nVersion: 1.0.0\n[\s\S]*jobs/);
    expect(after).toMatchObject(files);
    expect(after[result.files[0]]).toContain(`name: ${NAME}-extra\n  namespace: {{ .Release.Namespace }}`);
    expect((await editedBy([addRules('web', ofChart)], files, { root })).result.state).toBe('present');
  });

  test('that a HelmRelease deploys is set in its ConfigMap of values, or else gets a role beside the release', async () => {
    const release =
      'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n  chart:\n    spec: {chart: vendor/app, sourceRef: {kind: GitRepository, name: flux-system}}\n  valuesFrom: [{kind: ConfigMap, name: web}]\n---\n' +
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, namespace: shop}\ndata:\n  values.yaml: |\n    replicas: 2\n';
    const files = { 'apps/kustomization.yaml': 'resources: [web.yaml]\n', 'apps/web.yaml': release };
    const values = `    rbac:\n      extraRules:\n${indented(JOBS, 6)}`;
    await expectEdit(addRules(), { ...files, ...offering('vendor/app') }, { 'apps/web.yaml': release + values });
    const { result } = await editedBy([addRules()], { ...files, ...chart('vendor/app') });
    expect([result.message, result.files]).toEqual([
      undefined,
      ['apps/web-extra-role.yaml', 'apps/kustomization.yaml'],
    ]);
  });

  test('in a HelmRelease is downloaded only if that is allowed', async () => {
    const archive = packed(offering('app'));
    const index =
      'apiVersion: v1\nentries:\n  app:\n    - {apiVersion: v2, name: app, version: 1.0.0, urls: [app-1.0.0.tgz]}\n';
    const server = createServer(({ url }, response) => response.end(url.endsWith('.tgz') ? archive : index));
    await new Promise((done) => server.listen(0, '127.0.0.1', done));
    const source = `apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: r, namespace: shop}\nspec: {url: "http://127.0.0.1:${server.address().port}"}\n`;
    const release = `${source}---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n  chart:\n    spec: {chart: app, sourceRef: {kind: HelmRepository, name: r}}\n`;
    const files = { 'kustomization.yaml': 'resources: [web.yaml]\n', 'web.yaml': release };
    try {
      expect((await expectRefusal(addRules('web', ofChart), files, { code: 'not-found' })).message).toContain(
        '--download',
      );
      const values = `  values:\n    rbac:\n      extraRules:\n${indented(JOBS, 6)}`;
      await expectEdit(addRules('web', ofChart), files, { 'web.yaml': release + values }, { download: true });
    } finally {
      server.close();
    }
  });
});

describe('files', () => {
  test('that could both be meant are named, and neither is edited', async () => {
    const { message } = await expectRefusal(addRules(), { 'a.yaml': role(), 'b.yaml': role() }, { code: 'two-places' });
    expect(message).toMatch(/a.yaml:5.*b.yaml:5/);
  });

  test.each([
    ['generated', `# Generated by a script. DO NOT EDIT.\n${role()}`],
    ['encrypted', `${role()}sops:\n  version: 3\n`],
  ])('that are %s are left', (why, text) => expectRefusal(addRules(), { 'a.yaml': text }, { code: 'protected', why }));

  test.each([
    ['Latin-1', Buffer.from(`# café\n${role()}`, 'latin1')],
    ['UTF-16', Buffer.from(`\uFEFF${role()}`, 'utf16le')],
    ['broken YAML', `${role()}a: b: hunter2\n`],
  ])('in %s are named, and left as they are', async (_, bytes) => {
    const { message } = await expectRefusal(addRules(), { 'odd.yaml': bytes }, { code: 'not-found' });
    expect(message).toMatch(/odd\.yaml(?!.*hunter2)/);
  });

  test('that cannot be read hold back an edit of a name that they may have', async () => {
    const files = { 'a.yaml': reading('databse'), 'b.yaml': `${SECRET.replace('database', 'databse')}a: b: c\n` };
    await expectRefusal(renaming(), files, { code: 'unreadable', file: 'b.yaml' });
    expect((await editedBy([renaming()], { ...files, 'b.yaml': 'a: b: c\n' })).written).toBe(true);
  });

  test('that are read-only are left', async () => {
    const root = repositoryOf({ 'a.yaml': role() });
    chmodSync(join(root, 'a.yaml'), 0o444);
    await expectRefusal(addRules(), { 'a.yaml': role() }, { code: 'protected', why: 'read-only' }, { root });
  });

  test('behind a link that leaves the checkout are left', async () => {
    const [outside, root] = [repositoryOf({ 'a.yaml': role() }), repositoryOf({ '.git/HEAD': '' })];
    symlinkSync(join(outside, 'a.yaml'), join(root, 'a.yaml'));
    expect((await editedBy([addRules()], {}, { root })).result.reason).toMatchObject({ why: 'outside' });
    expect(filesIn(outside)).toEqual({ 'a.yaml': role() });
  });

  test('that changed meanwhile are not overwritten', async () => {
    const root = repositoryOf({ 'a.yaml': role() });
    await withCheckoutFor([], ['.'], { root }, async (checkout) => {
      await makeEdits([addRules()], checkout);
      writeFileSync(join(root, 'a.yaml'), '# mine\n');
      expect(() => writeDrafts(checkout)).toThrow('a.yaml has changed');
    });
    expect(filesIn(root)).toEqual({ 'a.yaml': '# mine\n' });
  });

  test('get all of a fix, or none of it', async () => {
    const { edits, files } = await editedBy([addRules(), addRules('other')], { 'a.yaml': role() });
    expect([edits.map(({ reason }) => reason.code), files]).toEqual([
      ['part-of-more', 'not-found'],
      { 'a.yaml': role() },
    ]);
  });
});

test('a new role for the default account goes beside the pod that runs as it', async () => {
  const edits = additionsOf(newRoleFor('shop/default', { namespace: 'shop', rules }));
  const report = await editedBy(edits, { 'a.yaml': reading('database').replace('web', 'web\n  namespace: shop') });
  expect(report.edits.map(({ state, message }) => message ?? state)).toEqual(['proven', 'proven']);
});

test('scan --fix makes two edits to one file, and keeps its mode and owner', async () => {
  const root = repositoryOf({
    'a.yaml': `${SECRET}---\n${reading('databse')}---\n${reading('database', 'pasword').replace('web', 'api')}`,
  });
  const owner = process.getuid() || 1234;
  chownSync(join(root, 'a.yaml'), owner, process.getgid());
  chmodSync(join(root, 'a.yaml'), 0o640);
  const { files, exitCode } = await scanFixed({}, { root });
  expect([files, exitCode]).toEqual([
    { 'a.yaml': `${SECRET}---\n${reading('database')}---\n${reading('database').replace('web', 'api')}` },
    0,
  ]);
  const { mode, uid } = statSync(join(root, 'a.yaml'));
  expect([mode & 0o777, uid]).toEqual([0o640, owner]);
});

test('what scan --fix --dry-run prints can be given to git apply', () => {
  const textOf = (name) => `\uFEFF${SECRET}---\n${reading(name)}`.replaceAll('\n', '\r\n');
  const cwd = repositoryOf({ 'a.yaml': textOf('databse') });
  const args = [resolve('dist/fleetmend.js'), 'scan', '.', '--fix', '--dry-run'];
  const { stdout, status } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  expect([status, filesIn(cwd)]).toEqual([1, asBytes({ 'a.yaml': textOf('databse') })]);
  execFileSync('git', ['apply'], { cwd, input: stdout, stdio: 'pipe' });
  expect(filesIn(cwd)).toEqual(asBytes({ 'a.yaml': textOf('database') }));
});

test('incident fix --write edits a checkout, and exits with 1 where it cannot', async () => {
  const shop = workshop();
  await shop.settle();
  await storeCluster(shop, 'prod');
  const fix = { note: 'Add the rule.', manifests: [], edits: [addRules()] };
  const { id } = await storeFault(shop, 'prod', 'shop/web', { repair: 'rbac', fix });
  const FLEETMEND_URL = `http://127.0.0.1:${await listening(createServer(gateway(shop.handlers)))}`;
  const write = (...args) =>
    cli(['incident', 'fix', id, '--write', ...args], { env: { FLEETMEND_URL, FLEETMEND_TOKEN: ADMIN_TOKEN } });

  const root = repositoryOf({ 'a.yaml': role() });
  const { stdout, code } = await write(root, '--json');
  expect([code, JSON.parse(stdout).written, filesIn(root)]).toEqual([0, true, { 'a.yaml': role() + JOBS }]);
  expect(await write(repositoryOf({ 'a.yaml': role('other') }))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Not fixed[\s\S]*Make this change yourself[\s\S]*jobs/),
  });
});
