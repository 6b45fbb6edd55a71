import type { SecretSource } from '../../engine/clues/secret-sources';
import type { ResultOf } from '../../engine/protocol/messages';
import type { Outline, QuestionOf, RunRef } from '../../engine/protocol/questions';
import { kindOf } from '../../engine/steps/plan';
import type { Run } from '../../engine/steps/run';
import { messageOf } from '../../util/errors';
import { HOUR, SECOND } from '../../util/time';
import type { ClusterPorts } from '../ports';
import { ask, askAndWait, dropTask } from './agent-tasks';
import { agents } from './agents';
import type { ClusterEngine, RunOwner } from './cluster-engine';
import type { Cluster } from './clusters';
import { reachAgent } from './reach';

const CHECK_WAIT = 20 * SECOND;
const SCAN_TOPIC = 'scan';
/** An agent that has not answered by then is probably being killed by the scan, each time that it takes it up. */
const SCAN_DEADLINE = HOUR;
const UNANSWERED = "The cluster's agent did not finish it within an hour. Check whether its pod runs out of memory.";

export function runRefOf(owner: RunOwner, run: Run, { agentSince = 0 }: Cluster): RunRef {
  const { repair, target, scope, variant } = owner;
  const { id, phase, done, stepStates, plan, mirrored = 0, startedAt } = run;
  const steps = plan.steps.map((step) => kindOf(step).outline?.of(step) ?? step);
  const isUntouched = phase === 'applying' && mirrored === 0 && startedAt >= agentSince;
  const outline = isUntouched ? undefined : ({ phase, done, stepStates, steps } as Outline);
  return { id, incident: owner.id, subject: { repair, target, scope, variant }, mirrored, outline };
}

export const reviewOf = (
  owner: RunOwner,
  runs: Run[],
  secretSources: SecretSource[],
  cluster: Cluster,
): QuestionOf<'review'> => ({
  op: 'review',
  runs: runs.map((run) => runRefOf(owner, run, cluster)),
  secretSources: owner.target.kind === 'Secret' ? secretSources : [],
});

/** Asks the cluster's agent. */
export const agentEngine = (ports: ClusterPorts, cluster: Cluster): ClusterEngine => ({
  connection: 'agent',
  probe: () => reachAgent(ports, cluster),
  async check(namespace) {
    try {
      await reachAgent(ports, cluster);
      return await askAndWait(ports, cluster, `check-${namespace ?? ''}`, { op: 'check', namespace }, CHECK_WAIT);
    } catch (error) {
      return [{ name: 'agent', status: 'failed', detail: messageOf(error) }];
    }
  },
  async listOwnObjects(waitMs) {
    await reachAgent(ports, cluster);
    if (!(await agents.get(ports, cluster.name))?.hello) throw new Error('Its agent has never connected.');
    return askAndWait(ports, cluster, 'list-own', { op: 'listOwn' }, waitMs);
  },
  async leaveEvents(question) {
    if (!(await agents.get(ports, cluster.name))?.hello?.leavesEvents) return { written: 0 };
    await ask(ports, cluster, { topic: `event-${question.incident}`, question, isRoutine: true });
    return undefined;
  },
  review: (owner, runs, secretSources, waitMs) =>
    askAndWait(ports, cluster, `review-${owner.id}`, reviewOf(owner, runs, secretSources, cluster), waitMs),
  async scan(question, isUnderWay, knownCredentials) {
    await reachAgent(ports, cluster);
    const asking = { topic: SCAN_TOPIC, question, knownCredentials, isRoutine: true };
    const { answer, touchedAt, nonce } = await ask(ports, cluster, asking, () => isUnderWay);
    if (!answer && touchedAt > ports.now() - SCAN_DEADLINE) return undefined;
    await dropTask(ports, cluster.name, SCAN_TOPIC, nonce);
    if (!answer || answer.failure) throw new Error(answer?.failure?.message ?? UNANSWERED);
    return answer.result as ResultOf<'scan'>;
  },
});
