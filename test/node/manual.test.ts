import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { certificate } from '../lab/certificates';
import { startControlPlane } from '../lab/control-plane';
import { ADMIN_TOKEN, startFleetmend } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { object, workload } from '../lab/manifests';
import { cleanUp, mustRun, ROOT, sleep } from '../lab/processes';
import { NODE_PLANE, startRealNode } from '../lab/real-node';
import { ROUTING_KEY, startPagerDuty } from '../lab/sinks';
import { stageOn, TLS } from '../lab/stage';
import { follow, terminalFor } from './reader';

// Types the commands of the tutorial and of each "How do I" page on a real node, and compares what they print.

/** These pods talk to nothing, so they only need to be given an address. */
const NETWORK = `#!/bin/sh
[ "$CNI_COMMAND" != ADD ] ||
  echo '{"cniVersion":"0.3.1","interfaces":[{"name":"eth0"}],"ips":[{"version":"4","address":"192.0.2.9/32","interface":0}]}'`;
const IMAGE = 'registry.example/fleetmend-forwarder';
let plane, stage, node, shop, terminal;

beforeAll(async () => {
  plane = await startControlPlane(NODE_PLANE);
  [stage, node] = [stageOn(plane), await startRealNode(plane)];
  node.useNetworkPlugin('address', NETWORK);
  const links = { '/bin/sh': 'busybox', '/bin/sleep': 'busybox' };
  await node.buildImage('docker.io/library/busybox', { '/bin/busybox': '/bin/busybox' }, ['--env=PATH=/bin'], links);
});
afterAll(cleanUp);

test('the tutorial goes from a broken pod to a merged fix', async () => {
  const env = terminalFor(plane);
  shop = await follow('docs/tutorial.md', env);
  expect(await mustRun('git', ['show', 'main:deployment.yaml'], { cwd: shop })).toContain('name: shop-database\n');
}, 400_000);

test("the README's first screen shows lines of the tutorial", () => {
  const [readme, tutorial] = ['README.md', 'docs/tutorial.md'].map((page) => readFileSync(join(ROOT, page), 'utf8'));
  const lines = /```console\n(.*?)```/s.exec(readme)[1].split('\n');
  expect([lines.length > 10, lines.filter((line) => !tutorial.includes(line))]).toEqual([true, []]);
});

describe('the page', () => {
  const app = (name, script, variable, secret) =>
    workload('Deployment', `billing/${name}`, {
      terminationGracePeriodSeconds: 1,
      containers: [
        {
          ...{ name, image: 'busybox:1', command: ['sh', '-c', script] },
          env: [{ name: variable, valueFrom: { secretKeyRef: { name: secret, key: 'password' } } }],
        },
      ],
    });
  /** What each page needs first. The later pages go on with what the earlier ones left. */
  const PAGES = {
    async 'add-a-fleet'() {
      await node.buildTarget(IMAGE, join(ROOT, 'infra/Dockerfile'), 'forwarder', join(ROOT, 'dist/forwarder'));
      await node.ctr('images', 'tag', `${IMAGE}:1`, `${IMAGE}:0.1.0`);
    },
    async 'find-out-why-a-pod-fails'() {
      await stage.secret(await stage.namespace('billing'), 'ledger-db', { password: base64('s3cret\n') });
      const logsIn = `[ "$DB_PASSWORD" = s3cret ] && exec sleep 86400; echo 'FATAL: password authentication failed for user "ledger"'; exit 1`;
      await plane.admin.create(app('ledger', logsIn, 'DB_PASSWORD', 'ledger-db'));
    },
    async 'rotate-a-secret'() {
      await stage.secret('billing', 'smtp', { password: base64('old') });
      await plane.admin.create(app('mailer', 'exec sleep 86400', 'SMTP_PASSWORD', 'smtp'));
      writeFileSync(join(terminal.HOME, 'new-password'), 'new');
      await mustRun('kubectl', ['rollout', 'status', 'deployment/mailer', '-n', 'billing'], { env: terminal });
      // Kubernetes gives times in whole seconds, and nobody rotates a Secret in the moment that its pod starts.
      await sleep(6000);
    },
    async 'see-what-expires'() {
      const { data } = await certificate({ host: 'pay.example', from: -80, until: 9.5 });
      await plane.admin.create(object('Secret', 'billing/pay-tls', { type: TLS, data }));
      const spec = { tls: [{ hosts: ['pay.example'], secretName: 'pay-tls' }], rules: [{ host: 'pay.example' }] };
      await plane.admin.call('POST', '/apis/networking.k8s.io/v1/namespaces/billing/ingresses', {
        metadata: { name: 'pay' },
        spec,
      });
    },
    async 'check-a-pull-request'() {
      const file = join(shop, 'secret.yaml');
      writeFileSync(file, readFileSync(file, 'utf8').replace('  password:', '  db-password:'));
      return shop;
    },
    'go-on-call'() {},
    'pass-a-security-review'() {},
    upgrade() {},
  };

  beforeAll(async () => {
    const { url } = await startPagerDuty();
    const backend = await startFleetmend(['serve'], {
      env: { FLEETMEND_SINK_ONCALL: ROUTING_KEY },
      policy: { sinks: [{ name: 'oncall', type: 'pagerduty', url }] },
    });
    // The back end is on loopback, so the chart's pods must share the node's network.
    const inLab = `--backend-url ${backend.url} --set forwarder.hostNetwork=true,agent.hostNetwork=true`;
    terminal = {
      ...terminalFor(plane, inLab),
      ...{ FLEETMEND_URL: backend.url, FLEETMEND_TOKEN: ADMIN_TOKEN, FLEETMEND_DATA_DIR: backend.dataDir },
    };
  });

  test.each(Object.keys(PAGES))('%s shows what its commands print', async (page) => {
    await follow(`docs/how-to/${page}.md`, terminal, await PAGES[page]());
  });

  test('has no sibling that is left out here', () => {
    expect(readdirSync(join(ROOT, 'docs/how-to')).sort()).toEqual(
      Object.keys(PAGES)
        .map((page) => `${page}.md`)
        .sort(),
    );
  });
});
