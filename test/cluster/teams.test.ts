import { slackChat } from '../../shared/adapters/http/slack';
import { startSession } from '../../shared/domain/access/sessions';
import { withMarkedAnswers } from '../../shared/domain/migrations/agent-answers';
import { INCIDENT_MIGRATIONS } from '../../shared/domain/migrations/incidents';
import { redacted } from '../../shared/domain/queries/redaction';
import { readableBy, textOf, WITHHELD } from '../../shared/util/words';
import { startControlPlane } from '../lab/control-plane';
import { apiAt, policyFile } from '../lab/fleetmend';
import { frontOf } from '../lab/forges/front';
import { startGitHub } from '../lab/forges/github';
import { base64 } from '../lab/kube-api';
import { cleanUp } from '../lab/processes';
import { BOT_TOKEN, buttonsOf, pressOf, SIGNING_SECRET, signed, startSlack } from '../lab/slack';
import { denial, rule, stageOn, tlsData, typeError } from '../lab/stage';
import { gatewayEvent, workshopOn } from '../lab/workshop';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const TEAMS = [
  {
    name: 'shop',
    namespaces: ['shop-*'],
    groups: ['shop'],
    scope: 'approve',
    slack: { channel: 'C0RBAC', approvers: ['U0SHOP', 'U0SHOP2'] },
  },
  { name: 'bank', namespaces: ['bank-*'], groups: ['bank'], scope: 'approve', slack: { approvers: ['U0BANK'] } },
];
let plane, stage, slack, shop, env, token, namespace, theirs, nobodys;
let rounds = 0;

const policy = (more) => ({
  graceSeconds: 0,
  teams: TEAMS,
  slack: { channel: 'C0MAIN', approvers: ['U0ONCALL'] },
  ...more,
});

beforeAll(async () => {
  plane = await startControlPlane();
  stage = stageOn(plane);
});
beforeEach(async () => {
  rounds++;
  [namespace, theirs, nobodys] = await Promise.all(
    ['shop', 'bank', 'vault'].map((name) => stage.namespace(`${name}-${rounds}`, { owner: name })),
  );
  await stage.account(namespace, 'app');
  slack = await startSlack(() => shop.ports.now());
  env = {};
  shop = await workshopOn(plane, policy(), {
    env,
    slack: async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET }),
  });
  ({ token } = await shop.call('POST', '/v1/tokens', { name: 'shop-ci', scopes: ['approve'], team: 'shop' }));
});
afterAll(cleanUp);

const denied = (resource = 'pods', scope = namespace) =>
  denial(`${namespace}/app`, 'list', resource, { namespace: scope });
const ask = async (...what) => shop.show(await shop.handle(denied(...what), { namespace }));
const granted = async () =>
  (await plane.admin.list('Role', namespace)).flatMap(({ rules }) => rules.flatMap(({ resources }) => resources));
const personIn = async (groups, name = groups.join(), id = name) =>
  (await startSession(shop.ports, { person: { id, name, groups } })).token;

async function approve({ id }, as, more) {
  const answer = await shop.request(
    'POST',
    `/v1/incidents/${id}/approve`,
    { planHash: (await shop.show({ id })).plan?.hash ?? 'none', ...more },
    as,
  );
  await shop.settle();
  return answer;
}
async function apply(more) {
  await shop.policy(policy(more));
  await shop.settle();
}
/** All that the team can read of an incident, on the routes and in its channel. */
async function readByTeam({ id }, ...more) {
  const paths = ['incidents', `incidents/${id}`, 'groups', 'audit', 'patches'];
  const read = await Promise.all(paths.map((path) => shop.call('GET', `/v1/${path}`, undefined, token)));
  return JSON.stringify([read, more, slack.calls.filter(({ channel }) => channel === 'C0RBAC')]);
}
const shownToTeam = ({ id }) => shop.call('GET', `/v1/incidents/${id}`, undefined, token);
async function press(action, user, message = slack.messages[0]) {
  const { body, headers } = signed(pressOf(message, action, user), { at: shop.ports.now() });
  const { text } = JSON.parse(
    (await shop.handlers.slack(gatewayEvent('POST', '/v1/slack/interactions', body, headers), {})).body,
  );
  await shop.settle();
  return text;
}

