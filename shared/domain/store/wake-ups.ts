import { messageOf } from '../../util/errors';
import { type CorePorts, type Due, type Key, WAKE_AHEAD_MS, type WakeUp, WORKERS } from '../ports';

/** A wake-up that is lost costs only time, so this never rejects. */
export async function sendWakeUps({ bus, log }: CorePorts, wakeUps: WakeUp[]): Promise<void> {
  if (wakeUps.length === 0) return;
  await bus
    .wake(wakeUps)
    .catch((error) =>
      log.error('A wake-up was lost; the sweep will repeat it', { id: wakeUps[0]?.id, error: messageOf(error) }),
    );
}

/** For the workers that a write has made due, now or in a moment. */
export function wakeUpsFor(key: Key, before: Due | undefined, due: Due, now: number): WakeUp[] {
  return WORKERS.flatMap((worker): WakeUp[] => {
    const at = due[worker] ?? Infinity;
    if (at > now + WAKE_AHEAD_MS || at === before?.[worker]) return [];
    return [{ version: 1, worker, ...key, ...(at > now && { at }) }];
  });
}

/** Sends the wake-ups of many writes together, once `work` has ended. Later ones are left to the sweep. */
export async function withBatchedWakeUps<P extends CorePorts, T>(ports: P, work: (ports: P) => Promise<T>): Promise<T> {
  const batch: WakeUp[] = [];
  try {
    return await work({
      ...ports,
      bus: { ...ports.bus, wake: async (wakeUps: WakeUp[]) => void batch.push(...wakeUps) },
    });
  } finally {
    await sendWakeUps(ports, batch);
  }
}

/** A due time for work that goes on at once. It differs from the last, because an unchanged one wakes nobody. */
export const dueAgain = (last: number | undefined, now: number): number => (last === now ? now - 1 : now);
