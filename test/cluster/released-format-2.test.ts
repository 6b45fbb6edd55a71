import { parse } from 'yaml';
import { readLogins } from '../../cli/logins';
import { messageSchema, RESULTS } from '../../shared/engine/protocol/messages';
import { questionSchema, replySchema } from '../../shared/engine/protocol/questions';
import { HOUR, MINUTE } from '../../shared/util/time';
import { BACKEND_CHART, helm } from '../lab/chart';
import { startControlPlane } from '../lab/control-plane';
import { base64 } from '../lab/kube-api';
import { cleanUp } from '../lab/processes';
import { PUBLIC_URL } from '../released/back-end';
import { restoreCluster } from '../released/cluster';
import { openBackEnd, release, restoreAgent, restoreRepository, STORES } from '../released/open';
import { testRecords } from '../released/record-tests';
import {
  deny,
  expectRetyped,
  grantedIn,
  incidentIn,
  testAnswers,
  testBackupExpiry,
  testCommandAndSettings,
  testDecisions,
  testForwarder,
  testHalfDoneRuns,
} from '../released/shared-tests';

// The tests of one store share a back end and run in order. Each later one finds the clock further on.

const released = release(2);
const { context, answers, json } = released;
const { tokens, sessions, cookies, link } = context.access;
const opened = {};
/** The control plane of the cluster `edge`, which is reached through its agent. */
let edge;

/** The state that each piece of half-done work ends in, by its namespace. */
const DIRECT_ENDS = {
  approved: 'repaired',
  stalled: 'repaired',
  'taken-over': 'repaired',
  undoing: 'undone',
  cancelling: 'undone',
  retiring: 'resolved',
};
const AGENT_RETYPES = ['agent-asked', 'agent-answered', 'agent-repairing'];
/** These, and the alerts about receivers that were down, move on by themselves. */
const CHANGING = [
  'repairing',
  'unwritten',
  'grouped',
  'rollout-paused',
  ...Object.keys(DIRECT_ENDS),
  ...AGENT_RETYPES,
  'git',
  'sink',
];

const show = (namespace, cluster) => opened.shop.show(incidentIn(released, namespace, cluster));
const stateOf = async (namespace, cluster) => (await show(namespace, cluster)).state;
const frozenRecords = (collection) =>
  json('dynamodb.json').items.flatMap(({ pk, body }) => (pk.S === collection ? JSON.parse(body.S).record : []));

beforeAll(async () => {
  [opened.plane, edge] = await Promise.all([startControlPlane({ token: context.token }), startControlPlane()]);
});
afterAll(cleanUp);

