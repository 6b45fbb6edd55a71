import { describeEdit, diffOf } from '../../shared/engine/edits/describe';
import { validEdits } from '../../shared/engine/edits/edit';
import { fieldChangesOf, withChanges } from '../../shared/engine/edits/field-changes';
import { fixFor } from '../../shared/engine/repairs/rbac/describe';
import { scan } from '../../shared/engine/scan/scan';
import { textOf } from '../../shared/util/words';
import { base64 } from '../lab/kube-api';
import { application, binding, mounting, object, reading, workload } from '../lab/manifests';
import { rule } from '../lab/stage';

const applied = (edit, before) => withChanges(before, fieldChangesOf(edit, before));
const secret = (path, ...keys) =>
  object('Secret', path, { data: Object.fromEntries(keys.map((key) => [key, base64('hunter2')])) });

async function editsIn(objects) {
  const withData = ({ stringData, ...rest }) =>
    stringData ? secret(`shop/${rest.metadata.name}`, ...Object.keys(stringData)) : rest;
  const manifests = objects.map((each) => ({
    object: withData(each),
    isPlaced: true,
    locate: () => ({ file: 'a', line: 1 }),
  }));
  return (await scan({ manifests, now: Date.now() })).problems.flatMap(({ fix }) => fix?.edits ?? []);
}

describe('an edit', () => {
  test("leaves out a subject's namespace where the binding's own is right", () => {
    const before = binding('shop/web', 'web', 'shop/wbe');
    before.subjects = [{ kind: 'ServiceAccount', name: 'wbe' }];
    const edit = {
      change: 'subject',
      from: { namespace: 'shop', name: 'wbe' },
      to: { namespace: 'shop', name: 'web' },
    };
    expect(applied(edit, before).subjects).toEqual([{ kind: 'ServiceAccount', name: 'web' }]);
  });

  test("corrects both of a pod's fields for its account", () => {
    const pod = (name) => workload('CronJob', 'shop/web', { serviceAccountName: name, serviceAccount: name });
    expect(applied({ change: 'account', from: 'a', to: 'b' }, pod('a'))).toEqual(pod('b'));
  });

  test.each([
    [{ change: 'add-rules', rules: [rule('', 'pods', 'list')], has: [] }, object('Role', 'shop/web')],
    [{ change: 'add-pull-secret', name: 'login' }, workload('Deployment', 'shop/web')],
    [{ change: 'subject', to: { namespace: 'shop', name: 'b' } }, binding('shop/web', 'web', 'shop/a')],
  ])('%j changes nothing the second time', (edit, before) => {
    expect([fieldChangesOf(edit, before).length, fieldChangesOf(edit, applied(edit, before))]).toEqual([1, []]);
  });

  test('is shown in words and as a diff, and a name that YAML would misread is quoted', () => {
    const edit = {
      change: 'secret-key',
      object: { kind: 'Job', namespace: 'shop', name: 'a' },
      secret: 'db',
      from: 'no',
      to: 'on',
    };
    expect(describeEdit(edit)).toBe('change the key no of Secret db to on in Job shop/a');
    expect(diffOf([edit])).toBe('@@ Job shop/a @@\n name: db\n-key: "no"\n+key: "on"\n');
    expect(validEdits([edit, { ...edit, to: 'a\nb' }])).toBeUndefined();
  });
});

describe('rules for denied rights', () => {
  const right = (verb, resource, apiGroup = '') => ({ verb, resource, apiGroup, namespace: 'shop' });
  const role = (name, ...has) => ({
    object: { kind: 'Role', namespace: 'shop', name },
    scope: 'shop',
    has,
    isOfSameRelease: true,
  });
  const fixWith = (rights, ...roles) => fixFor('shop/web', rights, undefined, { roles });

  test('are as few as a person would write', () => {
    const rights = ['pods', 'services'].flatMap((each) => [right('watch', each), right('create', each)]);
    expect(fixWith(rights, role('web')).edits).toMatchObject([{ rules: [rule('', 'pods services', 'watch create')] }]);
  });

  test('each go in the role that has their resource, or else their API group', () => {
    const roles = [
      role('a', rule('', 'pods', 'get'), rule('apps', 'deployments', 'get')),
      role('b', rule('', 'services', 'get')),
    ];
    const { edits } = fixWith([right('list', 'services'), right('list', 'daemonsets', 'apps')], ...roles);
    expect(edits.map(({ object, rules }) => [object.name, rules[0].resources[0]])).toEqual([
      ['a', 'daemonsets'],
      ['b', 'services'],
    ]);
  });

  test('go in neither of two roles that fit as well, and both are named', () => {
    const { edits, note } = fixWith([right('list', 'pods')], role('a'), role('b'));
    expect([edits, textOf(note)]).toEqual([undefined, expect.stringMatching(/Role shop\/a.*Role shop\/b/)]);
  });

  test('are no edit if one is in the Never column, or if the incident does not say where rules can go', () => {
    expect(fixWith([right('create', 'roles', 'rbac.authorization.k8s.io')], role('web')).edits).toBeUndefined();
    expect(fixFor('shop/web', [right('list', 'pods')]).edits).toBeUndefined();
  });
});

