import { EventEmitter, once } from 'node:events';
import { collect } from '../../engine/kube';
import type { MessageOf, ResultOf, TaskFailure } from '../../engine/protocol/messages';
import type { Op, Question, QuestionOf, Reply, Task } from '../../engine/protocol/questions';
import { canonical, randomId } from '../../util/text';
import { DAY, MINUTE, SECOND } from '../../util/time';
import { withMarkedAnswers } from '../migrations/agent-answers';
import type { AgentPorts, CorePorts } from '../ports';
import { collection } from '../store/collection';
import { type Agent, agents } from './agents';
import type { Cluster } from './clusters';

/** Whoever still waits for an answer says so again within this time. */
export const ASK_AGAIN_AFTER = 2 * MINUTE;
const ANSWER_LIFETIME = 5 * MINUTE;
/** Polls look for routine tasks for this long. An agent that is away for longer counts as absent, and is asked afresh. */
const ROUTINE_OFFERED_FOR = 10 * MINUTE;
/** How many of an agent's places routine tasks must leave free, so that they never hold up a repair. */
const KEPT_FOR_URGENT = 2;
/** A cluster's rechecks come by the hundred. Their topics sort last, so that a poll need not read them all. */
export const RECHECK_TOPIC = '~recheck-';
const TASKS_READ_AT_ONCE = 12;
/** Where a poll cannot be held open. */
const POLL_EVERY = { active: 2 * SECOND, eager: 10 * SECOND, quiet: 55 * SECOND };
/** A wait ends early for a write by this process. A write by another process shows only in the store. */
const LOOK_EVERY = { poll: 2 * SECOND, answer: SECOND / 4 };
const MAX_REPLY_BYTES = 1024 * 1024;

/** The last question on one topic, such as an incident, to one cluster's agent. */
export interface AgentTask {
  cluster: string;
  topic: string;
  /** Tells this question from earlier ones on the topic. */
  nonce: string;
  clusterUid?: string;
  question: Question;
  knownCredentials?: Task['knownCredentials'];
  /** When it was asked, or the agent last spoke of it. */
  touchedAt: number;
  answer?: { result?: unknown; failure?: TaskFailure };
  /** Whatever the asker needs when the answer comes. */
  context?: unknown;
  /** Nobody is waiting for it, so the agent does not poll faster for it, and other tasks go first. */
  isRoutine?: boolean;
}

type Asking = Pick<AgentTask, 'topic' | 'question' | 'knownCredentials' | 'context' | 'isRoutine'>;

export const agentTasks = collection<AgentTask>('agent-tasks', {
  migrations: [withMarkedAnswers],
  // A scan's answer is taken by the routine worker, which may be hours behind.
  expiresAt: ({ touchedAt, answer, question }) =>
    touchedAt + (answer && question.op !== 'scan' ? ANSWER_LIFETIME : DAY),
});

const changes = new EventEmitter().setMaxListeners(0);

async function untilChanged(event: string, ms: number): Promise<void> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), ms);
  await once(changes, event, { signal: timeout.signal }).catch(() => {});
  clearTimeout(timer);
}

export const taskKey = (cluster: string, topic: string): string => `${cluster}/${topic}`;
export const taskId = ({ topic, nonce }: AgentTask): string => `${topic}:${nonce}`;

/** Has the agent's polls look for a task. Unless the task is routine, the agent also polls more often. */
export async function keepOffering(
  ports: CorePorts,
  { cluster, isRoutine }: Pick<AgentTask, 'cluster' | 'isRoutine'>,
): Promise<void> {
  const field = isRoutine ? 'routineUntil' : 'activeUntil';
  const until = ports.now() + (isRoutine ? ROUTINE_OFFERED_FOR : ASK_AGAIN_AFTER);
  const endsTooSoon = (agent: Agent): boolean => (agent[field] ?? 0) < until + 20 * SECOND;
  await agents.amend(ports, cluster, (agent) => endsTooSoon(agent) && { [field]: until + MINUTE });
  changes.emit(`asked ${cluster}`);
}

/** The question takes the place of the last one on its topic, unless `stands` says to keep that. */
export async function ask(
  ports: CorePorts,
  { name, uid }: Cluster,
  asking: Asking,
  stands: (earlier: AgentTask) => boolean = () => false,
): Promise<AgentTask> {
  const fresh: AgentTask = { ...asking, cluster: name, nonce: randomId(), clusterUid: uid, touchedAt: ports.now() };
  const task = await agentTasks.update(ports, taskKey(name, asking.topic), (earlier) =>
    earlier && (earlier.clusterUid ?? uid) === uid && stands(earlier) ? earlier : fresh,
  );
  if (!task.answer) await keepOffering(ports, task);
  return task;
}

/** With a nonce, it leaves a later question on the topic alone. */
export async function dropTask(ports: CorePorts, cluster: string, topic: string, nonce?: string): Promise<void> {
  await agentTasks.update(ports, taskKey(cluster, topic), (task) =>
    nonce && task?.nonce !== nonce ? task : undefined,
  );
}

