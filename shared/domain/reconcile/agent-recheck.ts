import type { Inspected, InspectRequest } from '../../engine/inspect/inspect';
import { canonical } from '../../util/text';
import { type AgentTask, ask, dropTask, RECHECK_TOPIC } from '../fleet/agent-tasks';
import { reachAgent } from '../fleet/reach';
import type { Incident } from '../incident/incident';
import { nextRecheck, scheduled } from '../incident/parts/schedule';
import { incidents } from '../incident/stored';
import { transition } from '../incident/transitions/transition';
import type { AgentPorts, ClusterPorts } from '../ports';
import { digestOfRequest, withRisks } from './agent-executor';
import { expectApprovalOfNewPlan } from './approval-pace';
import { type Conditions, conditionsOf } from './conditions';
import { requestOf } from './inspect-and-rule';
import { ifUnchanged, isUndisturbed } from './unchanged';

// A recheck through an agent is one routine question. The incident's next recheck is set when the question is asked, so an
// answer that brings nothing new needs no worker, and no second write of the incident.

/** What the question was about. Its answer is of use only while this stays the same. */
interface RecheckContext {
  request: string;
  inspectedAt: number;
}

const contextOf = ({ schedule: { inspectedAt } }: Incident, request: InspectRequest): RecheckContext => ({
  request: digestOfRequest(request),
  inspectedAt,
});

const isAbout = (task: AgentTask, context: RecheckContext): boolean => canonical(task.context) === canonical(context);

/** Asks the agent to inspect an incident, unless it is doing so already, and gives the incident with its next recheck set. */
export async function askForRecheck(
  ports: ClusterPorts,
  incident: Incident,
  conditions: Conditions,
): Promise<Incident> {
  await reachAgent(ports, conditions.cluster);
  const now = ports.now();
  const request = requestOf({ ...conditions, incident, now });
  const [topic, context] = [RECHECK_TOPIC + incident.id, contextOf(incident, request)];
  const asking = { topic, question: { op: 'inspect', request }, context, isRoutine: true } as const;
  await ask(ports, conditions.cluster, asking, (earlier) => isAbout(earlier, context));
  const next = scheduled(incident, { recheckAt: nextRecheck(incident, now) });
  await expectApprovalOfNewPlan(ports, next);
  return next;
}

/** The incident as the answer leaves it, which is the same object if there is nothing to store. Nothing if it needs a whole pass. */
async function afterAnswer(
  ports: AgentPorts,
  incident: Incident,
  task: AgentTask,
  found: Inspected,
): Promise<Incident | undefined> {
  const conditions = await conditionsOf(ports, incident);
  if (!conditions || conditions.cluster.uid !== task.clusterUid) return undefined;
  const now = ports.now();
  if (!isAbout(task, contextOf(incident, requestOf({ ...conditions, incident, now })))) return undefined;
  const next = await ifUnchanged(ports, incident, conditions, task.touchedAt, async () => withRisks(found, incident));
  if (!next) return undefined;
  const { recheckAt, inspectedAt } = incident.schedule;
  // A window of policy, or an approval that lapses, can call for a look before the usual one.
  const isDueAsUsual = (next.schedule.recheckAt ?? 0) >= nextRecheck(incident, now);
  return isDueAsUsual && canonical(scheduled(next, { recheckAt, inspectedAt })) === canonical(incident)
    ? incident
    : next;
}

/** Takes in the answer to a recheck. A change, or a failure, is left to a whole pass, which asks afresh. */
export async function takeRecheck(ports: AgentPorts, task: AgentTask, answer: AgentTask['answer']): Promise<void> {
  const id = task.topic.slice(RECHECK_TOPIC.length);
  const loaded = await incidents.load(ports, id);
  const { record: incident } = loaded;
  const isAwaited =
    incident?.schedule.recheckAt !== undefined &&
    isUndisturbed(incident) &&
    incident.schedule.inspectedAt === (task.context as RecheckContext).inspectedAt;
  if (isAwaited) {
    const next = answer?.result ? await afterAnswer(ports, incident, task, answer.result as Inspected) : undefined;
    const change = (current: Incident | undefined): Incident | undefined =>
      next && current === incident ? next : current && transition(current, { type: 'recheckRequested' }, ports.now());
    await incidents.update(ports, id, change, loaded);
  }
  await dropTask(ports, task.cluster, task.topic, task.nonce);
}
