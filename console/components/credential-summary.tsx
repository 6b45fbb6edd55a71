import type { JSX } from 'preact';
import type { CredentialSummary } from '../../shared/domain/credentials/summary';
import { DAY, SECOND } from '../../shared/util/time';
import { type Query, withQuery } from '../api';
import type { Tone } from '../words';
import { ExpiryChart, PERIODS } from './expiries';
import { ChoiceFilter } from './filters';
import { Card } from './parts';
import { Table } from './table';

export const SOON = 30 * DAY;

type Counts = CredentialSummary['teams'][number];

interface View {
  label: string;
  query: Query;
  /** How many its list has. */
  count(counts: Counts): number;
  tone?: Tone;
}

/** What each choice of the filter "Show" asks for, and its tile. */
export const VIEWS: Record<string, View> = {
  '': { label: 'All', query: {}, count: ({ total }) => total },
  expired: { label: 'Expired', query: { expiresWithinSeconds: 0 }, count: ({ expired }) => expired, tone: 'bad' },
  soon: {
    label: 'Expired, or due in 30 days',
    query: { expiresWithinSeconds: SOON / SECOND },
    count: ({ expired, expiring }) => expired + expiring,
    tone: 'warn',
  },
  stale: { label: 'Stale in a pod', query: { stale: true }, count: ({ stale }) => stale, tone: 'warn' },
  unused: { label: 'Unused', query: { unused: true }, count: ({ unused }) => unused, tone: 'busy' },
};

export function Summary({
  summary,
  team,
  period,
}: {
  summary: CredentialSummary;
  team?: string;
  period?: string;
}): JSX.Element {
  const linked = (show: string, count: number, name?: string): JSX.Element | string =>
    count > 0 && name ? (
      <a href={withQuery('/credentials', { team: name, show })}>{count.toLocaleString()}</a>
    ) : (
      count.toLocaleString()
    );
  return (
    <>
      <nav class="tiles five" aria-label="Credentials by state">
        {Object.entries(VIEWS).map(([show, { label, count, tone }]) => (
          <a key={show} href={withQuery('/credentials', { team, show })} class={count(summary) ? tone : undefined}>
            <b>{count(summary).toLocaleString()}</b> {label}
          </a>
        ))}
      </nav>
      <div class="columns">
        <Card
          title="Expiries"
          aside={<ChoiceFilter name="period" label="Next" options={{ month: 'Month', '': '3 months', year: 'Year' }} />}
        >
          <ExpiryChart
            timeline={summary.timeline}
            period={period && period in PERIODS ? (period as 'year') : 'quarter'}
          />
        </Card>
        <Card title="By team">
          <div class="scrolling by-team">
            <Table
              rows={summary.teams}
              keyOf={(row) => row.team ?? ''}
              columns={{
                Team: (row) =>
                  row.team ? <a href={withQuery('/credentials', { team: row.team })}>{row.team}</a> : 'No team',
                Expired: (row) => linked('expired', row.expired, row.team),
                'By 30 days': (row) => linked('soon', row.expired + row.expiring, row.team),
                Stale: (row) => linked('stale', row.stale, row.team),
                Unused: (row) => linked('unused', row.unused, row.team),
              }}
            />
          </div>
        </Card>
      </div>
    </>
  );
}
