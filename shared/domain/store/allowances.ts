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

const ledgers = collection<Ledger>('allowances', {
  expiresAt: ({ minutes }) => (minutes.at(-1)?.[0] ?? 0) + WINDOW,
});

/** Takes as much as is left, between `least` and `most`, or else nothing. A negative amount gives back. */
async function adjust(
  ports: CorePorts,
  { id, perHour }: Allowance,
  least: number,
  most: number,
): Promise<number | undefined> {
  const minute = Math.floor(ports.now() / MINUTE) * MINUTE;
  let taken: number | undefined;
  await ledgers.update(ports, id, (current) => {
    const minutes = new Map(current?.minutes.filter(([start]) => start > minute - WINDOW));
    const left = [...minutes.values()].reduce((rest, spent) => rest - spent, perHour);
    taken = most < 0 ? most : left >= least ? Math.min(left, most) : undefined;
    if (!taken) return current;
    minutes.set(minute, (minutes.get(minute) ?? 0) + taken);
    return { minutes: [...minutes].sort(([a], [b]) => a - b) };
  });
  return taken;
}

/** Takes as much of `amount` as is left, and says how much that was. */
export const spendUpTo = async (ports: CorePorts, allowance: Allowance, amount: number): Promise<number> =>
  (await adjust(ports, allowance, 1, amount)) ?? 0;

export async function giveBack(ports: CorePorts, allowance: Allowance, amount: number): Promise<void> {
  if (amount > 0) await adjust(ports, allowance, -amount, -amount);
}

/** Takes `amount` from every allowance, or from none. Returns the first that had too little left. */
export async function spend<A extends Allowance>(
  ports: CorePorts,
  allowances: A[],
  amount = 1,
): Promise<A | undefined> {
  for (const [at, allowance] of allowances.entries()) {
    if ((await adjust(ports, allowance, amount, amount)) !== undefined) continue;
    for (const taken of allowances.slice(0, at)) await giveBack(ports, taken, amount);
    return allowance;
  }
  return undefined;
}
