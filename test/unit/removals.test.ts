import { stringify } from 'yaml';
import { markdownOf } from '../../cli/scan/markdown';
import { documentsIn } from '../../shared/adapters/files/manifests/documents';
import { objectsIn } from '../../shared/adapters/files/manifests/objects';
import { compareRevisions } from '../../shared/engine/scan/changes/revisions';
import { outlineManifests } from '../../shared/engine/scan/outline-manifests';
import { TABLE } from '../../shared/graph/table';
import { binding, mounting, object, reading, workload } from '../lab/manifests';
import { rule } from '../lab/stage';

async function outlinesOf(objects, file) {
  const text = objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');
  const manifests = [...documentsIn(text, file)].flatMap((each) => objectsIn(each, file, undefined));
  return (await outlineManifests(manifests, { table: TABLE, now: Date.now() })).all;
}
/** `units` has the objects of each unit before the change, and after it if they differ. */
async function removalsIn(units) {
  const parts = [];
  for (const [name, [before, after = before]] of Object.entries(units))
    parts.push({ name, before: await outlinesOf(before, `old/${name}`), after: await outlinesOf(after, name) });
  return [...compareRevisions(parts, TABLE).values()].flatMap(({ problems }) => problems);
}
const verdictOf = ({ severity, code, target }) => `${severity} ${code} ${target.name}`;

const secret = (keys, name = 'db') =>
  object('Secret', `shop/${name}`, { stringData: Object.fromEntries(keys.map((key) => [key, 'hunter2'])) });
const web = (pod, more) => workload('Deployment', 'shop/web', pod, more);
const sealed = (...keys) =>
  object('SealedSecret', 'shop/db', { spec: { encryptedData: Object.fromEntries(keys.map((key) => [key, 'x'])) } });
const role = (...rules) => object('Role', 'shop/reader', { rules });
const [DB, READS_URL] = [secret(['url', 'user']), web(reading('db', 'url'))];
const [ACCOUNT, RUNS] = [object('ServiceAccount', 'shop/api'), web({ serviceAccountName: 'api' })];
const [ROLE, BOUND] = [role(rule('', 'pods', 'get list')), binding('shop/reads', 'reader', 'shop/api')];
const boundTo = (name) => binding('shop/reads', name, 'shop/api', 'ClusterRole');
const withSubjects = (...subjects) => ({ ...BOUND, subjects });

describe('Secrets and keys', () => {
  const bySubPath = (subPath) =>
    web({ ...mounting('db'), containers: [{ name: 'a', volumeMounts: [{ name: 'it', mountPath: '/a', subPath }] }] });
  const idle = web(reading('db', 'url'), { replicas: 0 });
  const optional = web(mounting('db', { optional: true }));
  const generated = (hash, ...keys) => [secret(keys, `db-${hash}`), web(reading(`db-${hash}`, 'url'))];
  const apiReader = [ACCOUNT, RUNS, BOUND, role({ ...rule('', 'secrets', 'get'), resourceNames: ['db'] })];
  const ignoring = {
    ...READS_URL,
    metadata: { ...READS_URL.metadata, annotations: { 'fleetmend.io/ignore': 'secret-removed' } },
  };
  test.each([
    ['a Secret', [DB, READS_URL], [READS_URL], 'error secret-removed db'],
    ['a Secret with its last user', [DB, READS_URL], []],
    ['an optional Secret', [DB, optional], [optional]],
    ['the Secret of an idle workload', [DB, idle], [idle], 'warning secret-removed db'],
    ['a Secret whose user is annotated', [DB, READS_URL], [ignoring]],
    ['a Secret that a producer takes over', [DB, READS_URL], [sealed('url'), READS_URL]],
    ['a producer', [sealed('url'), READS_URL], [READS_URL], 'error secret-removed db'],
    ["a producer's key", [sealed('url', 'a'), READS_URL], [sealed('a'), READS_URL], 'error secret-key-removed db'],
    ['a key', [DB, READS_URL], [secret(['user']), READS_URL], 'error secret-key-removed db'],
    ['a key that nothing reads', [DB, READS_URL], [secret(['url']), READS_URL]],
    [
      'a key of a mounted Secret',
      [DB, web(mounting('db'))],
      [secret(['url']), web(mounting('db'))],
      'warning secret-key-removed db',
    ],
    [
      'a key that is mounted alone',
      [DB, bySubPath('user')],
      [secret(['url']), bySubPath('user')],
      'error secret-key-removed db',
    ],
    ['a key beside one that is mounted alone', [DB, bySubPath('url')], [secret(['url']), bySubPath('url')]],
    [
      'a key of a generated Secret',
      generated('2b4c5d6f7g', 'url', 'a'),
      generated('8h9kmt2b4c', 'a'),
      'error secret-key-removed db',
    ],
    ["a generated Secret's old name", generated('2b4c5d6f7g', 'url'), generated('8h9kmt2b4c', 'url')],
    ['a Secret that a role names', [DB, ...apiReader], apiReader, 'warning secret-removed db'],
    ['a Secret with the rule that names it', [DB, ...apiReader], [ACCOUNT, RUNS, BOUND, role()]],
  ])('removing %s', async (_, before, after, ...verdicts) => {
    const problems = await removalsIn({ app: [before, after] });
    expect(problems.map(verdictOf)).toEqual(verdicts);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });
});

