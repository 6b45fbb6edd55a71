import fc from 'fast-check';
import { stateLine } from '../../cli/status-words';
import { grantedWithout } from '../../console/fault/granted';
import { incidents } from '../../shared/domain/incident/stored';
import { HOUR, MINUTE } from '../../shared/util/time';
import { deniedRights, missingKey, paperFleet, WAVES } from '../lab/paper-fleet';
import { cleanUp } from '../lab/processes';
import { everyPage, rewrite } from '../lab/records';
import { queueEvent } from '../lab/workshop';

afterAll(cleanUp);

const CLUSTERS = ['staging-eu', 'prod-eu', 'prod-us'];
const TEAMS = [{ name: 'shop', namespaces: ['shop'], scope: 'approve' }];
const tokenOf = async (fleet, name, terms = {}) =>
  (await fleet.call('POST', '/v1/tokens', { name, scopes: ['approve'], ...terms })).token;
const nextOf = async (fleet, { id }, token) => (await fleet.call('GET', `/v1/incidents/${id}`, undefined, token)).next;
const waitsIn = ({ waitsFor }) => waitsFor.map(({ code }) => code);
const countsIn = ({ counts }) => Object.fromEntries(counts.map(({ code, count }) => [code, count]));
const refusalsIn = ({ unavailable }) => Object.fromEntries(unavailable.map(({ action, code }) => [action, code]));

test('each caller is offered what they may do, and is told why not the rest', async () => {
  const fleet = await paperFleet(['prod-eu'], { rules: [{ action: 'approve', approvals: 2 }] });
  const [first, second] = [await tokenOf(fleet, 'first'), await tokenOf(fleet, 'second')];
  const reader = await tokenOf(fleet, 'reader', { scopes: ['read'] });
  const incident = await fleet.add('prod-eu', deniedRights('shop/web'));
  expect(await nextOf(fleet, incident, first)).toMatchObject({
    ...{ code: 'needs-approval', needsPerson: true, main: 'approve' },
    others: ['snooze', 'reject', 'recheck'],
  });
  await fleet.approve(incident, first);
  const [own, others, readers] = await Promise.all(
    [first, second, reader].map((each) => nextOf(fleet, incident, each)),
  );
  expect(own.waitsFor).toMatchObject([{ code: 'second-approver', missing: 1 }]);
  expect([own.main, others.main, readers.main, readers.others]).toEqual([undefined, 'approve', undefined, []]);
  expect(refusalsIn(own)).toEqual({ approve: 'approved-by-you', 'pull-request': 'no-repository' });
  expect(refusalsIn(readers).approve).toBe('not-allowed');
  await fleet.call('PATCH', '/v1/clusters/prod-eu', { mode: 'observe' });
  expect(refusalsIn(await nextOf(fleet, incident, second)).approve).toBe('observe-mode');
});

test('a line about a repaired incident says so once', async () => {
  const fleet = await paperFleet(['prod-eu']);
  const incident = await fleet.run(await fleet.approve(await fleet.add('prod-eu', deniedRights('shop/web'))));
  expect(stateLine(await fleet.show(incident))).toBe(
    `${incident.id} in prod-eu is repaired. Deployment web: 3 of 3 pods are ready.`,
  );
});

test('a repair that waits for a time window says when that opens', async () => {
  const fleet = await paperFleet(['prod-eu']);
  const opening = new Date(Math.ceil((fleet.ports.now() + 2 * HOUR) / MINUTE) * MINUTE);
  const [from, to] = [opening, new Date(Number(opening) + HOUR)].map((time) => time.toISOString().slice(11, 16));
  await fleet.policy({ rules: [{ match: { during: [{ from, to, zone: 'UTC' }] }, action: 'auto' }] });
  const { waitsFor } = await nextOf(fleet, await fleet.add('prod-eu', deniedRights('shop/web')));
  expect(waitsFor).toMatchObject([{ code: 'approval' }, { code: 'window', until: opening.toISOString() }]);
});

test('a spent budget, a question to the agent and a cluster out of reach are each named', async () => {
  const fleet = await paperFleet(['prod-eu']);
  const incident = await fleet.approve(await fleet.add('prod-eu', deniedRights('shop/web')));
  await fleet.apply(incident.id, { type: 'awaitsAgent', task: 'one', lookAt: fleet.ports.now() + HOUR });
  expect(waitsIn(await nextOf(fleet, incident))).toEqual(['agent']);
  const postpone = (reason) => fleet.apply(incident.id, { type: 'postponed', until: fleet.ports.now() + HOUR, reason });
  await postpone({ code: 'cluster-down', cluster: 'prod-eu' });
  const down = await nextOf(fleet, incident);
  expect([down.code, waitsIn(down), down.sentence]).toEqual(['held-up', ['cluster'], 'Waiting for its cluster.']);
  await postpone({ code: 'budget-spent', whose: "The cluster's", perHour: 5 });
  expect((await nextOf(fleet, incident)).sentence).toMatch(/budget of 5 .* refills/);
});

