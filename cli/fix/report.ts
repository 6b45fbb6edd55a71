import { diffOf } from '../../shared/engine/edits/describe';
import type { Checkout } from '../../shared/sources/fix/checkout';
import type { EditResult } from '../../shared/sources/fix/make-edits';
import { describeObjects, describeReason, reachesOthers } from '../../shared/sources/fix/reasons';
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

const HIDES_TEXT =
  "This diff hides text that might be a Secret's value, so Git cannot apply it. To make the edit, leave out --dry-run.";

const linesIn = (text = ''): string[] => (text ? text.trimEnd().split('\n') : []);

/** The line where the field is written is the wrong place to send a person if it is shared or generated. */
function describeWhatToDo({ edit, location, reason, overlayPatch }: EditResult): Lines {
  if (overlayPatch)
    return section(
      `To change this overlay alone, add this under patches in ${overlayPatch.file}:`,
      linesIn(overlayPatch.yaml),
    );
  const change = linesIn(diffOf([edit])).slice(1);
  if (reachesOthers(reason))
    return section('Make this change for that one object, with a patch or a value of its own:', change);
  if (reason?.code === 'protected' && reason.why === 'generated')
    return section('Make this change in what the file is generated from:', change);
  return section(
    `Make this change yourself${location ? `, starting from ${location.file}:${location.line}` : ''}:`,
    change,
  );
}

function describeResult(result: FixReport['edits'][number], isWritten: boolean): Lines {
  const { state, description, files = [], alsoChanges = [], message, isBeside } = result;
  const heading = { proven: isWritten ? 'Fixed' : 'Would fix', present: 'Already there', left: 'Not fixed' }[state];
  return [
    `${heading}: ${description}.`,
    indent([
      isBeside && "The chart is someone else's and has no value for this, so a role is added beside it.",
      files.length > 0 && `In ${some(files)}.`,
      alsoChanges.length > 0 && `It also corrects ${describeObjects(alsoChanges)}.`,
      message,
      result.note,
      state === 'left' && describeWhatToDo(result),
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
      edits.length > 0 ? outcome : 'There is no edit that fleetmend is sure of.',
      !written && /^[+-].*\(hidden\)/m.test(diff) && HIDES_TEXT,
    ]),
  );
  if (diff) console.log(['', ...printableDiff(diff)].join('\n'));
}
