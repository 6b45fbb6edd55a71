import type { Edit, EditOf } from '../../engine/edits/edit';
import { valueAt } from '../../graph/paths';
import { distinct } from '../../util/text';
import {
  type Account,
  type Built,
  builtBy,
  builtSubject,
  isBuiltAs,
  isSameSource,
  mayBeIn,
  namespaceGivenBy,
  namespaceOf,
  subjectsOf,
} from './built';
import { Doubt } from './doubt';
import { patchesOn, touches } from './patches';
import { textAt, type Written } from './repository';
import type { Reach, Search } from './site';
import type { Unit } from './units';

// An edit to a base is an edit for every overlay that uses it. These functions look at those others.

/** The same object, as each unit that uses the edited file builds it. */
export const twinsOf = ({ layout }: Search, built: Built, path: string): Built[] =>
  layout
    .unitsWith(path)
    .flatMap((unit) => builtBy(layout.repository, unit, built.value.kind))
    .filter((each) => isSameSource(each, built));

export const homeOf = (built: Built): string | undefined =>
  namespaceOf(built) ?? namespaceGivenBy(built.layers) ?? built.unit.namespace;

/** What the incident's target is called where another unit builds the object. */
export function targetBeside({ layout, target }: Search, built: Built, twin: Built): Account {
  const sources = (unit: Unit): Built[] => builtBy(layout.repository, unit, target.kind);
  const name = sources(built.unit).find((each) => isBuiltAs(each, target))?.value.metadata.name;
  const there = sources(twin.unit).find((each) => each.value.metadata.name === name && mayBeIn(each, homeOf(twin)));
  const moved = (homeOf(built) ?? target.namespace) === target.namespace ? homeOf(twin) : undefined;
  return { name: there?.name ?? target.name, namespace: (there && namespaceOf(there)) ?? moved ?? target.namespace };
}

export function reachOf(search: Search, built: Built, path: string): Reach {
  const { layout, target } = search;
  const twins = twinsOf(search, built, path);
  const clusters = twins.flatMap((twin) => {
    const isSure = !layout.unclaimed.includes(twin.unit);
    const there = { ...target, ...targetBeside(search, built, twin) };
    const names = isSure ? layout.ownersOf(twin.unit) : layout.clusters;
    return names.map((cluster) => ({ cluster, isSure, target: there }));
  });
  const users = twins.map(({ unit }) => unit.path || '.').filter((each) => each !== path);
  return { clusters: distinct(clusters), users: distinct(users) };
}

/** The units that may be applied to a cluster together with this one. */
export function unitsBeside({ layout }: Search, unit: Unit): Unit[] {
  const owned = layout.ownersOf(unit).flatMap((cluster) => layout.unitsOf(cluster));
  return [...new Set([unit, ...(layout.unclaimed.includes(unit) ? layout.units : [...owned, ...layout.unclaimed])])];
}

/** Throws if a binding, or a patch of it, names anyone but this account. */
export function checkSubjects({ layout: { repository } }: Search, binding: Built, account: Account): void {
  const patches = patchesOn(repository, binding).filter((patch) => touches(patch, binding, ['subjects']));
  const isOther = (subject: Account & { kind?: string }): boolean => {
    const { name, namespace = account.namespace } = builtSubject(repository, binding, subject);
    return subject.kind !== 'ServiceAccount' || name !== account.name || namespace !== account.namespace;
  };
  const sharing = [binding, ...patches].find((each) => Array.isArray(each.value) || subjectsOf(each).some(isOther));
  if (sharing) throw new Doubt('shared-role', [sharing.path]);
}

const isAggregated = ({ value }: Written): boolean =>
  'aggregationRule' in value || Object.keys(value.metadata.labels ?? {}).some((label) => label.includes('aggregate'));

export function checkAggregation(role: Written): void {
  if (isAggregated(role)) throw new Doubt('shared-role', [role.path]);
}

/** Throws if any unit binds the role to another account than the incident's. */
export function checkRoleIsOwn(search: Search, role: Built, path: string): void {
  const { repository } = search.layout;
  checkAggregation(role);
  for (const twin of twinsOf(search, role, path)) {
    const account = targetBeside(search, role, twin);
    const bindsIt = (binding: Built): boolean =>
      textAt(binding.value, 'roleRef', 'kind') === role.value.kind &&
      [twin.name, binding.unit === twin.unit && role.value.metadata.name].includes(
        textAt(binding.value, 'roleRef', 'name') ?? '',
      ) &&
      mayBeIn(binding, namespaceOf(twin));
    for (const unit of unitsBeside(search, twin.unit))
      for (const kind of ['RoleBinding', 'ClusterRoleBinding'])
        for (const binding of builtBy(repository, unit, kind).filter(bindsIt)) checkSubjects(search, binding, account);
  }
}

type Renaming = EditOf<'account' | 'secret-name' | 'secret-key' | 'role'>;

/** Whether a unit itself has what a reference names, before and after the edit. */
function definesEach({ layout }: Search, twin: Built, edit: Renaming): boolean[] {
  const named = (kind: string, name: string): Built[] =>
    builtBy(layout.repository, twin.unit, kind).filter(
      (each) => each.value.metadata.name === name && mayBeIn(each, namespaceOf(twin)),
    );
  if (edit.change === 'role') return [edit.from, edit.to].map(({ kind, name }) => named(kind, name).length > 0);
  if (edit.change !== 'secret-key') {
    const kind = edit.change === 'account' ? 'ServiceAccount' : 'Secret';
    return [edit.from, edit.to].map((name) => named(kind, name).length > 0);
  }
  const hasKey = (secret: Built, key: string): boolean =>
    secret.isGenerated
      ? layout.repository.text(secret.path).includes(`${key}=`)
      : ['data', 'stringData'].some((field) => valueAt(secret.value, [field, key]) !== undefined);
  return [edit.from, edit.to].map((key) => named('Secret', edit.secret).some((each) => hasKey(each, key)));
}

/** Throws if another unit has what the reference names now, and lacks what it would name. `edit` has written names. */
export function checkOthersStillWork(search: Search, built: Built, path: string, edit: Edit): void {
  if (!['account', 'secret-name', 'secret-key', 'role'].includes(edit.change)) return;
  const broken = twinsOf(search, built, path).filter((twin) => {
    const [hasOld, hasNew] = definesEach(search, twin, edit as Renaming);
    return hasOld && !hasNew && twin.unit !== built.unit;
  });
  if (broken.length > 0)
    throw new Doubt(
      'breaks-others',
      broken.map(({ unit }) => unit.path),
    );
}
