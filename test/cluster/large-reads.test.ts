import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connector } from '../../shared/adapters/kube/registered';
import { requestScan } from '../../shared/domain/fleet/scans';
import { collect } from '../../shared/engine/kube';
import { sharedReads } from '../../shared/engine/kube/shared-reads';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { cli, startFleetmend, startForwarder } from '../lab/fleetmend';
import { fillWithLargeObjects, OVERSIZED_TEXT } from '../lab/large-objects';
import { cleanUp, eventually, scratchFolder, sleep } from '../lab/processes';
import { stageOn } from '../lab/stage';
import { workshop } from '../lab/workshop';

// The namespaces are listed in the order of their names: small objects, then large ones, then a fault.

let plane, admin, stage, proxy;

const clientOf = ({ server, ca, token }) => connector()({ server, caCertificate: ca, credentials: { token } });
const ignoringLimit = () => ({ without: 'limit' });
const namesIn = async (items) => {
  const names = [];
  for await (const { metadata } of items) names.push(metadata.name);
  return names;
};

const deployment = (namespace, name, secretName, args) => ({
  kind: 'Deployment',
  metadata: { namespace, name },
  spec: {
    selector: { matchLabels: { name } },
    template: {
      metadata: { labels: { name } },
      spec: { containers: [{ name, image: 'app', args, envFrom: [{ secretRef: { name: secretName } }] }] },
    },
  },
});

async function scan(kubeconfig) {
  const { stdout, stderr } = await cli(['scan', '--kubeconfig', kubeconfig, '--format', 'json']);
  if (!stdout) throw new Error(stderr);
  const { problems, unread } = JSON.parse(stdout);
  return { missing: problems.map(({ target }) => `${target.namespace}/${target.name}`), unread };
}

beforeAll(async () => {
  plane = await startControlPlane({ controllers: 'serviceaccount' });
  [admin, stage, proxy] = [plane.admin, stageOn(plane), await startFaultProxy(plane)];
  for (const name of ['a-small', 'bulky', 'shop']) await stage.namespace(name);
  await Promise.all(Array.from({ length: 110 }, (_, at) => stage.secret('a-small', `small-${at}`, {})));
  await Promise.all(Array.from({ length: 110 }, () => stage.warn('a-small', 'nothing of ours')));
  await fillWithLargeObjects(plane, 'bulky');
  await stage.warn('shop', 'secret "db" not found');
  await admin.create(deployment('shop', 'web', 'db'));
});
beforeEach(() => {
  proxy.intercept = () => undefined;
});
afterAll(cleanUp);

describe.each([
  ['pages', () => undefined],
  ['ignores the limit of a page', ignoringLimit],
])('with a namespace full of large objects, and a server that %s', (_, intercept) => {
  test('a scan reads everything', async () => {
    proxy.intercept = intercept;
    expect(await scan(proxy.kubeconfig)).toEqual({ missing: ['shop/db'], unread: [] });
  });

  test("the forwarder becomes ready, and reports another namespace's fault", async () => {
    const fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 0, scan: { intervalSeconds: 0 } } });
    const { clusterToken } = await fleetmend.register(plane);
    proxy.intercept = intercept;
    const forwarder = await startForwarder(proxy.kubeconfig, fleetmend.url, clusterToken);
    const incident = await fleetmend.incident({ namespace: 'shop', name: 'db' }, 'needs-human');
    expect([incident.code, await forwarder.metric('dropped_total')]).toEqual(['secret-missing', 0]);
    for (const { process } of [forwarder, fleetmend]) await process.stop();
  });
});

describe('a list', () => {
  test('gives each item once, though a page was too large and was asked for again', async () => {
    const names = await namesIn(clientOf(plane).stream('Secret'));
    expect([names.length, new Set(names).size]).toEqual([165, 165]);
  });

  test('is refused if it is too large to hold, and not if only a few of its items are kept', async () => {
    const [kube, options] = [clientOf(plane), { namespace: 'bulky' }];
    const refusal = { status: 413, message: expect.stringMatching(/Secret objects in bulky .* 32 MiB/) };
    const lengthOf = async (list) => (await list).length;
    await Promise.all([
      expect(lengthOf(kube.list('Secret', options))).rejects.toMatchObject(refusal),
      expect(lengthOf(collect(kube.stream('Secret', options)))).rejects.toMatchObject(refusal),
    ]);
    expect(await lengthOf(collect(kube.stream('Secret', options), ({ metadata }) => metadata.name < 'large-2'))).toBe(
      12,
    );
  });

  test('that takes the server more than eight seconds is still read', async () => {
    proxy.intercept = () => sleep(8500);
    expect(await namesIn(clientOf(proxy).stream('Deployment', { namespace: 'shop' }))).toEqual(['web']);
  });

  test('that is cut short says so', async () => {
    proxy.intercept = () => ({ status: 200, body: '{"kind":"SecretList","metadata":{},"items":[{"metad' });
    await expect(clientOf(proxy).list('Secret')).rejects.toThrow('cut short');
  });
});