/** Nothing if no answer has come in time. The question then stands, however long it takes, and a later call takes its answer. */
export async function askAndWait<O extends Op>(
  ports: CorePorts,
  cluster: Cluster,
  topic: string,
  question: QuestionOf<O> & { op: O },
  waitMs: number,
): Promise<ResultOf<O> | undefined> {
  const [key, deadline] = [taskKey(cluster.name, topic), Date.now() + waitMs];
  const stands = (earlier: AgentTask): boolean =>
    canonical(earlier.question) === canonical(question) &&
    (!earlier.answer || earlier.touchedAt >= ports.now() - ASK_AGAIN_AFTER);
  let task: AgentTask | undefined = await ask(ports, cluster, { topic, question }, stands);
  while (task && !task.answer && Date.now() < deadline) {
    await untilChanged(`answered ${key}`, LOOK_EVERY.answer);
    task = await agentTasks.get(ports, key);
  }
  if (!task?.answer) return undefined;
  await dropTask(ports, cluster.name, topic, task.nonce);
  if (task.answer.failure) throw new Error(task.answer.failure.message);
  return task.answer.result as ResultOf<O>;
}

interface Offer {
  tasks: AgentTask[];
  /** Whether a routine task was left for a later poll. */
  isRoutineLeft: boolean;
}

async function offerFor(
  ports: CorePorts,
  agent: Agent,
  { busy, room, agent: hello }: MessageOf<'poll'>,
): Promise<Offer> {
  const [urgent, routine]: [AgentTask[], AgentTask[]] = [[], []];
  const { cluster, activeUntil = 0, routineUntil = 0 } = agent;
  if (room === 0 || Math.max(activeUntil, routineUntil) < ports.now()) return { tasks: [], isRoutineLeft: false };
  const routinePlaces = (): number => Math.max(0, room - KEPT_FOR_URGENT - urgent.length);
  for await (const task of agentTasks.all(ports, taskKey(cluster, ''), TASKS_READ_AT_ONCE)) {
    const { clusterUid = hello.clusterUid, answer, isRoutine, topic } = task;
    if (answer || busy.includes(taskId(task)) || clusterUid !== hello.clusterUid) continue;
    (isRoutine ? routine : urgent).push(task);
    if (urgent.length >= room || (topic.startsWith(RECHECK_TOPIC) && routine.length > routinePlaces())) break;
  }
  const tasks: AgentTask[] = [];
  for (const task of [...urgent, ...routine.slice(0, routinePlaces())])
    if (JSON.stringify(tasks).length <= MAX_REPLY_BYTES) tasks.push(task);
  return { tasks, isRoutineLeft: routine.some((task) => !tasks.includes(task)) };
}

/** When to poll next, where polls are not held open. Routine tasks go out several at a time, with a pause between. */
function pollAfter({ activeUntil = 0, eagerUntil = 0 }: Agent, { tasks, isRoutineLeft }: Offer, now: number): number {
  if (tasks.some(({ isRoutine }) => !isRoutine)) return 0;
  if (activeUntil > now || tasks.length > 0 || isRoutineLeft) return POLL_EVERY.active;
  return eagerUntil > now ? POLL_EVERY.eager : POLL_EVERY.quiet;
}

/** A task is offered until it is answered, so that nothing is lost with an agent, and any replica may take it. */
export async function answerPoll(ports: AgentPorts, polling: Agent, poll: MessageOf<'poll'>): Promise<Partial<Reply>> {
  const { longPoll } = ports;
  const deadline = Date.now() + (longPoll?.ms ?? 0);
  for (let agent: Agent | undefined = polling; agent; agent = await agents.get(ports, polling.cluster)) {
    const offer = await offerFor(ports, agent, poll);
    const tasks = offer.tasks.map((task): Task => {
      const { clusterUid = poll.agent.clusterUid, question, knownCredentials } = task;
      return { id: taskId(task), clusterUid, question, knownCredentials };
    });
    if (offer.isRoutineLeft) await keepOffering(ports, { cluster: agent.cluster, isRoutine: true });
    if (!longPoll) return { tasks, pollAfterMs: pollAfter(agent, offer, ports.now()) };
    if (tasks.length > 0 || poll.room === 0 || Date.now() >= deadline) return { tasks };
    // A poll that is held open cannot tell that the agent has room again.
    if (offer.isRoutineLeft) return { pollAfterMs: LOOK_EVERY.answer };
    await untilChanged(`asked ${agent.cluster}`, LOOK_EVERY.poll);
    if (longPoll.isEnding()) break;
  }
  return { pollAfterMs: SECOND };
}

/** Nothing if it has been answered, or replaced by another question. */
export async function openTask(ports: CorePorts, cluster: string, id: string): Promise<AgentTask | undefined> {
  const task = await agentTasks.get(ports, taskKey(cluster, id.split(':')[0] ?? ''));
  return task && taskId(task) === id && !task.answer ? task : undefined;
}

/** Notes that the agent has spoken of a task, and keeps its answer if it gave one. */
export async function touchTask(ports: CorePorts, task: AgentTask, answer: AgentTask['answer']): Promise<void> {
  const key = taskKey(task.cluster, task.topic);
  const isOpen = (current: AgentTask): boolean => current.nonce === task.nonce && !current.answer;
  await agentTasks.amend(ports, key, (current) => isOpen(current) && { answer, touchedAt: ports.now() });
  if (answer) changes.emit(`answered ${key}`);
}

/** Its token stops working at once. */
export async function forgetAgent(ports: CorePorts, cluster: string): Promise<void> {
  await agents.update(ports, cluster, () => undefined);
  for (const { topic } of await collect(agentTasks.all(ports, taskKey(cluster, ''))))
    await dropTask(ports, cluster, topic);
}
