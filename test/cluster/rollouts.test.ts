import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { startFleetmend, startForwarder } from '../lab/fleetmend';
import { cleanUp, eventually } from '../lab/processes';
import { denial, stageOn } from '../lab/stage';
import { stagedPods } from '../lab/staged-pods';
import { workshop } from '../lab/workshop';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const WAVES = ['staging', 'prod'].map((env) => ({ clusterLabels: { env } }));
let prod, staging, spare, namespace;
let faults = 0;

// By name, prod would go first.
beforeAll(async () => {
  [prod, staging] = await Promise.all(
    ['prod-eu', 'staging-us'].map(async (name) => startFaultProxy(await startControlPlane({ name }))),
  );
});
beforeEach(async () => {
  namespace = `shop-${++faults}`;
  for (const plane of [prod, staging]) {
    await stageOn(plane).account(await stageOn(plane).namespace(namespace), 'app');
    Object.assign(plane, { requests: [], intercept: () => undefined });
  }
});
afterAll(cleanUp);

const labelsOf = ({ name }) => ({ labels: { env: name.split('-')[0] } });
const denied = (resource = 'pods') => denial(`${namespace}/app`, 'list', resource, { namespace });
const isRepaired = async ({ admin }) => (await admin.list('RoleBinding', namespace)).length > 0;

test('with real forwarders and a real clock, staging is repaired and soaked before prod is touched', async () => {
  const fleetmend = await startFleetmend(['serve'], { policy: { rollout: { waves: WAVES, soakSeconds: 4 } } });
  const forwarders = [];
  for (const plane of [prod, staging]) {
    forwarders.push(
      await startForwarder(
        plane.kubeconfig,
        fleetmend.url,
        (await fleetmend.register(plane, labelsOf(plane))).clusterToken,
        { FLEETMEND_HEARTBEAT_SECONDS: '1' },
      ),
    );
    await stageOn(plane).warn(namespace, denied());
  }
  const [{ fingerprint }] = await Promise.all(
    [prod, staging].map(({ name }) => fleetmend.incident({ namespace, cluster: name }, 'awaiting-approval')),
  );
  let prodTouchedAt;
  prod.intercept = ({ method, path, isDryRun }) => {
    if (method === 'POST' && !isDryRun && path.includes(namespace)) prodTouchedAt ??= Date.now();
  };
  expect(await fleetmend.cli('incident', 'approve', fingerprint, '--reason', 'ticket 7')).toMatchObject({ code: 0 });
  const { since } = await fleetmend.incident({ namespace, cluster: staging.name }, 'repaired');
  expect([await isRepaired(prod), prodTouchedAt - Date.parse(since) >= 4000]).toEqual([true, true]);
  const [{ id }] = JSON.parse((await fleetmend.cli('rollout', 'list', '--json')).stdout).items;
  expect((await fleetmend.cli('rollout', 'show', id)).stdout).toMatch(
    /Done: 2 repaired.*env=staging +1 repaired +staging-us\nenv=prod +1 repaired +prod-eu/s,
  );
  await eventually(
    async () =>
      (await fleetmend.call('GET', '/v1/audit')).items.filter(({ reason }) => reason === 'ticket 7').length === 2,
  );
  for (const { process } of [fleetmend, ...forwarders]) await process.stop();
});

