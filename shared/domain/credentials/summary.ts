import pMap from 'p-map';
import * as z from 'zod';
import { DAY, dateOf } from '../../util/time';
import type { Team } from '../policy/schema';
import type { CorePorts } from '../ports';
import { type Buckets, COUNTERS, sumOf } from '../store/counters';
import { everyItem } from '../store/every-item';
import { type Owned, ownedBy } from './owners';
import { monthsPrefixOf } from './stored';

const SOON = 30 * DAY;
const TIMELINE = 366 * DAY;
const READS_AT_ONCE = 10;

const countsSchema = z.object({
  total: z.int(),
  expired: z.int().describe('Before today, in UTC'),
  expiring: z.int().describe('Today, or in the next 30 days'),
  unused: z.int(),
  stale: z.int(),
});

export const credentialSummarySchema = countsSchema.extend({
  teams: z
    .array(countsSchema.extend({ team: z.string().optional().describe('Absent for those that no team owns') }))
    .describe('A credential that two teams own counts for each'),
  timeline: z
    .array(z.object({ date: z.iso.date(), count: z.int() }))
    .describe('The days of the next year with expiries'),
  unread: z.array(z.string()),
});
export type CredentialSummary = z.infer<typeof credentialSummarySchema>;

type Counted = Owned & { byDay: Buckets };

/** It reads back from the timeline's last month, so that what expires later costs nothing. */
async function withDays(ports: CorePorts, owned: Owned): Promise<Counted> {
  const prefix = monthsPrefixOf(owned.teams);
  const end = prefix + dateOf(ports.now() + TIMELINE);
  const months = everyItem((after = end) =>
    ports.store.list(COUNTERS, { prefix, after, limit: 200, isReversed: true }),
  );
  const byDay: Buckets = {};
  for await (const { id, counts = {} } of months)
    for (const [day, count] of Object.entries(counts)) byDay[`${id.slice(prefix.length)}-${day}`] = count;
  return { ...owned, byDay };
}

const daysOf = (some: Counted[]): { date: string; count: number }[] =>
  Object.entries(sumOf(some.map(({ byDay }) => ({ counts: byDay as Record<string, number> }))))
    .flatMap(([date, count]) => (count ? { date, count } : []))
    .sort((a, b) => (a.date < b.date ? -1 : 1));

function countsOf(some: Counted[], now: number): z.infer<typeof countsSchema> {
  const [days, today, soon] = [daysOf(some), dateOf(now), dateOf(now + SOON)];
  const sumOver = (isWanted: (date: string) => boolean): number =>
    days.reduce((sum, { date, count }) => sum + (isWanted(date) ? count : 0), 0);
  const totalOf = (bucket: string): number => some.reduce((sum, { totals }) => sum + (totals[bucket] ?? 0), 0);
  return {
    total: totalOf('all'),
    expired: sumOver((date) => date < today),
    expiring: sumOver((date) => date >= today && date <= soon),
    unused: totalOf('unused'),
    stale: totalOf('stale'),
  };
}

/** Counts for the whole fleet, or for some teams. It reads counters, whose number does not grow with the clusters. */
export async function credentialSummary(
  ports: CorePorts,
  limitedTo: Team[] | undefined,
): Promise<Omit<CredentialSummary, 'unread'>> {
  const now = ports.now();
  const all = await pMap(await ownedBy(ports, limitedTo), (each) => withDays(ports, each), {
    concurrency: READS_AT_ONCE,
  });
  const names = [...new Set(limitedTo?.map(({ name }) => name) ?? all.flatMap(({ teams }) => teams))].sort();
  const unowned = all.filter(({ teams }) => teams.length === 0);
  const ownedByTeam = (team: string): Counted[] => all.filter(({ teams }) => teams.includes(team));
  return {
    ...countsOf(all, now),
    teams: [
      ...names.map((team) => ({ team, ...countsOf(ownedByTeam(team), now) })),
      ...(unowned.length > 0 ? [countsOf(unowned, now)] : []),
    ],
    timeline: daysOf(all).filter(({ date }) => date >= dateOf(now) && date <= dateOf(now + TIMELINE)),
  };
}
