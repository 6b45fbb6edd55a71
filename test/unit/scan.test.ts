import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { documentsIn } from '../../shared/adapters/files/manifests/documents';
import { objectsIn } from '../../shared/adapters/files/manifests/objects';
import { scan } from '../../shared/engine/scan/scan';
import { certificate } from '../lab/certificates';
import { CHART, helm } from '../lab/chart';
import { cli } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { application, binding, mounting, object, reading, workload } from '../lab/manifests';
import { cleanUp, scratchFolder } from '../lab/processes';
import { rule, TLS } from '../lab/stage';

afterAll(cleanUp);

const yamlOf = (objects) => objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');
async function problemsIn(input, { namespace, ...options } = {}) {
  const documents = [...documentsIn(typeof input === 'string' ? input : yamlOf(input), 'all.yaml')];
  const manifests = documents.flatMap((each) => objectsIn(each, 'all.yaml', namespace));
  return (await scan({ manifests, now: Date.now(), ...options })).problems;
}
const verdicts = async (...what) => (await problemsIn(...what)).map(({ severity, code }) => `${severity} ${code}`);

const SHOP = object('Namespace', 'shop');
const WANTS_DB = workload('Deployment', 'shop/web', mounting('db-login'));
const secret = (path, keys = ['url'], fields = {}, metadata = {}) =>
  object('Secret', path, { stringData: Object.fromEntries(keys.map((key) => [key, 'hunter2'])), ...fields }, metadata);
const mayCreateSecrets = (kind, container) => [
  object('ServiceAccount', 'shop/maker'),
  object('Role', 'shop/maker', { rules: [rule('', 'secrets', 'create')] }),
  binding('shop/maker', 'maker', 'shop/maker'),
  workload(kind, 'shop/maker', { serviceAccountName: 'maker', containers: [{ name: 'a', ...container }] }),
];

describe('a Secret that is absent from the manifests', () => {
  const custom = (name, spec) => ({ ...object('Database', `shop/${name}`, { spec }), apiVersion: 'db.example/v1' });
  const issued = { annotations: { 'cert-manager.io/cluster-issuer': 'acme' } };
  test.each([
    ['may be in the cluster already', [], 'warning'],
    ['cannot be, in a namespace that they create', [SHOP], 'error'],
    ['is a slip beside a near namesake', [secret('shop/db-logni')], 'error'],
    ['is a slip beside an unused one with a prefix', [secret('shop/site-db-login')], 'error'],
    ['is a slip beside an unused one in another namespace', [secret('blog/db-login')], 'error'],
    [
      'is no slip beside one that is used',
      [secret('blog/db-login'), workload('Pod', 'blog/a', mounting('db-login'))],
      'warning',
    ],
    ['is no slip beside a sibling', [secret('shop/db-login-2')], 'warning'],
    ['may be made by a workload with the right to', [SHOP, ...mayCreateSecrets('Deployment')], 'warning'],
    [
      'is probably made by a Job that is given its name',
      [SHOP, ...mayCreateSecrets('Job', { args: ['--name=db-login'] })],
      'note',
    ],
    ['is not made by a role that nothing runs with', [SHOP, ...mayCreateSecrets('Job').slice(0, 3)], 'error'],
    ['is probably made for a custom resource that it is named after', [SHOP, custom('db', {})], 'note'],
    ['is a slip all the same, beside a typo', [custom('db', {}), secret('shop/db-logni')], 'error'],
    ['is a slip beside one that is declared', [object('SealedSecret', 'shop/db-logni', { spec: {} })], 'error'],
    [
      'is probably made by one elsewhere that names it and its namespace',
      [
        SHOP,
        {
          ...custom('a', { to: { name: 'db-login', namespace: 'shop' } }),
          metadata: { name: 'a', namespace: 'infra' },
        },
      ],
      'note',
    ],
    [
      'is probably mirrored',
      [
        SHOP,
        object('Certificate', 'certs/a', {
          spec: {
            secretName: 'db-login',
            secretTemplate: { annotations: { 'reflector.v1.k8s.emberstack.com/reflection-allowed': 'true' } },
          },
        }),
      ],
      'note',
    ],
    [
      "may be made for another group's kind named Role",
      [SHOP, { ...object('Role', 'shop/a', { spec: {} }), apiVersion: 'iam.example/v1' }],
      'warning',
    ],
    ['may be made for any other', [SHOP, custom('other', {})], 'warning'],
    [
      'is not made by an ExternalSecret that only merges',
      [SHOP, object('ExternalSecret', 'shop/db-login', { spec: { target: { creationPolicy: 'Merge' } } })],
      'error',
    ],
  ])('%s', async (_, others, severity) =>
    expect(await verdicts([WANTS_DB, ...others])).toEqual([`${severity} secret-missing`]),
  );

  test.each([
    object('Certificate', 'shop/a', { spec: { secretName: 'db-login' } }),
    object('SealedSecret', 'shop/db-login', { spec: {} }),
    object('ExternalSecret', 'shop/a', { spec: { target: { name: 'db-login' } } }),
    object('Ingress', 'shop/a', { spec: { tls: [{ secretName: 'db-login' }] } }, issued),
    secret('db-login'),
    {
      ...object(
        'Gateway',
        'shop/a',
        { spec: { listeners: [{ tls: { certificateRefs: [{ name: 'db-login' }] } }] } },
        issued,
      ),
      apiVersion: 'gateway.networking.k8s.io/v1',
    },
  ])('is supplied by this $kind', async (supplier) => expect(await verdicts([SHOP, WANTS_DB, supplier])).toEqual([]));

  test('is no problem if it is optional, and no error if it is for pulls', async () => {
    const pod = { ...mounting('a', { optional: true }), imagePullSecrets: [{ name: 'hub' }] };
    expect(await verdicts([SHOP, workload('Pod', 'shop/a', pod)])).toEqual(['warning secret-missing']);
  });
});

