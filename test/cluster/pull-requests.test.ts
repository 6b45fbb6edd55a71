import { parseAllDocuments } from 'yaml';
import { BACKUP } from '../../cli/host/backup';
import { connectForge } from '../../shared/adapters/forges/connect';
import { clusters } from '../../shared/domain/fleet/clusters';
import { setPaused } from '../../shared/domain/fleet/pauses';
import { keyOfDestination } from '../../shared/domain/policy/git';
import { spend } from '../../shared/domain/store/allowances';
import { startControlPlane } from '../lab/control-plane';
import { frontOf } from '../lab/forges/front';
import { startGitea } from '../lab/forges/gitea';
import { startGitHub } from '../lab/forges/github';
import { startGitLab } from '../lab/forges/gitlab';
import { secretTemplate, shopChart, yamlOf } from '../lab/forges/sources';
import { base64 } from '../lab/kube-api';
import { binding, object, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, mustRun } from '../lab/processes';
import { denial, rule, stageOn, TLS, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';
import { workshop } from '../lab/workshop';

const MINUTE = 60_000;
const KUSTOMIZATION = '# Fixes, oldest first.\nresources:\n  - base.yaml # keep this one first\n\n# Nothing else.\n';
const BASE = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: base, namespace: default }\n';
const FOLDER = { 'fixes/lab/kustomization.yaml': KUSTOMIZATION, 'fixes/lab/base.yaml': BASE };

let plane, stage, gitea, forge, front, repo, shop, env, namespace;

beforeAll(async () => {
  [plane, gitea] = await Promise.all([startControlPlane(), startGitea()]);
  stage = stageOn(plane);
});
afterAll(cleanUp);

function policy(action = 'pull-request', entry = {}, more = {}) {
  const { provider, appId } = forge;
  const git = [{ provider, appId, url: front.url, repository: repo.name, path: 'fixes/{cluster}', ...entry }];
  return shop.policy({ rules: [{ action }], git, ...more });
}

async function begin(files = FOLDER) {
  namespace = await stage.namespace();
  await stage.account(namespace, 'app');
  [front, repo, env] = [await frontOf(forge), await forge.repository(files), { FLEETMEND_GIT_TOKEN: forge.token }];
  shop = workshop({ env });
  await shop.register(plane);
  await policy();
}

async function deny(resource = 'pods', { cluster = 'lab', verb = 'list', account = 'app' } = {}) {
  await shop.report(denial(`${namespace}/${account}`, verb, resource, { namespace }), { namespace }, cluster);
  await shop.settle();
  return (await shop.listed(`cluster=${cluster}&repair=rbac`)).find(({ target }) => target.name === account);
}
const later = async (incident, minutes = 11) => {
  await shop.settle(minutes * MINUTE);
  return shop.show(incident);
};
const addedIn = async ({ branch }) =>
  Object.entries(await repo.files(branch)).filter(([path]) => path.includes('/fleetmend-'));
const resourcesIn = async (pull) =>
  (await addedIn(pull))
    .flatMap(([, text]) => parseAllDocuments(text).flatMap((each) => each.toJS().rules ?? []))
    .flatMap(({ resources }) => resources)
    .sort();
async function onlyPull() {
  const pulls = await repo.pulls();
  expect(pulls).toHaveLength(1);
  return pulls[0];
}
const alerts = () => shop.listed('repair=git&state=needs-human');
const writes = () => front.calls.filter(({ method }) => method !== 'GET');
const states = async () => (await repo.pulls()).map(({ state }) => state);

/** Starts a paused back end that has the cluster and the policy, as a backup from before any fault has. */
async function restore() {
  shop = workshop({ env });
  await shop.register(plane);
  await policy();
  await setPaused(shop.ports, '*', true, BACKUP);
  front.calls.length = 0;
}
async function resume(body = {}) {
  await shop.call('POST', '/v1/resume', body);
  await shop.settle(31_000);
}

