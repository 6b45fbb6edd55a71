import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { slackChat } from '../../shared/adapters/http/slack';
import { startControlPlane } from '../lab/control-plane';
import { cli } from '../lab/fleetmend';
import { base64 } from '../lab/kube-api';
import { binding, object, reading, workload } from '../lab/manifests';
import { cleanUp, eventually, runProgram, scratchFolder } from '../lab/processes';
import { BOT_TOKEN, SIGNING_SECRET, startSlack } from '../lab/slack';
import { denial, PULL, PULL_DATA, rule, stageOn, tlsData, typeErrorIn } from '../lab/stage';
import { tool } from '../lab/tools';
import { workshopOn } from '../lab/workshop';

// Everything that fleetmend prints for a fault is run against the cluster, as a person in a hurry would run it.

let plane, admin, stage, namespace, shop, slack;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage] = [plane.admin, stageOn(plane)];
});
beforeEach(async () => {
  namespace = await stage.namespace();
  await eventually(() => admin.get('ServiceAccount', namespace, 'default'));
  slack = await startSlack(() => shop.ports.now());
  const connect = async () => ({ chat: slackChat(BOT_TOKEN, slack.url), signingSecret: SIGNING_SECRET });
  const secretSources = [{ match: { name: 'pair' }, selfSigned: { dnsNames: ['web'] } }];
  shop = await workshopOn(plane, { slack: { channel: 'C0MAIN' }, secretSources }, { slack: connect });
});
afterAll(cleanUp);

const shell = (command, input, env) =>
  runProgram('sh', ['-c', command], {
    input,
    env: {
      PATH: `${dirname(tool('kubectl'))}:${process.env.PATH}`,
      HOME: plane.folder,
      KUBECONFIG: plane.kubeconfig,
      ...env,
    },
  });
