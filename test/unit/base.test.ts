import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { scanPaths } from '../../cli/scan/scan-paths';
import { changedApps, HARMLESS, REMOVALS } from '../lab/changed-apps';
import { cli } from '../lab/fleetmend';
import { mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, mustRun, scratchFolder } from '../lab/processes';
import { tool } from '../lab/tools';

const PATH = [...['helm', 'kubectl', 'git'].map((program) => dirname(tool(program))), process.env.PATH].join(':');
process.env.PATH = PATH;
afterAll(cleanUp);

const yamlOf = (content) =>
  typeof content === 'string'
    ? content
    : [content]
        .flat()
        .map((each) => stringify(each, { aliasDuplicateObjects: false }))
        .join('---\n');

/** A real repository, with these files on main, and another branch checked out. */
async function repositoryOf(files) {
  const root = scratchFolder();
  const git = (...args) =>
    mustRun(tool('git'), ['-C', root, '-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args]);
  /** A file with no content is deleted. */
  function write(changed) {
    for (const [path, content] of Object.entries(changed)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      if (content === undefined) rmSync(join(root, path), { recursive: true });
      else writeFileSync(join(root, path), yamlOf(content));
    }
  }
  async function commit(changed) {
    write(changed);
    await git('add', '--all');
    await git('commit', '-m', 'Change');
  }
  await git('init', '-b', 'main');
  await commit(files);
  await git('checkout', '-b', 'change');
  async function scan(options = {}, path = '') {
    const { report, exitCode } = await scanPaths([join(root, path)], { base: 'main', ...options });
    const verdicts = report.problems.map(({ severity, code, target }) => `${severity} ${code} ${target.name}`);
    return { ...report, exitCode, verdicts };
  }
  return { root, git, write, commit, scan };
}

const chartYaml = (name, more) => ({ apiVersion: 'v2', name, version: '1.0.0', ...more });
const secret = (...keys) =>
  object('Secret', 'shop/db', { stringData: Object.fromEntries(keys.map((key) => [key, 'hunter2'])) });
const WEB = workload('Deployment', 'shop/web', reading('db', 'url'));
const SHOP = { 'db.yaml': secret('url', 'user'), 'web.yaml': WEB };

describe('a seeded sample of single changes', () => {
  const objectsOf = ({ isApart, ...app }, time) => {
    const { user, ...parts } = app[time];
    return { near: [...Object.values(parts), !isApart && user].filter(Boolean), apart: (isApart && user) || [] };
  };
  /** One set of applications is in a base under two overlays, and the other in a chart. */
  function filesOf([inOverlays, inChart], time) {
    const filesIn = (folder, apps) =>
      Object.fromEntries(apps.map((app) => [`${folder}/${app.name}.yaml`, objectsOf(app, time).near]));
    const resources = inOverlays
      .filter((app) => objectsOf(app, time).near.length > 0)
      .map(({ name }) => `${name}.yaml`);
    const overlay = (stage) => ({ resources: ['../../base'], commonAnnotations: { stage } });
    return {
      ...filesIn('base', inOverlays),
      'base/kustomization.yaml': { resources },
      'overlays/prod/kustomization.yaml': overlay('prod'),
      'overlays/staging/kustomization.yaml': overlay('staging'),
      ...filesIn('chart/templates', inChart),
      'chart/Chart.yaml': chartYaml('site'),
      'jobs/all.yaml': [...inOverlays, ...inChart].flatMap((app) => objectsOf(app, time).apart),
      'jobs/kustomization.yaml': { resources: ['all.yaml'] },
    };
  }
  async function scanOf(changes, each) {
    const seed = Number(process.env.FLEETMEND_MODEL_SEED ?? 1);
    const sets = [changedApps(changes, 'overlay', each, seed), changedApps(changes, 'chart', each, seed + 1)];
    const repository = await repositoryOf(filesOf(sets, 'before'));
    await repository.commit(filesOf(sets, 'after'));
    return { apps: sets.flat(), ...(await repository.scan()) };
  }

  test('95% of the removals are found, each once, with its user and its file', async () => {
    const { apps, problems, exitCode, unread } = await scanOf(REMOVALS, 6);
    const found = apps.filter(({ name, code }) => {
      const [problem, ...repeats] = problems.filter(({ target }) => target.name === name);
      const isPlaced = new RegExp(`/(?:${name}|jobs/all)\\.yaml$`).test(problem?.location?.file);
      const isRight = problem?.code === code && problem.severity === 'error' && problem.seenIn[0]?.name === name;
      return isRight && isPlaced && repeats.length === 0;
    });
    expect({ exitCode, unread }).toEqual({ exitCode: 1, unread: [] });
    expect(found.length).toBeGreaterThanOrEqual(0.95 * apps.length);
    expect(problems.length).toBeLessThanOrEqual(apps.length);
    expect(JSON.stringify(problems)).not.toMatch(/hunter2|fleetmend-base-/);
  });

  test('nothing is reported for the harmless ones', async () => {
    expect(await scanOf(HARMLESS, 5)).toMatchObject({ verdicts: [], unread: [], exitCode: 0 });
  });
});

test("a generator's key, and a Secret that a chart's value switches off, are found in their source", async () => {
  const generating = (...literals) => ({
    resources: ['web.yaml'],
    secretGenerator: [{ name: 'db', namespace: 'shop', literals }],
  });
  const { commit, scan, root } = await repositoryOf({
    'app/kustomization.yaml': generating('url=hunter2', 'user=a'),
    'app/web.yaml': WEB,
    'chart/Chart.yaml': chartYaml('site'),
    'chart/values.yaml': { login: true },
    'chart/templates/login.yaml': `{{ if .Values.login }}\n${yamlOf(object('Secret', 'login'))}{{ end }}\n`,
    'chart/templates/site.yaml': workload('Deployment', 'site', mounting('login')),
  });
  await commit({ 'app/kustomization.yaml': generating('user=a'), 'chart/values.yaml': { login: false } });
  expect((await scan()).problems).toMatchObject([
    { code: 'secret-key-removed', detail: 'url', location: { file: join(root, 'app/kustomization.yaml') } },
    {
      code: 'secret-removed',
      location: { file: join(root, 'chart/templates/site.yaml') },
      summary: expect.stringContaining(`which was at ${join(root, 'chart/templates/login.yaml')}:`),
    },
  ]);
});

test('problems that the base had are counted and left out, and new ones are reported', async () => {
  const needing = (name) => workload('Pod', `shop/${name}`, reading('db', name));
  const { commit, scan } = await repositoryOf({ ...SHOP, 'old.yaml': needing('old') });
  expect(await scan()).toMatchObject({ verdicts: [], silenced: 1, exitCode: 0 });
  await commit({ 'new.yaml': needing('new') });
  expect(await scan()).toMatchObject({ problems: [{ code: 'secret-key-missing', detail: 'new' }], exitCode: 1 });
});

test('it compares the working tree with the merge base, and touches neither that tree nor the index', async () => {
  const { root, git, write, commit, scan } = await repositoryOf({
    ...SHOP,
    '.gitattributes': 'db.yaml export-ignore\n',
  });
  await git('checkout', 'main');
  await commit({ 'db.yaml': secret('url', 'user', 'later'), 'all.yaml': workload('Pod', 'shop/all', mounting('db')) });
  await git('checkout', 'change');
  await commit({ 'mine.yaml': workload('Pod', 'shop/mine', mounting('db')) });
  expect((await scan()).verdicts).toEqual([]);

  write({ 'db.yaml': secret('user') });
  const state = () =>
    readdirSync(root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [parentPath, name, readFileSync(join(parentPath, name), 'hex')]);
  const before = state();
  expect((await scan()).verdicts).toEqual(['error secret-key-removed db']);
  expect(state()).toEqual(before);
});

test('a base that cannot be rendered is not "no problems", and a broken change removes nothing', async () => {
  const [sound, broken] = [{ resources: ['db.yaml'] }, { resources: ['db.yaml', 'absent.yaml'] }];
  const files = { 'web.yaml': WEB, 'db/db.yaml': secret('url') };
  const fixed = await repositoryOf({ ...files, 'db/kustomization.yaml': broken });
  await fixed.commit({ 'db/kustomization.yaml': sound });
  const report = await fixed.scan();
  expect(report).toMatchObject({
    complete: false,
    exitCode: 2,
    unread: [expect.stringMatching(/^In the base.*absent\.yaml/)],
  });
  expect(report.unread[0]).not.toContain('fleetmend-base-');

  await fixed.git('branch', 'fixed');
  await fixed.commit({ 'db/kustomization.yaml': broken });
  expect(await fixed.scan({ base: 'fixed' })).toMatchObject({ verdicts: [], complete: false, exitCode: 2 });
});

describe('a repository with several units', () => {
  const custom = (apiVersion, kind, name, spec) => ({ ...object(kind, `flux-system/${name}`, { spec }), apiVersion });
  const flux = (name) =>
    custom('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, {
      path: `./${name}`,
      sourceRef: { kind: 'GitRepository', name: 'flux-system' },
    });
  const remote = (name) =>
    custom('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, {
      chart: { spec: { chart: name, sourceRef: { kind: 'HelmRepository', name: 'public' } } },
    });
  const listing = (...resources) => ({ resources });
  const UNITS = {
    ...{ 'db/db.yaml': secret('url'), 'db/kustomization.yaml': listing('db.yaml') },
    ...{ 'web/web.yaml': WEB, 'web/kustomization.yaml': listing('web.yaml') },
  };

  test.each([
    ['a file', SHOP, 'kustomization.yaml', listing('web.yaml', 'db.yaml'), listing('web.yaml')],
    ['a base', UNITS, 'prod/kustomization.yaml', listing('../web', '../db'), listing('../web')],
    ['a folder of Flux', UNITS, 'prod/all.yaml', [flux('web'), flux('db')], flux('web')],
  ])('loses the Secret in %s that is no longer included, though it stays in Git', async (_, files, list, was, now) => {
    const { write, scan } = await repositoryOf({ ...files, [list]: was });
    write({ [list]: now });
    expect(await scan()).toMatchObject({ verdicts: ['error secret-removed db'], exitCode: 1 });
  });

  test('loses nothing that moves to a new overlay', async () => {
    const { write, scan } = await repositoryOf({ ...UNITS, 'prod/kustomization.yaml': listing('../web', '../db') });
    write({ 'prod/kustomization.yaml': listing('../web'), 'data/kustomization.yaml': listing('../db') });
    expect(await scan()).toMatchObject({ exitCode: 0, unread: [] });
  });

  test('has the keys checked that one unit reads from the Secret of another', async () => {
    const { write, scan } = await repositoryOf(UNITS);
    write({ 'db/db.yaml': secret('user') });
    expect((await scan({ base: undefined })).verdicts).toEqual(['error secret-key-missing db']);
    expect((await scan()).verdicts).toEqual(['error secret-key-removed db']);
  });

  test('may gain a chart from elsewhere, which neither fails the scan nor hides a removal', async () => {
    const { write, scan } = await repositoryOf({ ...SHOP, 'prod/all.yaml': remote('one') });
    write({ 'prod/all.yaml': [remote('one'), remote('two')], 'db.yaml': undefined });
    expect(await scan()).toMatchObject({ verdicts: ['error secret-removed db'], exitCode: 1, complete: false });
  });

  test('has an overlay checked beside a release that it does not list', async () => {
    const files = { ...SHOP, 'kustomization.yaml': listing('web.yaml', 'db.yaml'), 'spare.yaml': remote('one') };
    const { write, scan } = await repositoryOf(files);
    write({ 'db.yaml': secret('user') });
    expect((await scan()).verdicts).toEqual(['error secret-key-removed db']);
  });
});