describe('an object that is too large to read', () => {
  beforeAll(async () => {
    await admin.create(deployment('bulky', 'huge', 'unseen', [OVERSIZED_TEXT]));
    await stage.account('bulky', 'huge', {}, { secrets: [{ name: OVERSIZED_TEXT }] });
    const user = deployment('bulky', 'user', 'large-0');
    user.spec.template.spec.serviceAccountName = 'huge';
    await admin.create(user);
  });

  test('is refused by name', async () => {
    const reading = clientOf(plane).get({ kind: 'Deployment', namespace: 'bulky', name: 'huge' });
    await expect(reading.then(() => 'read')).rejects.toMatchObject({
      status: 413,
      message: expect.stringMatching(/bulky\/deployments\/huge is larger than 4 MiB/),
    });
  });

  test('is named by a scan, which does not take it for missing, and goes on', async () => {
    expect(await scan(plane.kubeconfig)).toEqual({
      missing: ['shop/db'],
      unread: [
        expect.stringMatching(/Deployment objects are larger than 4 MiB.*: bulky\/huge\.$/),
        expect.stringMatching(/ServiceAccount objects are larger than 4 MiB.*: bulky\/huge\.$/),
      ],
    });
  });

  test('keeps a scan that finds nothing from saying "no problems"', async () => {
    const args = ['scan', '--kubeconfig', plane.kubeconfig, '--namespace', 'bulky'];
    expect((await cli(args)).stdout).toMatch(/nothing found in those\. The scan is incomplete/);
    expect(JSON.parse((await cli([...args, '--format', 'json'])).stdout).complete).toBe(false);
  });

  test("is named by an agent's scheduled scan, which finds the other faults", async () => {
    const shop = workshop();
    await shop.registerAgent(plane);
    await shop.policy({});
    await requestScan(shop.ports, 'lab');
    await shop.settle();
    await shop.settle(10_000);
    expect((await shop.all()).map(({ repair }) => repair).sort()).toEqual(['incomplete-scan', 'missing-secret']);
    expect((await shop.call('GET', '/v1/clusters/lab')).scan.problems.join()).toContain('bulky/huge');
  });

  test('does not fail the shared reads of other namespaces', async () => {
    const [kube, since] = [clientOf(plane), Date.now()];
    for (const namespace of ['a-small', 'shop', 'default', 'kube-system', 'kube-public']) {
      const account = await sharedReads(kube, since, () => since).kube.get({
        kind: 'ServiceAccount',
        namespace,
        name: 'default',
      });
      expect(account.metadata.namespace).toBe(namespace);
    }
  });

  test("is in the forwarder's health until it is deleted, and what it drops is counted", async () => {
    const fleetmend = await startFleetmend(['serve'], { policy: { graceSeconds: 0, scan: { intervalSeconds: 0 } } });
    const { clusterToken } = await fleetmend.register(plane);
    const auditLog = join(scratchFolder(), 'audit.log');
    writeFileSync(auditLog, '');
    const forwarder = await startForwarder(plane.kubeconfig, fleetmend.url, clusterToken, {
      FLEETMEND_AUDIT_LOG: auditLog,
    });
    const source = (name, state) =>
      eventually(async () => {
        const { sources } = (await fleetmend.call('GET', '/v1/clusters/lab')).forwarder;
        return sources.find((each) => each.name === name && each.state === state);
      }, `${name} to be ${state}`);
    expect((await source('serviceaccounts', 'capped')).problem).toMatch(/4 MiB.*bulky\/huge/);

    await stage.warn('bulky', OVERSIZED_TEXT, { metadata: { namespace: 'bulky', name: 'huge-event' } });
    await stage.warn('shop', 'secret "later" not found');
    await fleetmend.incident({ name: 'later' }, 'needs-human');
    expect((await source('events', 'capped')).problem).toContain('bulky/huge-event');
    await admin.delete('Event', 'bulky', 'huge-event');
    await source('events', 'ok');

    const dropped = (count) => eventually(async () => (await forwarder.metric('dropped_total')) === count);
    appendFileSync(auditLog, `${JSON.stringify({ auditID: 'a', requestObject: 'x'.repeat(3_000_000) })}\n`);
    await dropped(1);
    await stage.warn('bulky', `${'x'.repeat(100_000)} secret "far" not found`);
    await dropped(2);
    await stage.account(
      'bulky',
      'many',
      {},
      { secrets: Array.from({ length: 101 }, (_, at) => ({ name: `s-${at}` })) },
    );
    await dropped(3);
    for (const { process } of [forwarder, fleetmend]) await process.stop();
  });
});

test('a scan keeps only so much of one namespace, and says so', async () => {
  for (let at = 0; at < 27; at++)
    await stage.warn('bulky', 'x'.repeat(1_000_000), { reason: 'OwnerRefInvalidNamespace' });
  const { missing, unread } = await scan(plane.kubeconfig);
  expect(missing).toContain('shop/db');
  expect(unread).toContainEqual(expect.stringMatching(/at most 24 MiB .*: Event in bulky\.$/));
});
