import { HOUR, MINUTE } from '../../util/time';
import type { CorePorts } from '../ports';
import { collection } from './collection';

/** What was spent in each of the last minutes. */
interface Ledger {
  minutes: [start: number, spent: number][];
}

export interface Allowance {
  id: string;
  perHour: number;
}

const WINDOW = HOUR + MINUTE;

const ledgers = collection<Ledger>('allowances', { expiresAt: ({ minutes }) => (minutes.at(-1)?.[0] ?? 0) + WINDOW });

async function adjust(ports: CorePorts, { id, perHour }: Allowance, minute: number, amount: number): Promise<boolean> {
  let fits = false;
  await ledgers.update(ports, id, (current) => {
    const minutes = new Map(current?.minutes.filter(([start]) => start > minute - WINDOW));
    fits = amount < 0 || [...minutes.values()].reduce((sum, spent) => sum + spent, amount) <= perHour;
    minutes.set(minute, (minutes.get(minute) ?? 0) + amount);
    return fits ? { minutes: [...minutes].sort(([a], [b]) => a - b) } : current;
  });
  return fits;
}

/** Takes `amount` from every allowance, or from none. Returns the first that had too little left. */
export async function spend<A extends Allowance>(
  ports: CorePorts,
  allowances: A[],
  amount = 1,
): Promise<A | undefined> {
  const minute = ports.now() - (ports.now() % MINUTE);
  for (const [at, allowance] of allowances.entries()) {
    if (await adjust(ports, allowance, minute, amount)) continue;
    for (const taken of allowances.slice(0, at)) await adjust(ports, taken, minute, -amount);
    return allowance;
  }
  return undefined;
}
