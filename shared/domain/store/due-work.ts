import { HOUR } from '../../util/time';
import { type CorePorts, type DueSet, type WakeUp, WORKERS } from '../ports';

/** Routine work may be this late before it counts as overdue. */
const ROUTINE_SLACK = 2 * HOUR;

/** The wake-ups for the oldest work that is due, and how far the oldest of all is overdue. */
export async function dueWork(
  ports: CorePorts,
  limitOf: (set: DueSet) => number,
): Promise<{ wakeUps: WakeUp[]; overdueMs: number }> {
  const now = ports.now();
  const wakeUps: WakeUp[] = [];
  let overdueMs = 0;
  for (const set of ['urgent', 'unsorted', 'routine'] as const)
    for (const { collection, id, due } of await ports.store.due(set, now, limitOf(set)))
      for (const each of WORKERS) {
        // Nearly all that the first release left due is routine. Once a record is written again, it is sorted.
        const worker = set === 'unsorted' && each === 'remediate' ? 'recheck' : each;
        const late = now - (due[each] ?? Infinity);
        if (late >= 0) wakeUps.push({ version: 1, worker, collection, id });
        overdueMs = Math.max(overdueMs, late - (worker === 'recheck' ? ROUTINE_SLACK : 0));
      }
  return { wakeUps, overdueMs };
}
