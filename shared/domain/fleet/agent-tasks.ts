import { EventEmitter, once } from 'node:events';
import { collect } from '../../engine/kube';
import type { MessageOf, ResultOf, TaskFailure } from '../../engine/protocol/messages';
import type { Op, Question, QuestionOf, Reply, Task } from '../../engine/protocol/questions';
import { randomId } from '../../util/text';
import { DAY, MINUTE, SECOND } from '../../util/time';
import type { AgentPorts, CorePorts } from '../ports';
import { collection } from '../store/collection';
import { type Agent, agents, changeAgent } from './agents';
import type { Cluster } from './clusters';

/** Whoever still waits for an answer says so again within this time. */
export const ASK_AGAIN_AFTER = 2 * MINUTE;
const ANSWER_LIFETIME = 5 * MINUTE;
/** Where a poll cannot be held open. */
const POLL_EVERY = { active: 2 * SECOND, eager: 10 * SECOND, quiet: 55 * SECOND };
/** A wait ends early for a write by this process. Another's shows only in the store. */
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
  /** When it was asked, or the agent last spoke of it. */
  touchedAt: number;
  answer?: { result?: unknown; failure?: TaskFailure };
  /** Whatever the asker needs when the answer comes. */
  context?: unknown;
}

export const agentTasks = collection<AgentTask>('agent-tasks', {
  expiresAt: ({ touchedAt, answer }) => touchedAt + (answer ? ANSWER_LIFETIME : DAY),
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

/** Has the agent look for tasks, and do so often. */
export async function keepActive(ports: CorePorts, cluster: string): Promise<void> {
  const until = ports.now() + ASK_AGAIN_AFTER;
  await changeAgent(
    ports,
    cluster,
    ({ activeUntil = 0 }) => activeUntil < until + 20 * SECOND && { activeUntil: until + MINUTE },
  );
  changes.emit(`asked ${cluster}`);
}

/** It takes the place of any earlier question on the topic. */
export async function ask(
  ports: CorePorts,
  { name, uid }: Cluster,
  topic: string,
  question: Question,
  context?: unknown,
): Promise<AgentTask> {
  const task = { cluster: name, topic, nonce: randomId(), clusterUid: uid, question, context, touchedAt: ports.now() };
  await agentTasks.update(ports, taskKey(name, topic), () => task);
  await keepActive(ports, name);
  return task;
}

export async function dropTask(ports: CorePorts, cluster: string, topic: string): Promise<void> {
  await agentTasks.update(ports, taskKey(cluster, topic), () => undefined);
}

/** Nothing if no answer has come in time. With a `topic` the question then stands, and the next call takes its answer. */
export async function askAndWait<O extends Op>(
  ports: CorePorts,
  cluster: Cluster,
  question: QuestionOf<O> & { op: O },
  waitMs: number,
  topic?: string,
): Promise<ResultOf<O> | undefined> {
  const [its, deadline] = [topic ?? `once-${randomId()}`, Date.now() + waitMs];
  const key = taskKey(cluster.name, its);
  let task = topic ? await agentTasks.get(ports, key) : undefined;
  if (!task || task.touchedAt < ports.now() - ASK_AGAIN_AFTER) task = await ask(ports, cluster, its, question);
  while (task && !task.answer && Date.now() < deadline) {
    await untilChanged(`answered ${key}`, LOOK_EVERY.answer);
    task = await agentTasks.get(ports, key);
  }
  if (task?.answer || !topic) await dropTask(ports, cluster.name, its);
  if (task?.answer?.failure) throw new Error(task.answer.failure.message);
  return task?.answer?.result as ResultOf<O> | undefined;
}

async function openTasks(
  ports: CorePorts,
  agent: Agent,
  { busy, room, agent: hello }: MessageOf<'poll'>,
): Promise<Task[]> {
  const tasks: Task[] = [];
  if ((agent.activeUntil ?? 0) < ports.now()) return tasks;
  for await (const task of agentTasks.all(ports, taskKey(agent.cluster, ''))) {
    const { clusterUid = hello.clusterUid, question, answer } = task;
    if (answer || busy.includes(taskId(task)) || clusterUid !== hello.clusterUid) continue;
    if (tasks.length >= room || JSON.stringify(tasks).length > MAX_REPLY_BYTES) break;
    tasks.push({ id: taskId(task), clusterUid, question });
  }
  return tasks;
}

/** A task is offered until it is answered, so that nothing is lost with an agent, and any replica may take it. */
export async function answerPoll(ports: AgentPorts, polling: Agent, poll: MessageOf<'poll'>): Promise<Partial<Reply>> {
  const { longPoll } = ports;
  const deadline = Date.now() + (longPoll?.ms ?? 0);
  for (let agent: Agent | undefined = polling; agent; agent = await agents.get(ports, polling.cluster)) {
    const tasks = await openTasks(ports, agent, poll);
    if (!longPoll) {
      const { activeUntil = 0, eagerUntil = 0 } = agent;
      const pace = activeUntil > ports.now() ? 'active' : eagerUntil > ports.now() ? 'eager' : 'quiet';
      return { tasks, pollAfterMs: tasks.length > 0 ? 0 : POLL_EVERY[pace] };
    }
    if (tasks.length > 0 || poll.room === 0 || Date.now() >= deadline) return { tasks };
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
  await agentTasks.update(ports, key, (current) =>
    current?.nonce === task.nonce && !current.answer ? { ...current, answer, touchedAt: ports.now() } : current,
  );
  if (answer) changes.emit(`answered ${key}`);
}

/** Its token stops working at once. */
export async function forgetAgent(ports: CorePorts, cluster: string): Promise<void> {
  await agents.update(ports, cluster, () => undefined);
  for (const { topic } of await collect(agentTasks.all(ports, taskKey(cluster, ''))))
    await dropTask(ports, cluster, topic);
}
