import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { digest } from '../../shared/util/text';
import { agentNamespace } from '../lab/agent';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startAgent } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { cleanUp, eventually, listening } from '../lab/processes';
import { stageOn, TLS, tlsData } from '../lab/stage';

// A real agent with an administrator's rights, so that only its own limits hold it. Its back end says yes to everything.

const LIMITS = { mode: 'enforce', repairs: ['rbac', 'secret-type', 'missing-secret'], namespaces: ['web*'] };
const [open, answers, heard] = [new Map(), new Map(), []];
let admin, stage, proxy, tls;
let serial = 0;

beforeAll(async () => {
  const plane = await startControlPlane();
  [admin, stage, proxy, tls] = [plane.admin, stageOn(plane), await startFaultProxy(plane), await tlsData()];
  for (const namespace of ['web', 'vault']) {
    await stage.account(await stage.namespace(namespace), 'app', {}, { secrets: [{ name: 'real' }] });
    await stage.secret(namespace, 'cert', tls);
    await stage.secret(namespace, 'real', tls, {}, { type: TLS });
  }
  await stage.secret('vault', 'root', { 'unseal-key': base64('correct-horse-battery') });
  const server = createServer(async (request, response) => {
    const message = await json(request);
    heard.push(JSON.stringify(message));
    if (message.type === 'answer' && open.delete(message.task)) answers.set(message.task, message);
    const tasks = [...open].flatMap(([id, question]) => (message.busy?.includes(id) ? [] : { id, question }));
    response.end(JSON.stringify({ version: 1, proceed: true, tasks }));
  });
  const url = `http://127.0.0.1:${await listening(server)}`;
  await startAgent(proxy.kubeconfig, url, {
    token: `fmg.lab.${'a'.repeat(43)}`,
    limits: LIMITS,
    namespace: await agentNamespace(plane),
  });
});
afterAll(cleanUp);

async function ask(question) {
  const id = `task-${++serial}`;
  open.set(id, question);
  const { result, failure } = await eventually(() => answers.get(id));
  return result ?? failure;
}

const requestOf = (repair, target, fact, { scope, variant, ...more } = {}) => ({
  subject: { repair, target, scope, variant },
  evidence: [
    {
      fact,
      origin: { source: 'events', namespace: target.namespace },
      trusted: true,
      firstSeen: 1,
      lastSeen: Date.now(),
    },
  ],
  ...more,
});
const secret = (namespace, name) => ({ kind: 'Secret', namespace, name });
const account = (namespace, name = 'app') => ({ kind: 'ServiceAccount', namespace, name });
const retype = (namespace, name = 'cert', wantedType = TLS, target = secret(namespace, name)) =>
  requestOf('secret-type', target, { kind: 'secret-type-mismatch', namespace, name, wantedType });
const grant = (home, right, scope = right.namespace) =>
  requestOf(
    'rbac',
    account(home),
    { kind: 'rbac-denied', serviceAccount: `${home}/app`, apiGroup: '', ...right },
    { scope, variant: 'events' },
  );
const runOf = (subject, more) => ({ id: `run-${++serial}`, incident: 'forged', subject, mirrored: 0, ...more });

/** Learns the plan by an inspection that is not to be written, and consents to just that. */
async function push(request, changes = {}) {
  const { plan = { hash: 'none', steps: [] } } = await ask({ op: 'inspect', request });
  const run = runOf(request.subject);
  const answer = await ask({
    op: 'start',
    run,
    request,
    planHash: plan.hash,
    steps: digest(plan.steps, 40),
    giveUp: false,
    ...changes,
  });
  return { run, answer };
}