test("the reason for the whole fleet's pause reaches no team, and the end of a pause shows at once", async () => {
  const fleet = await paperFleet(['prod-eu'], { teams: TEAMS, rules: [{ match: { name: 'auto' }, action: 'auto' }] });
  const team = await tokenOf(fleet, 'shop', { team: 'shop' });
  await fleet.call('POST', '/v1/pause', { reason: 'A break-in' });
  const automatic = await fleet.add('prod-eu', deniedRights('shop/auto'));
  const answer = await fleet.approve(await fleet.add('prod-eu', deniedRights('shop/web')), team);
  await fleet.handlers.notify(queueEvent({ version: 1, worker: 'notify', collection: 'incidents', id: answer.id }), {});
  const paths = ['fleet', 'clusters', 'incidents', 'groups', 'audit', `incidents/${automatic.id}`];
  const read = (token) => Promise.all(paths.map((path) => fleet.call('GET', `/v1/${path}`, undefined, token)));
  const told = (answers) => answers.map((each) => JSON.stringify(each).includes('break-in'));
  expect(told(await read())).toEqual([true, true, true, false, true, true]);
  const teams = [...(await read(team)), answer];
  expect([told(teams).includes(true), teams[4].items.length]).toEqual([false, 1]);
  expect(answer.next).toMatchObject({ code: 'paused', waitsFor: [{ code: 'pause', by: 'admin', cluster: '*' }] });
  await fleet.call('POST', '/v1/resume', {});
  expect(await nextOf(fleet, answer, team)).toMatchObject({ code: 'approved', waitsFor: [] });
});

test('a page makes as many calls to the store for 40 faults as for 3', async () => {
  const fleet = await paperFleet(CLUSTERS, { rollout: WAVES, teams: TEAMS });
  const team = await tokenOf(fleet, 'shop', { team: 'shop' });
  await fleet.call('POST', '/v1/pause', { cluster: 'prod-us' });
  async function callsAfterAdding(from, to) {
    for (let at = from; at < to; at++)
      await fleet.approveAll(await fleet.addEverywhere(deniedRights(`shop/web-${at}`)));
    const { store } = fleet.ports;
    const counts = [];
    const counted = ([name, call]) => [name, (...args) => ++counts[counts.length - 1] && call(...args)];
    fleet.ports.store = Object.fromEntries(Object.entries(store).map(counted));
    for (const token of [undefined, team])
      for (const path of ['incidents?limit=200', 'groups?order=urgency', 'counts', 'counts?cluster=prod-us']) {
        counts.push(0);
        await fleet.call('GET', `/v1/${path}`, undefined, token);
      }
    fleet.ports.store = store;
    return counts;
  }
  await callsAfterAdding(0, 1);
  const few = await callsAfterAdding(1, 3);
  expect(await callsAfterAdding(3, 40)).toEqual(few);
});

test('the counters agree with the incidents after any decisions, and with records that an earlier release stored', async () => {
  const changes = {
    approve: (fleet, incident) => fleet.approve(incident),
    repair: async (fleet, incident) => fleet.run(await fleet.approve(incident), { working: 1 }),
    recover: (fleet, incident) => fleet.seePods(incident, 3),
    rollout: (fleet, _, all) => fleet.approveAll(all),
    snooze: (fleet, { id }) => fleet.call('POST', `/v1/incidents/${id}/snooze`, { for: '1h' }),
    reject: (fleet, { id }) => fleet.call('POST', `/v1/incidents/${id}/reject`, {}),
  };
  const fleet = await paperFleet(CLUSTERS, { rollout: WAVES });
  const plays = fc.array(fc.tuple(fc.constantFrom(...Object.keys(changes)), fc.nat(2)), { minLength: 3, maxLength: 7 });
  for (const [at, play] of fc.sample(plays, { seed: 35, numRuns: 15 }).entries()) {
    const all = await fleet.addEverywhere(deniedRights(`shop/web-${at}`));
    // Some of these are refused, as a rejection of what is repaired is.
    for (const [name, which] of play)
      await changes[name](fleet, all[which], all).catch(({ message }) => expect(message).toMatch(/^409/));
  }
  const tally = (some) =>
    some.reduce((counts, { next: { code } }) => Object.assign(counts, { [code]: (counts[code] ?? 0) + 1 }), {});
  const shown = await fleet.listed();
  expect(Object.keys(tally(shown)).length).toBeGreaterThan(4);
  expect(countsIn((await fleet.call('GET', '/v1/counts')).next)).toEqual(tally(shown));
  const groups = await everyPage(fleet, '/v1/groups?order=urgency&limit=4');
  expect(groups.map(({ next }) => countsIn(next))).toEqual(
    groups.map(({ fingerprint }) => tally(shown.filter((each) => each.fingerprint === fingerprint))),
  );
  expect(groups.length).toBe(15);

  // Such a record has a status of its own, but has joined no bucket for that.
  const { id } = await fleet.add('prod-eu', missingKey('shop/old'));
  const snooze = { by: 'someone', at: 1, until: fleet.ports.now() + HOUR };
  await rewrite(fleet, { collection: 'incidents', id }, ({ record }) => Object.assign(record.hold, { snooze }));
  await incidents.amend(fleet.ports, id, ({ hold }) => ({ hold: { ...hold, snooze: undefined } }));
  expect(countsIn((await fleet.call('GET', '/v1/counts')).next)).toEqual(tally(await fleet.listed()));
});

