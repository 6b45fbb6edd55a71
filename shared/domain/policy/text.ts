import { structuredPatch } from 'diff';
import { Document, isScalar, visit } from 'yaml';
import { canonical } from '../../util/text';
import type { Policy } from './schema';

/** Comparing takes time by the square of this. */
const MOST_CHANGED_LINES = 1000;
const LONGEST_DIFF = 20_000;
const TOO_LONG = '@@ The change is too long to show whole. "fleetmend policy show VERSION" prints any version. @@';

/** A policy as YAML, with lists of names on one line, as people write them. */
export function policyText(policy: Policy): string {
  const document = new Document(policy, { aliasDuplicateObjects: false });
  visit(document, { Seq: (_, list) => void Object.assign(list, { flow: list.items.every(isScalar) }) });
  return document.toString({ flowCollectionPadding: false, lineWidth: 0 });
}

/** The top-level keys in which two policies differ. */
export const changedKeys = (before: Policy, after: Policy): (keyof Policy)[] =>
  (Object.keys({ ...before, ...after }) as (keyof Policy)[]).filter(
    (key) => canonical(before[key]) !== canonical(after[key]),
  );

/** A unified diff of two policies as YAML. It is empty if they are the same. */
export function policyDiff(before: Policy, after: Policy): string {
  if (changedKeys(before, after).length === 0) return '';
  const options = { context: 3, maxEditLength: MOST_CHANGED_LINES };
  const patch = structuredPatch('', '', policyText(before), policyText(after), '', '', options);
  if (!patch) return TOO_LONG;
  const text = patch.hunks
    .flatMap((hunk) => [`@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`, ...hunk.lines])
    .join('\n');
  return text.length <= LONGEST_DIFF ? text : `${text.slice(0, text.lastIndexOf('\n', LONGEST_DIFF))}\n${TOO_LONG}`;
}
