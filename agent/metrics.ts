import { exposition, type Families } from '../shared/util/metrics';
import type { RunningAgent } from './agent';
import type { Limits } from './limits';

export const AGENT_METRICS = {
  agent_ready: { type: 'gauge', help: 'Whether its last poll was answered, and its cluster answers.' },
  agent_enforcing: { type: 'gauge', help: 'Whether its limits let it write.' },
  agent_tasks_total: { type: 'counter', labels: ['outcome'], help: 'Tasks from the back end, by how they ended.' },
  agent_tasks_running: { type: 'gauge', help: 'Tasks under way.' },
  agent_poll_failures_total: { type: 'counter', help: 'Polls of the back end that failed.' },
  agent_resident_memory_bytes: { type: 'gauge', help: 'Resident memory.' },
} satisfies Families;

export function metricsOf(agent: RunningAgent, { mode }: Limits): string {
  const { tasks, busy, failedPolls } = agent.statistics();
  return exposition(AGENT_METRICS, {
    agent_ready: Number(!agent.unready()),
    agent_enforcing: Number(mode === 'enforce'),
    agent_tasks_total: Object.entries(tasks).map(([outcome, count]) => [count, { outcome }]),
    agent_tasks_running: busy,
    agent_poll_failures_total: failedPolls,
    agent_resident_memory_bytes: process.memoryUsage.rss(),
  });
}
