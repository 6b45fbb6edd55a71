import { diffOf } from '../../shared/engine/edits/describe';
import type { Checkout } from '../../shared/sources/fix/checkout';
import type { EditResult } from '../../shared/sources/fix/make-edits';
import { describeObjects, describeReason } from '../../shared/sources/fix/reasons';
import { diffOfDrafts, writeDrafts } from '../../shared/sources/fix/write';
import { printable } from '../../shared/util/printable';
import { counted, some } from '../../shared/util/text';
import { indent, type Lines, paragraphs, print, section } from '../output';

/** What --json prints of a fix. */
export interface FixReport {
  /** `message` is the sentence for `reason`. */
  edits: (EditResult & { message?: string })[];
  files: string[];
  diff: string;
  written: boolean;
}

/** Writes what was proven, unless this is a dry run. */
export function finish(checkout: Checkout, results: EditResult[], isDryRun = false): FixReport {
  const diff = diffOfDrafts(checkout);
  if (!isDryRun) writeDrafts(checkout);
  return {
    edits: results.map((each) => ({ ...each, message: each.reason && describeReason(each.reason) })),
    files: [...checkout.drafts.keys()].map(checkout.repository.show),
    diff,
    written: !isDryRun && checkout.drafts.size > 0,
  };
}

const linesIn = (text = ''): string[] => (text ? text.trimEnd().split('\n') : []);

function describeResult(result: FixReport['edits'][number], isWritten: boolean): Lines {
  const { state, description, location, files = [], alsoChanges = [], message, isBeside } = result;
  const heading = { proven: isWritten ? 'Fixed' : 'Would fix', present: 'Already there', left: 'Not fixed' }[state];
  return [
    `${heading}: ${description}.`,
    indent([
      isBeside && "The chart is someone else's and has no value for this, so a role is added beside it.",
      files.length > 0 && `In ${some(files)}.`,
      alsoChanges.length > 0 && `It also corrects ${describeObjects(alsoChanges)}.`,
      message,
      result.note,
      state === 'left' &&
        section(
          `Make this change yourself${location ? `, starting from ${location.file}:${location.line}` : ''}:`,
          linesIn(diffOf([result.edit])).slice(1),
        ),
      section("A report for the chart's makers:", linesIn(result.upstreamReport)),
    ]),
  ];
}

/** A tab, a byte-order mark and a line's last carriage return are kept, or else Git could not apply the diff. */
const printableDiff = (diff: string): string[] =>
  diff
    .split('\n')
    .slice(0, -1)
    .map((line) =>
      line
        .split(/(\t|\uFEFF|\r$)/)
        .map((part, at) => (at % 2 ? part : printable(part)))
        .join(''),
    );

export function printFixReport({ edits, files, diff, written }: FixReport): void {
  const outcome = written ? `Wrote ${counted(files.length, 'file')}.` : 'Nothing was written.';
  print(
    paragraphs([
      ...edits.map((each) => describeResult(each, written)),
      edits.length > 0 ? outcome : 'There is nothing that an edit would fix.',
    ]),
  );
  if (diff) console.log(['', ...printableDiff(diff)].join('\n'));
}