test.each([
  [
    'a key that a Secret lacks',
    [secret('shop/db'), workload('Job', 'shop/a', reading('db', 'user'))],
    'error secret-key-missing',
  ],
  [
    'a key of an empty Secret',
    [secret('shop/db', []), workload('Job', 'shop/a', reading('db', 'user'))],
    'warning secret-key-missing',
  ],
  [
    'a key that is not sealed',
    [
      object('SealedSecret', 'shop/db', { spec: { encryptedData: { url: 'a' } } }),
      workload('Job', 'shop/a', reading('db', 'user')),
    ],
    'error secret-key-missing',
  ],
  ['a key that its type demands', [secret('shop/a', ['tls.crt'], { type: TLS })], 'error secret-key-missing'],
  [
    'a pull Secret with no type',
    [secret('shop/hub'), object('ServiceAccount', 'shop/a', { imagePullSecrets: [{ name: 'hub' }] })],
    'error secret-type-mismatch',
  ],
  [
    'a ClusterRole that may be there',
    [binding('a', 'metrics-reader', 'shop/default', 'ClusterRole')],
    'warning binding-role-missing',
  ],
  [
    'a Role that is bound as a ClusterRole',
    [object('Role', 'shop/reader'), binding('shop/a', 'reader', 'shop/default', 'ClusterRole')],
    'error binding-role-missing',
  ],
  [
    'a subject in the wrong namespace',
    [object('ServiceAccount', 'shop/app'), binding('a', 'view', 'system/app', 'ClusterRole')],
    'error binding-subject-missing',
  ],
  [
    'an owner in another namespace',
    [
      object('ConfigMap', 'ops/boss'),
      secret('shop/a', [], {}, { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'boss', uid: '1' }] }),
    ],
    'error owner-ref-invalid',
  ],
])('%s', async (_, objects, verdict) => expect(await verdicts(objects)).toEqual([verdict]));

test('a patch adds to a Secret, and short names that are both in use are no slip', async () => {
  expect(
    await verdicts([secret('shop/db'), secret('shop/db', ['more']), workload('Job', 'shop/a', reading('db', 'url'))]),
  ).toEqual([]);
  const users = ['mysql', 'mssql'].map((name) => workload('Pod', `shop/${name}`, mounting(name)));
  expect(await verdicts([secret('shop/mysql'), ...users])).toEqual(['warning secret-missing']);
});

