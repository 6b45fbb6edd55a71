import { valueAt } from '../../graph/paths';
import {
  type Account,
  type Built,
  builtAmong,
  builtBy,
  builtSubject,
  isBuiltAs,
  isSameSource,
  mayBeIn,
  namespaceGivenBy,
  namespaceOf,
  subjectsOf,
} from './built';
import { chartsOf, templatesOf } from './charts';
import { Doubt, orDoubt } from './doubt';
import { patchesOn, touches } from './patches';
import { textAt, type Written } from './repository';
import type { Search } from './site';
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
export function targetBeside({ layout, target }: Search, built: Built, counterpart: Built): Account {
  const sources = (unit: Unit): Built[] => builtBy(layout.repository, unit, target.kind);
  const here = sources(built.unit).find((each) => isBuiltAs(each, target));
  const name = here?.value.metadata.name;
  const hash = target.name.slice(here?.name.length);
  const there = sources(counterpart.unit).find(
    (each) => each.value.metadata.name === name && mayBeIn(each, homeOf(counterpart)),
  );
  const moved = (homeOf(built) ?? target.namespace) === target.namespace ? homeOf(counterpart) : undefined;
  const namespace = (there && namespaceOf(there)) ?? moved ?? target.namespace;
  return { name: there ? there.name + hash : target.name, namespace };
}

/** The units that may be applied to a cluster together with this one. */
export function unitsBeside({ layout }: Search, unit: Unit): Unit[] {
  return layout.unclaimed.includes(unit) ? layout.units : [...layout.unitsAround(unit), ...layout.unclaimed];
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

export const BINDING_KINDS = ['RoleBinding', 'ClusterRoleBinding'];

/** Throws if a kustomization or a patch gives the role a label that makes it a part of other roles. */
function checkAddedLabels({ layout: { repository } }: Search, role: Built): void {
  const labelsOf = ({ value }: Written<unknown>): unknown[] => [
    valueAt(value, ['labels']),
    valueAt(value, ['commonLabels']),
  ];
  const mentions = (value: unknown): boolean => JSON.stringify(value).includes('aggregat');
  const adding =
    role.layers.find((layer) => mentions(labelsOf(layer))) ??
    patchesOn(repository, role).find(({ value }) => mentions(value));
  if (adding) throw new Doubt('shared-role', [adding.path]);
}

/** Throws if a chart that does not make a role of that name binds this one. */
function checkNoChartBinds({ layout: { repository } }: Search, role: Built): void {
  const { kind } = role.value;
  for (const chart of chartsOf(repository)) {
    const files = chart.files.filter((path) => repository.texts.get(path)?.includes(role.name));
    const templates = (wanted: string): Written[] => {
      const found = orDoubt(() => templatesOf(repository, files, wanted));
      return found instanceof Doubt ? [] : found;
    };
    const binding = BINDING_KINDS.flatMap(templates).find(
      ({ value }) => textAt(value, 'roleRef', 'kind') === kind && textAt(value, 'roleRef', 'name') === role.name,
    );
    if (binding && !templates(kind).some(({ value }) => value.metadata.name === role.name))
      throw new Doubt('shared-role', [binding.path]);
  }
}

/** Whether a binding gives a role, as it is written or once it is patched. */
function mayBind({ layout: { repository } }: Search, binding: Built, role: Built): boolean {
  if (!mayBeIn(binding, namespaceOf(role))) return false;
  const names = binding.unit === role.unit ? [role.name, role.value.metadata.name] : [role.name];
  const isWritten =
    textAt(binding.value, 'roleRef', 'kind') === role.value.kind &&
    names.includes(textAt(binding.value, 'roleRef', 'name') ?? '');
  if (isWritten) return true;
  const patches = orDoubt(() => patchesOn(repository, binding));
  return (patches instanceof Doubt ? [] : patches)
    .filter((patch) => touches(patch, binding, ['roleRef']))
    .some(({ value }) => names.some((name) => JSON.stringify(value).includes(`"${name}"`)));
}

/** Throws if anything in the repository binds the role to another account than the incident's. */
export function checkRoleIsOwn(search: Search, role: Built, path: string): void {
  const { layout } = search;
  const { repository } = layout;
  checkAggregation(role);
  for (const counterpart of twinsOf(search, role, path)) {
    layout.once(`bound by no chart ${counterpart.value.kind} ${counterpart.name}`, () =>
      checkNoChartBinds(search, counterpart),
    );
    checkAddedLabels(search, counterpart);
    const account = targetBeside(search, role, counterpart);
    const others = unitsBeside(search, counterpart.unit).filter((unit) => unit !== counterpart.unit);
    const bindings = BINDING_KINDS.flatMap((kind) => [
      ...builtBy(repository, counterpart.unit, kind),
      ...builtAmong(repository, others, kind, counterpart.name),
    ]);
    for (const binding of bindings) if (mayBind(search, binding, counterpart)) checkSubjects(search, binding, account);
  }
}
