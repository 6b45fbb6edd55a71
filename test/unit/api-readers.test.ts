import { toBinding } from '../../shared/engine/clues/bindings';
import { indexApiReaders } from '../../shared/engine/graph/api-readers';
import { binding, object } from '../lab/manifests';
import { rule } from '../lab/stage';

const SECRET = { namespace: 'shop', name: 'db' };

/** Who may read shop/db, if one binding at `path` gives these rules to the account ops/backup, or to `subjects`. */
function readers(path, rules, subjects) {
  const bound = { ...binding(path, 'it', 'ops/backup', 'ClusterRole'), ...(subjects && { subjects }) };
  const readersOf = indexApiReaders({ bindings: [toBinding(bound)], roles: [object('ClusterRole', 'it', { rules })] });
  return readersOf(SECRET).map(({ account, reach }) => `${account.namespace}/${account.name} ${reach}`);
}

const named = (name) => ({ ...rule('', 'secrets', 'get'), resourceNames: [name] });

test.each([
  ['its name', 'shop/b', [named('db')], ['ops/backup name']],
  ['a list in its namespace', 'shop/b', [rule('', 'secrets', 'list')], ['ops/backup namespace']],
  ['wildcards at cluster scope', 'b', [rule('*', '*', '*')], ['ops/backup cluster']],
  ['another name', 'shop/b', [named('other')], []],
  ['another namespace', 'billing/b', [rule('', 'secrets', 'get')], []],
  ['verbs that only write', 'shop/b', [rule('', 'secrets', 'create delete')], []],
  ["another group's secrets", 'shop/b', [rule('example.com', 'secrets', 'get')], []],
  ['no rules yet', 'shop/b', null, []],
])('a role with %s', (_, path, rules, expected) => {
  expect(readers(path, rules)).toEqual(expected);
});

test('a group of accounts counts, and a group of people does not', () => {
  const groups = ['system:serviceaccounts:ops', 'system:authenticated', 'developers'];
  const subjects = groups.map((name) => ({ kind: 'Group', name }));
  expect(readers('shop/b', [named('db')], subjects)).toEqual(['ops/* name', '*/* name']);
});