test.each([
  ['cluster-admn', 'ClusterRole'],
  ['view', 'Role'],
])('%s as a %s is a slip for a built-in role', async (role, kind) =>
  expect(await verdicts([binding('shop/a', role, 'shop/default', kind)])).toEqual(['error binding-role-missing']),
);

test.each(['{url:hunter2}', '{user: a,hunter2}'])('a value that %s makes a key of is not printed', async (data) => {
  const text = `${yamlOf([workload('Pod', 'a', reading('db', 'url')), object('Secret', 'db')])}stringData: ${data}\n`;
  expect(JSON.stringify(await problemsIn(text))).toMatch(/^(?!.*hunter2).*empty or not valid/);
});

test("a certificate's dates and a webhook's CA are read from the manifests", async () => {
  const [issuer, other] = [await certificate(), await certificate()];
  const webhook = async (ca, dates) => [
    object('Secret', 'shop/serving', {
      type: TLS,
      data: (await certificate({ host: 'hook.shop.svc', issuer, ...dates })).data,
    }),
    workload('Deployment', 'shop/hook', mounting('serving')),
    object('Service', 'shop/hook', { spec: { selector: { app: 'hook' } } }),
    object('ValidatingWebhookConfiguration', 'guard', {
      webhooks: [
        {
          name: 'a.example',
          clientConfig: { service: { namespace: 'shop', name: 'hook' }, caBundle: ca && base64(ca.cert) },
        },
      ],
    }),
  ];
  expect(await verdicts(await webhook(issuer))).toEqual([]);
  expect(await verdicts(await webhook(undefined))).toEqual([]);
  expect(await verdicts(await webhook(other))).toEqual(['error webhook-ca-mismatch']);
  expect(await verdicts(await webhook(issuer, { from: -80, until: 5 }))).toEqual(['warning certificate-expiring']);
});

test('--upgrade-to names the clients of generated tokens', async () => {
  const script = { containers: [{ name: 'a', args: ["kubectl get sa app -o jsonpath='{.secrets[0].name}'"] }] };
  const objects = [
    workload('Job', 'shop/join', script),
    workload('Pod', 'shop/a', mounting('app-token-x7k2p', { optional: true })),
  ];
  expect(await verdicts(objects, { upgradeTo: 23 })).toEqual([]);
  expect(await verdicts(objects, { upgradeTo: 24 })).toEqual(['warning token-missing', 'warning token-missing']);
});

test('one broken reference at a time is found as an error or a warning, on its own line, and nothing else is', async () => {
  const kinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job', 'Pod', 'Rollout'];
  const texts = kinds.map((kind) =>
    yamlOf([SHOP, ...application('shop', 'cart', kind), ...application('blog', 'posts', kind)]),
  );
  for (const text of texts) expect(await problemsIn(text)).toEqual([]);
  // Below an object's own metadata, these words are all references.
  const REFERENCE =
    /(?:name|Name|key): ((?:cart|posts)-(?:database|settings|certificate|registry|runner|reader)|username|password)$/;
  const breaks = [
    (word, at) => word.slice(0, at) + word.slice(at + 1),
    (word, at) => `${word.slice(0, at)}q${word.slice(at)}`,
    (word) => `${word}-old`,
    () => 'something-else',
  ];
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...texts),
      fc.nat(),
      fc.constantFrom(...breaks),
      fc.nat(),
      async (text, which, slip, where) => {
        const lines = text.split('\n');
        const places = lines.flatMap((line, at) => (REFERENCE.test(line) && lines[at - 1] !== 'metadata:' ? at : []));
        const at = places[which % places.length];
        const [, word] = REFERENCE.exec(lines[at]);
        const broken = lines.with(at, lines[at].replace(word, slip(word, 1 + (where % (word.length - 2)))));
        const [problem, ...others] = await problemsIn(broken.join('\n'));
        expect([problem?.location.line, problem?.severity, others]).toEqual([
          at + 1,
          expect.stringMatching(/error|warning/),
          [],
        ]);
      },
    ),
    { seed: 20_300_101, numRuns: 400 },
  );
});