test('a file that can no longer be read removes nothing', async () => {
  const { commit, scan } = await repositoryOf(SHOP);
  await commit({ 'db.yaml': 'a: [' });
  const { problems, exitCode } = await scan();
  expect([problems.filter(({ code }) => code.endsWith('-removed')), exitCode]).toEqual([[], 2]);
});

test('a folder that the base lacks is all new', async () => {
  const { commit, scan } = await repositoryOf({ 'README.md': 'Nothing yet.' });
  await commit({ 'deploy/db.yaml': secret('user'), 'deploy/web.yaml': WEB });
  for (const path of ['', 'deploy'])
    expect(await scan({}, path)).toMatchObject({ verdicts: ['error secret-key-missing db'], complete: true });
});

test("the base borrows a chart's ignored dependencies, unless it asks for others", async () => {
  const needing = (version) => chartYaml('site', { dependencies: [{ name: 'part', version }] });
  const { write, scan } = await repositoryOf({
    ...{ '.gitignore': 'charts/\n', 'Chart.yaml': needing('1.0.0'), 'charts/part/Chart.yaml': chartYaml('part') },
    ...{ 'templates/db.yaml': secret('url'), 'charts/part/templates/web.yaml': WEB },
  });
  write({ 'templates/db.yaml': secret('user') });
  expect(await scan()).toMatchObject({ verdicts: ['error secret-key-removed db'], complete: true });
  write({ 'Chart.yaml': needing('^1.0.0') });
  expect(await scan()).toMatchObject({ complete: false, exitCode: 2 });
});