describe('rights', () => {
  const APP = [ACCOUNT, RUNS];
  const other = [object('ServiceAccount', 'shop/other'), web({ serviceAccountName: 'other' })];
  const group = { kind: 'Group', name: 'system:serviceaccounts:shop' };
  const everywhere = [
    object('ClusterRole', 'reader', { rules: ROLE.rules }),
    binding('reads', 'reader', 'shop/api', 'ClusterRole'),
  ];
  const gatherer = object('ClusterRole', 'all', {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] },
  });
  const part = (labels) => object('ClusterRole', 'part', { rules: [rule('a.example', 'things', 'get')] }, { labels });
  const toView = { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' };
  const tokenless = [ACCOUNT, web({ serviceAccountName: 'api', automountServiceAccountToken: false })];
  const upgraded = web({ serviceAccountName: 'api', containers: [{ name: 'main', image: 'newer' }] });
  test.each([
    ['an account is removed with its binding', [RUNS, ROLE], 'error serviceaccount-removed api'],
    ['a binding is removed with its role', APP, 'error binding-removed reads'],
    ['a role is removed', [...APP, BOUND], 'error right-removed reader'],
    ['a verb is dropped', [...APP, BOUND, role(rule('', 'pods', 'get'))], 'error right-removed reader'],
    [
      'a rule is limited to names',
      [...APP, BOUND, role({ ...ROLE.rules[0], resourceNames: ['a'] })],
      'error right-removed reader',
    ],
    ['a subject is dropped', [...APP, ROLE, withSubjects()], 'error right-removed reads'],
    ['the account is renamed, but not in its binding', [...other, ROLE, BOUND], 'error right-removed web'],
    ['the workload moves to another account', [ACCOUNT, ...other, ROLE, BOUND], 'warning right-removed web'],
    ['a role is narrowed for a new image', [ACCOUNT, upgraded, BOUND, role()], 'warning right-removed reader'],
    ['the binding gets a role that cannot be seen', [...APP, boundTo('theirs')], 'warning right-removed reads'],
    ['the account is renamed everywhere', [...other, ROLE, binding('shop/reads', 'reader', 'shop/other')]],
    ['a rule is split', [...APP, BOUND, role(rule('', 'pods', 'list'), rule('', 'pods', 'get'))]],
    ['a rule is widened', [...APP, BOUND, role(rule('*', '*', '*'))]],
    ['a standard role gives the same', [...APP, boundTo('view')]],
    ['a group gives the same', [...APP, ROLE, withSubjects(group)]],
    ['a cluster-wide binding gives the same', [...APP, ...everywhere]],
    ['the last user goes too', [ACCOUNT]],
    ['the pods have no token', tokenless],
  ])('when %s', async (_, after, ...verdicts) => {
    const problems = await removalsIn({ app: [[...APP, ROLE, BOUND], after] });
    expect(problems.map(verdictOf)).toEqual(verdicts);
  });

  test.each([
    ['a wildcard', [BOUND, role(rule('', '*', 'get'))], [BOUND, ROLE], 'error right-removed reader'],
    ['other namespaces', everywhere, [ROLE, BOUND], 'error binding-removed reads'],
    [
      "a binding that is named like Kubernetes' own",
      [binding('system:shop', 'view', 'shop/api', 'ClusterRole')],
      [],
      'error binding-removed system:shop',
    ],
    ['edit for view', [boundTo('edit')], [boundTo('view')], 'error right-removed reads'],
    ['view for edit', [boundTo('view')], [boundTo('edit')]],
    ['a role that cannot be seen', [boundTo('theirs')], [], 'warning binding-removed reads'],
    [
      'a gathered role',
      [boundTo('all'), gatherer, part({ part: 'yes' })],
      [boundTo('all'), gatherer, part({})],
      'error right-removed part',
    ],
    ['a part of view', [boundTo('edit'), part(toView)], [boundTo('edit')], 'error right-removed part'],
    ["a person's rights", [ROLE, withSubjects({ kind: 'User', name: 'ada' })], [ROLE], 'note binding-removed reads'],
  ])('giving up %s', async (_, before, after, ...verdicts) => {
    const problems = await removalsIn({
      app: [
        [...APP, ...before],
        [...APP, ...after],
      ],
    });
    expect(problems.map(verdictOf)).toEqual(verdicts);
  });

  test('one narrowed role is one problem, which names the rights, each user and the line', async () => {
    const job = workload('CronJob', 'shop/nightly', { serviceAccountName: 'api' });
    const rest = [...APP, job, BOUND, binding('shop/again', 'reader', 'shop/api')];
    expect(
      await removalsIn({
        app: [
          [ROLE, ...rest],
          [role(rule('', 'pods', 'get')), ...rest],
        ],
      }),
    ).toMatchObject([
      {
        summary:
          'The change narrows Role shop/reader. ServiceAccount shop/api can no longer: list pods in shop. That affects Deployment shop/web, CronJob shop/nightly.',
        location: { file: 'app', line: 6 },
      },
    ]);
  });
});

