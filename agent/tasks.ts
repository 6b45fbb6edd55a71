import manifest from '../package.json' with { type: 'json' };
import { Interrupted, LeaseLost, SecretAbsent } from '../shared/engine/errors';
import { checkRights } from '../shared/engine/inspect/check-rights';
import { lookAtWorkloads } from '../shared/engine/inspect/recovery';
import { type Kube, KubeError, readClusterUid } from '../shared/engine/kube';
import { sharedReads } from '../shared/engine/kube/shared-reads';
import { review } from '../shared/engine/patches/review';
import { survey } from '../shared/engine/patches/survey';
import type { Message, ResultOf, TaskFailure } from '../shared/engine/protocol/messages';
import { type Op, type Question, questionSchema, type Reply, type Task } from '../shared/engine/protocol/questions';
import { REPAIRS } from '../shared/engine/repairs/registry';
import { listOwnObjects } from '../shared/engine/steps/leftovers';
import { leaveEvents } from '../shared/engine/steps/workload-events';
import { messageOf } from '../shared/util/errors';
import { runInOutline } from './earlier-runs';
import { inspectWithin, sourcesAmong, UPGRADE } from './inspection';
import { describeLimits, whyNotAllowed, writesAnything } from './limits';
import { type Site, type Uplink, workOnRun } from './runs';

/** The back end takes 256 KiB. */
const MAX_RESULT_BYTES = 200 * 1024;
const MAX_LISTED = 1000;

export type Send = (message: Message, signal?: AbortSignal) => Promise<Reply>;

async function check(site: Site, namespace: string | undefined): Promise<ResultOf<'check'>> {
  const { kube, limits, journals } = site;
  const journalProblem = await journals.whyUnwritable();
  return [
    { name: 'agent', status: 'ok', detail: `version ${manifest.version}; its API server runs ${await kube.version()}` },
    {
      name: "agent's limits",
      status: limits.mode === 'enforce' ? 'ok' : 'off',
      detail: describeLimits(limits) + (limits.mode === 'enforce' ? '' : '; see the chart value agent.mode'),
    },
    { name: "agent's journal", status: journalProblem ? 'failed' : 'ok', detail: journalProblem ?? 'can be written' },
    // Two repairs may need the same right, so RBAC alone does not show that one is off.
    ...(await checkRights(kube, namespace)).map((result) => {
      const repair = REPAIRS.find(({ needs }) => needs.some(({ name }) => name === result.name));
      const isLimited = result.status === 'ok' && repair && !limits.repairs.includes(repair.name);
      return isLimited
        ? { ...result, status: 'off' as const, detail: "not among the repairs of the agent's limits" }
        : result;
    }),
  ];
}

async function resultOf(
  site: Site,
  task: Task,
  question: Question,
  reads: Kube,
  uplink: Uplink,
): Promise<ResultOf<Op>> {
  switch (question.op) {
    case 'inspect':
      return inspectWithin(site.limits, question.request, reads, site.now());
    case 'review': {
      const runs = question.runs.map(
        async ({ id, outline }) =>
          (await site.journals.read(id))?.journal.run ?? (outline ? runInOutline(id, outline) : []),
      );
      const { target } = question.runs[0]?.subject ?? {};
      const secretSources = [...sourcesAmong(question.secretSources), ...site.limits.secretSources];
      return target
        ? review(target, (await Promise.all(runs)).flat(), { kube: site.kube, lists: reads, secretSources })
        : { standings: {} };
    }
    case 'workloads':
      return lookAtWorkloads(site.kube, question.workloads, site.now());
    case 'leaveEvents': {
      const isInvited = writesAnything(site.limits) && !whyNotAllowed(site.limits, [], [question.namespace]);
      return isInvited && (await uplink.mayProceed()) ? leaveEvents(site.kube, question, site.now) : { written: 0 };
    }
    case 'check':
      return check(site, question.namespace);
    case 'scan':
      return survey(site.kube, question, site.now(), task.knownCredentials);
    case 'listOwn': {
      const { left, problems } = await listOwnObjects(site.kube);
      const more = left.length > MAX_LISTED ? [`There are ${left.length - MAX_LISTED} more.`] : [];
      return { left: left.slice(0, MAX_LISTED), problems: [...problems, ...more] };
    }
    default:
      return workOnRun(site, question, uplink);
  }
}

function failureOf(error: unknown, now: number): TaskFailure {
  const message = messageOf(error).slice(0, 2000);
  if (error instanceof Interrupted)
    return { kind: 'interrupted', message, waitMs: Math.max(0, (error.until ?? now) - now) };
  const waitMs = error instanceof KubeError ? error.retryAfterMs : undefined;
  return { kind: error instanceof SecretAbsent ? 'secret-absent' : 'error', message, waitMs };
}

export type TaskOutcome = 'done' | TaskFailure['kind'];

/**
 * Does a task, and sends the answer. It returns nothing if another replica holds the task's run, and throws if the back end
 * is away. Either way the task is offered again. Tasks that came together share their reads, from `receivedAt`.
 */
export async function doTask(site: Site, send: Send, task: Task, receivedAt: number): Promise<TaskOutcome | undefined> {
  const uplink: Uplink = {
    entries: [],
    // With no answer the run waits. That is no failure of its own, for which it should be turned back.
    mayProceed: () =>
      send({ type: 'progress', task: task.id, entries: uplink.entries }).then(
        ({ proceed }) => proceed,
        () => false,
      ),
  };
  let answer: { result: unknown } | { failure: TaskFailure };
  try {
    const question = questionSchema.safeParse(task.question).data;
    if (!question) throw new Error(UPGRADE);
    const { kube: reads } = sharedReads(site.kube, receivedAt, site.now);
    const uid = (await readClusterUid(reads)) ?? task.clusterUid;
    if (uid !== (task.clusterUid ?? uid)) throw new Error("Another cluster answers at the agent's address.");
    answer = { result: await resultOf(site, task, question, reads, uplink) };
    if (JSON.stringify(answer).length > MAX_RESULT_BYTES) throw new Error("The agent's answer is too large to send.");
  } catch (error) {
    if (error instanceof LeaseLost) return undefined;
    answer = { failure: failureOf(error, site.now()) };
  }
  await send({ type: 'answer', task: task.id, entries: uplink.entries, isMarked: true, ...answer });
  return 'failure' in answer ? answer.failure.kind : 'done';
}
