import { type MessageOf, RESULTS } from '../../engine/protocol/messages';
import type { Question } from '../../engine/protocol/questions';
import { plain } from '../../util/text';
import { type AgentTask, openTask, RECHECK_TOPIC, touchTask } from '../fleet/agent-tasks';
import { wakeRunningScan } from '../fleet/scans';
import { applyEvent } from '../incident/apply-event';
import type { Incident } from '../incident/incident';
import { withMarks } from '../migrations/agent-answers';
import type { AgentPorts } from '../ports';
import type { PassContext } from './agent-executor';
import { takeRecheck } from './agent-recheck';
import { conditionsOf, mayWrite, whyNoUpkeep } from './conditions';
import { takeEventReport } from './diagnosis-events';

async function mayProceed(ports: AgentPorts, { question, context }: AgentTask, incident: Incident): Promise<boolean> {
  const run = 'run' in question ? incident.runs.find(({ id }) => id === question.run.id) : undefined;
  if (!run || run.stranded) return false;
  const conditions = await conditionsOf(ports, incident);
  if (question.op === 'retire' || question.op === 'renew') return !whyNoUpkeep(incident, conditions);
  if (question.op !== 'start') return conditions?.cluster.mode === 'enforce';
  const startedOn = run.done === 0 ? (context as PassContext).startedOn : undefined;
  return run.phase === 'applying' && mayWrite(incident, conditions, startedOn, ports.now());
}

function checked(question: Question, { result, failure, isMarked }: MessageOf<'answer'>): AgentTask['answer'] {
  if (failure) return { failure };
  const { data, error } = RESULTS[question.op].safeParse(result);
  if (!error) return { result: isMarked ? data : withMarks(question.op, data, question) };
  const [{ path = [], message = '' } = {}] = error.issues;
  const flaw = plain(`${path.join('.')}: ${message}`);
  const advice = 'If the agent is newer than the back end, upgrade the back end.';
  return { failure: { kind: 'error', message: `The agent's answer was refused (${flaw}). ${advice}` } };
}

/** Takes in what an agent says of a task, and returns whether it may go on with it. */
export async function takeReport(
  ports: AgentPorts,
  cluster: string,
  message: MessageOf<'progress' | 'answer'>,
): Promise<boolean> {
  const task = await openTask(ports, cluster, message.task);
  if (!task) return false;
  const { question, context, topic } = task;
  if (question.op === 'leaveEvents') return takeEventReport(ports, task, question, message);
  if (topic.startsWith(RECHECK_TOPIC)) {
    if (message.type === 'answer') await takeRecheck(ports, task, checked(question, message));
    return false;
  }
  const { entries } = message;
  const incident =
    'run' in question ? await applyEvent(ports, topic, { type: 'mirrored', run: question.run.id, entries }) : undefined;
  await touchTask(ports, task, message.type === 'answer' ? checked(question, message) : undefined);
  if (message.type === 'progress') return incident !== undefined && mayProceed(ports, task, incident);
  if (context) await applyEvent(ports, topic, { type: 'agentAnswered', task: message.task });
  if (question.op === 'scan') await wakeRunningScan(ports, cluster);
  return false;
}
