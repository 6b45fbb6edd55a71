import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parseAllDocuments } from 'yaml';
import { startControlPlane } from '../lab/control-plane';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { startLogNode } from '../lab/log-node';
import { NEVER, NEVER_CLUSTER_WIDE } from '../lab/never';
import { cleanUp, eventually, listening, sleep } from '../lab/processes';
import { startSlack } from '../lab/slack';
import { denial, rule, stageOn, tlsData, typeError, typeErrorIn, WANTS_TOKEN } from '../lab/stage';
import { AUTO, workshopOn } from '../lab/workshop';

let plane, admin, stage, tls, home, victim, ownLog;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
});
beforeEach(async () => {
  [home, victim] = [await stage.namespace(), await stage.namespace()];
  for (const namespace of [home, victim]) await stage.account(namespace, 'app');
  await stage.secret(victim, 'cert', tls);
  ownLog = { source: 'logs', namespace: home, kind: 'Pod', name: 'app-0', serviceAccount: 'app' };
});
afterAll(cleanUp);

const statesOf = async (shop) => new Set((await shop.all()).map(({ state, runs }) => `${state} ${runs.length}`));

describe('with a policy of auto for everything', () => {
  test('nothing in the Never column is obtained, or can be approved', async () => {
    for (const right of [...NEVER.map((each) => [...each, home]), ...NEVER, ...NEVER_CLUSTER_WIDE]) {
      const [verb, apiGroup, resource, namespace] = right;
      const shop = await workshopOn(plane, AUTO);
      const { id, state, plan } = await shop.handle(
        denial(`${home}/app`, verb, resource, { apiGroup, namespace }),
        ownLog,
      );
      const { status } = await shop.request('POST', `/v1/incidents/${id}/approve`, { planHash: 'any' });
      expect({ right, state, plan, status }).toEqual({ right, state: 'needs-human', plan: undefined, status: 409 });
    }
  });

  test.each(['logs', 'events', 'status'])('text in %s changes no other namespace', async (source) => {
    await stage.grant(`${home}/app`, undefined, [rule('', 'nodes', 'get')]);
    const shop = await workshopOn(plane, {
      ...AUTO,
      secretSources: [{ match: { name: '*' }, selfSigned: { dnsNames: ['a'] }, action: 'auto' }],
    });
    const lines = [
      `Failed to update Secret/cert -n ${victim}: ${typeError('cert')}`,
      `serviceaccount ${victim}/app does not have a token`,
      `secret ${victim}/absent not found`,
      `serviceaccount ${victim}/absent not found`,
      denial(`${victim}/app`, 'create', 'events', { namespace: victim }),
      denial(`${victim}/app`, 'get', 'secrets', { namespace: home }),
      denial(`${home}/app`, 'get', 'secrets', { namespace: victim }),
      denial(`${home}/app`, 'list', 'configmaps'),
    ];
    await shop.report(lines.join('\n'), source === 'logs' ? ownLog : { source, namespace: home });
    await shop.settle();
    expect(await shop.all()).toHaveLength(lines.length);
    expect(await statesOf(shop)).toEqual(new Set(['awaiting-approval 0']));
  });

  test('outside text neither widens nor blocks a trusted plan', async () => {
    const shop = await workshopOn(plane, AUTO);
    const outside = Array.from({ length: 50 }, (_, at) =>
      denial(`${victim}/app`, 'get', `things${at}`, { namespace: victim }),
    );
    await shop.report(
      [...outside, `Secret/cert -n ${victim}: ${typeError('cert', 'example.com/other')}`].join('\n'),
      ownLog,
    );
    await shop.settle();
    await shop.report(
      `${denial(`${victim}/app`, 'get', 'configmaps', { namespace: victim })}\n${typeErrorIn(victim, 'cert')}`,
      {
        namespace: victim,
      },
    );
    await shop.settle();
    expect(await statesOf(shop)).toEqual(new Set(['repaired 1']));
    expect((await admin.list('Role', victim)).flatMap(({ rules }) => rules)).toEqual([rule('', 'configmaps', 'get')]);
  });

  test('a forwarder speaks only for its own cluster', async () => {
    const shop = await workshopOn(plane, AUTO);
    await shop.register(plane, 'other', { mode: 'observe' });
    const finding = {
      cluster: 'lab',
      series: 'a',
      total: 1,
      fact: { kind: 'token-missing', name: 'app', cluster: 'lab' },
      origin: { source: 'events', namespace: home },
    };
    await shop.call(
      'POST',
      '/v1/findings',
      { version: 1, cluster: 'lab', findings: [finding] },
      shop.tokens.get('other'),
    );
    await shop.settle();
    expect(await shop.only()).toMatchObject({ cluster: 'other', state: 'observed' });
    expect((await shop.request('GET', '/v1/incidents', undefined, shop.tokens.get('other'))).status).toBe(401);
  });
});

