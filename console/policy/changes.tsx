import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { PolicyChange } from '../../shared/domain/jobs/policy-preview';
import { Diff } from '../components/diff';
import { Badge, Bullets } from '../components/parts';
import { Notice, Warnings } from '../components/states';
import { RowLink, Table } from '../components/table';
import { incidentUrl } from '../location';
import { counted, targetWords } from '../words';
import type { DryRun } from './dry-run';

const SHOWN_CHANGES = 200;
const SHOWN_RELEASES = 10;

const outcomeWords = ({ action, approvals = 1, rule }: PolicyChange['after']): string =>
  `${action}${approvals > 1 ? ` by ${approvals}` : ''}${rule ? ` (${rule.name ?? `rule ${rule.number}`})` : ''}`;

function effectOf(items: PolicyChange[]): string {
  const released = items.filter((each) => each.released).length;
  if (items.length === 0) return 'No waiting incident would change.';
  return `${counted(items.length, 'waiting incident')} would change, and ${released || 'none'} of them would be repaired with nobody asked.`;
}

/** What a dry run found. */
export const Changes = ({ dryRun: { items, warnings, notes = [], diff } }: { dryRun: DryRun }): JSX.Element => (
  <>
    <Warnings of={warnings} />
    <p role="status">
      <b>{effectOf(items)}</b>
    </p>
    {items.length > 0 && (
      <div class="scrolling">
        <Table
          rows={items.toSorted((a, b) => Number(b.released) - Number(a.released)).slice(0, SHOWN_CHANGES)}
          keyOf={({ id }) => id}
          columns={{
            Incident: (each) => (
              <RowLink href={incidentUrl(each)} target="_blank" name={targetWords(each)} about={each.cluster} />
            ),
            Before: ({ before }) => outcomeWords(before),
            After: ({ after, released }) =>
              released ? <Badge tone="warn">{outcomeWords(after)}</Badge> : outcomeWords(after),
          }}
        />
      </div>
    )}
    {items.length > SHOWN_CHANGES && (
      <p class="more">These are the first {SHOWN_CHANGES}. "fleetmend policy apply --dry-run" lists them all.</p>
    )}
    <Bullets of={notes} />
    {diff && (
      <details class="policy-diff">
        <summary>The lines that change</summary>
        <Diff text={diff} />
      </details>
    )}
  </>
);

/** What a policy did, going by the dry run that was made just before it was applied. */
export function Applied({ dryRun: { items, draft } }: { dryRun: DryRun }): JSX.Element {
  const released = items.filter((each) => each.released);
  // On a phone the buttons are far below this.
  useEffect(() => window.scrollTo(0, 0), []);
  const others = items.length - released.length;
  return (
    <Notice tone="good">
      <b>The policy was applied, as version {draft.replaces + 1}.</b>{' '}
      {others > 0 && `It changed the ruling on ${counted(others, 'incident')} without releasing any of those. `}
      {released.length === 0
        ? 'It released nothing to be repaired unasked.'
        : `It released ${counted(released.length, 'incident')}, to be repaired with nobody asked, as far as pauses and budgets allow:`}
      <ul class="bullets">
        {released.slice(0, SHOWN_RELEASES).map((each) => (
          <li key={each.id}>
            <a href={incidentUrl(each)}>{targetWords(each)}</a> in {each.cluster}
          </li>
        ))}
        {released.length > SHOWN_RELEASES && <li>and {released.length - SHOWN_RELEASES} more</li>}
      </ul>
    </Notice>
  );
}