describe.each([
  ['a real Gitea', async () => gitea],
  ['a stand-in for GitHub', startGitHub],
  ['a stand-in for GitLab', startGitLab],
])('the contract, on %s', (_, start) => {
  test('it lists, reads, commits without force, and follows a pull request', async () => {
    const { provider, url, token, repository } = await start();
    const marked = '\uFEFFa: 1\r\n';
    const many = Object.fromEntries(Array.from({ length: 205 }, (_, at) => [`many/${at}.txt`, '']));
    const odd = { 'a.yaml': { executable: marked }, 'b.yaml': Buffer.from([0xff, 0xfe]), 'c.yaml': { link: 'a.yaml' } };
    repo = await repository({ ...many, ...odd });
    const connect = (secret) => connectForge({ provider, url, name: repo.name, variable: 'TOKEN' }, { TOKEN: secret });
    await expect(connect('wrong').head('main')).rejects.toThrow('The token is wrong');
    const api = connect(token);
    const base = await api.head('main');
    const modesAt = async (commit) =>
      Object.fromEntries((await api.list(commit)).map(({ path, mode }) => [path, mode]));
    const modes = await modesAt(base);
    expect([Object.keys(modes).length, modes['a.yaml'], modes['c.yaml']]).toEqual([209, '100755', '120000']);
    const [a, b, none] = await Promise.all(['a', 'b', 'none'].map((name) => api.read(`${name}.yaml`, base)));
    expect([a.text, b.text, none]).toEqual([marked, undefined, undefined]);

    const folders = await Promise.all(['', 'many', 'none', 'a.yaml'].map((folder) => api.linksIn(folder, base)));
    expect(folders).toEqual([['c.yaml'], [], undefined, undefined]);

    await repo.branchOff('staging');
    await repo.push({ 'README.md': 'For staging.' }, 'staging');
    const staging = await api.head('staging');
    const readme = { path: 'README.md', text: 'Edited.', version: (await api.read('README.md', staging)).version };
    const forStaging = { branch: 'fleetmend/two', parent: staging, startsFrom: 'staging', message: 'Edit' };
    expect(await api.commit({ ...forStaging, files: [readme] })).toMatchObject({ parent: staging });

    const [branch, text] = ['fleetmend/one', marked.replace('1', '2')];
    const edit = { path: 'a.yaml', text, version: a.version, mode: '100755' };
    const { version } = await api.read('README.md', base);
    const files = [edit, { path: 'new.yaml', text: 'b: 1' }, { path: 'README.md', version }];
    const { id, parent } = await api.commit({ branch, parent: base, startsFrom: 'main', message: 'Edit', files });
    expect([parent, await api.head(branch), (await api.read('a.yaml', id)).text]).toEqual([base, id, text]);
    const { 'README.md': deleted, ...kept } = modes;
    expect(await modesAt(id)).toEqual({ ...kept, 'new.yaml': '100644' });
    const late = { branch, parent: base, message: 'Too late', files: [{ ...edit, text: 'a: 3' }] };
    await expect(api.commit(late)).rejects.toThrow('It answered');

    const number = await api.openPull({ branch, base: 'main', title: 'Edit', body: 'One' });
    expect(await api.findPull(branch, 'main')).toBe(number);
    await expect(api.openPull({ branch, base: 'main', title: 'Edit', body: 'Again' })).rejects.toThrow(
      'already exists',
    );
    expect(await api.getPull(number)).toMatchObject({ state: 'open', base: 'main', head: id, body: 'One' });
    await api.editPull(number, { body: 'Two', close: true });
    expect(await api.getPull(number)).toMatchObject({ state: 'closed', body: 'Two' });
    await repo.reopen({ number });
    if (repo.bare) {
      const before = repo.bare.head('main');
      await repo.push({ 'new.yaml': 'b: 2' });
      expect((await api.getPull(number)).hasConflicts).toBe(true);
      repo.bare.setHead('main', before);
    }
    await repo.merge({ number });
    expect([(await api.getPull(number)).state, await api.getPull(99)]).toEqual(['merged', undefined]);
  });
});