describe.each(STORES)("format 2's %s", (_, openStore) => {
  let shop, repository;

  beforeAll(async () => {
    await Promise.all([
      restoreCluster(opened.plane, json('cluster-objects.json')),
      restoreCluster(edge, json('agent-cluster-objects.json')),
    ]);
    Object.assign(opened, await openBackEnd(released, openStore, opened.plane));
    shop = opened.shop;
    repository = await restoreRepository(released, opened.github);
  });

  describe('as it is stored', () => testRecords(released, opened));
  testAnswers(released, opened);

  test('signs in its sessions, its cookies and its link', async () => {
    const { fromBrowser } = opened;
    const me = (token) => shop.call('GET', '/v1/me', undefined, token);
    const [login] = readLogins(released.path('data-folder'));
    expect(login.url).toBe(PUBLIC_URL);
    expect(await me(login.token)).toMatchObject({ name: 'user:approver-1@example.com', scopes: ['approve'] });
    expect(await me(sessions['developer-1'])).toMatchObject({
      scopes: [],
      teams: [{ name: 'shop', scope: 'approve' }],
    });
    const nameIn = ({ body }) => JSON.parse(body).name;
    expect(nameIn(await fromBrowser('GET', '/v1/me', { cookie: cookies.person }))).toBe('user:approver-1@example.com');
    expect(nameIn(await fromBrowser('GET', '/v1/me', { cookie: cookies.token }))).toBe('ci');
    const authorization = `Bearer ${link.split('=')[1]}`;
    expect(nameIn(await fromBrowser('POST', '/v1/auth/session', { authorization }))).toBe(
      'user:approver-2@example.com',
    );
  });

  test('gives each of its tokens what that token had', async () => {
    const seen = (await shop.call('GET', '/v1/incidents', undefined, tokens.team)).items;
    expect(seen.map(({ target }) => target.namespace).sort()).toEqual(['shop-rejected', 'shop-waiting']);
    const statusOf = async (...request) => (await shop.request(...request)).status;
    expect(await statusOf('GET', '/v1/me', undefined, tokens.revoked)).toBe(401);
    expect(await statusOf('POST', '/v1/findings', { version: 1, findings: [] }, context.rotatedForwarderToken)).toBe(
      200,
    );
    const hashes = { agentTokenHash: 'a'.repeat(64), clusterTokenHash: 'b'.repeat(64) };
    const enrol = (name) =>
      shop.request('PUT', `/v1/clusters/${name}`, { connection: 'agent', uid: '0a-1', ...hashes }, tokens.enrolment);
    expect((await enrol('other')).status).toBe(403);
    expect((await enrol('store-1')).status).toBeLessThan(300);
    expect((await shop.call('GET', '/v1/clusters/store-1')).labels).toEqual({ env: 'prod' });
  });

  test("offers its unanswered questions to its agent's frozen poll", async () => {
    const { message } = json('agent-messages.json').findLast(
      (each) => each.message.type === 'poll' && each.op === 'start',
    );
    const { tasks } = await shop.call('POST', '/v1/agent', message, context.agent.token);
    const unanswered = frozenRecords('agent-tasks').filter(({ answer }) => !answer);
    expect(unanswered.map(({ question }) => question.op).sort()).toEqual(['inspect', 'start']);
    expect(tasks).toMatchObject(
      unanswered.map(({ topic, nonce, question }) => ({ id: `${topic}:${nonce}`, question })),
    );
  });

  describe('once its agent runs again', () => {
    beforeAll(() => restoreAgent(released, shop, edge));

    testHalfDoneRuns(released, opened, CHANGING);

    test('finishes the runs that were held up, and acts on the decisions that no worker had heard of', async () => {
      for (const [namespace, state] of Object.entries(DIRECT_ENDS))
        expect([namespace, await stateOf(namespace)]).toEqual([namespace, state]);
      await expectRetyped(opened.plane, json('cluster-objects.json'), 'taken-over');
      for (const namespace of ['undoing', 'cancelling']) expect(await grantedIn(opened.plane, namespace)).toEqual([]);
    });

    test("finishes its agent's work, and goes on with the run in the frozen journal", async () => {
      await opened.after(
        MINUTE,
        AGENT_RETYPES.map((namespace) => incidentIn(released, namespace, 'edge')),
      );
      for (const namespace of AGENT_RETYPES)
        expect([namespace, await stateOf(namespace, 'edge')]).toEqual([namespace, 'repaired']);
      const objects = json('agent-cluster-objects.json');
      await expectRetyped(edge, objects, 'agent-repairing');
      const { id } = incidentIn(released, 'agent-repairing', 'edge');
      const runsIn = (configMaps) =>
        configMaps
          .map(({ data }) => JSON.parse(data?.['journal.json'] ?? '{}'))
          .flatMap(({ incident, run }) => (incident === id ? run : []));
      const [cutOff] = runsIn(objects.filter(({ kind }) => kind === 'ConfigMap'));
      expect(cutOff.phase).toBe('applying');
      expect(runsIn(await edge.admin.list('ConfigMap', context.agent.namespace))).toMatchObject([
        { id: cutOff.id, phase: 'applied' },
      ]);
    });

    test('sends the messages that were queued for its sinks and for Slack', async () => {
      const { webhook, pagerDuty, slack } = opened;
      const queuedFor = (name) =>
        frozenRecords('deliveries').flatMap(({ sink, pending }) => (sink.name === name ? pending : []));
      const [events, pages] = [queuedFor('audit'), queuedFor('on-call')];
      expect([events.length > 0, pages.length > 0]).toEqual([true, true]);
      const isPosted = (messages) => messages.some(({ text }) => text.includes(' undelivered/'));
      const isDone = () =>
        webhook.taken.length >= events.length && pagerDuty.taken.length >= pages.length && isPosted(slack.messages);
      // Each receiver is left alone for a while after its outage, and then has a pace of its own.
      await opened.after(5 * MINUTE);
      for (let round = 0; round < 60 && !isDone(); round++) await opened.after(3000);
      expect(webhook.taken.map(({ id }) => id)).toEqual(events.map(({ id }) => id));
      expect(pagerDuty.taken.map(({ dedup_key }) => dedup_key)).toEqual(
        expect.arrayContaining(pages.map(({ content }) => content.key)),
      );
      expect([isPosted(json('slack.json')), isPosted(slack.messages)]).toEqual([false, true]);
    });

    test('opens the pull request that was pending, and follows the one that was open', async () => {
      const before = json('forge.json').pulls;
      const added = (await repository.pulls()).slice(before.length);
      expect(added).toMatchObject([{ state: 'open', title: expect.stringContaining('pull-pending/app') }]);
      expect((await show('pull-pending')).pullRequest).toMatchObject({
        state: 'open',
        url: expect.stringMatching(`/${added[0].number}$`),
      });

      const open = before.findLast(({ title }) => title.includes('pull-open/app'));
      await deny(opened, 'pull-open', 'list', 'services');
      expect(Object.values(await repository.files(open.branch)).join()).toContain('services');
      await repository.merge(open);
      await shop.call('POST', `/v1/incidents/${incidentIn(released, 'pull-open').id}/recheck`, {});
      await shop.work();
      expect((await show('pull-open')).pullRequest.state).toBe('merged');
    });

    test('counts the first of two approvals, and leaves out the right that it left out', async () => {
      const { id, plan } = incidentIn(released, 'one-of-two');
      const approve = (person) =>
        shop.request('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash }, sessions[person]);
      expect([(await approve('approver-1')).status, (await approve('approver-2')).status]).toEqual([409, 200]);
      await shop.work();
      expect(await opened.plane.admin.list('Role', 'one-of-two')).toMatchObject([
        { rules: [{ verbs: ['get', 'list'] }] },
      ]);
    });

    test('keeps its pause, and runs what was approved when that ends', async () => {
      const granted = () =>
        Promise.all(['two-of-two', 'rollout-paused'].map((namespace) => grantedIn(opened.plane, namespace)));
      expect(await granted()).toEqual([[], []]);
      await shop.call('POST', '/v1/resume', { cluster: 'paused' });
      await opened.after(6000);
      expect(await granted()).toEqual([['pods'], ['pods']]);
    });

    test('has looked again at what was rejected or undone, and will go on looking', async () => {
      for (const namespace of ['rejected', 'undone']) {
        const { state, recheckAt } = await show(namespace);
        expect([state, Date.parse(recheckAt) > context.at]).toEqual([namespace, true]);
      }
    });

    test('keeps its latch until a person approves', async () => {
      await deny(opened, 'latched', 'list', 'pods');
      expect([await stateOf('latched'), await opened.plane.admin.list('RoleBinding', 'latched')]).toEqual([
        'needs-human',
        [],
      ]);
      expect(await opened.decide('approve', incidentIn(released, 'latched'))).toBe('repaired');
    });

    test('does not act again on a press of the Pause button that it has handled', async () => {
      expect(await opened.sendPress(context.press)).toEqual(expect.any(String));
      expect((await shop.call('GET', '/v1/fleet')).pause).toBeUndefined();
    });

    testDecisions(released, opened);

    test("undoes its agent's repairs, from the frozen journals", async () => {
      for (const namespace of ['agent-granted', 'agent-repaired'])
        expect(await opened.decide('undo', incidentIn(released, namespace, 'edge'))).toBe('undone');
      expect(await grantedIn(edge, 'agent-granted')).toEqual([]);
      expect((await edge.admin.get('Secret', 'agent-repaired', 'cert')).type).toBe('Opaque');
    });

    testForwarder(released, opened);

    test('ends the soak of its rollout, and leaves the halted one halted', async () => {
      const { id } = answers['/v1/rollouts?limit=200'].items.find(({ phase }) => phase === 'soaking');
      const phase = async () => (await shop.call('GET', `/v1/rollouts/${id}`)).phase;
      expect([await phase(), await grantedIn(edge, 'rollout-soaking')]).toEqual(['soaking', []]);
      const members = ['lab', 'edge'].map((cluster) => incidentIn(released, 'rollout-soaking', cluster));
      for (const wait of [HOUR, HOUR, 5 * MINUTE, 6000]) {
        await shop.beat(['lab']);
        await opened.after(wait, [{ id }, ...members]);
      }
      expect([await phase(), await grantedIn(edge, 'rollout-soaking')]).toEqual(['done', ['pods']]);
      expect(await grantedIn(edge, 'rollout-halted')).toEqual([]);
    });

    test('keeps its copy of a Secret like the original', async () => {
      const data = { password: base64('changed after the upgrade') };
      await opened.plane.admin.patch('Secret', 'library', 'login', { data });
      await opened.after(11 * MINUTE, [incidentIn(released, 'synced')]);
      expect((await opened.plane.admin.get('Secret', 'synced', 'login')).data).toEqual(data);
    });

    test('gives a removed cluster its repair back when it is registered again', async () => {
      await shop.registerDirect(opened.plane, 'removed');
      await shop.work();
      expect(await opened.decide('undo', incidentIn(released, 'stranded', 'removed'))).toBe('undone');
      expect(await grantedIn(opened.plane, 'stranded')).toEqual([]);
    });

    testBackupExpiry(released, opened);

    test('renews its certificates with the same keys, directly and through its agent', async () => {
      await opened.after(0, [incidentIn(released, 'renewed'), incidentIn(released, 'renewed', 'edge')]);
      for (const [{ admin }, file] of [
        [opened.plane, 'cluster-objects.json'],
        [edge, 'agent-cluster-objects.json'],
      ]) {
        const { data: before } = json(file).find(({ metadata }) => metadata.name === 'web-pair');
        const { data } = await admin.get('Secret', 'renewed', 'web-pair');
        expect([data['tls.key'] === before['tls.key'], data['tls.crt'] === before['tls.crt']]).toEqual([true, false]);
      }
    });
  });
});

describe('format 2', () => {
  testCommandAndSettings(released, opened);

  test.each(['backend-chart-values.yaml', 'backend-chart-defaults.yaml'])(
    "has a %s that the back end's chart takes",
    async (file) => {
      const args = ['template', 'backend', BACKEND_CHART, '--kube-version', '1.34.0'];
      expect(await helm(args, parse(released.text(file)))).toMatchObject({ code: 0 });
    },
  );

  test("has agents' messages that the back end's schemas take whole", () => {
    for (const {
      op,
      message: { version, ...message },
    } of json('agent-messages.json')) {
      expect(messageSchema.parse(message)).toMatchObject(message);
      if (message.result)
        expect({ op, result: RESULTS[op].parse(message.result) }).toMatchObject({ op, result: message.result });
    }
  });

  test("has replies and questions that the agent's schemas take whole", () => {
    for (const { reply } of json('agent-messages.json')) {
      expect(replySchema.parse(reply)).toMatchObject(reply);
      for (const { question } of reply.tasks ?? []) expect(questionSchema.parse(question)).toMatchObject(question);
    }
  });
});
