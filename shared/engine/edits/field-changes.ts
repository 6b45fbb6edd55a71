import type { V1PolicyRule } from '@kubernetes/client-node';
import { isFields, type Path, pathTo, valueAt } from '../../graph/paths';
import type { Table } from '../../graph/table';
import { type AnyObject, podsOf, type Reference, referencesOf } from '../graph/references';
import { rightsIn, rulesAllow } from '../repairs/rbac/rules';
import type { Edit, EditOf } from './edit';

/** The two things that an edit can do to a field: set its text, or add items to its list. The field may be absent. */
export type FieldChange = { path: Path; set: string } | { path: Path; append: unknown[] };

function itemsAt(object: AnyObject, path: Path): Record<string, unknown>[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list.map((item) => (isFields(item) ? item : {})) : [];
}

/** A change for each of the wanted fields that holds something else. */
const setting = (object: AnyObject, within: Path, wanted: Record<string, string>): FieldChange[] =>
  Object.entries(wanted)
    .map(([key, set]) => ({ path: [...within, key], set }))
    .filter(({ path, set }) => valueAt(object, path) !== set);

function addRules({ rules }: EditOf<'add-rules'>, object: AnyObject): FieldChange[] {
  const has = [{ rules: itemsAt(object, ['rules']) as unknown as V1PolicyRule[] }];
  const append = rules.filter((rule) => !rightsIn({ rules: [rule] }).every((right) => rulesAllow(has, right)));
  return append.length > 0 ? [{ path: ['rules'], append }] : [];
}

function correctSubject({ from, to }: EditOf<'subject'>, object: AnyObject): FieldChange[] {
  const own = object.metadata.namespace;
  const indexOf = ({ name, namespace = own }: { name: string; namespace?: string }): number =>
    itemsAt(object, ['subjects']).findIndex(
      (each) => each.kind === 'ServiceAccount' && each.name === name && (each.namespace || own) === namespace,
    );
  if (indexOf(to) >= 0) return [];
  if (!from)
    return [{ path: ['subjects'], append: [{ kind: 'ServiceAccount', name: to.name, namespace: to.namespace }] }];
  const at = indexOf(from);
  // A subject that states no namespace has the binding's, and keeps it that way if that is right.
  const keepsNamespace = (from.namespace ?? own) === to.namespace;
  return at < 0 ? [] : setting(object, ['subjects', at], keepsNamespace ? { name: to.name } : to);
}

/** A pod's spec may name its account in the older field serviceAccount as well. */
function correctAccount({ from, to }: EditOf<'account'>, references: Reference[], object: AnyObject): FieldChange[] {
  return references
    .filter(({ use }) => use === 'account')
    .flatMap(({ path }) => {
      const older = [...path.slice(0, -1), 'serviceAccount'];
      return path.at(-1) === 'serviceAccountName' && valueAt(object, older) === from ? [path, older] : [path];
    })
    .map((path) => ({ path, set: to }));
}

function addPullSecret({ name }: EditOf<'add-pull-secret'>, object: AnyObject, table?: Table): FieldChange[] {
  const holders = object.kind === 'ServiceAccount' ? [[]] : podsOf(object, table).map(pathTo);
  return holders
    .map((holder) => ({ path: [...holder, 'imagePullSecrets'], append: [{ name }] }))
    .filter(({ path }) => !itemsAt(object, path).some((each) => each.name === name));
}

/** What an edit changes in one form of its object. There is nothing if that has the edit already, or lacks what it corrects. */
export function fieldChangesOf(edit: Edit, object: AnyObject, table?: Table): FieldChange[] {
  const referencesTo = (kind: string, name: string): Reference[] =>
    referencesOf(object, table).filter(({ to, use }) => to.kind === kind && to.name === name && use !== 'self');
  switch (edit.change) {
    case 'add-rules':
      return addRules(edit, object);
    case 'subject':
      return correctSubject(edit, object);
    case 'role':
      return setting(object, ['roleRef'], edit.from).length > 0 ? [] : setting(object, ['roleRef'], edit.to);
    case 'account':
      return correctAccount(edit, referencesTo('ServiceAccount', edit.from), object);
    case 'secret-name':
      return referencesTo('Secret', edit.from)
        .filter(({ path }) => valueAt(object, path) === edit.from)
        .map(({ path }) => ({ path, set: edit.to }));
    case 'secret-key':
      return referencesTo('Secret', edit.secret)
        .flatMap(({ keyPaths = [] }) => keyPaths)
        .filter((path) => String(valueAt(object, path)) === edit.from)
        .map((path) => ({ path, set: edit.to }));
    case 'secret-type':
      return (object.type ?? 'Opaque') === edit.from ? setting(object, [], { type: edit.to }) : [];
    case 'add-pull-secret':
      return addPullSecret(edit, object, table);
    case 'add-object':
      return [];
  }
}

function changedAt(value: unknown, [step, ...rest]: Path, change: (present: unknown) => unknown): unknown {
  if (step === undefined) return change(value);
  const part = changedAt(valueAt(value, [step]), rest, change);
  return Array.isArray(value) ? value.with(Number(step), part) : { ...(isFields(value) ? value : {}), [step]: part };
}

/** A copy of a value, with the changes made. */
export const withChanges = <T>(value: T, changes: FieldChange[]): T =>
  changes.reduce(
    (changed, change) =>
      changedAt(changed, change.path, (present) =>
        'set' in change ? change.set : [...(Array.isArray(present) ? present : []), ...change.append],
      ) as T,
    value,
  );
