import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { cli } from '../lab/fleetmend';
import { mounting, object, reading, workload } from '../lab/manifests';
import { CHART_FILES, OVERLAYS, unmarked } from '../lab/marked-repositories';
import { cleanUp, listening, mustRun, scratchFolder } from '../lab/processes';
import { repositoryOf, scanRepository, toolsEnv } from '../lab/repository';
import { tool } from '../lab/tools';

afterAll(cleanUp);

const yamlOf = (...objects) => objects.map((each) => stringify(each)).join('---\n');
const scanned = (files, options) => scanRepository(repositoryOf(files), options);
const listing = (root) => readdirSync(root, { recursive: true }).sort();
const secret = (path) => object('Secret', path, { stringData: { password: 'hunter2' } });
const SHOP = object('Namespace', 'shop');

/** Each problem with the text of the line that it points at. */
const verdicts = (files, { problems }) =>
  problems.map(
    ({ severity, code, location: { file, line } }) =>
      `${severity} ${code} ${file} ${files[file].split('\n')[line - 1].trim()}`,
  );
const edited = (files, file, from, to) => ({ ...files, [file]: files[file].replace(from, to) });
const chart = (folder, more = {}, templates = yamlOf(secret('unused'))) => ({
  [`${folder}/Chart.yaml`]: stringify({ apiVersion: 'v2', name: folder.split('/').at(-1), version: '1.0.0', ...more }),
  [`${folder}/templates/all.yaml`]: templates,
});

describe('overlays', () => {
  const files = unmarked(OVERLAYS);

  test('are found without their bases, and a problem in a base is reported once', async () => {
    const broken = {
      ...edited(files, 'base/deployment.yaml', 'name: database', 'name: databse'),
      'package.json': '{}',
    };
    const root = repositoryOf(broken);
    const before = listing(root);
    const { code, stdout } = await cli(['scan', '.'], {
      cwd: root,
      env: { PATH: `${toolsEnv().PATH}:${process.env.PATH}` },
    });
    expect([code, listing(root)]).toEqual([1, before]);
    expect(stdout).toMatch(/^base\/deployment.yaml:16: error: .*\n.*Found in overlays\/prod, overlays\/staging\./);
    expect(stdout).toContain('1 error, 0 warnings');
    expect(stdout).not.toContain('Not checked');
  });

  test("never show the hash of a generated Secret's values", async () => {
    const { problems } = await scanned(edited(files, 'base/deployment.yaml', 'key: cookie', 'key: biscuit'));
    expect(problems.map(({ target }) => target.name)).toEqual(['prod-session-hash']);
  });

  const app = {
    'base/kustomization.yaml': 'namespace: shop\nresources: [all.yaml]',
    'base/all.yaml': yamlOf(SHOP, workload('Deployment', 'web', mounting('login'))),
    'prod/kustomization.yaml': 'resources: [../base]',
  };
  test.each([
    [
      'another version of the same thing',
      'error',
      { 'staging/kustomization.yaml': 'resources: [../base, login.yaml]' },
      'staging',
    ],
    ['a file that the overlay does not list', 'error', {}, 'prod'],
    ['another part of the cluster', 'warning', { 'secrets/kustomization.yaml': 'resources: [login.yaml]' }, 'secrets'],
  ])('that lack a Secret which is in %s get the severity %s', async (_, severity, more, folder) => {
    const { problems } = await scanned({ ...app, ...more, [`${folder}/login.yaml`]: yamlOf(secret('shop/login')) });
    expect(problems).toMatchObject([{ severity, code: 'secret-missing', groups: ['prod'] }]);
  });

  test('may hold what an optional file in their folder needs', async () => {
    const { problems } = await scanned({
      'app/kustomization.yaml': 'resources: [core.yaml]',
      'app/core.yaml': yamlOf(secret('shop/login')),
      'app/extra.yaml': yamlOf(SHOP, workload('Job', 'shop/extra', mounting('login'))),
    });
    expect(problems).toMatchObject([{ severity: 'warning', advice: expect.stringContaining('app/core.yaml has') }]);
  });

  test('leave plain files beside them to be checked', async () => {
    const all = { ...files, 'jobs/backup.yaml': yamlOf(secret('db'), workload('Job', 'backup', reading('db', 'pin'))) };
    expect(verdicts(all, await scanned(all))).toEqual(['error secret-key-missing jobs/backup.yaml key: pin']);
  });
});