describe('a team', () => {
  test('approves its own grant, with a reason, and reads that in its audit trail', async () => {
    const asked = await ask();
    await approve(asked, await personIn(['shop'], 'ann@example.com'), { reason: 'Needed for\nthe launch' });
    expect(await granted()).toEqual(['pods']);
    const { items } = await shop.call('GET', '/v1/audit', undefined, token);
    expect(items[0]).toMatchObject({ action: 'approve', by: 'user:ann@example.com', reason: 'Needed for the launch' });
    expect(new Set(items.map(({ incident }) => incident))).toEqual(new Set([asked.id]));
    const patchesOf = async (as) => (await shop.call('GET', '/v1/patches', undefined, as)).items.length;
    expect([await patchesOf(token), await patchesOf(await personIn(['bank']))]).toEqual([1, 0]);
    expect((await shop.call('GET', '/v1/counts', undefined, token)).states).toEqual({ repaired: 1 });
    expect(await shop.call('GET', '/v1/clusters/lab', undefined, token)).toMatchObject({ server: '', mode: 'enforce' });
  });

  test("needs both the account's namespace and the role's", async () => {
    const asked = await ask('pods', theirs);
    for (const as of [token, await personIn(['bank'])]) expect((await approve(asked, as)).status).toBe(404);
    expect(slack.messages.map(({ channel }) => channel)).toEqual(['C0MAIN']);
    for (const user of ['U0SHOP', 'U0BANK']) expect(await press('approve', user)).toContain("not your team's");
    await approve(asked, await personIn(['shop', 'bank']));
    expect((await shop.show(asked)).state).toBe('repaired');
  });

  test('sees its cluster-wide grant, and may not decide on it', async () => {
    const asked = await ask('pods', '');
    expect([
      (await approve(asked, token)).status,
      (await shop.call('GET', `/v1/incidents/${asked.id}`, undefined, token)).actions,
    ]).toEqual([403, []]);
    expect([slack.messages[0].channel, await press('approve', 'U0SHOP')]).toEqual([
      'C0MAIN',
      expect.stringContaining("not your team's"),
    ]);
    expect(await press('pause', 'U0SHOP')).toContain('needs an approver for the whole fleet');
    expect(await shop.show(asked)).toMatchObject({ state: 'awaiting-approval', paused: false });
  });

  test("lifts its own No, and reads the reason of the fleet's, which it cannot lift", async () => {
    const asked = await ask();
    const reason = `Use the account in ${theirs}. Ask first`;
    await shop.call('POST', `/v1/incidents/${asked.id}/reject`, { reason });
    const shown = await shop.call('GET', `/v1/incidents/${asked.id}`, undefined, token);
    expect([shown.reason, shown.actions, (await approve(asked, token)).status]).toEqual([
      expect.stringContaining(reason),
      [],
      403,
    ]);
    await approve(asked);
    await shop.call('POST', `/v1/incidents/${asked.id}/undo`, {}, token);
    await shop.settle();
    await shop.settle(2000);
    expect([await granted(), (await approve(asked, token)).status, await granted()]).toEqual([[], 200, ['pods']]);
  });

  test('has its own channel and approvers', async () => {
    await ask();
    const [message] = slack.messages;
    expect([message.channel, buttonsOf(message).map(({ action_id }) => action_id)]).toEqual([
      'C0RBAC',
      ['approve', 'reject', 'snooze'],
    ]);
    expect([await press('approve', 'U0BANK'), await granted()]).toEqual([
      expect.stringContaining("not your team's"),
      [],
    ]);
    expect([await press('approve', 'U0SHOP'), await granted()]).toEqual([
      expect.stringContaining('is recorded'),
      ['pods'],
    ]);
  });

  describe.each([
    ["another team's", () => theirs],
    ["no team's", () => nobodys],
  ])('is told nothing of a namespace that is %s', (_, other) => {
    test.each([
      [
        'with a namesake',
        async () => {
          await stage.secret(other(), `db-${rounds}`, {});
          await shop.report(`secret ${namespace}/db-${rounds} not found`, { namespace });
        },
        'Create the Secret',
      ],
      [
        'with namesakes that fit a report',
        async () => {
          for (const each of [namespace, other()]) await stage.secret(each, `tls-${rounds}`, await tlsData());
          await shop.report(typeError(`tls-${rounds}`), {
            source: 'logs',
            kind: 'Pod',
            name: 'ci',
            namespace,
          });
        },
        'best guess',
      ],
      [
        "with the account's misplaced binding",
        async () => {
          await stage.grant(`${namespace}/app`, other(), [rule('', 'pods', 'get list watch')]);
          await shop.report(denied(), { namespace });
        },
        'may not list pods',
      ],
      [
        'with a binding that has the same slip as its own',
        async () => {
          for (const each of [namespace, other()])
            await stage.grant(`${namespace}/app-sa`, each, [rule('', 'pods', 'get list watch')]);
          await shop.report(denied(), { namespace });
        },
        'Correct the subject',
      ],
      [
        'with a binding that a new account would inherit',
        async () => {
          await stage.grant(`${namespace}/absent`, other(), [rule('', 'pods', 'get')]);
          await shop.report({ kind: 'serviceaccount-missing', namespace, name: 'absent' }, { namespace });
        },
        'Create ServiceAccount',
      ],
      [
        'with an account that its binding names',
        () =>
          shop.report(
            { kind: 'binding-dangling', namespace, name: 'gone', serviceAccount: `${other()}/app` },
            { namespace },
          ),
        'The binding is gone',
      ],
      [
        'where a denial with no scope is granted too',
        async () => {
          for (const each of [namespace, other()])
            await stage.grant(`${namespace}/app`, each, [rule('', 'pods', 'list')]);
          const origin = { source: 'logs', kind: 'Pod', name: 'app-1', namespace, serviceAccount: 'app' };
          await shop.report('Failed to watch *v1.Pod: unknown (get pods)', origin);
          await shop.settle();
          const patched = await shop.decide('approve', await shop.only());
          const [binding] = (await plane.admin.list('RoleBinding', other())).filter(({ metadata }) =>
            metadata.name.startsWith('fleetmend:'),
          );
          await plane.admin.delete('RoleBinding', other(), binding.metadata.name);
          await shop.settle(MINUTE);
          expect((await shop.show(patched)).reason).toContain(`deleted or changed RoleBinding ${other()}/`);
        },
        'some of its objects',
      ],
      [
        'that reported its fault',
        () =>
          shop.report(`secret ${namespace}/gone not found`, {
            namespace: other(),
            kind: 'Pod',
            name: `${other()}-pod`,
          }),
        'does not exist',
      ],
      [
        'that a Secret would be copied from, and may not approve that',
        async () => {
          await stage.secret(other(), `login-${rounds}`, { key: base64('value') });
          await apply({ secretSources: [{ match: { name: 'login-*' }, copy: { namespace: other() } }] });
          await shop.report(`secret ${namespace}/login-${rounds} not found`, { namespace });
          await shop.settle();
          expect((await approve(await shop.only(), token)).status).toBe(403);
        },
        'a copy of (another namespace)',
      ],
    ])('%s', async (_, stageIt, kept) => {
      await stageIt();
      for (const wait of [0, 3000]) await shop.settle(wait);
      const [{ id }] = await shop.listed(`namespace=${namespace}`);
      expect(JSON.stringify(await shop.show({ id }))).toContain(other());
      const refusal = await shop.request('POST', `/v1/incidents/${id}/approve`, { planHash: 'other' }, token);
      const noPullRequest = await shop.request('POST', `/v1/incidents/${id}/pull-request`, {}, token);
      expect(await readByTeam({ id }, refusal.body, noPullRequest.body)).not.toContain(other());
      expect((await apiAt(await shop.serve(), token).cli('incident', 'show', id)).stdout).toContain(kept);
    });

    test('that a kustomization names, in the refusal of its pull request', async () => {
      const forge = await startGitHub();
      const repo = await forge.repository({ 'fixes/kustomization.yaml': `namespace: ${other()}\nresources: []\n` });
      env.FLEETMEND_GIT_TOKEN = forge.token;
      const git = [{ provider: forge.provider, url: (await frontOf(forge)).url, repository: repo.name, path: 'fixes' }];
      await apply({ git, rules: [{ action: 'pull-request' }] });
      const refused = await ask();
      await shop.quieten();
      expect(refused.pullRequest.problem).toContain(`to the namespace ${other()}. Give this fault a folder`);
      expect((await shownToTeam(refused)).pullRequest).toEqual({
        state: 'refused',
        problem: 'Give this fault a folder in the policy where that does not happen.',
      });
      expect(await readByTeam(refused)).not.toContain(other());
    });

    test('that an incident of format 2 names, whether or not it listed it', () => {
      const copy = { from: 'copy', secret: { kind: 'Secret', namespace: `${other()}-source`, name: 'login' } };
      const plan = { steps: [{ op: 'create', object: { metadata: { namespace } }, data: copy }], checks: [] };
      const failure = `Secret ${other()}-source/login is gone.`;
      const problem = `kustomization.yaml would give these rights to the account ${other()}/default.`;
      const old = (more) => ({
        ...{ target: { namespace }, grounds: {}, evidence: [], runs: [], history: [], reason: 'Repaired.' },
        ...{ description: { summary: 'It is missing.' }, ...more },
      });
      const opened = [
        old({ mentions: [other()], description: { summary: 'It is missing.', advice: `One is in ${other()}.` } }),
        old({ runs: [{ plan }], reason: failure }),
        old({ patch: { neededBecause: `Someone else has bound its role: RoleBinding ${other()}/x.` } }),
        old({ pullRequest: { problem }, history: [{ from: 'open', to: 'open', voice: 'reply', reason: problem }] }),
      ].map(INCIDENT_MIGRATIONS[1]);
      for (const incident of opened) {
        const { mentions, ...shown } = redacted(incident, (each) => each === namespace);
        expect(shown.description.summary).toBe('It is missing.');
        expect(JSON.stringify(shown)).not.toContain(other());
      }
    });

    test("that an earlier release's agent names, in answers that wait", () => {
      const request = { subject: { target: { namespace } }, evidence: [] };
      const answer = { verdict: 'healthy', reason: `It turned up in ${other()}.`, mentions: [other()], handOvers: [] };
      const needed = `Someone else has bound its role: RoleBinding ${other()}/x to ClusterRole y.`;
      const task = withMarkedAnswers({
        question: { op: 'inspect', request },
        answer: { result: answer },
        context: { results: { 'review run': { standings: {}, neededBecause: needed } } },
      });
      const texts = [task.answer.result.reason, task.context.results['review run'].neededBecause];
      expect(texts.map(textOf)).toEqual([answer.reason, needed]);
      expect(texts.map((words) => readableBy(words, (each) => each === namespace))).toEqual([WITHHELD, WITHHELD]);
    });
  });

  test("reads all of its own incident, though another team's patterns match words in it", async () => {
    await apply({ teams: [...TEAMS, { name: 'platform', namespaces: ['pod*', 'obs*'] }] });
    const asked = await shop.show(
      await shop.handle(denial(`${namespace}/app`, 'create', 'pods/eviction', { namespace }), { namespace }),
    );
    expect(asked.risks.join()).toContain('pods/eviction');
    const { summary, risks, fix, evidence } = asked;
    expect(await shownToTeam(asked)).toMatchObject({ summary, risks, fix, evidence });
    await shop.call('PATCH', '/v1/clusters/lab', { mode: 'observe' });
    await shop.settle(MINUTE);
    expect((await shownToTeam(asked)).reason).toBe('The cluster is in observe mode.');
  });
});