describe('the life of a pull request, on a real Gitea', () => {
  beforeEach(() => {
    forge = gitea;
    return begin();
  });

  test('policy opens one for clusters that only observe, later rights update it, and after a merge they go in a new one', async () => {
    await shop.register(plane, 'lab', { mode: 'observe' });
    await shop.register(plane, 'second', { mode: 'observe' });
    const incident = await deny();
    await deny('pods', { cluster: 'second' });
    await deny('services');
    const pull = await onlyPull();
    expect(await shop.listed()).toMatchObject(
      Array(2).fill({ state: 'observed', pullRequest: { state: 'open', url: expect.stringMatching(/\/1$/) } }),
    );
    expect(await resourcesIn(pull)).toEqual(['pods', 'pods', 'services']);
    expect(pull.title).toBe(`Grant ServiceAccount ${namespace}/app the rights that it was denied`);
    for (const words of ['2 clusters', '### Evidence', 'cannot list resource "pods"', 'services', '### Owner'])
      expect(pull.body).toContain(words);
    const name = `fleetmend-${namespace}-app-${incident.fingerprint}`;
    expect((await repo.files(pull.branch))['fixes/lab/kustomization.yaml']).toBe(
      KUSTOMIZATION.replace('one first\n', `one first\n  - ${name}.yaml\n`),
    );
    expect(await plane.admin.list('Role', namespace)).toEqual([]);

    await repo.merge(pull);
    expect((await later(incident)).pullRequest.state).toBe('merged');
    const merged = await repo.files();
    await deny('endpoints');
    const [, next] = await repo.pulls();
    const files = await repo.files(next.branch);
    expect(files[`fixes/lab/${name}.yaml`]).toBe(merged[`fixes/lab/${name}.yaml`]);
    expect(files[`fixes/lab/${name}-2.yaml`]).toContain('endpoints');
    expect(await mustRun(tool('kubectl'), ['kustomize', `${repo.folder}/fixes/lab`])).toContain('endpoints');
  });

  test('with the answer to each write lost once, there is one pull request with one commit', async () => {
    const lost = new Set();
    front.before = ({ method, url }) => method !== 'GET' && !lost.has(url) && lost.add(url) && 'lose';
    const incident = await deny();
    await eventually(async () => (await later(incident, 5)).pullRequest.state === 'open');
    expect(lost.size).toBeGreaterThan(1);
    expect(await repo.log((await onlyPull()).branch)).toHaveLength(2);
    expect(await alerts()).toEqual([]);
  });

  test("a person's commits, text and changes to the file all stay, even if they come just before a write", async () => {
    const incident = await deny();
    const pull = await onlyPull();
    await repo.push({ 'fixes/lab/notes.md': 'Mine.' }, pull.branch);
    await repo.rewrite(pull, `Looks right to me.\n\n${pull.body}`);
    await deny('services');
    expect(await resourcesIn(pull)).toEqual(['pods', 'services']);
    expect((await onlyPull()).body).toMatch(/^Looks right to me.*services/s);

    const [[path, text]] = await addedIn(pull);
    front.before = async ({ method }) => {
      if (method === 'GET') return;
      front.before = undefined;
      await repo.push({ [path]: `${text}# Checked.\n` }, pull.branch);
    };
    await deny('endpoints');
    expect((await later(incident)).pullRequest.problem).toContain(`Someone has changed ${path}`);
    expect(await repo.files(pull.branch)).toMatchObject({
      [path]: `${text}# Checked.\n`,
      'fixes/lab/notes.md': 'Mine.',
    });
  });

  test('when another fault is merged first and the two conflict, it is replaced and no push is forced', async () => {
    await stage.account(namespace, 'other');
    const incident = await deny();
    await deny('pods', { account: 'other' });
    await repo.merge((await repo.pulls())[1]);
    await eventually(async () => (await later(incident)).pullRequest.url?.endsWith('/3'));
    const pulls = await repo.pulls();
    expect(pulls.map(({ state }) => state)).toEqual(['closed', 'merged', 'open']);
    await repo.merge(pulls[2]);
    expect(await resourcesIn({ branch: 'main' })).toEqual(['pods', 'pods']);
    expect(await later(incident)).toMatchObject({ rejections: [], pullRequest: { state: 'merged' } });
  });

  test('after a restore, the open one is taken up, the closed one is a rejection, and a new one waits', async () => {
    const accounts = ['app', 'refused', 'fresh'];
    for (const account of accounts.slice(1)) await stage.account(namespace, account);
    const { pullRequest: first } = await deny();
    await deny('pods', { account: 'refused' });
    const [open, closed] = await repo.pulls();
    await repo.close(closed);
    await repo.deleteBranch(closed);

    await restore();
    const found = [];
    for (const account of accounts) found.push(await deny('pods', { account }));
    expect(found).toMatchObject([
      { state: 'observed', pullRequest: { state: 'open', url: first.url } },
      { state: 'rejected', pullRequest: { state: 'closed', url: expect.stringMatching(/\/2$/) } },
      { state: 'observed', pullRequest: { state: 'pending', problem: expect.stringContaining('pause') } },
    ]);
    await deny('services');
    await later(found[0]);
    expect(writes()).toEqual([]);

    await resume();
    expect([await states(), await resourcesIn(open)]).toEqual([
      ['open', 'closed', 'open'],
      ['pods', 'services'],
    ]);
    expect((await shop.show(found[2])).pullRequest.problem).toBeUndefined();
  });

  test('one that is merged into another branch is not merged, and a person can ask for a new one', async () => {
    const incident = await deny();
    const pull = await onlyPull();
    await repo.branchOff('staging');
    await repo.retarget(pull, 'staging');
    await repo.merge(pull);
    expect(await later(incident)).toMatchObject({
      state: 'needs-human',
      reason: expect.stringContaining('was merged into staging, and not into main'),
      rejections: [],
      pullRequest: { state: 'refused' },
    });
    await later(incident, 180);
    expect([await states(), (await shop.only('rbac')).fixMergedAt]).toEqual([['merged'], undefined]);

    await shop.call('POST', `/v1/incidents/${incident.id}/pull-request`, {});
    expect(await later(incident)).toMatchObject({ state: 'observed', pullRequest: { state: 'open' } });
    expect(await resourcesIn((await repo.pulls())[1])).toEqual(['pods']);
  });
});

describe.each([
  ['GitHub', startGitHub],
  ['GitLab', startGitLab],
])('after a restore, on a stand-in for %s', (_, start) => {
  beforeEach(async () => {
    forge = await start();
    await begin();
    await deny();
  });

  test('one that was merged into another branch is found', async () => {
    const pull = await onlyPull();
    await repo.branchOff('staging');
    await repo.retarget(pull, 'staging');
    await repo.merge(pull);
    await restore();
    expect((await deny()).pullRequest.problem).toContain('was merged into staging');
  });

  test("a fork's pull request from a branch of the same name is not taken for fleetmend's", async () => {
    repo.bare.pulls.push({ ...(await onlyPull()), number: 2, state: 'closed', isFromFork: true });
    await restore();
    expect((await deny()).pullRequest).toMatchObject({ state: 'open', url: expect.stringMatching(/\/1$/) });
  });
});

