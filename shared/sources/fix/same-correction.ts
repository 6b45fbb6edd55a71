import { type Reference, referencesOf } from '../../engine/graph/references';
import { STANDARD_ROLES } from '../../engine/scan/slips';
import type { Path } from '../../graph/paths';
import type { Table } from '../../graph/table';
import { canonical, distinct } from '../../util/text';
import type { Made } from './checkout';
import type { Difference } from './differences';
import { asSet, type Change, type Goal, holdersOf, isDone, startsWith, targetOf } from './intent';

// An edit of a shared file changes other objects too. These say when that is right.

/** 2 if what it names is there, 1 if at least its namespace is the unit's own, and otherwise 0. */
function soundness(reference: Reference, { after, around }: Change, table?: Table): number {
  if (targetOf(reference, around, table)) return 2;
  const { namespace } = reference.to;
  return Number(
    !namespace || around.some((each) => each.unit === after?.unit && each.object.metadata.namespace === namespace),
  );
}

/** The references that one side has and the other lacks. */
function changedReferences({ before, after }: Difference, table?: Table): { lost: Reference[]; gained: Reference[] } {
  const [old, now] = [before, after].map((side) => (side ? referencesOf(side.object, table) : [])) as [
    Reference[],
    Reference[],
  ];
  const keyOf = ({ to, keys, path }: Reference): string =>
    canonical([to, keys, before?.object.kind.includes('Binding') || path]);
  const only = (some: Reference[], others: Reference[]): Reference[] =>
    some.filter((each) => !others.map(keyOf).includes(keyOf(each)));
  return { lost: only(old, now), gained: only(now, old) };
}

/** Whether these fields are all parts of those references. */
function areWithin(paths: Path[], references: Reference[]): boolean {
  const fields = references.flatMap(({ path, keyPaths = [], use }) => [
    use === 'subject' || use === 'role' ? path.slice(0, -1) : path,
    ...keyPaths,
  ]);
  return paths.every((path) => fields.some((field) => startsWith(path, field)));
}

/** Another overlay's form of the role may gain the same rights, unless more accounts have it there, or have it more widely. */
function widensAlike({ before, after, paths, around }: Change, meant: Change, { changes }: Goal): boolean {
  if (!before || !after || !meant.after || after.unit === meant.after.unit) return false;
  const reach = (role: Made, objects: Made[]): [number, boolean] => {
    const holders = holdersOf(role, objects);
    return [
      distinct(holders.map(({ subject }) => subject)).length,
      holders.some(({ binding }) => !binding.object.metadata.namespace),
    ];
  };
  const [[count, isWide], [meantCount, isMeantWide]] = [reach(after, around), reach(meant.after, meant.around)];
  return (
    after.object.kind === meant.after.object.kind &&
    paths.every(([first]) => first === 'rules') &&
    changes.every((change) => isDone(change, before, after)) &&
    count <= Math.max(1, meantCount) &&
    (isMeantWide || !isWide)
  );
}

/**
 * Whether a change to another object is the same correction as the one that was meant. A reference that worked must
 * not change, and the new one must be as sound there as the meant one is.
 */
export function isSameCorrection(other: Change, meant: Change, goal: Goal): boolean {
  const { edit, table } = goal;
  if (edit.change === 'add-rules' && goal.added.length === 0) return widensAlike(other, meant, goal);
  if (!other.after || Boolean(other.before) !== Boolean(meant.before)) return false;
  if (edit.change === 'secret-type')
    return (
      other.after.unit !== meant.after?.unit &&
      canonical(other.paths) === canonical([['type']]) &&
      other.after.object.type === edit.to
    );
  const [its, own] = [changedReferences(other, table), changedReferences(meant, table)];
  const least = (references: Reference[], change: Change): number =>
    Math.min(2, ...references.map((each) => soundness(each, change, table)));
  const worked = (references: Reference[], { around }: Change): boolean =>
    references.some((each) => targetOf(each, around, table));
  const isAsSound =
    least(its.gained, other) >= least(own.gained, meant) && (worked(own.lost, meant) || !worked(its.lost, other));
  if (!other.before)
    return isAsSound && other.after.unit !== meant.after?.unit && other.after.object.kind === meant.after?.object.kind;
  const kinds = (references: Reference[]): string => asSet(references.map(({ to }) => to.kind));
  const isAlike =
    its.gained.length > 0 && kinds(its.gained) === kinds(own.gained) && kinds(its.lost) === kinds(own.lost);
  // An account that joins a second binding would get rights that nobody asked for.
  const isSecondGrant = edit.change === 'subject' && !edit.from && other.after.unit === meant.after?.unit;
  return isAsSound && isAlike && !isSecondGrant && areWithin(other.paths, [...its.gained, ...its.lost]);
}

/**
 * Whether the files cannot show that another object's name needed the correction. What it names is then made in some
 * other way, and its cluster or namespace may have that under the old name.
 */
export function isUnchecked(other: Change, meant: Change, { table }: Goal): boolean {
  const [its, own] = [changedReferences(other, table), changedReferences(meant, table)];
  const targets = (references: Reference[]): string => asSet(references.map(({ to }) => canonical(to)));
  const namesTheSame = other.around === meant.around && targets(its.lost) === targets(own.lost);
  const isThere = (each: Reference): boolean =>
    Boolean(targetOf(each, other.around, table)) ||
    (each.to.kind === 'ClusterRole' && STANDARD_ROLES.includes(each.to.name));
  return its.lost.length > 0 && !namesTheSame && (its.lost.some(isThere) || !its.gained.every(isThere));
}

/** When kustomize renames a new object, it renames the references that were waiting for it too. */
export function followsNewObject(other: Change, all: Change[], { added, table }: Goal): boolean {
  const fresh = all.flatMap(({ before, after }) => (before ? [] : (after ?? [])));
  const { gained, lost } = changedReferences(other, table);
  const isFound =
    gained.every((each) => targetOf(each, fresh, table)) && !lost.some((each) => targetOf(each, other.around, table));
  return added.length > 0 && Boolean(other.before) && isFound && areWithin(other.paths, gained);
}