describe('a rollout', () => {
  let shop, fingerprint;

  async function begin(policy = {}, more = []) {
    shop = workshop();
    const clusters = [[prod, prod.name], [staging, staging.name], ...more];
    for (const [plane, name] of clusters) await shop.register(plane, name, labelsOf({ name }));
    await shop.policy({ rollout: { waves: WAVES, soakSeconds: 7200 }, ...policy });
    for (const [, name] of clusters) await shop.report(denied(), { namespace }, name);
    await shop.settle();
    [{ fingerprint }] = await shop.all();
  }
  const incidentIn = async ({ name }) => (await shop.listed(`cluster=${name}&repair=rbac`))[0];
  async function approve(planes, token) {
    const members = await Promise.all(planes.map(incidentIn));
    const plans = Object.fromEntries(members.map(({ id, plan }) => [id, plan.hash]));
    const { id } = await shop.call('POST', `/v1/groups/${fingerprint}/approve`, { plans }, token);
    await shop.settle();
    return id;
  }
  /** Time passes, in which the forwarders are heard: all of them, or those that are named. */
  async function after(ms, id, heard = undefined) {
    for (let left = ms; left > 0; left -= HOUR) {
      await shop.beat(heard);
      shop.skip(Math.min(left, HOUR));
    }
    await shop.beat(heard);
    for (const wait of [0, 6000]) await shop.settle(wait);
    return shop.call('GET', `/v1/rollouts/${id}`);
  }
  const tokenOf = async (name, more) =>
    (await shop.call('POST', '/v1/tokens', { name, scopes: ['approve'], ...more })).token;

  test('shows its progress, survives a restart, and outlasts the hour of an approval', async () => {
    await begin();
    const { code, stdout } = await shop.cli('incident', 'approve', fingerprint);
    const id = /rollout show (\S+)$/m.exec(stdout)[1];
    expect([code, (await incidentIn(prod)).rollout]).toEqual([0, id]);
    shop.restart();
    expect(await after(110 * MINUTE, id)).toMatchObject({
      phase: 'soaking',
      soakEndsAt: new Date(Date.parse((await incidentIn(staging)).since) + 2 * HOUR).toISOString(),
      waves: [{ states: { repaired: 1 } }, { states: { 'awaiting-approval': 1 } }],
    });
    expect([prod.changes(), (await incidentIn(prod)).reason.includes('waits for the earlier')]).toEqual([[], true]);
    await expect(approve([prod])).rejects.toThrow('approved already, and waits its turn');
    expect([(await after(10 * MINUTE, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test.each([
    ['the repair fails', 'ended as failed', undefined],
    [
      'the fault comes back',
      'its fault came back in staging-us',
      async () => {
        const [{ metadata }] = await staging.admin.list('RoleBinding', namespace);
        await staging.admin.delete('RoleBinding', namespace, metadata.name);
        await eventually(
          async () =>
            !(await stageOn(staging).allowed(`${namespace}/app`, { namespace, verb: 'list', resource: 'pods' })),
        );
        await shop.report(denied(), { namespace }, staging.name);
      },
    ],
    [
      'the client is denied more',
      'reported again in staging-us',
      () => shop.report(denied('services'), { namespace }, staging.name),
    ],
    ['someone undoes it', 'taken back in staging-us', async () => shop.decide('undo', await incidentIn(staging))],
    [
      'someone stops it',
      'stopped by admin. Reason: "not today"',
      (id) => shop.cli('rollout', 'stop', id, '--reason', 'not today'),
    ],
  ])('halts, and never touches prod, when in staging %s', async (_, why, spoil) => {
    await begin();
    if (!spoil)
      staging.intercept = ({ method, path, isDryRun }) =>
        method === 'POST' && !isDryRun && path.endsWith('/rolebindings') && { status: 403, message: 'denied' };
    const id = await approve([prod, staging]);
    await spoil?.(id);
    // The end of the soak and the news come together.
    expect(await after(3 * HOUR, id)).toMatchObject({ phase: 'halted', reason: expect.stringContaining(why) });
    const left = await incidentIn(prod);
    expect([prod.changes(), left.state, left.rollout, left.reason.includes('before it reached')]).toEqual([
      [],
      'awaiting-approval',
      undefined,
      true,
    ]);
  });

  test('halts when a repair fails after the canary of its wave', async () => {
    const second = await startFaultProxy(prod);
    second.intercept = ({ method, isDryRun, path }) =>
      method === 'POST' && !isDryRun && path.endsWith('/roles') && { status: 403, message: 'denied' };
    await begin({}, [[second, 'staging-west']]);
    const id = await approve([prod, staging, { name: 'staging-west' }]);
    expect([(await after(3 * HOUR, id)).reason, await isRepaired(prod)]).toEqual([
      expect.stringContaining('failed in staging-west'),
      false,
    ]);
  });

  test('does not pass over a wave that is paused, and a stop takes its approval back', async () => {
    await begin();
    await shop.call('POST', '/v1/pause', { cluster: staging.name });
    const id = await approve([prod, staging]);
    expect(await after(30 * MINUTE, id)).toMatchObject({ phase: 'soaking', paused: true });
    await shop.cli('rollout', 'stop', id);
    await shop.call('POST', '/v1/resume', { cluster: staging.name });
    await after(0, id);
    expect([...staging.changes(), ...prod.changes()]).toEqual([]);
  });

  test('keeps the approval of a later wave that is paused, however often it looks', async () => {
    await begin();
    await shop.call('POST', '/v1/pause', { cluster: prod.name });
    const id = await approve([prod, staging]);
    for (const wait of [2 * HOUR, MINUTE, MINUTE]) await after(wait, id);
    await shop.call('POST', '/v1/resume', { cluster: prod.name });
    expect([(await after(0, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test.each(['staging-a', 'staging-z', 'prod-z'])(
    'goes on without %s while that is paused, and repairs it after the resume',
    async (name) => {
      spare ??= await startControlPlane();
      const late = await startFaultProxy(spare);
      await stageOn(late).account(await stageOn(late).namespace(namespace), 'app');
      await begin({}, [[late, name]]);
      await shop.call('POST', '/v1/pause', { cluster: name });
      const id = await approve([prod, staging, { name }]);
      for (const wait of [2 * HOUR, MINUTE]) await after(wait, id);
      const waiting = await after(30 * HOUR, id);
      expect(waiting).toMatchObject({
        paused: true,
        reason: expect.stringContaining(`Repairs are paused in ${name}.`),
      });
      expect([waiting.incidents.length, await isRepaired(prod), late.changes()]).toEqual([3, true, []]);
      expect(await incidentIn({ name })).toMatchObject({ paused: true, rollout: id });
      await shop.call('POST', '/v1/resume', { cluster: name });
      expect([(await after(0, id)).phase, await isRepaired(late)]).toEqual(['done', true]);
    },
  );

  test('outlasts a pause of the whole fleet, and then still goes wave by wave', async () => {
    await begin();
    await shop.call('POST', '/v1/pause', {});
    const id = await approve([prod, staging]);
    expect(await after(5 * HOUR, id)).toMatchObject({ paused: true });
    await shop.call('POST', '/v1/resume', {});
    expect([(await after(0, id)).phase, await isRepaired(staging), prod.changes()]).toEqual(['soaking', true, []]);
    expect([(await after(2 * HOUR, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test('halts at the resume if staging was undone during the pause', async () => {
    await begin();
    const id = await approve([prod, staging]);
    await shop.call('POST', '/v1/pause', {});
    await after(3 * HOUR, id);
    await shop.decide('undo', await incidentIn(staging));
    await shop.call('POST', '/v1/resume', {});
    expect([(await after(MINUTE, id)).phase, prod.changes()]).toEqual(['halted', []]);
  });

  test("keeps a paused cluster's place against a second approval, and says so if its plan changes", async () => {
    await begin({ rollout: undefined });
    await shop.call('POST', '/v1/pause', { cluster: prod.name });
    const id = await approve([prod, staging]);
    await expect(shop.decide('approve', await incidentIn(prod))).rejects.toThrow('approved already');
    await shop.report(denied('services'), { namespace }, prod.name);
    await after(0, id);
    expect(await after(10 * MINUTE, id)).toMatchObject({
      phase: 'done',
      reason: expect.stringContaining('still there in prod-eu'),
    });
  });

  test('halts while it waits if its token expires', async () => {
    await begin();
    const id = await approve([prod, staging], await tokenOf('ann', { expiresInSeconds: 60 }));
    expect((await after(10 * MINUTE, id)).reason).toContain('the access of ann has ended');
    expect((await incidentIn(prod)).rollout).toBeUndefined();
  });

  test('is still refused when the failed repair in an earlier wave has been rejected since', async () => {
    await begin();
    staging.intercept = ({ method, path, isDryRun }) =>
      method === 'POST' && !isDryRun && path.endsWith('/rolebindings') && { status: 403, message: 'denied' };
    await approve([staging]);
    await shop.decide('reject', await incidentIn(staging));
    await expect(approve([prod])).rejects.toThrow('its repair failed in staging-us');
  });

  test('does not wait for a paused cluster whose plan has been rejected since', async () => {
    await begin({ rollout: undefined });
    await shop.call('POST', '/v1/pause', { cluster: prod.name });
    const id = await approve([prod, staging]);
    await shop.decide('reject', await incidentIn(prod));
    expect([(await after(10 * MINUTE, id)).phase, await isRepaired(staging), prod.changes()]).toEqual([
      'done',
      true,
      [],
    ]);
  });

  test("counts for a soak only the time in which the wave's forwarder was heard", async () => {
    await begin();
    const id = await approve([prod, staging]);
    await after(30 * MINUTE, id);
    expect(await after(5 * HOUR, id, [prod.name])).toMatchObject({
      phase: 'soaking',
      reason: expect.stringContaining('to hear from the forwarder in staging-us'),
    });
    for (const wait of [10 * MINUTE, HOUR])
      expect([(await after(wait, id)).phase, prod.changes()]).toEqual(['soaking', []]);
    expect([(await after(21 * MINUTE, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test.each([
    ['halts if they still fail', 'unready', 'halted'],
    ['goes on once they work', 'ready', 'done'],
  ])("waits for staging's pods after the repair, and %s", async (_, is, phase) => {
    const pods = stagedPods(staging.admin);
    const pod = await pods.add(namespace, 'web', { is: 'unready', startedAt: Date.now(), serviceAccountName: 'app' });
    await begin({ rollout: { waves: WAVES, soakSeconds: 60 } });
    const id = await approve([prod, staging]);
    expect((await after(2 * MINUTE, id)).reason).toContain('for the workloads in staging-us to work again');
    await pods.setStatus(pod, is, Date.now());
    await after(5 * MINUTE, id);
    expect([(await after(2 * MINUTE, id)).phase, await isRepaired(prod)]).toEqual([phase, phase === 'done']);
  });

  test('halts if the fault came back in staging while the back end was down', async () => {
    await begin();
    const id = await approve([prod, staging]);
    await after(MINUTE, id);
    const [{ metadata }] = await staging.admin.list('RoleBinding', namespace);
    await staging.admin.delete('RoleBinding', namespace, metadata.name);
    await eventually(
      async () => !(await stageOn(staging).allowed(`${namespace}/app`, { namespace, verb: 'list', resource: 'pods' })),
    );
    shop.restart();
    await shop.settle(3 * HOUR);
    expect(prod.changes()).toEqual([]);
    await shop.report(denied(), { namespace }, staging.name);
    await after(0, id);
    expect([(await after(10 * MINUTE, id)).phase, prod.changes()]).toEqual(['halted', []]);
  });

  test('is refused when a rejection has emptied a wave that the approver meant to go first', async () => {
    await begin();
    await shop.decide('reject', await incidentIn(staging));
    await expect(approve([prod, staging])).rejects.toThrow('would not be tried first in staging-us');
    expect(prod.changes()).toEqual([]);
    await approve([prod]);
    expect(await isRepaired(prod)).toBe(true);
  });

  test('that is decided wave by wave, with --label and --cluster, still soaks', async () => {
    await begin();
    for (const typo of [
      ['--cluster', 'prod'],
      ['--label', 'env=qa'],
    ])
      expect(await shop.cli('incident', 'approve', fingerprint, ...typo)).toMatchObject({
        code: 3,
        stderr: expect.stringContaining('It is in prod-eu, staging-us'),
      });
    expect((await shop.cli('incident', 'approve', fingerprint, '--label', 'env=staging')).code).toBe(0);
    const { id, incidents } = JSON.parse(
      (await shop.cli('incident', 'approve', fingerprint, '--cluster', 'prod-*', '--json')).stdout,
    );
    expect([incidents.length, (await after(HOUR, id)).phase, prod.changes()]).toEqual([1, 'soaking', []]);
    expect([(await after(HOUR, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test('waits while the rollout of an earlier wave is paused, and halts when that is stopped', async () => {
    await begin();
    await shop.call('POST', '/v1/pause', { cluster: staging.name });
    const [first, second] = [await approve([staging]), await approve([prod])];
    expect((await after(3 * HOUR, second)).phase).toBe('soaking');
    await shop.cli('rollout', 'stop', first);
    expect([(await after(2 * HOUR, second)).phase, prod.changes()]).toEqual(['halted', []]);
  });

  test('is refused after an earlier wave has gone wrong, unless it is forced', async () => {
    await begin();
    await approve([staging]);
    await shop.decide('undo', await incidentIn(staging));
    await shop.settle(3 * HOUR);
    const refused = await shop.cli('incident', 'approve', fingerprint);
    expect([refused.code, refused.stderr, prod.changes()]).toEqual([
      1,
      expect.stringContaining('taken back in staging-us'),
      [],
    ]);
    expect([(await shop.cli('incident', 'approve', fingerprint, '--force')).code, await isRepaired(prod)]).toEqual([
      0,
      true,
    ]);
  });

  test('waits for an earlier wave that lacks its second approval', async () => {
    await begin({ rules: [{ match: WAVES[0], action: 'approve', approvals: 2 }] });
    const id = await approve([prod, staging], await tokenOf('ann'));
    expect([(await after(3 * HOUR, id)).needsPerson, prod.changes()]).toEqual([true, []]);
    await approve([staging], await tokenOf('ben'));
    expect([(await after(HOUR, id)).phase, prod.changes()]).toEqual(['soaking', []]);
    expect([(await after(HOUR, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test('keeps its approval through a freeze that ends before its turn', async () => {
    const [from, to] = [30, 60].map((minutes) => new Date(Date.now() + minutes * MINUTE).toISOString().slice(11, 16));
    await begin({ rules: [{ match: { ...WAVES[1], during: [{ from, to, zone: 'UTC' }] }, action: 'observe' }] });
    const id = await approve([prod, staging]);
    await after(45 * MINUTE, id);
    expect((await incidentIn(prod)).state).toBe('observed');
    await after(45 * MINUTE, id);
    expect([(await after(45 * MINUTE, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test('stops when its token is revoked, and forgets the approval that came before', async () => {
    await begin({ rules: [{ match: WAVES[1], action: 'approve', approvals: 2 }] });
    await approve([prod, staging], await tokenOf('ann'));
    const id = await approve([prod], await tokenOf('ben'));
    await shop.call('DELETE', '/v1/tokens/ben');
    expect([(await after(3 * HOUR, id)).phase, (await incidentIn(prod)).partialApprovals, prod.changes()]).toEqual([
      'halted',
      [],
      [],
    ]);
  });

  test('takes a cluster that no wave matches last', async () => {
    await begin({ rollout: { waves: [{ name: 'first', cluster: 'staging-*', soakSeconds: 60 }] } });
    const id = await approve([prod, staging]);
    expect([(await after(0, id)).waves.map(({ name }) => name), prod.changes()]).toEqual([
      ['first', 'every other cluster'],
      [],
    ]);
    expect([(await after(MINUTE, id)).phase, await isRepaired(prod)]).toEqual(['done', true]);
  });

  test('in which only prod needs two approvers waits for both the second and the soak', async () => {
    await begin({ rules: [{ match: WAVES[1], action: 'approve', approvals: 2 }] });
    const [ann, ben] = [await tokenOf('ann'), await tokenOf('ben')];
    expect(await after(0, await approve([prod, staging], ann))).toMatchObject({
      phase: 'done',
      partial: [(await incidentIn(prod)).id],
    });
    await expect(approve([prod], ann)).rejects.toThrow('ann has approved it already');
    const id = await approve([prod], ben);
    expect([await isRepaired(staging), (await after(HOUR, id)).phase, prod.changes()]).toEqual([true, 'soaking', []]);
    await after(HOUR, id);
    expect((await incidentIn(prod)).history.map(({ reason }) => reason)).toContain('Approved by ann and ben.');
    expect(await isRepaired(prod)).toBe(true);
  });

  test("of a team reaches no cluster that the team has lost meanwhile, and another's rollout is not its to stop", async () => {
    const team = { name: 'shop', namespaces: ['shop-*'] };
    await begin({ teams: [team] });
    const token = await tokenOf('shop', { team: 'shop' });
    const id = await approve([prod, staging], token);
    await shop.policy({ teams: [{ ...team, ...WAVES[0] }] });
    expect(JSON.stringify(await shop.call('GET', `/v1/rollouts/${id}`, undefined, token))).not.toMatch(/prod/);
    expect((await shop.request('POST', `/v1/rollouts/${id}/stop`, {}, token)).status).toBe(403);
    expect([(await after(3 * HOUR, id)).phase, prod.changes()]).toEqual(['halted', []]);
  });
});
