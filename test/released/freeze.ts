import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DAY } from '../../shared/util/time';
import { cleanUp } from '../lab/processes';
import { buttonsOf } from '../lab/slack';
import { makeSignInLink, stageAccess } from './freezing/access';
import { recordExchanges, stageAgentWork } from './freezing/agent';
import { checkCoverage } from './freezing/coverage';
import { forwarderBatches } from './freezing/forwarder';
import { stageHalfDoneWork } from './freezing/half-done';
import { stageIncidents } from './freezing/incidents';
import { stageCertificates, stagePatches } from './freezing/patches';
import { stagePullRequests } from './freezing/pull-requests';
import { stageEndedRollouts } from './freezing/rollouts';
import { startScene } from './freezing/scene';
import { POLICY, settingsFiles } from './freezing/settings';
import { apiAnswers, clusterObjects, copyDatabase, dynamoItems } from './freezing/snapshot';
import { rowsIn } from './open';

// Writes what this checkout stores and sends into the folder that is named. README.md says when to run it.

const json = (value) => `${JSON.stringify(value, null, 1)}\n`;

/** Uses the back end for eight days of its own clock, and leaves it in the middle of its work. */
async function stage(scene) {
  const { shop, lab, edge } = scene;
  const exchanges = new Map();
  recordExchanges(exchanges, edge.agent);
  for (const { name } of [lab, edge]) await scene.heartbeat(name);
  await shop.settle(6000);
  await edge.report('backup-expired', await edge.mistyped('backup-expired'));
  await stageCertificates(scene);
  await shop.settle(8 * DAY);

  await shop.call('PUT', '/v1/policy', POLICY);
  const access = await stageAccess(scene);
  const batches = await forwarderBatches(lab);
  await stageIncidents(scene, access);
  await stagePatches(scene);
  const repository = await stagePullRequests(scene);
  await stageEndedRollouts(scene, access);
  await stageAgentWork(scene, exchanges);
  await scene.heartbeat('lab');
  await scene.heartbeat('edge', [{ name: 'secrets', state: 'blind', problem: '403' }]);
  const { clusterToken: rotatedToken } = await shop.call('POST', '/v1/clusters/lab/rotate', { overlapSeconds: 86_400 });
  const { press } = await stageHalfDoneWork(scene, access);
  const link = await makeSignInLink(scene, access);
  return { access: { ...access, link }, batches, press, repository, rotatedToken, exchanges: [...exchanges.values()] };
}

/** Returns the content of each file, by its name. */
async function freeze() {
  const scene = await startScene();
  const { shop, planes, edge, dataDir, slack, github } = scene;
  const { access, batches, press, repository, rotatedToken, exchanges } = await stage(scene);

  const [at, database] = [shop.ports.now(), copyDatabase(dataDir)];
  const [labObjects, edgeObjects] = await Promise.all([planes.lab, planes.edge].map(clusterObjects));
  const answers = await apiAnswers(database, scene.sealingKey, at);
  await checkCoverage({ ports: shop.ports, rows: rowsIn(database), answers, exchanges });

  const { server, ca, token } = planes.lab;
  const inDataFolder = (file) => [`data-folder/${file}`, readFileSync(join(dataDir, file))];
  return {
    ...(await settingsFiles()),
    ...Object.fromEntries(['sealing-key', 'admin-token', 'logins.json'].map(inDataFolder)),
    'data-folder/fleetmend.db.gz': gzipSync(readFileSync(database)),
    'dynamodb.json': json(await dynamoItems(database)),
    'cluster-objects.json': json(labObjects),
    'agent-cluster-objects.json': json(edgeObjects),
    'context.json': json({
      ...{ at, server, ca, token, forgeUrl: github.url },
      apiToken: access.tokens.api,
      forwarderToken: shop.tokens.get('lab'),
      rotatedForwarderToken: rotatedToken,
      agent: { token: edge.agent.token, namespace: edge.agent.namespace, limits: edge.agent.limits },
      ...{ access, press },
    }),
    'answers.json': json(answers),
    'events.json': json(shop.events),
    'batches.json': json(batches),
    'wake-ups.json': json([...scene.wakeUps.values()]),
    'agent-messages.json': json(exchanges),
    'forge.json': json({ pulls: await repository.pulls(), history: repository.bare.git(['fast-export', '--all']) }),
    'slack.json': json(
      slack.messages.map((message) => ({
        channel: message.channel,
        ts: message.ts,
        text: message.text,
        buttons: buttonsOf(message).map(({ action_id, value }) => ({ action_id, value })),
      })),
    ),
  };
}

const target = process.argv[2];
if (!target || existsSync(target))
  throw new Error('Name a folder that does not exist yet. A frozen one never changes.');
try {
  for (const [file, content] of Object.entries(await freeze())) {
    mkdirSync(dirname(join(target, file)), { recursive: true });
    writeFileSync(join(target, file), content);
  }
} finally {
  await cleanUp();
}
process.exit();
