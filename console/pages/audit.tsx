import type { JSX } from 'preact';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { list } from '../api';
import { Filters, filterOf, TextFilter } from '../components/filters';
import { Card, PageHead } from '../components/parts';
import { Empty, Loaded, Warnings } from '../components/states';
import { More, rowsWanted, Table } from '../components/table';
import { incidentUrl } from '../location';
import { useData } from '../use-data';

const POLL_MS = 10_000;
const LONG_DETAIL = 240;

function Detail({ entry: { detail = '', reason } }: { entry: AuditEntry }): JSX.Element {
  const text = reason && !detail.includes('Reason: "') ? `${detail} Reason: "${reason}".` : detail;
  return text.length <= LONG_DETAIL ? (
    <span>{text}</span>
  ) : (
    <details>
      <summary>{text.slice(0, 60)}…</summary>
      {text}
    </details>
  );
}

export function Audit(): JSX.Element {
  const [by, cluster, incident] = ['by', 'cluster', 'incident'].map(filterOf);
  const entries = useData(
    location.search,
    () => list<AuditEntry>('/v1/audit', { by, cluster, incident, order: 'newest' }, rowsWanted()),
    POLL_MS,
  );
  return (
    <>
      <PageHead title="Audit trail" about="Every decision, write and sign-in, newest first." />
      <Filters>
        <TextFilter name="by" label="Who" hint="A person, a token, or policy" />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="incident" label="Incident" />
      </Filters>
      <Loaded data={entries}>
        {({ items, next, warnings }) => (
          <>
            <Warnings of={warnings} />
            <Card>
              {items.length === 0 ? (
                <Empty title="No entries were found.">
                  {location.search
                    ? 'Clear the filters to see all.'
                    : 'Decisions and writes are listed here as they happen.'}
                </Empty>
              ) : (
                <Table
                  rows={items}
                  keyOf={({ id }) => id}
                  columns={{
                    When: ({ at }) => (
                      <time dateTime={at} title={at}>
                        {new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })}
                      </time>
                    ),
                    Who: (entry) => <span class="whole">{entry.by}</span>,
                    Action: ({ action }) => <span class="whole">{action}</span>,
                    Where: ({ incident: id, cluster: name }) =>
                      name && (
                        <span class="whole">
                          {id ? (
                            <a href={incidentUrl({ id, cluster: name })}>{name === '*' ? 'The fleet' : name}</a>
                          ) : name === '*' ? (
                            'The fleet'
                          ) : (
                            name
                          )}
                        </span>
                      ),
                    Detail: (entry) => <Detail entry={entry} />,
                  }}
                />
              )}
              <More hasMore={next} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
