import type { JSX } from 'preact';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { list } from '../api';
import { Diff } from '../components/diff';
import { Filters, filtersNow, TextFilter } from '../components/filters';
import { PageHead } from '../components/parts';
import { Empty } from '../components/states';
import { Listed, RowLink, rowsWanted, Table } from '../components/table';
import { incidentUrl } from '../location';
import { useData } from '../use-data';
import { headingOf, inLocalTime } from '../words';

const POLL_MS = 10_000;
const LONG_DETAIL = 240;
const LONGEST_NAME = 320;

function detailOf({ detail = '', reason, diff }: AuditEntry): JSX.Element | undefined {
  // The detail of most decisions quotes the reason already.
  const quote = reason && !detail.includes(reason.replaceAll('"', "'")) ? ` Reason: "${reason}".` : '';
  const text = inLocalTime(detail) + quote;
  if (diff)
    return (
      <details class="audit-diff">
        <summary>{text}</summary>
        <Diff text={diff} />
      </details>
    );
  if (text.length <= LONG_DETAIL) return text ? <span>{text}</span> : undefined;
  return (
    <details>
      <summary>{text.slice(0, 60)}…</summary>
      {text}
    </details>
  );
}

/** An entry about a rollout has no incident, and one from an earlier release may have only its incident's id. */
function faultIn({ incident: id, cluster, fault }: AuditEntry): JSX.Element | undefined {
  if (!id) return fault && <span>{headingOf(fault).name}</span>;
  const { name, about } = fault ? headingOf(fault) : { name: id, about: '' };
  return (
    <div class="audit-fault">
      <RowLink href={incidentUrl({ id, cluster })} name={name} about={about} />
    </div>
  );
}

const placeOf = ({ cluster }: AuditEntry): JSX.Element | undefined =>
  cluster ? <span class="whole">{cluster === '*' ? 'The fleet' : cluster}</span> : undefined;

const timeOf = ({ at }: AuditEntry): JSX.Element => (
  <time dateTime={at} title={new Date(at).toLocaleString(undefined, { timeZoneName: 'short' })}>
    {new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' })}
  </time>
);

export function Audit(): JSX.Element {
  const { by, cluster, fault, incident } = filtersNow();
  const entries = useData(
    location.search,
    () => list<AuditEntry>('/v1/audit', { by, cluster, fault, incident, order: 'newest' }, rowsWanted()),
    POLL_MS,
  );
  const hint = location.search
    ? `${fault ? 'A fault is found by its whole name. ' : ''}Clear the filters to see all.`
    : 'Decisions and writes are listed here as they happen.';
  return (
    <>
      <PageHead title="Audit trail" about="Every decision, write and sign-in, newest first." />
      <Filters>
        <TextFilter name="fault" label="Fault" hint="A name, such as app or shop/app" maxLength={LONGEST_NAME} />
        <TextFilter name="by" label="Who" hint="A person, a token, or policy" />
        <TextFilter name="cluster" label="Cluster" />
        <TextFilter name="incident" label="Incident id" />
      </Filters>
      <Listed data={entries} empty={<Empty title="No entries were found.">{hint}</Empty>}>
        {(items) => (
          <Table
            rows={items}
            keyOf={({ id }) => id}
            columns={{
              When: timeOf,
              Who: (entry) => <span class="whole">{entry.by}</span>,
              Action: ({ action }) => <span class="whole">{action}</span>,
              Fault: faultIn,
              Where: placeOf,
              Detail: detailOf,
            }}
          />
        )}
      </Listed>
    </>
  );
}
