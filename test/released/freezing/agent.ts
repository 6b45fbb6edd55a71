import { MINUTE } from '../../../shared/util/time';
import { denial } from '../../lab/stage';
import { recreatesSecret } from './scene';

/**
 * Keeps the first message of each kind that an agent sends, with the back end's reply.
 * `op` says which question a report or an answer is about, or which one a poll was given.
 */
export function recordExchanges(exchanges, agent) {
  const opOfTask = new Map();
  agent.afterReply = (message, reply) => {
    for (const { id, question } of reply.tasks ?? []) opOfTask.set(id, question.op);
    const ops = message.type === 'poll' ? reply.tasks.map(({ question }) => question.op) : [opOfTask.get(message.task)];
    const outcome = message.failure?.kind ?? message.result?.verdict ?? reply.proceed;
    for (const op of ops.length > 0 ? ops : [undefined]) {
      const kind = `${message.type} ${op} ${outcome}`;
      if (!exchanges.has(kind)) exchanges.set(kind, JSON.parse(JSON.stringify({ op, message, reply })));
    }
  };
}

/** Has agents answer the kinds of question that the other incidents do not lead to. */
export async function stageAgentWork({ shop, edge, throughAgent, decide }, exchanges) {
  await shop.call('GET', '/v1/clusters/edge/check');
  await decide('approve', await edge.denied('agent-granted'));
  await decide('undo', await decide('approve', await edge.denied('agent-undone')));
  await edge.report('agent-repaired', await edge.mistyped('agent-repaired'));
  await edge.stage.account(await edge.stage.namespace('agent-diagnosed'), 'app');
  await edge.report('agent-diagnosed', denial('agent-diagnosed/app', 'list', 'secrets'));

  // A retype is held up with its Secret deleted. In observe mode the agent is asked only to put that Secret back.
  edge.faults.set('agent-restored', (request) => recreatesSecret(request) && { status: 503 });
  await edge.report('agent-restored', await edge.mistyped('agent-restored'));
  await shop.call('PATCH', '/v1/clusters/edge', { mode: 'observe' });
  await shop.settle(MINUTE);
  edge.faults.delete('agent-restored');
  await shop.call('PATCH', '/v1/clusters/edge', { mode: 'enforce' });
  await shop.settle(MINUTE);

  recordExchanges(exchanges, (await throughAgent('removed-edge')).agent);
  await shop.call('DELETE', '/v1/clusters/removed-edge');
  shop.agents.delete('removed-edge');

  const offline = await throughAgent('offline');
  offline.agent.isRunning = false;
  await shop.settle(10 * MINUTE);
  await offline.denied('postponed');
}