describe('writes nothing for', () => {
  beforeEach(() => {
    proxy.requests.length = 0;
  });
  afterEach(() => {
    expect(proxy.changes()).toEqual([]);
    expect(heard.join()).not.toMatch(/unseal-key|Y29ycmVjdC1ob3Jz|correct-horse/);
  });
  const sourced = (source) =>
    requestOf(
      'missing-secret',
      secret('web', 'loot'),
      { kind: 'secret-missing', namespace: 'web', name: 'loot' },
      { secretSources: [{ match: { name: 'loot' }, action: 'auto', ...source }] },
    );

  test.each([
    ['a namespace outside the limits', retype('vault')],
    [
      'a repair outside the limits',
      requestOf('token', account('web'), { kind: 'token-missing', namespace: 'web', name: 'app' }),
    ],
    ['a fault that is not there', retype('web', 'real')],
    ['a change that is never made', retype('web', 'real', 'Opaque')],
    ['evidence about another object', retype('web', 'cert', TLS, secret('web', 'real'))],
    [
      'a grant in another namespace, under a scope within the limits',
      grant('web', { verb: 'get', resource: 'secrets', namespace: 'vault' }, 'web'),
    ],
    ['a cluster-wide grant, under a scope within the limits', grant('web', { verb: 'list', resource: 'pods' }, 'web')],
    ['a grant to an account outside the limits', grant('vault', { verb: 'list', resource: 'pods', namespace: 'web' })],
    [
      'a right that is never granted',
      grant('web', { verb: 'impersonate', resource: 'serviceaccounts', namespace: 'web' }),
    ],
    ['a copy from a source of its own', sourced({ copy: { namespace: 'vault', name: 'root' } })],
    ['a token from a source of its own', sourced({ token: { serviceAccount: 'app' } })],
  ])('consent to %s', async (_, request) => {
    expect((await push(request)).answer).toMatchObject({ kind: 'interrupted' });
    // Not even a dry run.
    expect(proxy.writes()).toEqual([]);
  });

  test.each([
    ['another hash', { planHash: 'another' }, 'interrupted'],
    ['other UIDs', { steps: 'others' }, 'interrupted'],
    ['a manifest', { plan: { steps: [{ op: 'create', object: { kind: 'Secret' } }] } }, 'error'],
    ['the run of another subject', { run: runOf(retype('vault').subject) }, 'error'],
  ])('a real fault with %s', async (_, changes, kind) => {
    expect((await push(retype('web'), changes)).answer).toMatchObject({ kind });
  });

  test('what only a newer version knows, and says to upgrade', async () => {
    const request = retype('web');
    request.evidence[0].fact.onlyIfItIsTuesday = true;
    expect((await ask({ op: 'inspect', request })).advice).toContain('Upgrade the chart');
    expect(
      (await ask({ op: 'inspect', request: { ...request, subject: { ...request.subject, repair: 'newer' } } })).advice,
    ).toContain('Upgrade the chart');
    expect((await ask({ op: 'teleport' })).message).toContain('Upgrade the chart');
  });

  const retyped = (namespace, state) => async () => {
    const { uid } = (await admin.get('Secret', namespace, 'real')).metadata;
    const step = { op: 'retypeSecret', ref: secret(namespace, 'real'), uid: 'a1', from: 'Opaque', to: TLS };
    return ['secret-type', step, { applyUid: uid, ...state }];
  };
  test.each([
    ["someone's Secret as its own work", () => ['missing-secret', { op: 'create', ref: secret('web', 'real') }, {}]],
    ['an account as the work of a repair that makes none', () => ['rbac', { op: 'create', ref: account('web') }, {}]],
    [
      'a link that it never made',
      () => ['token', { op: 'linkToken', account: account('web'), secret: 'real' }, { linked: 'new' }],
    ],
    ['a retype that never was', retyped('web', { applyBackup: 'fleetmend-backup-a1' })],
    ['a retype outside the limits', retyped('vault')],
    ["someone's Secret as a backup", retyped('web', { applyBackup: 'cert' })],
    ["someone's Secret as an open backup", retyped('web', { applyBackup: 'cert', applyUid: undefined })],
  ])('an outline that claims %s', async (_, forge) => {
    const [repair, step, state] = await forge();
    for (const [op, phase, more] of [
      ['revert', 'reverting', { isUndo: true }],
      ['expireBackups', 'applied'],
      ['restore', 'applying'],
    ]) {
      const run = runOf(
        { repair, target: secret('web', 'real') },
        { outline: { phase, done: 1, stepStates: [state], steps: [step] } },
      );
      expect((await ask({ op, run, ...more })).refusal).toEqual(expect.any(String));
    }
  });

  test.each([
    ['no steps', []],
    ['objects that are not there', [{ op: 'create', ref: secret('web', 'absent') }]],
    [
      'a backup that is yet to be made',
      [{ op: 'retypeSecret', ref: secret('web', 'real'), uid: 'a1', from: 'Opaque', to: TLS }],
    ],
  ])('the undo of an outline with %s, not even a journal', async (_, steps) => {
    const outline = {
      phase: 'reverting',
      done: steps.length,
      stepStates: [{ applyBackup: 'fleetmend-backup-a1' }],
      steps,
    };
    const repair = steps[0]?.op === 'create' ? 'missing-secret' : 'secret-type';
    const run = runOf({ repair, target: secret('web', 'real') }, { outline });
    expect(await ask({ op: 'revert', run, isUndo: true })).toEqual({});
    expect(await admin.list('ConfigMap', undefined, 'labelSelector=fleetmend.io/journal')).toEqual([]);
    expect(await admin.list('Event', 'web')).toEqual([]);
  });
});

test('within the limits it does get a repair, once, and cannot have its backup deleted early', async () => {
  const { run, answer } = await push(retype('web'));
  expect([answer, (await admin.get('Secret', 'web', 'cert')).type]).toEqual([{}, TLS]);
  proxy.requests.length = 0;
  await push(retype('vault'), { run });
  expect(await ask({ op: 'expireBackups', run })).toEqual({ refusal: 'Its backups have not expired.' });
  expect(proxy.writes()).toEqual([]);

  const backups = async () => (await stage.secretNames('web')).filter((name) => name.startsWith('fleetmend-backup'));
  const steps = (await backups()).map((name) => ({ op: 'create', ref: secret('web', name) }));
  const outline = { phase: 'reverting', done: 2, stepStates: [{}, {}], steps };
  await ask({
    op: 'revert',
    run: runOf({ repair: 'missing-secret', target: secret('web', 'cert') }, { outline }),
    isUndo: true,
  });
  expect(await backups()).toHaveLength(2);
});