test('bad input gets an error that names the cause', async () => {
  const { root, git, commit, scan } = await repositoryOf(SHOP);
  await commit({ 'db.yaml': secret('url') });
  await expect(scan({ base: 'mian' })).rejects.toThrow('has no revision "mian". Did you mean main?');
  await expect(scan({ base: `--output=${root}/written` })).rejects.toThrow('has no revision');
  expect(existsSync(join(root, 'written'))).toBe(false);
  await expect(scanPaths([scratchFolder()], { base: 'main' })).rejects.toThrow('needs a Git repository');
  await expect(scanPaths(['-'], { base: 'main' })).rejects.toThrow('cannot read standard input');
  await expect(scanPaths([], { base: 'main' })).rejects.toThrow('--base is for manifests');

  const clone = scratchFolder();
  await git('clone', '--depth=1', '--no-single-branch', `file://${root}`, clone);
  await expect(scanPaths([clone], { base: 'main' })).rejects.toThrow('Did you mean origin/main?');
  await expect(scanPaths([clone], { base: 'origin/main' })).rejects.toThrow(/shallow clone.*fetch-depth: 0/);

  const { code, stdout, stderr } = await cli(['scan', root, '--base', 'main', '--format', 'markdown'], {
    env: { PATH: scratchFolder() },
  });
  expect([code, stderr, stdout]).toEqual([
    2,
    expect.stringContaining('there is no git'),
    expect.stringContaining('the scan failed'),
  ]);
});

test('the command prints a comment for a pull request', async () => {
  const { root, commit } = await repositoryOf(SHOP);
  await commit({ 'db.yaml': secret('user') });
  const { code, stdout } = await cli(['scan', '.', '--base', 'main', '--format', 'markdown'], {
    cwd: root,
    env: { PATH },
  });
  expect([code, stdout.replace(/`[\da-f]{12}`/, 'COMMIT').split('\n')]).toEqual([
    1,
    [
      '### fleetmend: 1 error',
      '',
      '- **Error** at `db.yaml:6` (`secret-key-removed`)',
      '  The change removes the key url from Secret `shop/db`. It is still used by Deployment `shop/web`.',
      '  Keep the key, or first change what uses it.',
      '',
      'Checked 2 objects against `main` (COMMIT).',
      '',
    ],
  ]);
});