describe('input', () => {
  const OBJECTS = [SHOP, WANTS_DB];
  const [YAML, LIST] = [yamlOf(OBJECTS), { apiVersion: 'v1', kind: 'List', items: OBJECTS }];
  test.each([
    ['comments and empty documents', `# Source: a\n---\n\n--- # none\n${YAML}...\n---\n`],
    ['CRLF and a byte-order mark', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
    ['a List', stringify(LIST)],
    ['a List as JSON, with tabs', JSON.stringify(LIST, null, '\t')],
    ['JSON objects one after another', OBJECTS.map((each) => JSON.stringify(each, null, 2)).join('\n')],
    ['a key twice', YAML.replace(/( +)secretName/, '$1secretName: earlier\n$&')],
    ['keys with no value', YAML.replace(/( +)image: stand-in/, '$&\n$1env:\n$1envFrom: null')],
    [
      'blank annotations and arguments',
      YAML.replace(/( +)image: stand-in/, '$&\n$1args:\n$1-').replace('  name: web', '$&\n  annotations:\n    a:'),
    ],
    [
      'brackets and quotes that close at their key',
      YAML.replace(/( +)image: stand-in/, '$&\n$1args: [\n$1"a",\n$1]\n$1workingDir: \'{\n$1}\''),
    ],
    [
      'unknown tags, and a comment against a quote',
      YAML.replace(
        /( +)image: stand-in/,
        '$1image: !Ref a\n$1args: !Join [a]\n$1b: !Map { c: d }\n$1workingDir: "a"#b',
      ),
    ],
    ['anchors and merges', YAML.replace(/( +)secretName: db-login/, '$1<<: &it { optional: no }\n$&')],
  ])('with %s gives the problem and its line', async (_, text) => {
    const line = text.split('\n').findIndex((each) => each.includes('db-login')) + 1;
    expect(await problemsIn(text)).toMatchObject([
      { severity: 'error', target: { name: 'db-login' }, location: { line } },
    ]);
  });

  const laughs = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`);
  test.each([
    [`${YAML}---\nkind: Secret\nstringData:\n  a: "hunter2\n`, /<stdin>:\d\d: it is not valid YAML/],
    ['kind: Secret\nstringData:\n  a: *hunter2\n', /<stdin>:3: it is not valid YAML/],
    ['kind: Secret\nstringData:\n  a: !!hunter2 b\n', /<stdin>:3: it is not valid YAML/],
    ['{{- if .Values.on }}\nkind: Pod\n{{- end }}\n', /looks like a template/],
    [
      'apiVersion: v1\nkind: Pod\nspec:\n  containers: []\n  volumes: hunter2\n',
      /<stdin>:5: spec.volumes of this Pod must be a list/,
    ],
    [`a0: &a0 x\n${laughs.join('\n')}`, /<stdin>:1: its aliases expand/],
    ['a: &a [*a]', /<stdin>:1: /],
    ['['.repeat(100_000), /nested more than 100/],
    ['apiVersion: v1\nkind: secret\n', /<stdin>:2: the kind must be written Secret/],
    ['', /no Kubernetes object in standard input/],
    ['replicas: 2\n', /needs apiVersion and kind/],
  ])('that is bad (%#) exits 2, says where, and quotes nothing', async (input, words) => {
    const { code, stdout, stderr } = await cli(['scan', '-'], { input });
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(words)]);
    expect(stderr).not.toContain('hunter2');
  });

  test('with a name that Kubernetes would refuse says so', async () =>
    expect((await cli(['scan', '-'], { input: yamlOf([object('Namespace', 'Shop'), WANTS_DB]) })).stdout).toContain(
      '<stdin>:4: the name of this Namespace is not valid',
    ));

  test("from real Helm, for fleetmend's own chart, has no error, and the chart itself is refused", async () => {
    const { stdout: input } = await helm(['template', 'a', CHART, '--kube-version', '1.34.0'], {
      url: 'https://a.example',
      agent: { enabled: true },
    });
    expect(await cli(['scan', '-'], { input })).toMatchObject({ code: 0, stdout: expect.stringContaining('0 errors') });
    expect(await cli(['scan', CHART, '--no-render'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is a Helm chart'),
    });
  });
});