describe('charts', () => {
  test('take values from the command line, and a slip is shown there', async () => {
    const files = { ...unmarked(CHART_FILES), 'prod.yaml': '# Production.\ndatabase:\n  key: pasword\n' };
    const result = await scanned(files, { values: ['prod.yaml'] });
    expect(verdicts(files, result)).toEqual(['error secret-key-missing prod.yaml key: pasword']);
  });

  test('include their subcharts and neighbours, and need no dependency that is switched off', async () => {
    const dependencies = [
      { name: 'worker', version: '1.0.0', repository: 'file://../worker', alias: 'jobs' },
      { name: 'cache', version: '^2', repository: 'oci://charts.invalid', condition: 'cache.enabled' },
    ];
    const files = {
      ...chart('shop', { dependencies }),
      ...chart('shop/charts/db', {}, yamlOf(secret('database'))),
      ...chart('worker', {}, yamlOf(workload('Job', 'work', mounting('NAME'))).replace('NAME', '{{ .Values.login }}')),
      'shop/values.yaml': 'cache: { enabled: false }\njobs:\n  login: databse\n',
    };
    const result = await scanned(files);
    expect([result.names, result.refusals]).toEqual([['shop'], []]);
    expect(verdicts(files, result)).toEqual(['error secret-missing shop/values.yaml login: databse']);
    expect((await scanned(files, { set: ['cache.enabled=true'] })).refusals).toEqual([
      expect.stringMatching(/^Cannot render shop\. It depends on cache,.*--download/),
    ]);
  });
});