// These are about fleetmend's own decisions, and a stand-in is much quicker than Gitea.
describe('on a stand-in for GitHub', () => {
  beforeEach(async () => {
    forge = await startGitHub();
    await begin();
  });

  test.each([
    ['fixes/lab/kustomization.yaml', { link: '../all/kustomization.yaml' }],
    ['fixes/lab', { link: 'all' }],
    ['fixes', { link: 'other' }],
  ])('the link %s is not replaced by a copy', async (path, link) => {
    const target = path === 'fixes' ? 'other/lab' : 'fixes/all';
    await begin({ [`${target}/kustomization.yaml`]: KUSTOMIZATION, [path]: link });
    const { pullRequest } = await deny();
    expect(pullRequest).toMatchObject({
      state: 'refused',
      problem: expect.stringContaining(`${path} is a symbolic link`),
    });
    expect(writes()).toEqual([]);
  });

  test('the incident and the pull request say when the folder is new', async () => {
    await policy('pull-request', { path: 'fixs/{cluster}' });
    await deny();
    const warning = 'The folder fixs/lab does not exist yet';
    expect((await deny('services')).pullRequest.problem).toContain(warning);
    expect((await onlyPull()).body).toContain(warning);
  });

  test('closing it is a rejection, which only a person who names the incident lifts', async () => {
    const incident = await deny();
    await repo.close(await onlyPull());
    expect(await later(incident)).toMatchObject({ state: 'rejected', pullRequest: { state: 'closed' } });
    await shop.register(plane, 'second');
    expect(await deny('pods', { cluster: 'second' })).toMatchObject({ state: 'rejected' });
    await later(incident, 24 * 60);
    expect((await shop.request('POST', `/v1/incidents/${incident.id}/pull-request`, {})).status).toBe(409);
    await onlyPull();

    const { code, stdout, stderr } = await shop.cli('incident', 'pull-request', incident.id);
    expect([code, stderr, stdout]).toEqual([
      0,
      expect.stringContaining('closed unmerged'),
      expect.stringMatching(/is open: http.*\/2/),
    ]);
    await repo.close((await repo.pulls())[1]);
    await later(incident);
    expect(await deny('services')).toMatchObject({
      state: 'needs-human',
      reason: expect.stringContaining('a person must ask'),
    });
    expect(await repo.pulls()).toHaveLength(2);
  });

  test('a rejection in fleetmend takes the fix out, and closes it when nothing is left', async () => {
    await shop.register(plane, 'second');
    const [first, second] = [await deny(), await deny('pods', { cluster: 'second' })];
    await shop.decide('reject', first);
    const pull = await onlyPull();
    expect((await addedIn(pull)).map(([path]) => path.split('/')[1])).toEqual(['second']);
    expect((await repo.files(pull.branch))['fixes/lab/kustomization.yaml']).toBe(KUSTOMIZATION);
    await shop.decide('reject', second);
    expect(await onlyPull()).toMatchObject({ state: 'closed', body: expect.stringContaining('fleetmend closed this') });
  });

  test('after a restore, neither one that fleetmend closed nor one that was merged is a rejection', async () => {
    await shop.decide('reject', await deny());
    await restore();
    const incident = await deny();
    expect(await states()).toEqual(['closed']);
    await resume();
    expect(await states()).toEqual(['closed', 'open']);

    await repo.merge((await repo.pulls())[1]);
    await restore();
    await deny();
    await resume();
    expect(await shop.show(incident)).toMatchObject({ rejections: [], pullRequest: { state: 'merged' } });
    expect(writes()).toEqual([]);
  });

  test('a refused token is one alert, holds up no repair, and is never shown', async () => {
    env.FLEETMEND_GIT_TOKEN = 'not-the-token';
    await policy('approve');
    await stage.account(namespace, 'other');
    const both = [await deny(), await deny('pods', { account: 'other' })];
    for (const { id } of both) await shop.call('POST', `/v1/incidents/${id}/pull-request`, {});
    await shop.settle();
    expect((await shop.decide('approve', both[0])).state).toBe('repaired');
    await later(both[0], 30);
    expect(await alerts()).toMatchObject([{ advice: expect.stringContaining('The token is wrong or has expired') }]);
    expect((await shop.show(both[1])).pullRequest).toMatchObject({
      state: 'pending',
      problem: expect.stringContaining('The token is wrong'),
    });
    expect(JSON.stringify([await shop.all(), shop.logged, shop.events])).not.toContain('not-the-token');

    env.FLEETMEND_GIT_TOKEN = forge.token;
    await later(both[0]);
    expect([(await repo.pulls()).length, await alerts()]).toEqual([2, []]);
  });

  test.each([
    ['is down', { status: 502 }, 'It answered 502'],
    ['limits its rate', { status: 429, headers: { 'retry-after': '120' } }, 'slow down'],
    ['redirects', { status: 301, headers: { location: '/elsewhere' } }, 'Redirects are not followed'],
  ])('a forge that %s is tried again, with one alert', async (_, answer, words) => {
    front.before = () => answer;
    const incident = await deny();
    await shop.settle(answer.status === 429 ? 100_000 : 0);
    expect(front.calls).toHaveLength(1);
    for (let round = 0; round < 6; round++) await later(incident, 5);
    expect(await alerts()).toMatchObject([{ advice: expect.stringContaining(words) }]);
    front.before = undefined;
    expect((await later(incident)).pullRequest.state).toBe('open');
    expect(await alerts()).toEqual([]);
  });

  test('a missing account is added, and a folder with no kustomization gets just the file', async () => {
    await policy('pull-request', { path: 'apps/{namespace}' });
    await shop.handle(`error looking up service account ${namespace}/worker: serviceaccount "worker" not found`, {
      namespace,
    });
    await shop.settle(MINUTE);
    const files = await repo.files((await onlyPull()).branch);
    expect(Object.entries(files).filter(([path]) => path.startsWith('apps/'))).toEqual([
      [expect.stringContaining(`apps/${namespace}/fleetmend-`), expect.stringContaining('kind: ServiceAccount')],
    ]);
  });

  test.each([
    [
      'a retyped Secret',
      async () => {
        await stage.secret(namespace, 'cert', await tlsData());
        return typeErrorIn(namespace, 'cert');
      },
      'an edit to existing manifests',
    ],
    [
      'a binding with the wrong subject',
      async () => {
        const metadata = { namespace, name: 'reader' };
        await plane.admin.create({ kind: 'Role', metadata, rules: [rule('', 'pods', 'get list watch')] });
        const subjects = [{ kind: 'ServiceAccount', namespace, name: 'app-sa' }];
        await plane.admin.create({
          kind: 'RoleBinding',
          metadata,
          roleRef: { kind: 'Role', name: 'reader' },
          subjects,
        });
        return denial(`${namespace}/app`, 'list', 'pods', { namespace });
      },
      'set "sources"',
    ],
    [
      'a copied Secret',
      async () => {
        await stage.secret('default', 'login', { password: base64('hunter2') });
        await policy(
          'pull-request',
          {},
          { secretSources: [{ match: { name: 'login' }, copy: { namespace: 'default' } }] },
        );
        return `secret ${namespace}/login not found`;
      },
      "a Secret's value",
    ],
    [
      'a right of the Never column',
      async () => denial(`${namespace}/app`, 'escalate', 'roles', { apiGroup: 'rbac.authorization.k8s.io', namespace }),
      'never',
    ],
  ])('for %s it says why, and the forge is not called', async (_, arrange, words) => {
    const { id } = await shop.handle(await arrange(), { namespace });
    const { code, stderr } = await shop.cli('incident', 'pull-request', id);
    expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
    expect([front.calls, (await shop.show({ id })).state]).toEqual([[], 'needs-human']);
  });

  test.each([
    ['namespace: elsewhere\nresources: []\n', 'would move Role'],
    ['resources: [unclosed\n', 'Check that it is valid YAML'],
  ])('nothing is opened into the kustomization %j', async (text, words) => {
    await repo.push({ 'fixes/lab/kustomization.yaml': text });
    expect(await deny()).toMatchObject({
      state: 'needs-human',
      reason: expect.stringContaining('To ask, run "fleetmend incident pull-request'),
      pullRequest: { state: 'refused', problem: expect.stringContaining(words) },
    });
    expect(await repo.pulls()).toEqual([]);
  });

  test("nothing is opened where kustomize would give the rights to another namespace's default account", async () => {
    await repo.push({ 'fixes/lab/kustomization.yaml': 'namespace: elsewhere\n' });
    const { pullRequest } = await shop.handle(denial(`${namespace}/default`, 'list', 'nodes'), { namespace });
    expect([pullRequest.problem, await repo.pulls()]).toEqual([expect.stringContaining('elsewhere/default'), []]);
  });

  test('an account that the folder has already is not added again', async () => {
    await repo.push({
      'fixes/lab/base.yaml': `${BASE}---\napiVersion: v1\nkind: ServiceAccount\nmetadata: { name: worker }\n`,
    });
    const incident = await shop.handle({ kind: 'serviceaccount-missing', namespace, name: 'worker' }, { namespace });
    expect((await later(incident)).pullRequest.problem).toContain('fixes/lab/base.yaml has ServiceAccount');
  });

  test('a rejected fix that a person has changed gets a warning, and keeps its description', async () => {
    const incident = await deny();
    const pull = await onlyPull();
    const [[path, text]] = await addedIn(pull);
    await repo.push({ [path]: `${text}# Checked.\n` }, pull.branch);
    expect((await shop.decide('reject', incident)).pullRequest.problem).toContain('still holds the fix');
    expect((await onlyPull()).body).toMatch(/^\*\*Do not merge.*What this grants/s);
  });

  test('its file follows a corrected path, and gains no rights while its rule says to ignore', async () => {
    const incident = await deny();
    await policy('pull-request', { path: 'right' });
    await later(incident);
    const pull = await onlyPull();
    expect((await addedIn(pull)).map(([path]) => path.split('/')[0])).toEqual(['right']);
    await policy('ignore', { path: 'right' });
    await deny('services');
    expect(await resourcesIn(pull)).toEqual(['pods']);
    await policy('pull-request', { path: 'right' });
    await later(incident);
    expect(await resourcesIn(pull)).toEqual(['pods', 'services']);
  });

  test('a merged fix that never arrives is for a person', async () => {
    const incident = await deny();
    await repo.merge(await onlyPull());
    expect((await later(incident)).state).toBe('observed');
    const { reason, pullRequest } = await later(incident, 180);
    for (const words of [reason, pullRequest.problem]) expect(words).toContain('but the fault is still there');
  });

  test('a closed pull request leaves its patch in place, and able to be undone', async () => {
    await policy('auto');
    const incident = await deny();
    expect((await shop.cli('incident', 'pull-request', incident.fingerprint)).code).toBe(0);
    await repo.close(await onlyPull());
    expect((await later(incident)).reason).toContain('Its patch stays in place');
    expect(await plane.admin.list('RoleBinding', namespace)).toHaveLength(1);
    expect((await shop.decide('undo', incident)).state).toBe('undone');
    expect(await plane.admin.list('RoleBinding', namespace)).toEqual([]);
  });

  test('the pause of one cluster holds its fix, and neither that of another nor a rejection', async () => {
    await shop.register(plane, 'second');
    await shop.call('POST', '/v1/pause', { cluster: 'second' });
    await deny('pods', { cluster: 'second' });
    const incident = await deny();
    const pull = await onlyPull();
    const folders = async () => (await addedIn(pull)).map(([path]) => path.split('/')[1]);
    expect(await folders()).toEqual(['lab']);
    await resume({ cluster: 'second' });
    expect(await folders()).toEqual(['lab', 'second']);
    await shop.call('POST', '/v1/pause', {});
    await shop.decide('reject', incident);
    expect(await folders()).toEqual(['second']);
  });

  test('a long pause costs few calls, and a conflict waits for its end', async () => {
    await stage.account(namespace, 'other');
    const incident = await deny();
    await deny('pods', { account: 'other' });
    await shop.call('POST', '/v1/pause', {});
    front.calls.length = 0;
    await repo.merge((await repo.pulls())[1]);
    await deny('services');
    for (const minutes of [11, 60]) await later(incident, minutes);
    const { length } = front.calls;
    for (let round = 0; round < 10; round++) await later(incident, 0.6);
    expect(front.calls).toHaveLength(length);
    for (let round = 0; round < 2; round++) await later(incident);
    expect(writes()).toEqual([]);
    await resume();
    for (let round = 0; round < 2; round++) await later(incident);
    expect(await states()).toEqual(['closed', 'merged', 'open']);
  });

  test('one that fleetmend closed and a person reopened is rejected by closing it again', async () => {
    const incident = await deny();
    await shop.decide('reject', incident);
    await repo.reopen(await onlyPull());
    expect((await shop.cli('incident', 'pull-request', incident.id)).stdout).toMatch(/is open: .*\/1$/m);
    await repo.close(await onlyPull());
    expect([(await later(incident)).state, await states()]).toEqual(['rejected', ['closed']]);
  });

  test("one that is over the hour's budget is opened once there is room", async () => {
    const { git } = await shop.call('GET', '/v1/policy');
    await spend(shop.ports, [{ id: `pull-requests/${keyOfDestination(git[0])}`, perHour: 20 }], 20);
    const incident = await deny();
    expect([(await later(incident, 55)).pullRequest.state, writes()]).toEqual(['pending', []]);
    expect((await later(incident)).pullRequest.state).toBe('open');
  });

  test('the claim of a worker of the last release runs out, and its work is then done', async () => {
    front.before = () => ({ status: 502 });
    const incident = await deny();
    front.before = undefined;
    const [row] = (await shop.ports.store.list('pull-requests', { limit: 1 })).items;
    const record = {
      id: row.id,
      changedAt: shop.ports.now(),
      failures: 0,
      claimedUntil: shop.ports.now() + 2 * MINUTE,
    };
    const due = { notify: record.claimedUntil };
    const stored = { collection: 'pull-requests', id: row.id, value: { format: 1, record }, due };
    await shop.ports.store.put(stored, row.version);
    expect((await later(incident, 1)).pullRequest.state).toBe('pending');
    expect((await later(incident, 2)).pullRequest.state).toBe('open');
  });
});

