import { createServer } from 'node:http';
import { gateway } from '../../cli/host/gateway';
import { groupNote, incidentNote } from '../../cli/incident-note';
import { clusters } from '../../shared/domain/fleet/clusters';
import { incidents } from '../../shared/domain/incident/stored';
import { ADMIN_TOKEN, cli } from '../lab/fleetmend';
import { cleanUp, freePort, listening } from '../lab/processes';
import { storeCluster, storeFault } from '../lab/stored-faults';
import { workshop } from '../lab/workshop';

// The real command line against the real API. No worker runs, so an incident changes only when a test changes it.

let shop;
let url;
/** Sees each request first, and returns true if it has answered. */
let inFront;

beforeAll(async () => {
  shop = workshop();
  await shop.policy({ teams: [{ name: 'billing', namespaces: ['billing*'] }] });
  await shop.settle();
  for (const [name, env] of Object.entries({ 'prod-1': 'prod', 'prod-2': 'prod', staging: 'staging' }))
    await storeCluster(shop, name, { env });
  const api = gateway(shop.handlers);
  const server = createServer(
    async (request, response) => (await inFront(request, response)) === true || api(request, response),
  );
  url = `http://127.0.0.1:${await listening(server)}`;
});
beforeEach(() => {
  inFront = () => false;
});
afterAll(cleanUp);

const run = (command, env) =>
  cli(command.split(' '), { env: { FLEETMEND_URL: url, FLEETMEND_TOKEN: ADMIN_TOKEN, ...env } });
async function asJson(command, env) {
  const { code, stdout } = await run(`${command} --json`, env);
  return [code, JSON.parse(stdout)];
}
const answering = (status) => (_, response) => Boolean(response.writeHead(status).end('<html>'));
const change = ({ id }, fields) => incidents.amend(shop.ports, id, () => fields);

describe('an error under --json', () => {
  test.each([
    ['incident show 0123456789ab-01234567', 3, 'not-found', 'There is no incident'],
    ['incident list --group --label env=qa', 3, 'not-found', 'No cluster has the label env=qa'],
    ['incident list --group --code secret-mising', 1, 'invalid', 'Did you mean secret-missing'],
    ['incident list --colour', 2, 'usage', "unknown option '--colour'"],
    ['incident wait x --state fixed', 2, 'usage', 'The states are open,'],
    ['scan /nowhere/at/all', 2, 'failed', '/nowhere/at/all'],
  ])('of "%s" exits with %i', async (command, exitCode, code, words) => {
    expect(await asJson(command)).toMatchObject([
      exitCode,
      { error: { code, message: expect.stringContaining(words) } },
    ]);
  });

  test("is given when all of a group's pull requests are refused", async () => {
    const { fingerprint } = await storeFault(shop, 'prod-1', 'shop/no-fix');
    const { token } = await shop.call('POST', '/v1/tokens', { name: 'reader', scopes: ['read'] });
    expect(await asJson(`incident pull-request ${fingerprint}`, { FLEETMEND_TOKEN: token })).toMatchObject([
      5,
      { error: { code: 'not-allowed' } },
    ]);
  });

  test('tells a back end that is down, or a proxy without one, from a wrong token', async () => {
    const down = await asJson('cluster list', { FLEETMEND_URL: `http://127.0.0.1:${await freePort()}` });
    const refused = await asJson('cluster list', { FLEETMEND_TOKEN: 'wrong' });
    inFront = answering(404);
    expect([down, refused, await asJson('cluster show prod-1')]).toMatchObject([
      [4, { error: { code: 'unreachable' } }],
      [5, { error: { code: 'not-allowed', status: 401 } }],
      [4, { error: { code: 'unreachable', status: 404 } }],
    ]);
  });
});

describe('incident list', () => {
  test('takes each filter, and leads with the workload', async () => {
    const more = { workloads: ['api'], code: 'secret-missing', summary: 'The Secret db does not exist.' };
    const { id, fingerprint } = await storeFault(shop, 'prod-1', 'billing-eu/db', more);
    await storeFault(shop, 'staging', 'billing-eu/db', more);
    const filters = '-n billing* --name api --team billing --label env=prod --code secret-missing --search crashing';
    const fault = 'Deployment billing-eu/api keeps crashing. The Secret db does not exist.';
    const rowsOf = ({ stdout }) =>
      stdout
        .trim()
        .split('\n')
        .slice(1)
        .map((row) => row.split(/ {2,}/));
    expect(rowsOf(await run(`incident list ${filters}`))).toEqual([
      [id, 'prod-1', 'Needs a person', expect.any(String), 'secret-missing', fault],
    ]);
    expect(rowsOf(await run(`incident list --group ${filters}`))).toEqual([
      [fingerprint, '1', '1 needs a person', fault],
    ]);
  });

  test('with --group, fails if the groups cannot be read', async () => {
    inFront = (request, response) => request.url.startsWith('/v1/groups') && answering(502)(request, response);
    expect(await run('incident list --group')).toMatchObject({ code: 4, stdout: '' });
  });
});

