import { watchedStore } from '../../../cli/host/disk';
import { isWaiting } from '../../../shared/domain/incident/incident';
import { LEASE } from '../../../shared/engine/kube/fence';
import { pressOf } from '../../lab/slack';
import { rule } from '../../lab/stage';
import { askForPullRequest } from './pull-requests';
import { startRollout } from './rollouts';
import { creates, recreatesSecret } from './scene';

// Work that is under way at the moment of the snapshot. A later release has to finish it.

const unavailable = (resource) => (request) => creates(resource, request) && { status: 503 };

/** Resolves when a retype in this namespace has deleted its Secret. Its worker then waits, as if it had been killed. */
const untilCutOff = (cluster, namespace) =>
  new Promise((reached) =>
    cluster.faults.set(namespace, (request) => {
      if (!recreatesSecret(request)) return undefined;
      reached();
      return 'hang';
    }),
  );

async function reportRetype(cluster, namespace) {
  await cluster.send(namespace, await cluster.mistyped(namespace));
  return cluster.incidentIn(namespace);
}

async function cutOffRetype({ lab, wake }, namespace) {
  const [{ id }, cutOff] = [await reportRetype(lab, namespace), untilCutOff(lab, namespace)];
  void wake('incidents', id);
  await cutOff;
  return id;
}

/** Work that waits for a time to come, or for a pause to end. */
async function stageWaits(scene, { sessions }) {
  const { shop, lab, paused, decide, approveGroup } = scene;
  await startRollout(scene, 'rollout-soaking', sessions['approver-2']);
  const first = await decide(
    'approve',
    await paused.denied('two-of-two'),
    { without: ['watch pods'] },
    sessions['approver-1'],
  );
  await decide('approve', first, {}, sessions['approver-2']);
  await approveGroup([await paused.denied('rollout-paused')]);
  await lab.report(await lab.stage.namespace('open'), 'secret open/web-pair not found');
  await shop.quieten();
}

/** Someone pauses the fleet from Slack, and the pause is ended. Returns the press, which must not count twice. */
async function pressPause({ shop, slack, sendPress }) {
  const press = pressOf(
    slack.messages.find(({ text }) => text.includes(' granted/')),
    'pause',
    'U0ONCALL',
  );
  await sendPress(press);
  await shop.call('POST', '/v1/resume', {});
  await shop.settle();
  return press;
}

/** Slack, both sinks and the forge go down, so messages and a pull request queue up. */
async function stageOutages(scene) {
  const { lab, decide, slack, webhook, pagerDuty, forgeFront } = scene;
  slack.mode = 'down';
  webhook.answer = [503];
  pagerDuty.answer = [503];
  forgeFront.before = () => ({ status: 502 });
  lab.faults.set('undelivered', (request) => creates('rolebindings', request) && { status: 422 });
  await decide('approve', await lab.denied('undelivered'));
  await askForPullRequest(scene, await lab.incidentIn('fix-moved'));
  await lab.denied('pull-pending');
}

/** Runs that the API server keeps refusing. */
async function stageHeldUpRuns(scene) {
  const { shop, lab, decide, wake } = scene;
  for (const namespace of ['stalled', 'cancelling']) lab.faults.set(namespace, unavailable('rolebindings'));
  await decide('approve', await lab.denied('stalled'));
  for (let round = 0; round < 20 && !(await lab.incidentIn('stalled')).activeRun.alarm; round++)
    await shop.settle(15_000);
  await decide('approve', await lab.denied('cancelling'));
  lab.faults.set('unwritten', unavailable('roles'));
  await decide('approve', await lab.denied('unwritten'));

  // The first worker dies after its delete. A second takes over, and cannot create the Secret either.
  const id = await cutOffRetype(scene, 'taken-over');
  lab.faults.set('taken-over', unavailable('secrets'));
  shop.skip(LEASE + 1000);
  await wake('incidents', id);
}

/**
 * The end of a pause asks for a recheck of every waiting incident. Those in `edge` have not had it yet.
 * A second request, for new labels, has not reached any incident.
 */
async function stageRechecks({ shop, wake }) {
  for (const verb of ['pause', 'resume']) await shop.call('POST', `/v1/${verb}`, {});
  for (const { id } of (await shop.ports.store.list('rechecks', { limit: 10 })).items) await wake('rechecks', id);
  for (const incident of await shop.all())
    if (isWaiting(incident) && incident.cluster !== 'edge') await wake('incidents', incident.id);
  await shop.call('PATCH', '/v1/clusters/paused', { labels: { region: 'north' } });
}

/** Decisions that are stored, and that no worker has heard of. */
async function stageDecisions({ shop, lab, ask, approveGroup }) {
  await ask('approve', await lab.incidentIn('approved'));
  await ask('undo', await lab.incidentIn('undoing'));
  await ask('cancel', await lab.incidentIn('cancelling'));
  await approveGroup([await lab.incidentIn('grouped')]);
  await lab.stage.grant('retiring/app', 'retiring', [rule('', 'pods', 'get list watch')]);
  await shop.call('POST', `/v1/patches/${(await lab.incidentIn('retiring')).id}/retire`, {});
}

/** One question is not answered yet, one answer is not taken in yet, and the agent dies in the middle of a retype. */
async function stageAgentCutOff({ edge, wake }) {
  await wake('incidents', (await reportRetype(edge, 'agent-asked')).id);
  for (const namespace of ['agent-answered', 'agent-repairing']) {
    const { id } = await reportRetype(edge, namespace);
    await wake('incidents', id);
    await edge.agent.step({ only: id });
  }
  const [{ id }, cutOff] = [await edge.incidentIn('agent-repairing'), untilCutOff(edge, 'agent-repairing')];
  await wake('incidents', id);
  void edge.agent.step({ only: id });
  await cutOff;
}

/** After a write has failed, the readiness probe stores a record to find out whether the disk works again. */
async function stageDiskTrial({ shop: { ports }, dataDir }) {
  const disk = { ...ports.store, put: () => Promise.reject(new Error('The disk is full')) };
  const { store, problem } = watchedStore(disk, dataDir);
  await store.put({}).catch(() => {});
  disk.put = ports.store.put;
  await problem();
}

/** The requests that are left waiting time out within seconds, so take the snapshot as soon as this returns. */
export async function stageHalfDoneWork(scene, access) {
  const { lab, decide } = scene;
  for (const namespace of ['approved', 'grouped']) await lab.denied(namespace);
  for (const namespace of ['undoing', 'retiring']) await decide('approve', await lab.denied(namespace));
  const press = await pressPause(scene);
  await stageWaits(scene, access);
  await stageOutages(scene);
  await stageHeldUpRuns(scene);
  // From here on, only the records that are named get a worker.
  await stageRechecks(scene);
  await stageDecisions(scene);
  await stageDiskTrial(scene);
  await stageAgentCutOff(scene);
  await cutOffRetype(scene, 'repairing');
  return { press };
}