describe('units', () => {
  test.each([
    ['a user in another unit counts', { infra: [[DB], []], apps: [[READS_URL]] }, 1],
    ['a Secret may move to another unit', { infra: [[DB], []], apps: [[READS_URL], [DB, READS_URL]] }, 0],
    ['a unit may be renamed', { old: [[DB], []], new: [[], [DB]], apps: [[READS_URL]] }, 0],
    ["another overlay's Secret is no help", { prod: [[DB, READS_URL], [READS_URL]], staging: [[DB, READS_URL]] }, 1],
    ["another overlay's user does not count", { prod: [[DB, READS_URL], []], staging: [[DB, READS_URL]] }, 0],
    [
      'a user of the same stage counts',
      { 'infra/prod': [[DB], []], 'infra/test': [[DB]], 'apps/prod': [[READS_URL]] },
      1,
    ],
    [
      'a user of another stage does not',
      { 'infra/prod': [[DB], []], 'infra/test': [[DB]], 'apps/test': [[READS_URL]] },
      0,
    ],
  ])('%s', async (_, units, count) => expect(await removalsIn(units)).toHaveLength(count));
});

describe('Markdown', () => {
  const textOf = (report) =>
    markdownOf({ problems: [], objects: 1, silenced: 0, unread: [], complete: true, ...report }).join('\n');
  const problem = (words) => ({
    ...{ code: 'right-removed', severity: 'error', target: { kind: 'Role', name: words }, seenIn: [] },
    ...{ summary: words, advice: `See ${words}.`, location: { file: words, line: 1 }, clusters: [words] },
  });

  test.each([
    '@octocat and @org/team',
    '[a](https://example.com) ![b](x) www.example.com a@example.com',
    '<img src=x> <!-- &#64;a',
    '` @a ``` <b> `',
    'a\n\n# b\n/close\n```',
    '#1 GH-1 org/repo#1 deadbeef :tada: $a$ *b* _c_ ~d~ | \\',
  ])('%j stays text', (words) => {
    const text = textOf({ problems: [problem(words)], unread: [words], base: { revision: words, commit: 'abc' } });
    const outsideCode = text.replace(/(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)/g, '');
    const ours = /^### |^- |\*\*(?:Error|Not checked, or not as written)\*\*/gm;
    expect(outsideCode.replace(ours, '')).toMatch(/^[a-z\d\s.,:;()]*$/i);
    expect(outsideCode).not.toMatch(/www|example|deadbeef|tada/);
  });

  test('a huge report fits in a comment, and says how much it left out', () => {
    const words = '`é '.repeat(5000);
    const text = textOf({ problems: Array(500).fill(problem(words)), unread: Array(500).fill(words) });
    expect(Buffer.byteLength(text)).toBeLessThan(60_000);
    expect(text).toMatch(/^### fleetmend: 500 errors\n[\s\S]*- And 49\d more/);
  });

  test('an incomplete scan is not "no problems"', () => {
    expect(textOf({})).toContain('no problems');
    expect(textOf({ complete: false })).toMatch(/^### fleetmend: the scan is incomplete\n/);
  });
});
