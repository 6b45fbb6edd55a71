import type { JSX } from 'preact';
import type { Activity } from '../../shared/domain/incident/activity';

const SERIES = { faults: 'New faults', repaired: 'Repairs', failed: 'Failed repairs' } as const;
const KINDS = Object.keys(SERIES) as (keyof typeof SERIES)[];

type Bucket = Omit<Activity, 'at'> & { label: string };

/** By the reader's own clock. One day is shown by the hour. */
function bucketsOf(hours: Activity[], days: number): Bucket[] {
  const count = days === 1 ? 24 : days;
  const startOf = (at: number): Date => {
    const start = new Date();
    if (days === 1) return new Date((Math.floor(start.getTime() / 3_600_000) - count + 1 + at) * 3_600_000);
    return new Date(start.getFullYear(), start.getMonth(), start.getDate() - count + 1 + at);
  };
  return Array.from({ length: count }, (_, at) => {
    const within = hours.filter((hour) => new Date(hour.at) >= startOf(at) && new Date(hour.at) < startOf(at + 1));
    const [faults = 0, repaired = 0, failed = 0] = KINDS.map((kind) =>
      within.reduce((sum, hour) => sum + hour[kind], 0),
    );
    const format =
      days === 1 ? ({ hour: '2-digit', minute: '2-digit' } as const) : ({ month: 'short', day: 'numeric' } as const);
    return { faults, repaired, failed, label: startOf(at).toLocaleString(undefined, format) };
  });
}

/** A round number that halves to a whole one. */
function ceilingOf(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, most)));
  return (
    [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10]
      .map((step) => Math.round(step * unit))
      .find((top) => top >= most && top % 2 === 0) ?? most
  );
}

interface Bar {
  label: string;
  /** Its label and its values, in words. */
  about: string;
  /** By the class that colours each. */
  values: Record<string, number>;
}

export function Plot({ bars, whenEmpty }: { bars: Bar[]; whenEmpty: string }): JSX.Element {
  const top = ceilingOf(Math.max(...bars.flatMap(({ values }) => Object.values(values))));
  const busy = bars.filter(({ values }) => Object.values(values).some(Boolean));
  const labelEvery = Math.ceil(bars.length / 5);
  return (
    <div class="plot" role="img" aria-label={busy.map(({ about }) => about).join('. ') || whenEmpty}>
      <div class="axis">
        {[top, top / 2, 0].map((tick) => (
          <span key={tick}>{tick.toLocaleString()}</span>
        ))}
      </div>
      <div class="bars">
        {bars.map(({ label, about, values }, at) => (
          <div key={at} title={about}>
            {Object.entries(values).map(
              ([kind, value]) =>
                value > 0 && <i key={kind} class={kind} style={{ height: `${(100 * value) / top}%` }} />,
            )}
            {(bars.length - 2 - at) % labelEvery === 0 && <span>{label}</span>}
          </div>
        ))}
      </div>
    </div>
  );
}

export function ActivityChart({ hours, days }: { hours: Activity[]; days: number }): JSX.Element {
  const buckets = bucketsOf(hours, days);
  const bars = buckets.map(({ label, ...values }) => ({
    label,
    about: `${label}: ${KINDS.map((kind) => `${SERIES[kind]} ${values[kind]}`).join(', ')}`,
    values,
  }));
  return (
    <figure class="chart">
      <figcaption>
        {KINDS.map((kind) => (
          <span key={kind}>
            <i class={kind} /> {SERIES[kind]}{' '}
            <b>{buckets.reduce((sum, bucket) => sum + bucket[kind], 0).toLocaleString()}</b>
          </span>
        ))}
      </figcaption>
      <Plot bars={bars} whenEmpty="Nothing happened in this time." />
    </figure>
  );
}