test('a GitHub App trades its key for a token, once', async () => {
  forge = await startGitHub({ appId: 41 });
  await begin();
  await deny();
  await deny('services');
  expect(await resourcesIn(await onlyPull())).toEqual(['pods', 'services']);
  const asked = front.calls.filter(({ url }) => url.endsWith('/access_tokens')).map(({ body }) => JSON.parse(body));
  expect(asked).toEqual([{ repositories: ['clusters-1'], permissions: { contents: 'write', pull_requests: 'write' } }]);
});

describe('on a real Gitea', () => {
  beforeEach(() => {
    forge = gitea;
    return begin();
  });

  test("text from a cluster stays text in Gitea's own rendering", async () => {
    const text = '``` @ops #1 <img src=x> [a](http://a.example)\n/close\n<!-- fleetmend:end -->';
    const fact = {
      kind: 'rbac-denied',
      serviceAccount: `${namespace}/app`,
      verb: 'get',
      apiGroup: '',
      resource: 'pods',
      namespace,
    };
    await plane.admin.patch('ServiceAccount', namespace, 'app', {
      metadata: {
        labels: { 'app.kubernetes.io/managed-by': 'Helm' },
        annotations: { 'meta.helm.sh/release-name': text },
      },
    });
    const finding = {
      fact,
      phrase: text.replace(/\n/g, ' '),
      series: 'a',
      total: 1,
      origin: { source: 'events', namespace },
    };
    await shop.call('POST', '/v1/findings', { version: 1, findings: [finding] }, shop.tokens.get('lab'));
    await shop.settle();
    const { body } = await onlyPull();
    expect(body).toContain('@ops #1 <img src=x>');
    expect(body.match(/<!-- fleetmend:end/g)).toHaveLength(1);
    const html = await repo.rendered(body);
    expect(html).toContain('&lt;img src=x&gt;');
    expect(html).not.toMatch(/<img|<a [^>]*(?:a\.example|mention|issues)/);
  });

  test('one that was closed and reopened is taken up again', async () => {
    const incident = await deny();
    await repo.close(await onlyPull());
    await later(incident);
    await repo.reopen(await onlyPull());
    expect((await shop.cli('incident', 'pull-request', incident.id)).stdout).toMatch(/is open: .*\/1$/m);
    await onlyPull();
  });

  test('one that is deleted counts as closed', async () => {
    const incident = await deny();
    await repo.remove(await onlyPull());
    expect([(await later(incident)).state, await alerts()]).toEqual(['rejected', []]);
  });

  test('one in a renamed repository is followed there, and the alert ends', async () => {
    const incident = await deny();
    const repository = await repo.rename();
    await later(incident);
    expect(await alerts()).toHaveLength(1);
    await policy('pull-request', { repository });
    expect([(await later(incident)).pullRequest.url, await alerts()]).toEqual([
      `${gitea.url}/${repository}/pulls/1`,
      [],
    ]);
  });
});