describe('a rule', () => {
  test("matches the namespace's labels as they are now, and the incident names it", async () => {
    await apply({ rules: [{ name: 'sandboxes', match: { namespaceLabels: { sandbox: 'yes' } }, action: 'auto' }] });
    await shop.report(denied(), { namespace });
    await shop.settle();
    const asked = await shop.show(await shop.only());
    expect([asked.state, asked.rule]).toEqual(['awaiting-approval', undefined]);
    await plane.admin.patch('Namespace', undefined, namespace, { metadata: { labels: { sandbox: 'yes' } } });
    await shop.settle(2 * MINUTE);
    expect(await shop.show(asked)).toMatchObject({ state: 'repaired', rule: { number: 1, name: 'sandboxes' } });
    expect((await shop.cli('incident', 'show', asked.id)).stdout).toContain('Policy rule 1 (sandboxes) says auto');
  });

  test('that says never takes an approval back, and lets nobody approve or open a pull request', async () => {
    const asked = await ask('secrets');
    await shop.call('POST', '/v1/pause', {});
    await approve(asked);
    const git = [{ provider: 'gitea', url: 'http://127.0.0.1:1', repository: 'a/b', path: '.' }];
    await apply({ git, rules: [{ name: 'no-secrets', match: { resources: 'secrets' }, action: 'never' }] });
    await shop.call('POST', '/v1/resume', {});
    expect((await approve(asked)).body.detail).toContain('Policy forbids this repair');
    expect((await shop.request('POST', `/v1/incidents/${asked.id}/pull-request`, {})).body.detail).toContain(
      '(no-secrets) says never',
    );
    expect([(await shop.show(asked)).state, await granted()]).toEqual(['needs-human', []]);
  });

  test('with a time window takes effect the minute that it opens', async () => {
    const asked = await ask();
    await shop.settle(72 * HOUR);
    const opensAt = Math.ceil(shop.ports.now() / MINUTE) * MINUTE + 5 * HOUR;
    const [from, to] = [0, HOUR].map((later) => new Date(opensAt + later + 9 * HOUR).toISOString().slice(11, 16));
    await apply({ rules: [{ match: { during: [{ from, to, zone: 'Asia/Tokyo' }] }, action: 'auto' }] });
    await shop.settle(opensAt - MINUTE - shop.ports.now());
    expect([await granted(), Date.parse((await shop.show(asked)).recheckAt) <= opensAt]).toEqual([[], true]);
    await shop.settle(MINUTE);
    expect(await granted()).toEqual(['pods']);
  });

  describe('that asks for two approvers', () => {
    const TWO = { rules: [{ action: 'approve', approvals: 2 }] };
    beforeEach(() => apply(TWO));
    /** The admin made the team's token, so those two count as one person. */
    const approveAsAnother = async (asked, more) => approve(asked, await personIn(['shop']), more);

    test('counts a person once, under whatever name, and Slack with a sign-in as one', async () => {
      const asked = await ask();
      expect((await approve(asked, await personIn(['shop'], 'ann', 'id-1'))).body).toMatchObject({
        state: 'awaiting-approval',
        partialApprovals: [{ by: 'user:ann' }],
      });
      expect((await approve(asked, await personIn(['shop'], 'renamed', 'id-1'))).body.detail).toContain(
        'has approved it already',
      );
      expect(await press('approve', 'U0SHOP')).toContain('someone else must approve too');
      await shop.settle(HOUR);
      expect([(await shop.show(asked)).reason, await granted()]).toEqual([
        expect.stringContaining('may be the same person'),
        [],
      ]);
      await press('approve', 'U0SHOP2');
      expect(await granted()).toEqual(['pods']);
    });

    test.each([
      ['the plan has changed', () => shop.handle(denied('services'), { namespace })],
      ['a day has passed', () => shop.settle(25 * HOUR)],
      ['someone has rejected it', ({ id }) => shop.call('POST', `/v1/incidents/${id}/reject`, {}, token)],
    ])('forgets the first approval once %s', async (_, change) => {
      const asked = await ask();
      expect(await shop.cli('incident', 'approve', asked.id)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('needs 1 more approval'),
      });
      await change(asked);
      expect([(await approve(asked, token)).body.partialApprovals.map(({ by }) => by), await granted()]).toEqual([
        ['shop-ci'],
        [],
      ]);
      await approveAsAnother(asked);
      expect(await granted()).toContain('pods');
    });

    test.each([{}, { without: ['secrets'] }])(
      'leaves out what the first left out, when the second says %j',
      async (second) => {
        await ask();
        const asked = await ask('secrets');
        await approve(asked, token, { without: ['secrets'] });
        await approveAsAnother(asked, second);
        expect(await granted()).toEqual(['pods']);
      },
    );

    test('lets a second No take back a first approval', async () => {
      const asked = await ask();
      await shop.decide('reject', asked);
      await approve(asked);
      expect((await shop.call('POST', `/v1/incidents/${asked.id}/reject`, {})).partialApprovals).toEqual([]);
    });

    test('holds back an approval from before the rule', async () => {
      await apply({});
      const asked = await ask();
      await shop.call('POST', '/v1/pause', {});
      await approve(asked);
      await apply(TWO);
      await shop.call('POST', '/v1/resume', {});
      await shop.settle();
      expect(await granted()).toEqual([]);
      await approveAsAnother(asked);
      expect(await granted()).toEqual(['pods']);
    });
  });
});

