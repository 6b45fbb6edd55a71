import { stringify } from 'yaml';
import { documentsIn } from '../../shared/adapters/files/manifests/documents';
import { objectsIn } from '../../shared/adapters/files/manifests/objects';
import { scan } from '../../shared/engine/scan/scan';
import { binding, object, reading, workload } from '../lab/manifests';

async function onlyProblem(objects) {
  const yaml = objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');
  const manifests = [...documentsIn(yaml, 'all.yaml')].flatMap((each) => objectsIn(each, 'all.yaml'));
  const { problems } = await scan({ manifests, now: Date.now() });
  expect(problems).toHaveLength(1);
  return problems[0];
}

const secret = (name, key) => object('Secret', `shop/${name}`, { stringData: { [key]: 'hunter2' } });

describe('a Secret that the manifests lack', () => {
  const reader = (name) => workload('Deployment', 'shop/till', reading(name, 'pin'));

  test.each([
    ['ledger', 'has the key pin'],
    ['cashbox', 'is the only unused Secret with the key pin'],
  ])('may be %s, which is named and does not raise the severity', async (name, why) => {
    const { severity, advice } = await onlyProblem([reader('ledger-login'), secret(name, 'pin')]);
    expect(severity).toBe('warning');
    expect(advice).toMatch(new RegExp(`shop/${name} ${why}.*secretKeyRef.name of Deployment till to ${name}`));
  });

  test.each([
    ['a part of its name with other keys', 'ledger-login', [secret('ledger', 'url')]],
    ['one of two that fit', 'ledger-login', [secret('cashbox', 'pin'), secret('safe', 'pin')]],
    [
      'a sibling that is in use',
      'ledger-2',
      [secret('ledger', 'pin'), workload('Pod', 'shop/a', reading('ledger', 'pin'))],
    ],
  ])('is not taken for %s', async (_, name, others) =>
    expect((await onlyProblem([reader(name), ...others])).advice).not.toContain('meant'),
  );
});

describe('a subject in the wrong namespace, beside a custom resource that might make any account', () => {
  const objects = [
    object('ServiceAccount', 'shop/courier'),
    binding('delivers', 'view', 'system/courier', 'ClusterRole'),
    { ...object('Depot', 'system/north', { spec: {} }), apiVersion: 'depots.example/v1' },
  ];

  test('is an error if a workload runs as the account that has no binding', async () =>
    expect(
      await onlyProblem([...objects, workload('Deployment', 'shop/rounds', { serviceAccountName: 'courier' })]),
    ).toMatchObject({
      severity: 'error',
      advice: expect.stringContaining('ServiceAccount shop/courier is probably the one that was meant'),
    }));

  test('is a warning if nothing runs as it', async () => expect((await onlyProblem(objects)).severity).toBe('warning'));
});