describe('edits', () => {
  const RBAC = 'base/rbac.yaml';
  const SOURCES = { path: 'clusters/{cluster}', sources: ['base/**', 'charts/*/templates/*'] };
  const run = (program, ...args) =>
    mustRun(tool(program), [...args, '--kubeconfig', plane.kubeconfig], { env: { HOME: repo.folder } });
  const applyOverlay = () => run('kubectl', 'apply', '-k', `${repo.folder}/clusters/lab`);
  const installChart = () => run('helm', 'upgrade', '--install', 'web', `${repo.folder}/charts/shop`, '-n', namespace);
  const changedLines = ({ diff }) => diff.match(/^[-+](?![-+]{2} )/gm).length;
  const rbacOf = (subject = `${namespace}/app`, rules = [rule('', 'configmaps', 'get')]) =>
    yamlOf(object('Role', `${namespace}/reader`, { rules }), binding(`${namespace}/reader`, 'reader', subject));

  /** Pushes a base with an overlay for each cluster, and applies that of the cluster lab. */
  async function pushBase(text, names = ['lab', 'second']) {
    const overlays = names.map((name) => [`clusters/${name}/kustomization.yaml`, 'resources:\n  - ../../base\n']);
    await repo.push({
      'base/kustomization.yaml': 'resources: [rbac.yaml]',
      [RBAC]: text,
      ...Object.fromEntries(overlays),
    });
    await applyOverlay();
  }
  async function ask({ id }) {
    await shop.call('POST', `/v1/incidents/${id}/pull-request`, {});
    return later({ id }, 0);
  }
  async function mergeAndPull() {
    await repo.merge((await repo.pulls()).at(-1));
    await repo.pull('main');
  }

  describe('on a real Gitea', () => {
    beforeEach(async () => {
      forge = gitea;
      await begin({});
      await policy('pull-request', SOURCES);
    });

    test("a chart's Role gets its rule and its Secret its type, and no patch is left once they are installed", async () => {
      await repo.push(await shopChart({ 'tls.yaml': secretTemplate('-tls', 'Opaque', await tlsData()) }));
      await installChart();
      await policy('auto', SOURCES);
      const { pullRequest, ...denied } = await ask(await deny('pods', { account: 'web-shop' }));
      expect(pullRequest).toMatchObject({ state: 'open', files: ['charts/shop/templates/rbac.yaml'] });
      expect([changedLines(pullRequest), await addedIn(await onlyPull())]).toEqual([3, []]);
      await mergeAndPull();
      await later(denied);
      expect((await later(denied, 120)).pullRequest.problem).toContain('its patch is still needed');

      await shop.report(
        { kind: 'secret-type-mismatch', namespace, name: 'web-shop-tls', wantedType: TLS },
        { namespace },
      );
      await shop.settle();
      const retyped = await ask((await shop.listed('repair=secret-type'))[0]);
      expect([retyped.state, changedLines(retyped.pullRequest)]).toEqual(['repaired', 2]);
      expect(JSON.stringify([retyped, await repo.pulls()])).not.toContain('LS0tLS1CRUdJTi');
      await mergeAndPull();
      await installChart();
      await later(retyped);
      const { state, pullRequest: merged } = await later(denied, 24 * 60);
      expect([state, merged.state, merged.problem]).toEqual(['resolved', 'merged', undefined]);
      expect((await shop.call('GET', '/v1/patches')).items).toEqual([]);
    });

    test("a base's wrong namespace and wrong key are each one pull request, which policy opens", async () => {
      const web = workload('Deployment', `${namespace}/web`, reading('db', 'pasword'));
      await stage.secret(namespace, 'db', { password: base64('hunter2') });
      await pushBase(`${rbacOf('old/app', [rule('', 'pods', 'get list watch')])}---\n${yamlOf(web)}`, ['lab']);
      const denied = await deny();
      await shop.report({ kind: 'secret-key-missing', namespace, name: 'db', key: 'pasword' }, { namespace });
      await shop.settle();
      const both = await shop.listed();
      expect(both.map(({ state, pullRequest }) => [state, changedLines(pullRequest)])).toEqual(
        Array(2).fill(['observed', 2]),
      );
      for (const pull of await repo.pulls()) {
        await repo.merge(pull);
        await shop.settle(MINUTE);
      }
      expect((await repo.files())[RBAC]).not.toMatch(/pasword|old/);
      await applyOverlay();
      expect(await later(denied)).toMatchObject({ state: 'resolved', pullRequest: { state: 'merged' } });
    });

    test("an edit gains later rights after a restore too, brings in none of the base's changes, and yields to a person", async () => {
      await pushBase(rbacOf());
      await deny();
      const pull = await onlyPull();
      await repo.push({ [RBAC]: `# Newer.\n${rbacOf()}` });
      await restore();
      await policy('pull-request', SOURCES);
      await deny();
      const incident = await deny('services');
      expect(writes()).toEqual([]);
      await resume();
      const { [RBAC]: text } = await repo.files(pull.branch);
      expect([/pods.*services/s.test(text), text.includes('Newer')]).toEqual([true, false]);

      await repo.push({ [RBAC]: `${text}# Checked.\n` }, pull.branch);
      expect((await deny('endpoints')).pullRequest.problem).toContain(`Someone has changed ${RBAC}`);
      await shop.decide('reject', await shop.show(incident));
      expect((await onlyPull()).body).toMatch(/^\*\*Do not merge/);
      expect((await repo.files(pull.branch))[RBAC]).toBe(`${text}# Checked.\n`);
    });
  });

  describe('on a stand-in for GitHub', () => {
    beforeEach(async () => {
      forge = await startGitHub();
      await begin({});
      await policy('pull-request', SOURCES);
    });

    test('one edit serves 200 clusters for a few reads, until one of them rejects it', async () => {
      const names = Array.from({ length: 198 }, (_, at) => `edge-${at}`);
      const cluster = { mode: 'observe', labels: {}, server: '', forwarderTokens: [], createdAt: 0, agentSince: 0 };
      for (const name of names) await clusters.create(shop.ports, name, { ...cluster, name });
      await shop.register(plane, 'second');
      await pushBase(rbacOf(), ['lab', 'second', ...names]);
      const [first, second] = [await deny(), await deny('pods', { cluster: 'second' })];
      const pull = await onlyPull();
      for (const words of ['2 clusters', `It edits ${RBAC}`, 'get this change (198)', 'edge-197', 'clusters/edge-0'])
        expect(pull.body).toContain(words);
      expect(front.calls.filter(({ url }) => url.includes('/contents/')).length).toBeLessThan(10);
      expect(await repo.log(pull.branch)).toHaveLength(3);

      await shop.decide('reject', second);
      expect((await repo.files(pull.branch))[RBAC]).toBe(rbacOf());
      expect((await addedIn(pull)).map(([path]) => path.split('/')[1])).toEqual(['lab']);
      expect((await onlyPull()).body).toContain('would also reach the cluster second');
      expect((await shop.show(first)).pullRequest.files).toBeUndefined();
    });

    test('it is replaced when the base adds a verb to the edited rule, although Git sees no conflict', async () => {
      const withVerbs = (verbs) => rbacOf(undefined, [rule('', 'configmaps', verbs)]).replaceAll('\n', '\r\n');
      await pushBase(withVerbs('get list watch'));
      const incident = await deny();
      expect(changedLines(incident.pullRequest)).toBe(1);
      await repo.push({ [RBAC]: withVerbs('get list watch delete') });
      await later(incident);
      expect(await states()).toEqual(['closed', 'open']);
      const [role] = parseAllDocuments((await repo.files((await repo.pulls())[1].branch))[RBAC]);
      expect(role.toJS().rules.at(-1)).toEqual(rule('', 'pods', 'get list watch'));
    });

    test('a key in a base is changed only once every cluster that uses it has the fault, and the first then joins', async () => {
      await shop.register(plane, 'second');
      await stage.secret(namespace, 'db', { password: base64('hunter2') });
      await pushBase(yamlOf(workload('Deployment', `${namespace}/web`, reading('db', 'pasword'))));
      async function reportIn(cluster) {
        await shop.report(
          { kind: 'secret-key-missing', namespace, name: 'db', key: 'pasword' },
          { namespace },
          cluster,
        );
        await shop.settle();
        return (await shop.listed(`cluster=${cluster}`))[0];
      }
      const first = await reportIn('lab');
      expect(first.pullRequest).toMatchObject({ state: 'pending', problem: expect.stringContaining('waits') });
      const { state, pullRequest } = await later(first);
      expect([state, await states()]).toEqual(['needs-human', []]);
      expect(pullRequest.problem).toContain('cluster second. That cluster has not reported this fault');
      const { url } = (await reportIn('second')).pullRequest;
      expect(await later(first, 1)).toMatchObject({
        state: 'observed',
        pullRequest: { state: 'open', url, files: [RBAC] },
      });
      expect((await onlyPull()).body).toContain('2 clusters');
    });

    test('a rule that says never in a cluster with no incident ends the edit, and so does a list that is cut short', async () => {
      await shop.register(plane, 'second');
      const account = yamlOf(object('ServiceAccount', `${namespace}/app`));
      await pushBase(`${rbacOf('old/app', [rule('', 'pods', 'get list watch')])}---\n${account}`);
      const incident = await deny();
      const rules = [{ match: { cluster: 'second' }, action: 'never' }, { action: 'pull-request' }];
      await policy('pull-request', SOURCES, { rules });
      expect((await later(incident)).pullRequest.problem).toMatch(/reach the cluster second.*never.*--write FOLDER/);
      repo.bare.mostEntries = 5;
      await repo.push({ 'more.txt': '' });
      await policy('pull-request', SOURCES);
      expect([(await ask(incident)).pullRequest.problem, await states()]).toEqual([
        expect.stringContaining('too large'),
        ['closed'],
      ]);
    });
  });
});