describe('deployers', () => {
  const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
  const custom = (apiVersion, kind, path, spec) => ({ ...object(kind, path, { spec }), apiVersion });
  const flux = (name, spec) =>
    custom('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', `flux-system/${name}`, { sourceRef, ...spec });
  const release = (name, spec, values) =>
    custom('helm.toolkit.fluxcd.io/v2', 'HelmRelease', `shop/${name}`, { chart: { spec }, values });
  const cluster = (name, login, more) => ({
    [`clusters/${name}/flux-system/gotk-sync.yaml`]: yamlOf(flux('flux-system', { path: `./clusters/${name}` })),
    [`clusters/${name}/all.yaml`]: yamlOf(
      flux('apps', {
        path: './apps',
        targetNamespace: 'shop',
        postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'settings' }] },
        ...more,
      }),
      flux('basics', { path: `./basics/${name}` }),
    ),
    [`basics/${name}/all.yaml`]: yamlOf(
      SHOP,
      secret('shop/login'),
      object('ConfigMap', 'flux-system/settings', { data: { LOGIN: login } }),
    ),
  });
  // biome-ignore lint/suspicious/noTemplateCurlyInString: This is a variable of Flux.
  const VARIABLE = '${LOGIN}';
  const apps = { 'apps/web.yaml': yamlOf(workload('Deployment', 'web', reading(VARIABLE, 'password'))) };

  test("of one Flux cluster go together, with the cluster's namespace and variables", async () => {
    const files = { ...apps, ...cluster('prod', 'account'), ...cluster('staging', 'login') };
    const result = await scanned(files);
    expect([result.names, result.refusals, result.gaps]).toEqual([['clusters/prod', 'clusters/staging'], [], []]);
    expect(verdicts(files, result)).toEqual([`error secret-missing apps/web.yaml name: ${VARIABLE}`]);
    expect(result.problems[0]).toMatchObject({
      groups: ['clusters/prod'],
      target: { namespace: 'shop', name: 'account' },
    });
  });

  test('say so if their variables come from a Secret', async () => {
    const postBuild = { substituteFrom: [{ kind: 'Secret', name: 'hidden', optional: true }] };
    const { problems, unread } = await scanned({ ...apps, ...cluster('prod', 'login', { postBuild }) });
    expect([problems, unread]).toEqual([
      [],
      [expect.stringContaining("Flux's variables from Secret hidden are not known")],
    ]);
  });

  test("show a slip in Flux's patch at its line", async () => {
    const patches = [{ patch: yamlOf(workload('Deployment', 'web', reading('login', 'pin'))) }];
    const files = { ...apps, ...cluster('prod', 'login', { patches }) };
    expect(verdicts(files, await scanned(files))).toEqual(['error secret-key-missing clusters/prod/all.yaml key: pin']);
  });

  test("render a HelmRelease's chart with its values, and name what is elsewhere or missing", async () => {
    const files = {
      ...unmarked(CHART_FILES),
      ...cluster('prod', 'login'),
      'clusters/prod/typo.yaml': yamlOf(flux('typo', { path: './aps' })),
      'apps/releases.yaml': yamlOf(
        release('blog', { chart: './chart', sourceRef }, { database: { key: 'pasword' } }),
        release('redis', { chart: 'redis', sourceRef: { kind: 'HelmRepository', name: 'public' } }),
      ),
    };
    const result = await scanned(edited(files, 'chart/templates/rbac.yaml', 'namespace: default', 'namespace: shop'));
    expect(verdicts(files, result)).toEqual(['error secret-key-missing apps/releases.yaml key: pasword']);
    expect(result).toMatchObject({
      names: ['clusters/prod'],
      refusals: ['Cannot render Kustomization flux-system/typo. The repository has no folder ./aps.'],
      unread: [expect.stringContaining('not rendered: HelmRelease shop/redis.')],
    });
  });

  test('show a slip in the file that a ConfigMap of values is generated from', async () => {
    const blog = release('blog', { chart: './chart', sourceRef });
    const files = {
      ...edited(unmarked(CHART_FILES), 'chart/templates/rbac.yaml', 'namespace: default', 'namespace: shop'),
      'app/release.yaml': yamlOf({
        ...blog,
        spec: { ...blog.spec, valuesFrom: [{ kind: 'ConfigMap', name: 'blog' }] },
      }),
      'app/prod.yaml': '# Production.\ndatabase:\n  key: pin\n',
      'app/kustomization.yaml': stringify({
        ...{ namespace: 'shop', resources: ['release.yaml'], generatorOptions: { disableNameSuffixHash: true } },
        configMapGenerator: [{ name: 'blog', files: ['values.yaml=prod.yaml'] }],
      }),
    };
    expect(verdicts(files, await scanned(files))).toEqual(['error secret-key-missing app/prod.yaml key: pin']);
  });

  test('of Argo CD are kept apart, each with its values', async () => {
    const application = (name, helm) =>
      custom('argoproj.io/v1alpha1', 'Application', `argocd/${name}`, {
        source: { path: 'chart', helm: { releaseName: 'blog', ...helm } },
        destination: { namespace: 'default' },
      });
    const files = {
      ...unmarked(CHART_FILES),
      'chart/values-prod.yaml': 'database:\n  key: pin\n',
      'argo/apps.yaml': yamlOf(application('prod', { valueFiles: ['values-prod.yaml'] }), application('staging')),
    };
    const result = await scanned(files);
    expect(result.names).toEqual(['argo', 'Application prod in argo', 'Application staging in argo']);
    expect(verdicts(files, result)).toEqual(['error secret-key-missing chart/values-prod.yaml key: pin']);
  });
});

