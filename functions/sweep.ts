import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { type CorePorts, type WakeUp, WORKERS } from '../shared/domain/ports';

const WAKE_UPS_AT_ONCE = 100;

export type SweepHandler = (event: unknown, context: Context) => Promise<{ rung: number }>;

/** Rings whatever is due. This is the timer, the retry and the crash recovery of everything else. */
export const sweep = (ports: CorePorts): SweepHandler =>
  middy<unknown, { rung: number }>().handler(async () => {
    const now = ports.now();
    const wakeUps: WakeUp[] = [];
    let woken = 0;
    let oldest = now;
    const flush = (): Promise<void> => {
      woken += wakeUps.length;
      return ports.bus.wake(wakeUps.splice(0));
    };
    for await (const { collection, id, due } of ports.store.due(now)) {
      for (const worker of WORKERS)
        if ((due[worker] ?? Infinity) <= now) wakeUps.push({ version: 1, worker, collection, id });
      oldest = Math.min(oldest, ...Object.values(due));
      if (wakeUps.length >= WAKE_UPS_AT_ONCE) await flush();
    }
    await flush();
    // A bus that does not exist still answers 200, so only work that stays due shows that wake-ups are not arriving.
    ports.log.count('OverdueSeconds', Math.round((now - oldest) / 1000));
    return { rung: woken };
  });
