import type { JSX } from 'preact';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { list } from '../api';
import { Filters, filtersNow, TextFilter } from '../components/filters';
import { PageHead } from '../components/parts';
import { Empty } from '../components/states';
import { Listed, rowsWanted, Table } from '../components/table';
import { incidentUrl } from '../location';
import { useData } from '../use-data';

const POLL_MS = 10_000;
const LONG_DETAIL = 240;

function detailOf({ detail = '', reason }: AuditEntry): JSX.Element {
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

function placeOf({ incident: id, cluster }: AuditEntry): JSX.Element | undefined {
  if (!cluster) return undefined;
  const name = cluster === '*' ? 'The fleet' : cluster;
  return <span class="whole">{id ? <a href={incidentUrl({ id, cluster })}>{name}</a> : name}</span>;
}

export function Audit(): JSX.Element {
  const { by, cluster, incident } = filtersNow();
  const entries = useData(
    location.search,
    () => list<AuditEntry>('/v1/audit', { by, cluster, incident, order: 'newest' }, rowsWanted()),
    POLL_MS,
  );
  const hint = location.search
    ? 'Clear the filters to see all.'
    : 'Decisions and writes are listed here as they happen.';
  return (
    <>
      <PageHead title="Audit trail" about="Every decision, write and sign-in, newest first." />
      <Filters>
        <TextFilter name="by" label="Who" hint="A person, a token, or policy" />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="incident" label="Incident" />
      </Filters>
      <Listed data={entries} empty={<Empty title="No entries were found.">{hint}</Empty>}>
        {(items) => (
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
              Where: placeOf,
              Detail: detailOf,
            }}
          />
        )}
      </Listed>
    </>
  );
}
