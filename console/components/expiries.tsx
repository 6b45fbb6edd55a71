import type { JSX } from 'preact';
import type { CredentialSummary } from '../../shared/domain/credentials/summary';
import { DAY, dateOf } from '../../shared/util/time';
import { Plot } from './chart';

/** How many bars each period has, and how many days each bar stands for. */
export const PERIODS = { month: [31, 1], quarter: [13, 7], year: [26, 14] } as const;

const dayWords = (time: number): string =>
  new Date(time).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

/** How many credentials expire in each stretch of days from today. */
export function ExpiryChart({
  timeline,
  period,
}: {
  timeline: CredentialSummary['timeline'];
  period: keyof typeof PERIODS;
}): JSX.Element {
  const [count, days] = PERIODS[period];
  const bars = Array.from({ length: count }, (_, at) => {
    const from = Date.now() + at * days * DAY;
    const last = from + (days - 1) * DAY;
    const within = timeline.filter(({ date }) => date >= dateOf(from) && date <= dateOf(last));
    const expiring = within.reduce((sum, each) => sum + each.count, 0);
    const when = days === 1 ? dayWords(from) : `${dayWords(from)} to ${dayWords(last)}`;
    return { label: dayWords(from), about: `${when}: ${expiring}`, values: { expiring } };
  });
  return (
    <figure class="chart">
      <figcaption>Counted by the day in UTC.</figcaption>
      <Plot bars={bars} whenEmpty="Nothing expires in this time." />
    </figure>
  );
}
