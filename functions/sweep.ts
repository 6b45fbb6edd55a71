import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type { CorePorts, WakeUp, Worker } from '../shared/domain/ports';
import { WORKERS } from '../shared/domain/ports';
import { BACKFILL_ID, backfillProgress, backfills } from '../shared/domain/store/backfills';
import { HOUR, SECOND } from '../shared/util/time';

/** What is over these stays due, oldest first, so that a sweep costs the same however much is overdue. */
const URGENT_PER_SWEEP = 5000;
const ROUTINE_PER_SWEEP = 3000;
/** Routine work may be this late before it counts as overdue. */
const ROUTINE_SLACK = 2 * HOUR;

/** `rung` is the number of wake-ups that it sent. */
export type SweepHandler = (event: unknown, context: Context) => Promise<{ rung: number }>;

/** Wakes whatever is due. This is the timer, the retry and the crash recovery of everything else. */
export const sweep = (ports: CorePorts): SweepHandler =>
  middy<unknown, { rung: number }>().handler(async () => {
    const { store, routinePerSweep = ROUTINE_PER_SWEEP } = ports;
    const now = ports.now();
    const wakeUps: WakeUp[] = [];
    if ((await backfillProgress(ports)) === 'unstarted')
      wakeUps.push({ version: 1, worker: 'remediate', collection: backfills.name, id: BACKFILL_ID });
    let overdue = 0;
    for (const set of ['urgent', 'unsorted', 'routine'] as const) {
      // Nearly all that the first release left due is routine. Once a record is written again, it is sorted.
      const workerFor = (worker: Worker): Worker => (set === 'unsorted' && worker === 'remediate' ? 'recheck' : worker);
      for (const { collection, id, due } of await store.due(
        set,
        now,
        set === 'urgent' ? URGENT_PER_SWEEP : routinePerSweep,
      )) {
        for (const worker of WORKERS) {
          const late = now - (due[worker] ?? Infinity);
          if (late >= 0) wakeUps.push({ version: 1, worker: workerFor(worker), collection, id });
          overdue = Math.max(overdue, late - (workerFor(worker) === 'recheck' ? ROUTINE_SLACK : 0));
        }
      }
    }
    await ports.bus.wake(wakeUps);
    // A bus that does not exist still answers 200, so only work that stays due shows that wake-ups are not arriving.
    ports.log.count('OverdueSeconds', Math.round(overdue / SECOND));
    return { rung: wakeUps.length };
  });
