import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type { CorePorts } from '../shared/domain/ports';
import { BACKFILL_ID, backfills, needsStarting } from '../shared/domain/store/backfills';
import { dueWork } from '../shared/domain/store/due-work';
import { SECOND } from '../shared/util/time';

/** What is over these stays due, oldest first, so that a sweep costs the same however much is overdue. */
const URGENT_PER_SWEEP = 5000;
const ROUTINE_PER_SWEEP = 3000;

/** `rung` is the number of wake-ups that it sent. */
export type SweepHandler = (event: unknown, context: Context) => Promise<{ rung: number }>;

/** Wakes whatever is due. This is the timer, the retry and the crash recovery of everything else. */
export const sweep = (ports: CorePorts): SweepHandler =>
  middy<unknown, { rung: number }>().handler(async () => {
    const { routinePerSweep = ROUTINE_PER_SWEEP } = ports;
    const isUnstarted = await needsStarting(ports);
    const { wakeUps, overdueMs } = await dueWork(ports, (set) =>
      set === 'urgent' ? URGENT_PER_SWEEP : routinePerSweep,
    );
    if (isUnstarted) wakeUps.unshift({ version: 1, worker: 'remediate', collection: backfills.name, id: BACKFILL_ID });
    await ports.bus.wake(wakeUps);
    // A bus that does not exist still answers 200, so only work that stays due shows that wake-ups are not arriving.
    ports.log.count('OverdueSeconds', Math.round(overdueMs / SECOND));
    return { rung: wakeUps.length };
  });