describe('a scan of manifests', () => {
  const right = application('shop', 'web');
  const slipped = (kind, from, to) =>
    right.map((each) => (each.kind === kind ? JSON.parse(JSON.stringify(each).replace(from, to)) : each));

  test.each([
    ['Deployment', 'web-runner', 'web-runer'],
    ['Deployment', 'web-database', 'web-databse'],
    ['Deployment', 'web-settings', 'web-setings'],
    ['Deployment', '"password"', '"passwd"'],
    ['Deployment', '"key":"username"', '"key":"USERNAME"'],
    ['Ingress', 'web-certificate', 'web-certficate'],
    ['ServiceAccount', 'web-registry', 'web-regisrty'],
    ['RoleBinding', 'web-runner', 'web-runnre'],
    ['RoleBinding', '"ServiceAccount","namespace":"shop"', '"ServiceAccount","namespace":"default"'],
    ['RoleBinding', 'web-reader', 'web-raeder'],
    ['RoleBinding', '"kind":"Role"', '"kind":"ClusterRole"'],
    ['Secret', 'kubernetes.io/tls', 'Opaque'],
    ['Secret', 'kubernetes.io/dockerconfigjson', 'Opaque'],
  ])('gives the edit that takes back a slip in a %s, from %s to %s', async (...slip) => {
    const objects = slipped(...slip);
    const [edit, ...more] = await editsIn(objects);
    const isIt = ({ kind, metadata }) => kind === edit.object.kind && metadata.name === edit.object.name;
    expect([objects.map((each) => (isIt(each) ? applied(edit, each) : each)), more]).toEqual([right, []]);
  });

  const web = (pod) => workload('Deployment', 'shop/web', pod);
  test.each([
    ["a Secret's own name has the slip", slipped('Secret', 'web-database', 'web-databse')],
    ["an account's own name has it", slipped('ServiceAccount', 'web-runner', 'web-runer')],
    ["a role's own name has it", slipped('Role', 'web-reader', 'web-raeder')],
    ["a Secret's own key has it", slipped('Secret', 'password', 'pasword')],
    ["an account's own namespace has it", slipped('ServiceAccount', '"shop"', '"shpo"')],
    [
      'two Secrets are as near',
      [web(mounting('mail-keyz')), secret('shop/mail-keys', 'a'), secret('shop/mail-key2', 'a')],
    ],
    ['two keys are as near', [web(reading('db', 'api-key')), secret('shop/db', 'API_KEY', 'apikey')]],
    ['the near Secret lacks the key', [web(reading('db-logni', 'url')), secret('shop/db-login', 'a')]],
    ['the near Secret is for another stage', [web(mounting('orders')), secret('shop/prod-orders', 'a')]],
    ['the near role is cluster-admin', [binding('all', 'cluster-admni', 'shop/default', 'ClusterRole')]],
    ["the subject may be another team's account", [...right, binding('shop/theirs', 'web-reader', 'blog/web-runner')]],
  ])('gives no edit where %s', async (_, objects) => {
    expect(await editsIn(objects)).toEqual([]);
  });

  test('sees through the prefix and hash that kustomize gives to all but a misspelt reference', async () => {
    const overlay = (wanted, held) => [
      workload('Deployment', 'shop/prod-web', reading(wanted, 'url')),
      secret(`shop/prod-${held}-hash`, 'url'),
    ];
    expect(await editsIn(overlay('dataabase', 'database'))).toMatchObject([
      { from: 'dataabase', to: 'prod-database-hash' },
    ]);
    expect(await editsIn(overlay('database', 'dataabase'))).toEqual([]);
  });

  test('adds an account that a workload and a binding both name, in a namespace that the manifests create', async () => {
    const rest = right.filter(({ kind }) => kind !== 'ServiceAccount');
    expect(await editsIn(rest)).toEqual([]);
    expect((await editsIn([object('Namespace', 'shop'), ...rest])).map(describeEdit)).toEqual([
      'add ServiceAccount shop/web-runner',
    ]);
  });
});

describe('a near name', () => {
  const reader = (name, key, own = 'web') => workload('Deployment', `shop/${own}`, reading(name, key));
  const targetsIn = async (...objects) => (await editsIn(objects)).map(({ to }) => to);

  test.each([
    ['databse', 'database', true],
    ['app-secret', 'app-secrets', true],
    ['zorblat', 'zroblat', false],
  ])('%s is corrected to the unused Secret %s only if that is not the misspelt one: %s', async (from, to, isEdited) => {
    expect(await targetsIn(reader(from, 'a'), secret(`shop/${to}`, 'a'))).toEqual(isEdited ? [to] : []);
  });

  test("that is another real word does not get another workload's Secret", async () => {
    const others = [reader('mssql-login', 'a', 'api'), secret('shop/mssql-login', 'a')];
    expect(await targetsIn(reader('mysql-login', 'a'), ...others)).toEqual([]);
    expect(await targetsIn(reader('mssql-logni', 'a'), ...others)).toEqual(['mssql-login']);
  });

  test.each([
    [['postgres-password', 'username'], ['postgres-password']],
    [['postgres-password', 'password'], []],
  ])('for a renamed key among %j is %j', async (keys, expected) => {
    expect(await targetsIn(reader('db', 'postgresql-password'), secret('shop/db', ...keys))).toEqual(expected);
  });
});