test('what the approval dialog ticks is just what the engine then grants', async () => {
  const fleet = await paperFleet(['prod-eu']);
  const wide = ['list secrets', 'watch secrets', 'get leases', 'create configmaps', 'list configmaps', 'list pods'];
  const named = ['get secrets db', 'watch secrets tls', 'get configmaps app', 'update leases lock'];
  const cases = fc.tuple(
    fc.subarray([...wide, ...named], { minLength: 3 }),
    fc.array(fc.nat(), { minLength: 1, maxLength: 3 }),
  );
  let narrowed = 0;
  for (const [at, [denied, picks]] of fc.sample(cases, { seed: 7, numRuns: 40 }).entries()) {
    const { id, plan } = await fleet.show(await fleet.add('prod-eu', deniedRights(`shop/web-${at}`, denied)));
    const namesOf = (rights) => rights.map(({ description }) => description);
    const choices = namesOf(plan.rights.filter((right, place) => right.denied || place % 3 === 0));
    const without = [...new Set(picks.map((pick) => choices[pick % choices.length]))];
    const ticked = grantedWithout(plan.rights, without);
    if (ticked.length === 0) continue;
    await fleet.call('POST', `/v1/incidents/${id}/approve`, { planHash: plan.hash, without });
    await fleet.look({ id });
    const granted = namesOf((await fleet.show({ id })).plan.rights);
    expect({ denied, without, rights: ticked.sort() }).toEqual({ denied, without, rights: granted.sort() });
    if (granted.some((name) => !namesOf(plan.rights).includes(name))) narrowed++;
  }
  expect(narrowed).toBeGreaterThan(0);
});

test("the filters and the counts see a pause as soon as an incident's own page does", async () => {
  const fleet = await paperFleet(CLUSTERS, { rollout: WAVES, teams: TEAMS });
  const team = await tokenOf(fleet, 'shop', { team: 'shop' });
  for (const path of ['shop/web', 'bank/web']) await fleet.approveAll(await fleet.addEverywhere(deniedRights(path)));
  const read = (path, token) => fleet.call('GET', `/v1/${path}`, undefined, token);
  const paused = async (query, token) =>
    (await read(`groups?status=paused&${query}`, token)).items.map(({ next }) => countsIn(next).paused);
  await fleet.call('POST', '/v1/pause', { cluster: 'prod-us' });
  expect([await paused('order=urgency'), await paused('', team), await paused('cluster=prod-eu')]).toEqual([
    [1, 1],
    [1],
    [],
  ]);
  expect(countsIn((await read('counts', team)).next)).toEqual({ paused: 1, approved: 1, 'waits-for-wave': 1 });
  expect((await read('incidents?q=paused')).items.map(({ cluster }) => cluster)).toEqual(['prod-us', 'prod-us']);
  await fleet.call('POST', '/v1/pause', {});
  expect([await paused(''), countsIn((await read('counts')).next)]).toEqual([[3, 3], { paused: 6 }]);
});

test("a team is not offered a pull request that would lift the fleet's rejection", async () => {
  const git = [{ provider: 'github', repository: 'example/manifests', path: 'fixes' }];
  const fleet = await paperFleet(['prod-eu'], { teams: TEAMS, git });
  const team = await tokenOf(fleet, 'shop', { team: 'shop' });
  const incident = await fleet.add('prod-eu', deniedRights('shop/web'));
  expect((await nextOf(fleet, incident, team)).others).toContain('pull-request');
  await fleet.call('POST', `/v1/incidents/${incident.id}/reject`, {});
  expect(refusalsIn(await nextOf(fleet, incident, team))['pull-request']).toBe('fleet-rejection');
  expect((await nextOf(fleet, incident)).others).toContain('pull-request');
});

test('a workload whose pods all work is not called affected when its patch is deleted', async () => {
  const fleet = await paperFleet(['prod-eu']);
  const { id, runs } = await fleet.run(await fleet.approve(await fleet.add('prod-eu', deniedRights('shop/web'))));
  await fleet.apply(id, { type: 'reviewed', review: { standings: { [runs[0].id]: ['deleted', 'in-place'] } } });
  expect((await fleet.show({ id })).chain.map(({ state }) => state)).toEqual(['sound', 'sound', 'broken', 'affected']);
});
