import type { Part } from '../../shared/engine/scan/changes/companions';
import { withoutKnown, withRemovals } from '../../shared/engine/scan/changes/repeats';
import { compareRevisions } from '../../shared/engine/scan/changes/revisions';
import { keyOf } from '../../shared/engine/scan/inventory';
import type { Outline } from '../../shared/engine/scan/outline';
import { outlineManifests } from '../../shared/engine/scan/outline-manifests';
import type { Problem, ScanResult } from '../../shared/engine/scan/scan';
import type { Table } from '../../shared/graph/table';
import { type Group, PLAIN_FILES, type Sources } from '../../shared/sources/read-sources';

// Pairs each overlay, chart or cluster with itself in the base.

export interface GroupPart extends Part {
  /** One that the change deletes has no manifests. */
  group: Group;
}

const onlyIn = (one: Sources | undefined, other: Sources | undefined, list: 'refusals' | 'gaps'): string[] =>
  one && other ? one[list].filter((each) => !other[list].includes(each)) : [];

/** An object that could not be read has not been removed. Whether it still uses anything cannot be told. */
function withUnread(after: Outline[], before: Outline[]): Outline[] {
  const read = new Set(after.map(({ ref }) => keyOf(ref)));
  const unread = before.filter(({ ref }) => !read.has(keyOf(ref)));
  return [
    ...after,
    ...unread.map((each) => ({ ...each, references: each.ref.kind.endsWith('RoleBinding') ? each.references : [] })),
  ];
}

export async function partsOf(head: Sources, base: Sources | undefined, table: Table): Promise<GroupPart[]> {
  const outlinesOf = async (group: Group | undefined): Promise<Outline[]> =>
    (await outlineManifests(group?.manifests ?? [], { table, now: Date.now() })).all;
  // What fails in the same way in both revisions is absent from both.
  const hasNewRefusal = onlyIn(head, base, 'refusals').length > 0;
  const hasNewFailure = hasNewRefusal || onlyIn(head, base, 'gaps').length > 0;
  const [now, earlier] = [head, base].map((each) => new Map(each?.groups.map((group) => [group.name, group])));
  const parts: GroupPart[] = [];
  for (const name of new Set([...(now?.keys() ?? []), ...(earlier?.keys() ?? [])])) {
    const group = now?.get(name);
    const [before, after] = [await outlinesOf(earlier?.get(name)), await outlinesOf(group)];
    const isInDoubt = name === PLAIN_FILES ? hasNewRefusal : hasNewFailure && (!group || group.isPartial);
    parts.push({
      name,
      group: group ?? { name, manifests: [] },
      before,
      after: isInDoubt ? withUnread(after, before) : after,
    });
  }
  return parts;
}

/** What failed in both revisions is said once. A base that cannot be rendered fails the scan. */
export function withBaseFailures(head: Sources, base: Sources | undefined): Sources {
  const joined = (list: 'refusals' | 'gaps'): string[] => [
    ...head[list],
    ...onlyIn(base, head, list).map((each) => `In the base, so a removal may have been missed: ${each}`),
  ];
  return { ...head, refusals: joined('refusals'), gaps: joined('gaps') };
}

type Amend = (
  part: GroupPart,
  result: ScanResult,
  scanEarlier: (group: Group) => Promise<ScanResult>,
) => Promise<ScanResult>;

/** Gives a function that adds a group's removals to its result, and leaves out the problems that it had in the base. */
export function againstBase(parts: GroupPart[], base: Sources, table: Table): Amend {
  const removals = compareRevisions(parts, table);
  const everywhere = [...removals.values()].flatMap(({ problems }) => problems);
  const deleted = new Set(parts.filter(({ group }) => group.manifests.length === 0).map(({ name }) => name));
  return async (part, found, scanEarlier) => {
    const result = withRemovals(found, removals.get(part) ?? { problems: [], silenced: 0 }, everywhere);
    if (result.problems.length === 0) return result;
    // A group that is new may be one that was moved, or may be made of files that were plain.
    const same = base.groups.filter(({ name }) => name === part.name);
    const earlier =
      same.length > 0 ? same : base.groups.filter(({ name }) => deleted.has(name) || name === PLAIN_FILES);
    const known: Problem[][] = [];
    for (const group of earlier) known.push((await scanEarlier(group)).problems);
    return withoutKnown(result, known.flat());
  };
}
