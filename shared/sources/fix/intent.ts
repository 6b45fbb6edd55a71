import type { V1PolicyRule } from '@kubernetes/client-node';
import type { Edit } from '../../engine/edits/edit';
import type { FieldChange } from '../../engine/edits/field-changes';
import type { Reference } from '../../engine/graph/references';
import { type Path, valueAt } from '../../graph/paths';
import { productsOf } from '../../graph/products';
import { rowOf, type Table } from '../../graph/table';
import { canonical } from '../../util/text';
import type { Unit } from '../unit';
import { listAt, textAt } from '../written';
import type { Deployed, Made } from './checkout';
import type { Difference } from './differences';

/** What an edit is meant to do to one rendered object. */
export interface Goal {
  edit: Edit;
  start: Unit;
  group: Deployed;
  /** For a new object, the one that it goes beside. */
  made: Made;
  changes: FieldChange[];
  /** The objects that should be new. */
  added: object[];
  table?: Table;
}

/** One object before and after, with the objects that are around it afterwards. */
export interface Change extends Difference {
  around: Made[];
}

export const startsWith = (path: Path, start: Path): boolean =>
  start.every((step, at) => String(path[at]) === String(step));

/** Every right as it is written, so a wildcard is a right of its own. A rule that gives nothing is one too. */
function rightsOf(rules: unknown[]): string[] {
  const orAny = (words?: string[]): (string | null)[] => (words?.length ? words : [null]);
  return (rules as V1PolicyRule[]).flatMap(({ apiGroups, resources, resourceNames, nonResourceURLs, verbs }) =>
    [apiGroups, resources, resourceNames, nonResourceURLs, verbs].reduce<string[]>(
      (rights, words) => rights.flatMap((right) => orAny(words).map((word) => right + JSON.stringify(word))),
      [''],
    ),
  );
}

const entriesOf = (path: Path, items: unknown[]): string[] =>
  path[0] === 'rules' ? rightsOf(items) : items.map(canonical);
export const asSet = (entries: string[]): string => [...new Set(entries)].sort().join('\n');

/** A RoleBinding's subject need not repeat the binding's own namespace. */
const isOptional = (change: FieldChange, { object }: Made): boolean =>
  'set' in change &&
  change.path[0] === 'subjects' &&
  change.path.at(-1) === 'namespace' &&
  !valueAt(object, change.path) &&
  change.set === object.metadata.namespace;

export function isDone(change: FieldChange, before: Made, after: Made): boolean {
  const { path } = change;
  if ('set' in change) return valueAt(after.object, path) === change.set || isOptional(change, after);
  const wanted = [...listAt(before.object, ...path), ...change.append];
  return asSet(entriesOf(path, wanted)) === asSet(entriesOf(path, listAt(after.object, ...path)));
}

/** The object that makes or is what a reference names. */
export function targetOf(
  { to, keys = [] }: Pick<Reference<string>, 'to' | 'keys'>,
  objects: Made[],
  table?: Table,
): Made | undefined {
  const hasKeys = (has?: string[]): boolean => !has || keys.every((key) => has.includes(key));
  return objects.find(({ object }) => {
    if (object.metadata.namespace !== to.namespace) return false;
    if (object.kind === to.kind) return object.metadata.name === to.name && hasKeys(Object.keys(object.data ?? {}));
    const row = to.kind === 'Secret' ? rowOf(object, table) : undefined;
    return row && productsOf(object, row).some((each) => each.name === to.name && hasKeys(each.keys));
  });
}

/** The subjects that get a role's rights. */
export function holdersOf({ object: role }: Made, objects: Made[]): { binding: Made; subject: unknown }[] {
  return objects
    .filter(
      ({ object }) =>
        textAt(object, 'roleRef', 'kind') === role.kind && textAt(object, 'roleRef', 'name') === role.metadata.name,
    )
    .filter(({ object }) => role.kind === 'ClusterRole' || object.metadata.namespace === role.metadata.namespace)
    .flatMap((binding) => listAt(binding.object, 'subjects').map((subject) => ({ binding, subject })));
}
