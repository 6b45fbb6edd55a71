import { posix } from 'node:path';
import type { Edit } from '../../engine/edits/edit';
import type { FieldChange } from '../../engine/edits/field-changes';
import type { Path } from '../../graph/paths';
import { distinct } from '../../util/text';
import { type Built, isSameSource, namespaceOf } from './built';
import { Doubt } from './doubt';
import { describeNeed, isMet, isShownRight, needsOf } from './needs';
import { targetBeside, twinsOf } from './others';
import { type Patch, patchesOn, touches } from './patches';
import { textAt, type Written } from './repository';
import type { Reach, Search, Site, Use } from './site';

/** An edit in plain files or kustomizations. `edit` has names as they are written, and `holder` is what it changes. */
export interface Planned {
  edit: Edit;
  built: Built;
  holder: Written;
  changes: FieldChange[];
}

/** Throws if a kustomization that does not parse may use the edited file, so that its overlay cannot be checked. */
function checkAllUsersKnown({ layout }: Search, { built, holder }: Planned): void {
  const folders = [posix.dirname(holder.path), ...built.layers.map(({ folder }) => folder)];
  const names = folders.map((folder) => `/${posix.basename(folder)}`);
  for (const { path, doubt } of layout.units.flatMap(({ files }) => files))
    if (doubt && names.some((name) => layout.repository.texts.get(path)?.includes(name))) throw doubt;
}

/** The patches that another overlay has, and the incident's own lacks. */
function ownPatchesOf({ layout: { repository } }: Search, counterpart: Built, built: Built): Patch[] {
  const shared = patchesOn(repository, built);
  return patchesOn(repository, counterpart).filter((patch) => !shared.some((each) => isSameSource(each, patch)));
}

const onlyAppendsRules = ({ value }: Patch): boolean =>
  Array.isArray(value) && value.every((each) => textAt(each, 'op') === 'add' && textAt(each, 'path') === '/rules/-');

/** The whole reference that a key is in. It names the Secret too. */
const referenceAround = (path: Path): Path => path.slice(0, path.includes('items') ? -3 : -1);

/**
 * Whether an edit shows through another overlay's patches. It throws if they change just a part of what is edited.
 * A verb that is added to the first rule, say, would then apply to the new resource too.
 */
function showsThrough(search: Search, { edit, built, holder, changes }: Planned, counterpart: Built): boolean {
  const patches = ownPatchesOf(search, counterpart, built).filter((patch) => !onlyAppendsRules(patch));
  const paths = changes.map(({ path }) => path);
  // Pull Secrets are merged by name, so a patch neither hides one nor changes it.
  if (paths.every((path) => path.includes('imagePullSecrets'))) return true;
  const overrides = (patch: Patch): boolean =>
    patch.isExact && !Array.isArray(patch.value) && paths.every((path) => touches(patch, holder, path));
  if (isSameSource(holder, built) && patches.some(overrides)) return false;
  const around = edit.change === 'secret-key' ? paths.map(referenceAround) : paths;
  if (patches.some((patch) => around.some((path) => touches(patch, holder, path))))
    throw new Doubt('breaks-others', [counterpart.unit.path]);
  return true;
}

/** What an edit means where a unit builds the object. It throws if the repository shows that the edit is wrong there. */
function useBy(search: Search, { edit, built }: Planned, counterpart: Built): Use {
  const { layout } = search;
  const target = { ...search.target, ...targetBeside(search, built, counterpart) };
  function isRight(): boolean {
    if (edit.change === 'subject') return isMet(layout, counterpart.unit, target.namespace, target);
    if (counterpart.unit !== built.unit) return isShownRight(layout, counterpart.unit, namespaceOf(counterpart), edit);
    // The incident has shown that the old reference fails in its own unit.
    const need = needsOf(edit)?.after;
    return need !== undefined && isMet(layout, counterpart.unit, namespaceOf(counterpart), need);
  }
  return { target, isShownRight: isRight() || undefined };
}

/** The clusters and overlays that get an edit. It throws if the repository shows that the edit is wrong for one. */
export function reachOf(search: Search, planned: Planned): Reach {
  const { layout } = search;
  const { built, holder } = planned;
  checkAllUsersKnown(search, planned);
  const uses = twinsOf(search, built, holder.path)
    .filter((counterpart) => showsThrough(search, planned, counterpart))
    .map((counterpart) => ({ unit: counterpart.unit, use: useBy(search, planned, counterpart) }));
  const clusters = uses.flatMap(({ unit, use }) => {
    const isSure = !layout.unclaimed.includes(unit);
    return (isSure ? layout.ownersOf(unit) : layout.clusters).map((cluster) => ({ cluster, isSure, ...use }));
  });
  const unknownPlaces = uses
    .filter(({ unit }) => unit !== built.unit && layout.ownersOf(unit).length === 0)
    .map(({ unit, use }) => ({ path: unit.path, ...use }));
  const users = uses.map(({ unit }) => unit.path || '.').filter((each) => each !== holder.path);
  return { clusters: distinct(clusters), unknownPlaces, users: distinct(users) };
}

/** Throws if a changed reference reaches an unknown place where the old one may work. */
export function checkStrangers({ need, reach }: Site): void {
  const unchecked = reach.unknownPlaces.filter((each) => !each.isShownRight).map(({ path }) => path);
  if (need && unchecked.length > 0) throw new Doubt('unchecked', unchecked, describeNeed(need));
}