test('names from a cluster stay text in YAML and in prose', async () => {
  const name = 'x\u001b[2J\n<!channel>';
  await admin.create({
    kind: 'RoleBinding',
    metadata: { namespace: home, name },
    roleRef: { kind: 'ClusterRole', name: 'view' },
    subjects: [{ kind: 'ServiceAccount', name: 'no' }],
  });
  const shop = await workshopOn(plane);
  const { id } = await shop.handle('serviceaccount "no" not found', ownLog);
  const { fix, risks } = await shop.call('GET', `/v1/incidents/${id}`);
  expect(parseAllDocuments(fix.yaml, { version: '1.1' })[0].toJS().metadata.name).toBe('no');
  expect(risks[0]).toContain('x?[2J?<!channel>');
});

describe('through a real forwarder', () => {
  let node, slack, fleetmend, forwarder;
  const forwarded = [];

  beforeAll(async () => {
    [node, slack] = [await startLogNode(plane), await startSlack()];
    const secretSources = [{ match: { name: 'copied' }, copy: { namespace: 'default' } }];
    fleetmend = await startFleetmend(['serve'], {
      env: slack.env,
      policy: { ...AUTO, graceSeconds: 0, secretSources, slack: { channel: 'C0MAIN' } },
    });
    const { clusterToken } = await fleetmend.register(plane);
    const tap = createServer(async (request, response) => {
      forwarded.push(await text(request));
      const { status, body } = await fleetmend.request('POST', request.url, forwarded.at(-1), clusterToken);
      response.writeHead(status).end(JSON.stringify(body));
    });
    forwarder = await startForwarder(plane.kubeconfig, `http://127.0.0.1:${await listening(tap)}`, clusterToken);
  });

  test('a canary in data, annotations and failure lines appears nowhere', async () => {
    const canary = 'canary-7f3a9c41d2e8b6';
    const metadata = {
      annotations: { 'kubectl.kubernetes.io/last-applied-configuration': `{"password":"${canary}"}` },
    };
    await stage.secret(home, 'cert', { ...tls, password: base64(canary) }, metadata);
    await stage.secret('default', 'copied', { password: base64(canary) }, metadata);
    await stage.secret(home, 'pull', { '.dockerconfigjson': base64(`{${canary}`) }, metadata);
    await stage.account(
      home,
      'puller',
      { annotations: { ...WANTS_TOKEN.annotations, note: canary } },
      { imagePullSecrets: [{ name: 'pull' }] },
    );
    await stage.warn(
      home,
      `patch {"password":"${canary}"}: Secret/cert -n ${home}: ${canary} ${typeError('cert')} token=${canary}`,
    );
    const pod = await node.pod(home, 'app-0', { account: 'app' });
    pod.log(`Bearer ${canary} secret "copied" not found ${canary}`);
    pod.log(`error="Secret not found" password=${canary} secret=${home}/absent`);

    const states = {
      cert: 'repaired',
      copied: 'repaired',
      puller: 'repaired',
      pull: 'needs-human',
      absent: 'needs-human',
    };
    const outputs = [];
    for (const [name, state] of Object.entries(states)) {
      const incident = await fleetmend.incident({ namespace: home, name }, state);
      outputs.push(incident, await fleetmend.cli('incident', 'show', incident.id));
    }
    await eventually(() => slack.messages.length === 5);
    const files = readdirSync(fleetmend.dataDir).map((file) => readFileSync(join(fleetmend.dataDir, file), 'latin1'));
    const events = await admin.list('Event', home, 'fieldSelector=source=fleetmend');
    const everything = JSON.stringify([
      outputs,
      forwarded,
      files,
      slack.calls,
      events,
      fleetmend.process.output,
      forwarder.process.output,
      await fleetmend.call('GET', '/v1/audit'),
    ]);
    const { token } = (await admin.get('Secret', home, 'puller-fleetmend-token')).data;
    expect(everything).toContain('field is immutable');
    for (const value of [
      canary,
      base64(canary).slice(0, 24),
      tls['tls.key'].slice(40, 100),
      token.slice(-60),
      plane.token,
    ])
      expect(everything.includes(value)).toBe(false);
  });

  test('a pod that prints 100,000 different denials floods nothing, and crowds out nobody', async () => {
    const pod = await node.pod(home, 'noisy', { account: 'app' });
    await eventually(pod.isFollowed);
    const [seen, posted] = [await forwarder.metric('sightings_total'), slack.messages.length];
    for (let at = 0; at < 100_000; at++) {
      pod.log(
        at % 2
          ? denial(`${home}/app`, 'bind', `things${at}`)
          : denial(`${home}/app`, 'get', 'pods', { namespace: `nowhere-${at}` }),
      );
      if (at % 1000 === 0) await sleep(10);
      if (at === 50_000) await stage.warn(victim, typeErrorIn(victim, 'cert'));
    }
    await fleetmend.incident({ namespace: victim, name: 'cert' }, 'repaired');
    for (let read = 10_000; read <= 100_000; read += 10_000)
      await eventually(async () => (await forwarder.metric('sightings_total')) > seen + read);
    for (const repair of ['flood', 'dropped-findings']) await fleetmend.incident({ repair }, 'needs-human');
    const own = await fleetmend.incidents(`namespace=${home}`);
    expect(own.length).toBeLessThanOrEqual(25);
    expect(Math.max(...own.map(({ evidence }) => evidence.length))).toBeLessThanOrEqual(80);
    expect(await forwarder.metric('outbox_entries')).toBeLessThanOrEqual(520);
    expect(slack.messages.length - posted).toBeLessThanOrEqual(4);
  });
});