test('a dry run changes nothing and foretells what an apply does, which says what it released', async () => {
  await stage.account(theirs, 'app');
  await stage.secret(nobodys, 'login', { key: base64('value') });
  await shop.report(denied(), { namespace });
  await shop.report(denied('pods', theirs), { namespace });
  await shop.report(denial(`${theirs}/app`, 'list', 'secrets', { namespace: theirs }), { namespace: theirs });
  await shop.report(`secret ${namespace}/login not found`, { namespace });
  await shop.settle();
  const secretSources = [{ match: { name: 'login' }, copy: { namespace: nobodys }, action: 'auto' }];
  const rules = [
    { match: { namespaceLabels: { owner: 'bank' }, resources: 'secrets' }, action: 'never' },
    { name: 'grants', match: { repair: 'rbac' }, action: 'auto' },
  ];
  const file = policyFile(policy({ rules, secretSources }));
  const { items } = JSON.parse((await shop.cli('policy', 'apply', file, '--dry-run', '--json')).stdout);
  const outcomes = items.map(({ repair, before, after }) => `${repair}: ${before.action} to ${after.action}`);
  // The grant in another namespace still needs approval.
  expect(outcomes.sort()).toEqual([
    'missing-secret: advise to auto',
    'rbac: approve to auto',
    'rbac: approve to never',
  ]);
  expect([(await shop.call('GET', '/v1/policy')).rules, await granted()]).toEqual([[], []]);

  for (const agent of shop.agents.values()) agent.limits.secretSources = secretSources;
  const { stdout } = await shop.cli('policy', 'apply', file);
  await shop.settle();
  const repaired = (await shop.listed('state=repaired')).map(({ id }) => id).sort();
  expect([
    stdout.match(/^\w{12}-\w{8}/gm).sort(),
    items.flatMap(({ id, released }) => (released ? id : [])).sort(),
  ]).toEqual([repaired, repaired]);
});