describe('the command', () => {
  let cwd;
  const run = (...args) => cli(['scan', ...args], { cwd });
  const write = (file, objects) => writeFileSync(join(cwd, file), yamlOf(objects));
  const MAYBE = workload('Pod', 'blog/a', mounting('perhaps'));
  beforeEach(() => {
    cwd = scratchFolder();
    mkdirSync(join(cwd, 'my apps/shop'), { recursive: true });
    write('my apps/namespace.yml', [SHOP, secret('shop/db'), MAYBE]);
    write('my apps/shop/web.yaml', [workload('Pod', 'shop/web', reading('db', 'URL'))]);
  });

  test('reads a folder as one, prints no value, and exits by --fail-on', async () => {
    const [text, json] = [await run('.'), await run('.', '--format', 'json')];
    expect(text).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^my apps\/shop\/web.yaml:15: error: .*url is probably.*1 error, 1 warning/s),
    });
    expect(JSON.parse(json.stdout).problems[0]).toMatchObject({
      ...{ code: 'secret-key-missing', severity: 'error', target: { kind: 'Secret', namespace: 'shop', name: 'db' } },
      location: { file: 'my apps/shop/web.yaml', line: 15 },
    });
    expect(text.stdout + json.stdout).not.toMatch(new RegExp(`hunter2|${base64('hunter2')}`));
    const codes = [
      await run('my apps/namespace.yml'),
      await run('my apps/namespace.yml', '--fail-on', 'warning'),
      await run('absent.yaml'),
    ];
    expect(codes.map(({ code }) => code)).toEqual([0, 1, 2]);
  });

  test('writes SARIF that is valid against its schema', async () => {
    const require = createRequire(createRequire(import.meta.url).resolve('@microsoft/jest-sarif'));
    const ajv = new (require('ajv'))({ schemaId: 'auto', format: 'full' }).addMetaSchema(
      require('ajv/lib/refs/json-schema-draft-04.json'),
    );
    const isValid = ajv.compile(JSON.parse(readFileSync(require.resolve('./schemas/sarif-2.1.0-rtm.5.json'), 'utf8')));
    const sarif = JSON.parse((await run('.', '--format', 'sarif')).stdout);
    expect([isValid(sarif), isValid.errors]).toEqual([true, null]);
    expect(sarif.runs[0].results[0].locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: 'my%20apps/shop/web.yaml' },
      region: { startLine: 15 },
    });
    sarif.runs[0].results[0].level = 'grave';
    expect(isValid(sarif)).toBe(false);
  });

  test('leaves out what a baseline holds, wherever it moves, but not what is new or has become more severe', async () => {
    writeFileSync(join(cwd, 'known.json'), (await run('my apps', '--json')).stdout);
    write('my apps/shop/web.yaml', [object('ConfigMap', 'shop/a'), workload('Pod', 'shop/web', reading('db', 'URL'))]);
    expect(await run('my apps', '--baseline', 'known.json')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Left out 2 known problems'),
    });
    write('my apps/more.yaml', [object('Namespace', 'blog'), workload('Pod', 'shop/b', reading('db', 'user'))]);
    expect((await run('my apps', '--baseline', 'known.json')).stdout).toContain('2 errors');
    expect(await run('my apps', '--baseline', 'my apps/more.yaml')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('A baseline is'),
    });
  });

  test('leaves out the codes that an annotation names, for that object alone', async () => {
    const ignoring = (codes) => ({
      ...WANTS_DB,
      metadata: { ...WANTS_DB.metadata, annotations: { 'fleetmend.io/ignore': codes } },
    });
    expect(await verdicts([ignoring('token-missing, secret-missing')])).toEqual([]);
    expect(await verdicts([ignoring('token-missing')])).toHaveLength(1);
    expect(await verdicts([ignoring('*'), workload('Pod', 'shop/other', mounting('db-login'))])).toHaveLength(1);
  });
});
