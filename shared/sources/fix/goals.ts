import type { Edit } from '../../engine/edits/edit';
import { fieldChangesOf } from '../../engine/edits/field-changes';
import { referencesOf } from '../../engine/graph/references';
import { listAt, textAt } from '../written';
import type { Checkout, Made } from './checkout';
import { type Goal, targetOf } from './intent';

type Ref = Edit['object'];

const isNamed = ({ object: { kind, metadata }, isPlaced }: Made, ref: Ref): boolean =>
  kind === ref.kind &&
  metadata.name === ref.name &&
  (!isPlaced || !ref.namespace || metadata.namespace === ref.namespace);

/** An object that states no namespace goes wherever it is deployed. So the edit is put in the terms of the render. */
function asRendered(edit: Edit, { isPlaced, object }: Made): Edit {
  const [live, here] = [edit.object.namespace, object.metadata.namespace];
  if (isPlaced || edit.change !== 'subject' || live === here) return edit;
  const isUnstated = listAt(object, 'subjects').some(
    (each) => !textAt(each, 'namespace') && textAt(each, 'name') === edit.from?.name,
  );
  if (!isUnstated || !edit.from) return edit;
  const to = edit.to.namespace === live ? { ...edit.to, namespace: here ?? edit.to.namespace } : edit.to;
  return { ...edit, from: { name: edit.from.name }, to };
}

/** The objects that a new one should be written next to, the closest first. */
function neighboursOf(edit: Extract<Edit, { change: 'add-object' }>, objects: Made[]): Made[] {
  const usersOf = (ref: Ref): Made[] =>
    objects.filter((each) =>
      referencesOf(each.object).some(
        ({ to }) => to.kind === ref.kind && to.name === ref.name && (!each.isPlaced || to.namespace === ref.namespace),
      ),
    );
  const beside = edit.beside ? [edit.beside] : [];
  const named = referencesOf(edit.manifest as Made['object']).map(({ to }) => to);
  const related = [...beside, ...named].flatMap((ref) => objects.filter((each) => isNamed(each, ref)));
  // An account is often made elsewhere. Its new role then goes beside what names the account.
  return [...related, ...[edit.object, ...beside].flatMap(usersOf)];
}

/** Whether the name that the edit corrects names nothing in this group. */
function isBroken({ made, changes, group, table }: Goal): boolean {
  const fields = changes.map(({ path }) => path.slice(0, -1).join());
  return referencesOf(made.object, table).some(
    (each) => fields.includes(each.path.slice(0, -1).join()) && !targetOf(each, group.objects, table),
  );
}

/** A goal for each rendered object that an edit may mean. One with nothing to change or add needs no edit. */
export async function goalsOf(given: Edit, checkout: Checkout): Promise<Goal[]> {
  const { table } = checkout.options;
  const goals: Goal[] = [];
  for (const start of checkout.starts)
    for (const group of (await checkout.render(start, checkout.drafts)).groups) {
      const found = group.objects.filter((each) => isNamed(each, given.object));
      for (const made of found) {
        const edit = asRendered(given, made);
        goals.push({ edit, start, group, made, table, added: [], changes: fieldChangesOf(edit, made.object, table) });
      }
      const [neighbour] = given.change === 'add-object' && found.length === 0 ? neighboursOf(given, group.objects) : [];
      if (neighbour && given.change === 'add-object') {
        const { metadata } = given.manifest;
        const manifest =
          neighbour.isPlaced || !metadata.namespace
            ? given.manifest
            : { ...given.manifest, metadata: { ...metadata, namespace: undefined } };
        goals.push({ edit: given, start, group, made: neighbour, table, added: [manifest], changes: [] });
      }
    }
  const preferring = (some: Goal[], isBetter: (goal: Goal) => boolean): Goal[] =>
    some.some(isBetter) ? some.filter(isBetter) : some;
  return preferring(
    preferring(goals, ({ made }) => made.isPlaced),
    isBroken,
  );
}

/** Whether an object with nothing to change has the edit already. Otherwise it has neither the wrong name nor the right one. */
export function hasEdit({ edit, made, table }: Goal): boolean {
  if (!('from' in edit) || !edit.from) return true;
  return fieldChangesOf({ ...edit, from: edit.to, to: edit.from } as Edit, made.object, table).length > 0;
}
