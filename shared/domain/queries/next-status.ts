import * as z from 'zod';
import { BY_URGENCY, NEEDING_A_PERSON, STATUSES, type Status, TONES } from '../incident/statuses';

export const statusSchema = z.object({ code: z.enum(BY_URGENCY), label: z.string(), tone: z.enum(TONES) });

export const summarySchema = statusSchema.extend({
  needsPerson: z.boolean().describe('Whether nothing more happens until a person acts'),
  counts: z.array(statusSchema.extend({ count: z.int() })).describe('Most urgent first'),
});

/** How several incidents stand. Its own code, label and tone are those of the most urgent. */
export type Summary = z.infer<typeof summarySchema>;

export type StatusCounts = Partial<Record<Status, number>>;

export function describeStatus(code: Status): z.infer<typeof statusSchema> & { needsPerson: boolean } {
  const [label, tone] = STATUSES[code];
  return { code, label, tone, needsPerson: NEEDING_A_PERSON.includes(code) };
}

export function summaryOfCounts(byStatus: StatusCounts): Summary {
  const codes = BY_URGENCY.filter((code) => byStatus[code]);
  const counts = codes.map((code) => {
    const [label, tone] = STATUSES[code];
    return { code, label, tone, count: byStatus[code] ?? 0 };
  });
  return { ...describeStatus(codes[0] ?? 'cleared'), counts };
}

export function summaryOf(all: { code: Status }[]): Summary {
  const counts: StatusCounts = {};
  for (const { code } of all) counts[code] = (counts[code] ?? 0) + 1;
  return summaryOfCounts(counts);
}