describe('what cannot be rendered', () => {
  const overlay = (text, more) => ({ 'app/kustomization.yaml': text, ...more });
  const plugin = { apiVersion: 'viaduct.ai/v1', kind: 'ksops', metadata: { name: 'a' } };
  test.each([
    ['a file that is missing', overlay('resources:\n  - gone.yaml'), 'app/kustomization.yaml:2 names gone.yaml'],
    [
      'a file that does not parse',
      overlay('resources: [a.yaml]', { 'app/a.yaml': 'a: b\nc: hunter2: d' }),
      'app/a.yaml:2: it is not valid YAML',
    ],
    ['a plugin', overlay('generators: [a.yaml]', { 'app/a.yaml': yamlOf(plugin) }), 'needs the plugin ksops'],
    [
      'values that do not parse',
      { ...chart('app'), 'app/values.yaml': 'a:\n\tb: hunter2' },
      'app/values.yaml:2: it is not valid YAML',
    ],
    ['a bad literal', overlay('secretGenerator: [{ name: a, literals: [hunter2] }]'), 'literal source'],
    ['a remote chart', overlay('helmCharts: [{ name: a, repo: "oci://charts.invalid" }]'), 'Add --download'],
    [
      'a required value',
      chart('app', {}, '{{ required "host is required" .Values.host }}'),
      'host is required. Give it values',
    ],
    [
      'a complaint about a password',
      {
        ...chart('app', {}, '{{ fail (print .Values.password " is too short") }}'),
        'app/values.yaml': 'password: hunter2',
      },
      '... is too short',
    ],
    [
      'a complaint about a value under any key',
      {
        ...chart('app', {}, '{{ fail (print "bad " (first .Values.logins)) }}'),
        'app/values.yaml': 'logins: [hunter2]',
      },
      'bad ...',
    ],
    ['a loop over a text', chart('app', {}, '{{ range print "hunter" 2 }}{{ end }}'), "can't iterate over"],
    [
      'a literal that is given as a file',
      overlay('secretGenerator: [{ name: a, files: [a=hunter2] }]'),
      'names a file',
    ],
    [
      'overlays that include each other',
      overlay('resources: [../other]', { 'other/kustomization.yaml': 'resources: [../app]' }),
      'cycle',
    ],
  ])('because of %s is named, with no value', async (_, files, words) => {
    const { refusals } = await scanned(files);
    expect(refusals).toEqual([expect.stringMatching(/^Cannot render app\. /)]);
    expect(refusals[0]).toContain(words);
    expect(refusals[0]).not.toContain('hunter2');
  });

  test('or has nothing to render it with makes the scan incomplete', async () => {
    const files = { ...chart('shop'), 'shop/values-prod.yaml': '{}', ...overlay('kind: Component\nresources: []') };
    expect((await scanned(files)).unread).toEqual(['1 component', 'values-prod.yaml'].map(expect.stringContaining));
  });

  test('leaves its patches unchecked, since they are no whole objects', async () => {
    const patch = yamlOf(workload('Job', 'work', mounting('login')));
    const result = await scanned(overlay('patches: [', { 'app/patch.yaml': patch }));
    expect(result).toMatchObject({ names: [], refusals: [expect.stringContaining('app/kustomization.yaml:1')] });
  });

  test('for want of a tool says which', async () => {
    const { refusals } = await scanned(
      { ...chart('shop'), ...overlay('resources: []') },
      { env: { PATH: scratchFolder() } },
    );
    expect(refusals).toEqual([
      expect.stringContaining('needs kustomize or kubectl'),
      expect.stringContaining('needs helm'),
    ]);
  });

  test('is downloaded only when asked, and never into the repository', async () => {
    const served = repositoryOf({
      ...chart('db', {}, yamlOf(secret('database'))),
      'login.yaml': yamlOf(secret('login')),
      'schema.json': '{}',
    });
    const requests = [];
    const server = createServer(({ url }, response) => {
      requests.push(url);
      response.end(readFileSync(join(served, url)));
    });
    const url = `http://127.0.0.1:${await listening(server)}`;
    for (const args of [
      ['package', 'db'],
      ['repo', 'index', '.'],
    ])
      await mustRun(tool('helm'), args, { cwd: served, env: toolsEnv() });
    rmSync(join(served, 'db'), { recursive: true });
    const user = (name) => yamlOf(workload('Job', 'work', reading(name, 'password')));
    const root = repositoryOf({
      ...chart('shop', { dependencies: [{ name: 'db', version: '1.x', repository: url }] }, user('database')),
      ...chart('strict'),
      'strict/values.schema.json': JSON.stringify({ $ref: `${url}/schema.json` }),
      ...overlay(`resources: [job.yaml, "${url}/login.yaml"]`, { 'app/job.yaml': user('login') }),
      'patched/kustomization.yaml': `patches: [{ path: "${url}/login.yaml" }]\nresources: [login.yaml]`,
      'patched/login.yaml': yamlOf(secret('login')),
    });
    const disguised = repositoryOf({
      'capital/kustomization.yaml': `Resources: ["${url}/login.yaml"]`,
      'colon/kustomization.yaml': `resources: ["${url}/login.yaml#a: b"]`,
      'merged/kustomization.yaml': `<<: { resources: ["${url}/login.yaml"] }`,
    });
    expect((await scanRepository(disguised)).refusals).toEqual(Array(3).fill(expect.stringContaining('--download')));
    const before = listing(root);
    const offline = await scanRepository(root);
    expect([requests, offline.names]).toEqual([[], ['strict']]);
    expect(offline.refusals).toEqual(Array(3).fill(expect.stringContaining('--download')));
    const online = await scanRepository(root, { download: true });
    expect(online).toMatchObject({ names: ['app', 'patched', 'shop', 'strict'], refusals: [], problems: [] });
    expect(listing(root)).toEqual(before);
  });
});