const kubectlApply = (yaml) => shell(`kubectl apply -n ${namespace} -f -`, yaml);
async function applied(...objects) {
  const { code, stderr } = await kubectlApply(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  if (code !== 0) throw new Error(stderr);
}
const NOTED = { labels: { team: 'shop' }, annotations: { note: 'keep me' } };
const own = (kind, name, fields) => object(kind, `${namespace}/${name}`, fields, NOTED);

/** What people have put in the namespace. An object that is missing a field afterwards has lost it. */
async function contents() {
  const found = {};
  for (const kind of ['Secret', 'ServiceAccount', 'Role', 'RoleBinding']) {
    for (const { metadata, type, data, rules, imagePullSecrets } of await admin.list(kind, namespace)) {
      const { name, labels, annotations: { note } = {} } = metadata;
      const kept = JSON.parse(JSON.stringify({ labels, note, type, data, rules, imagePullSecrets }));
      found[`${kind} ${name}`] = kept;
    }
  }
  return found;
}

function stringsIn(value) {
  return typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(stringsIn);
}

const commandsIn = (answers) =>
  stringsIn(answers).flatMap((text) =>
    [...text.matchAll(/"(kubectl [^"]+)"|run it: (kubectl .+)$/g)].map(([, quoted, last]) => quoted ?? last),
  );

async function scanned() {
  const { stdout } = await cli([
    'scan',
    '--namespace',
    namespace,
    '--kubeconfig',
    plane.kubeconfig,
    '--format',
    'json',
  ]);
  return JSON.parse(stdout);
}

/** The YAML and the commands that the API, the command line, Slack, a scan and "explain" give for the fault. */
async function printed(incident, line) {
  await shop.quieten();
  const shown = await shop.show(incident);
  const explained = line && (await cli(['explain', '--json'], { input: line }));
  const answers = [shown, await scanned(), explained && JSON.parse(explained.stdout)];
  const inSlack = slack.messages.flatMap(({ blocks }) => blocks.filter(({ type }) => type === 'rich_text'));
  const yaml = [
    (await shop.cli('incident', 'fix', shown.id)).stdout,
    ...[...JSON.stringify(answers).matchAll(/"yaml":("(?:[^"\\]|\\.)*")/g)].map(([, text]) => JSON.parse(text)),
    ...inSlack.map(({ elements }) => elements[0].elements[0].text),
  ];
  return {
    yaml: [...new Set(yaml.map((each) => each.trim()).filter(Boolean))],
    commands: [...new Set(commandsIn(answers))],
  };
}

async function podWith(spec) {
  await admin.create(workload('Pod', `${namespace}/web`, spec));
  return { namespace, kind: 'Pod', name: 'web', serviceAccount: spec.serviceAccountName };
}

/** Each stages a fault, and returns its report, its origin, and any new Secret that its fix is meant to add. */
const FAULTS = {
  async 'a missing key'() {
    await applied(own('Secret', 'db', { data: { DB_PASSWORD: base64('one'), DB_USER: base64('two') } }));
    return [`couldn't find key db_password in Secret ${namespace}/db`, await podWith(reading('db', 'db_password'))];
  },
  async 'a missing Secret'() {
    return [`secret "db" not found`, await podWith(reading('db', 'password'))];
  },
  async 'a missing pull Secret'() {
    const origin = await podWith({ imagePullSecrets: [{ name: 'login' }] });
    return [{ kind: 'secret-missing', name: 'login', usage: 'pull' }, origin];
  },
  'a Secret with a source': async () => [`secret ${namespace}/pair not found`, { namespace }],
  async 'a mistyped Secret'() {
    await applied(own('Secret', 'cert', { data: { ...(await tlsData()), 'ca.crt': base64('root') } }));
    return [typeErrorIn(namespace, 'cert'), { namespace }];
  },
  async 'a Secret of a custom type that a client wants as Opaque'() {
    await applied(own('Secret', 'login', { type: PULL, data: PULL_DATA }));
    return [typeErrorIn(namespace, 'login', 'Opaque'), { namespace }];
  },
  async 'a pull with a fitting Secret'() {
    await applied(own('Secret', 'login', { type: PULL, data: PULL_DATA }), own('ServiceAccount', 'app'));
    const containers = [{ name: 'main', image: 'registry.example/web' }];
    return [
      { kind: 'pull-refused', registry: 'registry.example' },
      await podWith({ serviceAccountName: 'app', containers }),
    ];
  },
  async 'a pull with no Secret'() {
    const containers = [{ name: 'main', image: 'registry.example/web' }];
    return [
      { kind: 'pull-refused', registry: 'registry.example' },
      await podWith({ serviceAccountName: 'default', containers }),
    ];
  },
  async 'a binding with the wrong subject'() {
    const slip = binding(`${namespace}/reads`, 'reader', `${namespace}/workr`);
    await applied(
      own('ServiceAccount', 'worker'),
      own('Role', 'reader', { rules: [rule('', 'pods', 'get list watch')] }),
      {
        ...slip,
        metadata: { ...slip.metadata, ...NOTED },
      },
    );
    return [denial(`${namespace}/worker`, 'list', 'pods', { namespace }), { namespace }];
  },
  async 'an account with no token'() {
    await applied(own('ServiceAccount', 'app'), own('Secret', 'app-token', { data: { token: base64('for a forge') } }));
    return [`serviceaccount ${namespace}/app does not have a token`, { namespace }, ['Secret app-fleetmend-token']];
  },
};

test.each(Object.keys(FAULTS))('what is printed for %s loses nothing, and invents no Secret', async (name) => {
  const [report, origin, newSecrets = []] = await FAULTS[name]();
  const incident = await shop.handle(report, origin);
  async function runAll() {
    const before = await contents();
    const { yaml, commands } = await printed(incident, typeof report === 'string' && report);
    expect(yaml.length + commands.length).toBeGreaterThan(0);
    for (const each of yaml) await kubectlApply(each);
    for (const each of commands) await shell(each);
    const after = await contents();
    const added = Object.keys(after).filter((each) => each.startsWith('Secret') && !before[each]);
    const isOthers = ([, { labels }]) => labels?.['app.kubernetes.io/managed-by'] !== 'fleetmend';
    expect(after).toMatchObject(Object.fromEntries(Object.entries(before).filter(isOthers)));
    for (const [each, { data }] of Object.entries(before)) expect([each, after[each].data]).toEqual([each, data]);
    return added;
  }
  if (incident.plan && name !== 'an account with no token') {
    expect(await runAll()).toEqual([]);
    await shop.decide('approve', await shop.only());
  }
  expect(await runAll()).toEqual(newSecrets);
});

test('the command that creates a pull Secret works once its variables are set', async () => {
  const [report, origin] = await FAULTS['a missing pull Secret']();
  const { commands } = await printed(await shop.handle(report, origin));
  const env = { REGISTRY: 'registry.example', REGISTRY_USER: 'robot', REGISTRY_PASSWORD: 'two words' };
  expect(await shell(commands[0], undefined, env)).toMatchObject({ code: 0 });
  const { data } = await admin.get('Secret', namespace, 'login');
  expect(JSON.parse(atob(data['.dockerconfigjson'])).auths['registry.example'].password).toBe('two words');
});

test('the fix of an account does not overwrite one that someone has made since', async () => {
  const incident = await shop.handle(`serviceaccount ${namespace}/app not found`, { namespace });
  await applied(own('ServiceAccount', 'app'));
  await shop.settle(60_000);
  await kubectlApply((await shop.cli('incident', 'fix', incident.id)).stdout);
  expect((await admin.get('ServiceAccount', namespace, 'app')).metadata).toMatchObject(NOTED);
});

test('a name that holds shell code is never put in a command', async () => {
  const trace = join(scratchFolder(), 'trace');
  await admin.create(workload('Deployment', `${namespace}/web`, { imagePullSecrets: [{ name: `x;touch ${trace};` }] }));
  const { problems } = await scanned();
  const commands = commandsIn(problems);
  for (const command of commands) await shell(command);
  expect([commands.length, existsSync(trace)]).toEqual([1, false]);
});

test('what "explain" gives for an old line does not overwrite an account that exists by now', async () => {
  await applied(own('ServiceAccount', 'app'));
  const { findings } = JSON.parse(
    (await cli(['explain', '--json'], { input: `serviceaccount ${namespace}/app not found` })).stdout,
  );
  for (const { fix } of findings) await kubectlApply(fix?.yaml ?? '');
  for (const command of commandsIn(findings)) expect((await shell(command)).stderr).toContain('already exists');
  expect((await admin.get('ServiceAccount', namespace, 'app')).metadata).toMatchObject(NOTED);
});

test('the fix of a binding does not remove a subject that it has gained since', async () => {
  const slip = binding(`${namespace}/reads`, 'reader', `${namespace}/workr`);
  await applied(
    own('ServiceAccount', 'worker'),
    own('Role', 'reader', { rules: [rule('', 'pods', 'get list watch')] }),
    slip,
  );
  const asked = await shop.handle(denial(`${namespace}/worker`, 'list', 'pods', { namespace }), { namespace });
  const { id } = await shop.decide('approve', asked);
  await applied({ ...slip, subjects: [...slip.subjects, { kind: 'ServiceAccount', namespace, name: 'other' }] });
  expect((await kubectlApply((await shop.cli('incident', 'fix', id)).stdout)).code).toBe(0);
  expect((await admin.get('RoleBinding', namespace, 'reads')).subjects).toHaveLength(2);
});

test('Slack shows no part of a fix that is too long to show whole', async () => {
  await stage.account(namespace, 'app');
  for (let kind = 0; kind < 30; kind++)
    await shop.report(denial(`${namespace}/app`, 'list', `widgets${kind}`, { namespace }), { namespace });
  await shop.quieten();
  const shown = JSON.stringify(slack.messages[0].blocks.filter(({ type }) => type === 'rich_text'));
  expect([shown.includes('kind: Role'), shown]).toEqual([false, expect.stringContaining('fleetmend incident fix')]);
});
