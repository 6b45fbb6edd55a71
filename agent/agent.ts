import { setTimeout as sleep } from 'node:timers/promises';
import manifest from '../package.json' with { type: 'json' };
import { readClusterUid } from '../shared/engine/kube';
import type { Hello } from '../shared/engine/protocol/messages';
import type { Task } from '../shared/engine/protocol/questions';
import { REPAIR_NAMES } from '../shared/engine/repairs/registry';
import { messageOf } from '../shared/util/errors';
import { digest } from '../shared/util/text';
import { backoff, DAY, MINUTE, SECOND } from '../shared/util/time';
import { describeLimits, writesAnything } from './limits';
import type { Site } from './runs';
import { doTask, type Send, type TaskOutcome } from './tasks';
import { pruneJournals, restoreDeletedSecrets } from './upkeep';

const TASKS_AT_ONCE = 8;
const LOOK_AT_CLUSTER_EVERY = 10 * SECOND;
const RESTORE_EVERY = 3 * SECOND;
const LONGEST_RETRY = 10 * SECOND;
/** Whatever the back end says. */
const POLL_GAP = { least: 20, most: 5 * MINUTE };

interface Statistics {
  tasks: Record<TaskOutcome | 'unanswered', number>;
  busy: number;
  failedPolls: number;
}

export interface RunningAgent {
  /** Why it is not ready, unless its last poll was answered and its cluster answers. */
  unready(): string | undefined;
  statistics(): Statistics;
  /** Takes no more tasks, and waits for those under way. */
  stop(): Promise<void>;
}

export async function helloOf({ kube, limits }: Site): Promise<Hello> {
  const hello = {
    version: manifest.version,
    repairs: REPAIR_NAMES,
    leavesEvents: writesAnything(limits),
    limits: { summary: describeLimits(limits), digest: digest(limits, 12), onlyObserves: limits.mode !== 'enforce' },
  };
  return readClusterUid(kube).then(
    (clusterUid) => ({ ...hello, clusterUid }),
    (error) => ({ ...hello, problem: `It cannot work with its own cluster. ${messageOf(error)}`.slice(0, 1000) }),
  );
}

/** Asks the back end for work until it is stopped, and meanwhile looks after its journals. */
export function startAgent(site: Site, send: Send, log: (message: string) => void): RunningAgent {
  const stopping = new AbortController();
  const pause = (ms: number, signal = stopping.signal): Promise<void> =>
    sleep(ms, undefined, { signal }).catch(() => {});
  const busy = new Map<string, Promise<void>>();
  const tally = { done: 0, error: 0, interrupted: 0, 'secret-absent': 0, unanswered: 0 };
  let failedPolls = 0;
  let unready: string | undefined = 'The back end has not answered yet.';
  /** Ends the poll under way, which leaves out tasks that the agent is no longer busy with. */
  let polling = new AbortController();

  async function take(task: Task, receivedAt: number): Promise<void> {
    const outcome = await doTask(site, send, task, receivedAt).catch((error) => {
      log(`Cannot answer the back end, which will ask again: ${messageOf(error)}`);
      return undefined;
    });
    tally[outcome ?? 'unanswered']++;
    if (!outcome) await pause(SECOND);
    busy.delete(task.id);
    if (!outcome) polling.abort();
  }

  async function pollForEver(): Promise<void> {
    let [hello, lookedAt, failures] = [await helloOf(site), Date.now(), 0];
    while (!stopping.signal.aborted) {
      if (hello.problem || lookedAt < Date.now() - LOOK_AT_CLUSTER_EVERY)
        [hello, lookedAt] = [await helloOf(site), Date.now()];
      if (busy.size >= TASKS_AT_ONCE) await Promise.race([...busy.values(), pause(LOOK_AT_CLUSTER_EVERY)]);
      if (stopping.signal.aborted) return;
      polling = new AbortController();
      // With no room the poll is answered at once, which makes the first one a greeting.
      const room = hello.problem || unready ? 0 : TASKS_AT_ONCE - busy.size;
      try {
        const { tasks, pollAfterMs } = await send(
          { type: 'poll', agent: hello, busy: [...busy.keys()], room },
          polling.signal,
        );
        if (unready !== hello.problem) log(hello.problem ?? 'Connected to the back end.');
        [unready, failures] = [hello.problem, 0];
        const receivedAt = site.now();
        for (const task of tasks.slice(0, room)) if (!busy.has(task.id)) busy.set(task.id, take(task, receivedAt));
        const wait = hello.problem ? LONGEST_RETRY : room > 0 ? pollAfterMs : 0;
        await pause(Math.min(Math.max(wait, POLL_GAP.least), POLL_GAP.most), polling.signal);
      } catch (error) {
        if (polling.signal.aborted) continue;
        const problem = `Cannot get work from the back end, and will keep trying: ${messageOf(error)}`;
        if (problem !== unready) log(problem);
        unready = problem;
        failedPolls++;
        await pause(backoff(++failures, LONGEST_RETRY) * (0.5 + Math.random() / 2));
      }
    }
  }

  async function every(interval: number, work: () => Promise<void>): Promise<void> {
    for (let last = ''; !stopping.signal.aborted; await pause(interval)) {
      const problem = await work().then(() => '', messageOf);
      if (problem && problem !== last) log(`Cannot look after the journals, and will try again: ${problem}`);
      last = problem;
    }
  }

  const loops = [
    pollForEver(),
    every(RESTORE_EVERY, () => restoreDeletedSecrets(site, log)),
    every(DAY, () => pruneJournals(site)),
  ];
  return {
    unready: () => unready,
    statistics: () => ({ tasks: tally, busy: busy.size, failedPolls }),
    async stop() {
      stopping.abort();
      polling.abort();
      await Promise.all([...loops, ...busy.values()]);
    },
  };
}
