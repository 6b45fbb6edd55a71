import { randomUUID } from 'node:crypto';
import { helloOf } from '../../agent/agent';
import { senderOf } from '../../agent/backend';
import { Journals } from '../../agent/journals';
import { limitsSchema } from '../../agent/limits';
import { doTask } from '../../agent/tasks';
import { restoreDeletedSecrets } from '../../agent/upkeep';
import { BackendError } from '../../shared/adapters/http/backend-client';

/** The cluster suites run once for each way of reaching a cluster. jest.config.js says which this is. */
export const THROUGH_AGENT = globalThis.LAB_CONNECTION === 'agent';

/** For a test of something that only the back end's own connection does. */
export const testDirect = (...args) => THROUGH_AGENT || test(...args);

/** A namespace for one agent's journals. */
export async function agentNamespace({ admin }) {
  const name = `fleetmend-${randomUUID().slice(0, 8)}`;
  await admin.create({ kind: 'Namespace', metadata: { name } });
  return name;
}

/** The real agent in this process, with a clock that a test moves and polls that it makes. */
export function steppedAgent({ connect, namespace, token, request, now }) {
  async function call({ path, body }) {
    agent.beforeSending?.(body);
    const { status, body: answer } = await request('POST', path, body, token);
    if (status >= 300) throw new BackendError(status, answer.detail);
    agent.afterReply?.(body, answer);
    return answer;
  }
  const send = senderOf(call, { current: async () => token, renew: async () => false });
  // Asked for at each call, so that a test can put its own client in between.
  const client = Object.fromEntries(
    Object.keys(connect()).map((name) => [name, (...args) => connect()[name](...args)]),
  );
  let own, hello, lookedAt;
  const agent = {
    limits: { mode: 'enforce' },
    isRunning: true,
    client,
    /** Says which questions take long. The agent stays busy with those until `finishSlowTasks`. */
    isSlow: () => false,
    slowTasks: [],
    async finishSlowTasks() {
      agent.isSlow = () => false;
      await Promise.all(agent.slowTasks.splice(0).map(({ finish }) => finish()));
    },
    restart() {
      agent.slowTasks = [];
      [own, hello] = [new Journals(client, namespace, now), undefined];
    },
    /** Polls once, and does what it is given. Returns how many tasks it answered. With `kube` it is another replica. */
    async step({ kube = client, only = '' } = {}) {
      if (!agent.isRunning) return 0;
      const journals = kube === client ? own : new Journals(kube, namespace, now);
      const site = { kube, journals, now, limits: limitsSchema.parse(agent.limits) };
      if (!hello || hello.problem || lookedAt < now() - 10_000) {
        lookedAt = now();
        await restoreDeletedSecrets({ ...site, kube: client, journals: own }, () => {}).catch(() => {});
        hello = await helloOf({ ...site, kube: client });
      }
      const busy = agent.slowTasks.map(({ id }) => id);
      const poll = { type: 'poll', agent: hello, busy, room: hello.problem ? 0 : 8 - busy.length };
      const { tasks = [], pollAfterMs } = await send(poll).catch(() => ({}));
      agent.pollAfterMs = pollAfterMs;
      const taken = tasks
        .filter(({ id }) => id.startsWith(only))
        .map((task) => ({ ...task, finish: () => doTask(site, send, task, now()).catch(() => false) }));
      const slow = taken.filter(({ question }) => agent.isSlow(question));
      agent.slowTasks.push(...slow);
      const answered = await Promise.all(taken.filter((task) => !slow.includes(task)).map(({ finish }) => finish()));
      return answered.filter(Boolean).length;
    },
  };
  agent.restart();
  return agent;
}

/** Lets time pass as it does on AWS: the agent polls when it was told to, and the sweep comes once a minute. */
export async function liveThrough(shop, agent, ms) {
  const { now } = shop.ports;
  const end = now() + ms;
  let [pollAt, sweepAt] = [now(), now()];
  while (Math.min(pollAt, sweepAt) < end) {
    shop.skip(Math.max(0, Math.min(pollAt, sweepAt) - now()));
    if (sweepAt <= pollAt) {
      await shop.handlers.sweep({}, {});
      sweepAt += 60_000;
    } else {
      await agent.step();
      pollAt = now() + agent.pollAfterMs;
    }
    while (shop.wakeUps.length > 0) await shop.deliver();
  }
  shop.skip(Math.max(0, end - now()));
}
