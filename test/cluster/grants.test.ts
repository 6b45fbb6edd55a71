import { parseAllDocuments } from 'yaml';
import { startControlPlane } from '../lab/control-plane';
import { cleanUp, eventually, mustRun } from '../lab/processes';
import { rule, stageOn } from '../lab/stage';
import { tool } from '../lab/tools';
import { AUTO, workshopOn } from '../lab/workshop';

let plane, admin, stage, home, account, ownLog;

beforeAll(async () => {
  plane = await startControlPlane({ flags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'] });
  [admin, stage] = [plane.admin, stageOn(plane)];
});
beforeEach(async () => {
  home = await stage.namespace();
  // A name of its own, so that no other test's binding seems meant for it.
  const name = `w${home.slice(5)}x`.repeat(3);
  await stage.account(home, name);
  account = `${home}/${name}`;
  ownLog = { source: 'logs', namespace: home, kind: 'Pod', name: 'app-0', serviceAccount: name };
});
afterAll(cleanUp);

const denied = (verb, path, more = {}) => {
  const [resource, subresource] = path.split('/');
  return {
    kind: 'rbac-denied',
    serviceAccount: account,
    verb,
    apiGroup: '',
    resource,
    subresource,
    namespace: home,
    ...more,
  };
};
const may = (verb, resource, more) => stage.allowed(account, { verb, resource, namespace: home, ...more });
const rightsOf = async (shop, incident) =>
  (await shop.show(incident)).plan.rights.map(({ description }) => description).sort();
const subject = (namespace, name = ownLog.serviceAccount) => ({ kind: 'ServiceAccount', namespace, name });

async function applyFix(shop, { id }) {
  const { stdout, code } = await shop.cli('incident', 'fix', id);
  expect(code).toBe(0);
  await mustRun(tool('kubectl'), ['--kubeconfig', plane.kubeconfig, 'apply', '-f', '-'], { input: stdout });
  return parseAllDocuments(stdout).map((each) => each.toJS());
}

describe('the cause', () => {
  const RULES = [rule('', 'configmaps services', 'get list'), rule('apps', 'deployments', 'get')];
  async function ship({
    namespace,
    subjects,
    rules = RULES,
    name = `chart-${home}`,
    kind = namespace ? 'Role' : 'ClusterRole',
  }) {
    await admin.create({ kind, metadata: { namespace: kind === 'Role' ? namespace : undefined, name }, rules });
    const binding = { kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding', metadata: { namespace, name } };
    if (subjects) await admin.create({ ...binding, roleRef: { kind, name }, subjects });
    return name;
  }

  test.each([
    [
      'binding-subject-missing',
      'a subject in another namespace',
      () => ship({ subjects: [subject('upstream-system')] }),
    ],
    [
      'binding-subject-missing',
      'a subject with nearly its name',
      () => ship({ namespace: home, subjects: [subject(home, `${ownLog.serviceAccount}-sa`)] }),
    ],
    [
      'binding-misplaced',
      'a binding in another namespace',
      async () => ship({ namespace: await stage.namespace(), subjects: [subject(home)] }),
    ],
    ['role-unbound', 'a role that nothing binds', () => ship({ namespace: home })],
  ])('%s: %s is named, offered whole, and corrected by the fix', async (code, _, stageIt) => {
    const name = await stageIt();
    const shop = await workshopOn(plane, AUTO);
    const asked = await shop.handle(denied('list', 'configmaps'), ownLog);
    expect(await shop.show(asked)).toMatchObject({
      state: 'awaiting-approval',
      code,
      summary: expect.stringContaining(name),
    });
    await shop.decide('approve', asked);
    expect(await may('get', 'deployments', { group: 'apps' })).toBe(true);

    expect((await applyFix(shop, asked)).map(({ roleRef }) => roleRef?.name)).toContain(name);
    expect((await shop.decide('undo', asked)).state).toBe('undone');
    for (const right of [
      ['get', 'deployments', { group: 'apps' }],
      ['list', 'configmaps'],
    ])
      expect(await may(...right)).toBe(true);
  });

  test.each([
    ['a right that it never grants', {}, () => denied('list', 'secrets', { namespace: undefined }), 'needs-human'],
    ['a protected namespace', { protectedNamespaces: ['team-*'] }, () => denied('list', 'secrets'), 'needs-human'],
    ['a rule that only observes', { rules: [{ action: 'observe' }] }, () => denied('list', 'secrets'), 'observed'],
  ])('is named in spite of %s', async (_, policy, fact, state) => {
    const name = await ship({ subjects: [subject('upstream-system')], rules: [rule('', 'secrets', 'list')] });
    const shop = await workshopOn(plane, policy);
    expect(await shop.show(await shop.handle(fact(), ownLog))).toMatchObject({
      state,
      summary: expect.stringContaining(`ClusterRoleBinding ${name}`),
      fix: { yaml: expect.stringContaining(`namespace: ${home}`) },
    });
  });

  const WIDE = [rule('', 'podtemplates secrets', 'get list')];
  test.each([
    [
      "a missing neighbour's binding",
      () => ship({ namespace: home, subjects: [subject(home, 'archiver')], rules: WIDE }),
    ],
    ['an unrelated role that nothing binds', () => ship({ namespace: home, rules: WIDE })],
    [
      'its role at home',
      async () => ship({ namespace: home, subjects: [subject(home)], rules: WIDE }).then(() => stage.namespace()),
    ],
  ])('is not %s, on the strength of one read', async (_, stageIt) => {
    const staged = await stageIt();
    const shop = await workshopOn(plane);
    const asked = await shop.handle(
      denied('list', 'podtemplates', staged.startsWith('team') ? { namespace: staged } : {}),
      ownLog,
    );
    expect([asked.description.code, (await rightsOf(shop, asked)).join()]).toEqual([
      'rbac-denied',
      expect.not.stringContaining('secrets'),
    ]);
  });

  test('is not the lasting fix once some of its rights are left out', async () => {
    await ship({ namespace: home, subjects: [subject('upstream-system')], rules: WIDE });
    const shop = await workshopOn(plane);
    const asked = await shop.handle(denied('list', 'podtemplates'), ownLog);
    await shop.cli('incident', 'approve', asked.id, '--without', 'secrets');
    await applyFix(shop, asked);
    await shop.decide('undo', { id: asked.id });
    expect([await may('list', 'podtemplates'), await may('get', 'secrets')]).toEqual([true, false]);
  });

  test("is corrected without a copy of its other subjects, or of another namespace's binding", async () => {
    const elsewhere = await stage.namespace();
    await ship({ namespace: home, subjects: [{ kind: 'Group', name: 'devs' }, subject(elsewhere)] });
    await ship({ namespace: elsewhere, subjects: [subject(elsewhere)] });
    const shop = await workshopOn(plane);
    expect(await applyFix(shop, await shop.handle(denied('get', 'configmaps'), ownLog))).toMatchObject([
      { metadata: { namespace: home }, subjects: [subject(home)] },
    ]);
  });

  test('is not the binding of a namesake that exists', async () => {
    const other = await stage.namespace();
    await stage.account(other, ownLog.serviceAccount);
    await ship({ subjects: [subject(other)], rules: [rule('', 'limitranges services', 'list')] });
    const shop = await workshopOn(plane);
    const asked = await shop.handle(denied('list', 'limitranges'), ownLog);
    expect(asked.description.code).toBe('rbac-denied');
    expect((await rightsOf(shop, asked)).join()).not.toContain('services');
  });

  test('of a missing account is the one with nearly its name', async () => {
    await stage.account(home, 'nightly-indexer');
    const shop = await workshopOn(plane);
    expect(
      await shop.show(await shop.handle({ kind: 'serviceaccount-missing', namespace: home, name: 'indexer' }, ownLog)),
    ).toMatchObject({
      state: 'needs-human',
      advice: expect.stringContaining('serviceAccountName to nightly-indexer'),
    });
  });
});

describe('the unit of work', () => {
  const each = (verbs, object) => verbs.split(' ').map((verb) => `${verb} ${object}`);
  const LEASES = 'leases.coordination.k8s.io';

  test.each([
    [
      'get',
      'leases',
      { apiGroup: 'coordination.k8s.io', name: 'boss' },
      [`create ${LEASES}`, ...each('get patch update', `${LEASES} "boss"`)],
    ],
    ['create', 'endpoints', {}, each('create get patch update', 'endpoints')],
    ['update', 'secrets', { name: 'sh.helm.release.v1.site.v7' }, each('create delete get list update', 'secrets')],
    ['patch', 'endpoints', { name: 'db-leader' }, each('create get patch update', 'endpoints')],
    [
      'delete',
      'podtemplates',
      { name: 'hook', deployer: 'helm' },
      each('create delete get list patch update watch', 'podtemplates'),
    ],
    ['watch', 'endpoints', {}, each('get list watch', 'endpoints')],
    ['get', 'endpoints', { name: 'settings-7c9bdf6d4f' }, ['get endpoints']],
    ['get', 'endpoints', { name: 'settings' }, ['get endpoints "settings"']],
    ['update', 'gauges/status', { apiGroup: 'a.example', name: 'one' }, ['update gauges.a.example/status "one"']],
  ])('of %s on %s %j', async (verb, path, more, rights) => {
    const shop = await workshopOn(plane);
    expect(await rightsOf(shop, await shop.handle(denied(verb, path, more), ownLog))).toEqual(rights);
  });

  test('covers the status of every object that the account manages', async () => {
    await stage.grant(account, home, [rule('a.example', 'gauges', 'list watch update')]);
    await eventually(() => may('update', 'gauges', { group: 'a.example' }));
    const shop = await workshopOn(plane, AUTO);
    await shop.handle(denied('update', 'gauges/status', { apiGroup: 'a.example', name: 'one' }), ownLog);
    expect(await may('update', 'gauges', { group: 'a.example', subresource: 'status', name: 'two' })).toBe(true);
  });

  test('covers the kind once a write is denied on a second object', async () => {
    const shop = await workshopOn(plane, AUTO);
    for (const name of ['db', 'db-config']) await shop.handle(denied('patch', 'endpoints', { name }), ownLog);
    expect(await may('patch', 'endpoints', { name: 'db-sync' })).toBe(true);
  });

  test('never brings a right from the Never column', async () => {
    const shop = await workshopOn(plane);
    const fact = denied('get', 'roles', { apiGroup: 'rbac.authorization.k8s.io', deployer: 'helm' });
    expect(await rightsOf(shop, await shop.handle(fact, ownLog))).toEqual(
      each('get list watch', 'roles.rbac.authorization.k8s.io'),
    );
  });

  test('is one plan for denials that come moments apart', async () => {
    const shop = await workshopOn(plane, AUTO);
    for (const resource of ['endpoints', 'limitranges', 'podtemplates']) {
      await shop.report(denied('list', resource), ownLog);
      await shop.handlers.sweep({}, {});
      await shop.deliver();
      shop.skip(1200);
    }
    await shop.settle();
    expect((await shop.only()).runs).toHaveLength(1);
  });
});

describe('rights that are left out', () => {
  test('are not granted, and do not come back with another denial', async () => {
    const shop = await workshopOn(plane);
    const asked = await shop.handle(denied('create', 'endpoints'), ownLog);
    expect((await shop.cli('incident', 'show', asked.id)).stdout).toMatch(
      /Denied: create endpoints\.[\s\S]*Comes with that: get endpoints/,
    );
    const approve = (...rights) =>
      shop.cli('incident', 'approve', asked.id, ...rights.flatMap((right) => ['--without', right]));
    expect((await approve('get pods')).stderr).toContain('The plan has no right "get pods"');
    expect((await approve('endpoints')).stderr).toContain('reject the plan');
    expect((await approve('get endpoints', 'patch endpoints')).code).toBe(0);
    expect(await Promise.all(['create', 'update', 'get', 'patch'].map((verb) => may(verb, 'endpoints')))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(await rightsOf(shop, await shop.handle(denied('list', 'endpoints'), ownLog))).toEqual([
      'list endpoints',
      'watch endpoints',
    ]);
  });

  test('are left out for a whole group', async () => {
    const shop = await workshopOn(plane);
    const { id } = await shop.handle(denied('list', 'endpoints'), ownLog);
    expect((await shop.cli('incident', 'approve', id.split('-')[0], '--without', 'get endpoints')).code).toBe(0);
    expect([await may('list', 'endpoints'), await may('get', 'endpoints')]).toEqual([true, false]);
  });
});

test('the summary, the lasting fix and the undo cover every round', async () => {
  const shop = await workshopOn(plane);
  const resources = ['endpoints', 'limitranges', 'podtemplates'];
  for (const resource of resources) await shop.decide('approve', await shop.handle(denied('list', resource), ownLog));
  const shown = await shop.show(await shop.only());
  for (const resource of resources) expect(shown.summary).toContain(resource);
  expect(JSON.stringify(shown.history)).not.toContain('is back');
  await applyFix(shop, shown);
  await shop.decide('undo', shown);
  expect(await admin.list('RoleBinding', home)).toHaveLength(1);
  for (const resource of resources) expect(await may('watch', resource)).toBe(true);

  // That undo rejected nothing, so a person is asked if the lasting fix is lost.
  await shop.settle(20_000);
  expect((await shop.only()).state).toBe('resolved');
  await admin.delete('RoleBinding', home, (await admin.list('RoleBinding', home))[0].metadata.name);
  await eventually(async () => !(await may('list', 'endpoints')));
  expect(await shop.handle(denied('list', 'endpoints'), ownLog)).toMatchObject({
    state: 'awaiting-approval',
    hold: { rejections: [] },
  });
});

describe('a denial that names no account', () => {
  test("is the logging pod's own, if an access review confirms it", async () => {
    await stage.grant(account, home, [rule('', 'pods', 'list'), rule('', 'endpoints', 'list watch')]);
    await eventually(() => may('list', 'pods'));
    const shop = await workshopOn(plane, AUTO);
    expect((await shop.handle('Failed to watch *v1.Endpoints: unknown (get endpoints)', ownLog)).state).toBe(
      'resolved',
    );
    const asked = await shop.handle('Failed to watch *v1.Pod: unknown (get pods)', ownLog);
    expect(asked.state).toBe('awaiting-approval');
    await shop.decide('approve', asked);
    expect([await may('watch', 'pods'), await may('watch', 'pods', { namespace: undefined })]).toEqual([true, false]);
  });

  test("about blockOwnerDeletion gives the owner's finalizers", async () => {
    await stage.grant(account, home, [
      rule('', 'configmaps', 'create'),
      rule('core.arlon.io', 'callhomeconfigs', 'get list watch update'),
    ]);
    const { apiVersion, kind, metadata } = await admin.create({
      kind: 'CallHomeConfig',
      metadata: { namespace: home, name: 'owner' },
    });
    const ownerReferences = [{ apiVersion, kind, name: 'owner', uid: metadata.uid, blockOwnerDeletion: true }];
    const client = plane.as(await admin.token(home, ownLog.serviceAccount));
    const create = () =>
      client.create({ kind: 'ConfigMap', metadata: { namespace: home, name: 'child', ownerReferences } });
    const message = await eventually(() =>
      create().catch((error) => error.message.includes('finalizers on') && error.message),
    );
    const shop = await workshopOn(plane, AUTO);
    const asked = await shop.handle(message, ownLog);
    expect(await rightsOf(shop, asked)).toEqual(['update callhomeconfigs.core.arlon.io/finalizers']);
    await shop.decide('approve', asked);
    await create();
  });
});