describe('incident wait', () => {
  test('outlasts an outage, and waits for every cluster and for the workloads', async () => {
    const [one, two] = [await storeFault(shop, 'prod-1', 'shop/a'), await storeFault(shop, 'prod-2', 'shop/a')];
    const steps = [
      (request) => Boolean(request.socket.destroy()),
      answering(503),
      () => change(one, { state: 'resolved' }),
      () => change(two, { state: 'repaired', recovery: { is: 'awaited', repairedAt: 1, lookAt: 1 } }),
      () => change(two, { recovery: { is: 'complete', at: 2 } }),
    ];
    inFront = (...exchange) => steps.shift()(...exchange);
    const [code, { items }] = await asJson(`incident wait ${one.fingerprint}`);
    expect([code, items.map(({ state }) => state), steps]).toEqual([0, ['resolved', 'repaired'], []]);
  });

  test.each([
    ['rejected', '', 1, 'out-of-reach'],
    ['resolved', ' --state awaiting-approval,repaired', 1, 'out-of-reach'],
    ['rejected', ' --state resolved --timeout 0s', 6, 'timed-out'],
    ['needs-human', ' --timeout 1s', 6, 'timed-out'],
  ])('for one that is %s, with "%s", exits with %i', async (state, flags, exitCode, code) => {
    const { id } = await storeFault(shop, 'staging', `shop/${state}-${exitCode}`, { state });
    expect(await asJson(`incident wait ${id}${flags}`)).toMatchObject([
      exitCode,
      { error: { code, incidents: [{ id, state }] } },
    ]);
  });

  test('does not wait for a cluster that was removed', async () => {
    const [gone] = [
      await storeFault(shop, 'prod-1', 'shop/b'),
      await storeFault(shop, 'prod-2', 'shop/b', { state: 'resolved' }),
    ];
    await change(gone, { state: 'observed', abandoned: true });
    const codeOf = async (id) => (await run(`incident wait ${id} --timeout 5s`)).code;
    expect([await codeOf(gone.fingerprint), await codeOf(gone.id)]).toEqual([0, 1]);
  });

  test('does not wait for what does not exist, and says if the back end stayed away', async () => {
    expect((await run('incident wait 0123456789ab')).code).toBe(3);
    inFront = answering(503);
    expect((await run('incident wait 0123456789ab --timeout 0s')).code).toBe(4);
  });
});

describe('cluster set', () => {
  const settingsOf = async (name) => {
    const { mode, labels } = await clusters.get(shop.ports, name);
    return [mode, labels];
  };

  test('changes the clusters with a label, keeps their other labels, and says what it changed', async () => {
    const { code, stdout } = await run('cluster set --selector env=prod --mode enforce --add-label tier=1');
    const told =
      'is in enforce mode, with the labels env=prod,tier=1. It was in observe mode. It had the labels env=prod.';
    expect([code, stdout]).toEqual([0, `prod-1 ${told}\nprod-2 ${told}\n`]);
    expect(await settingsOf('staging')).toEqual(['observe', { env: 'staging' }]);
  });

  test('goes on past a name that fails, and says which', async () => {
    expect(await asJson('cluster set prod-1 prod-3 staging --remove-label tier')).toMatchObject([
      3,
      {
        items: [
          { name: 'prod-1', changed: true },
          { name: 'staging', changed: false },
        ],
        failed: [{ name: 'prod-3', error: { code: 'not-found' } }],
      },
    ]);
    expect(await settingsOf('prod-1')).toEqual(['enforce', { env: 'prod' }]);
  });

  test.each([
    ['--label env=staging --mode enforce', 2, '--selector'],
    ['-l env=qa --mode enforce', 3, 'No cluster has the label env=qa'],
    ['-l env=staging --label tier=2 --mode enforce', 1, 'staging would lose some'],
  ])('refuses "%s"', async (flags, code, words) => {
    expect(await run(`cluster set ${flags}`)).toMatchObject({ code, stderr: expect.stringContaining(words) });
    expect(await settingsOf('staging')).toEqual(['observe', { env: 'staging' }]);
  });
});

test('"cluster show" says who paused it, when and why', async () => {
  await shop.call('POST', '/v1/pause', { cluster: 'prod-2', reason: 'An upgrade' });
  expect((await run('cluster show prod-2')).stdout).toMatch(/Paused: +by admin, \d+s ago\. Reason: "An upgrade"/);
});

describe('incident show', () => {
  test('leads with the workload, and shows a snooze and how to end it', async () => {
    const incident = await storeFault(shop, 'staging', 'shop/login', { workloads: ['web'] });
    await shop.call('POST', `/v1/incidents/${incident.id}/snooze`, { for: '4h', reason: 'the vendor is on it' });
    const view = await shop.show(incident);
    expect(incidentNote(view).join('\n')).toMatch(
      /^Deployment shop\/web keeps crashing\n.*\n\nSnoozed\n {2}Snoozed by admin until .*the vendor is on it[\s\S]*snooze \S+ --clear/,
    );
    expect(groupNote([view]).join('\n')).toMatch(/In staging: 1 snoozed\.[\s\S]*Snoozed by admin/);
  });

  test('shows a fix that is an edit as a diff, with the command that writes it', async () => {
    const view = await shop.show(await storeFault(shop, 'staging', 'shop/tls'));
    const fix = { note: 'Change its type.', yaml: 'kind: Secret', diff: '-type: Opaque\n+type: kubernetes.io/tls\n' };
    expect(incidentNote({ ...view, fix }).join('\n')).toContain(
      `  -type: Opaque\n  +type: kubernetes.io/tls\n\n  To make this change in your repository: fleetmend incident fix ${view.id} --write FOLDER`,
    );
  });
});
