import type { CorePorts } from '../ports';

/** Saves a rollout the wait for its next poll. */
export const wakeRollout = ({ bus }: CorePorts, id: string): Promise<void> =>
  bus.wake([{ version: 1, worker: 'remediate', collection: 'rollouts', id }]);
