import type { Edit } from '../../engine/edits/edit';
import type { FieldChange } from '../../engine/edits/field-changes';
import type { AnyObject } from '../../engine/graph/references';
import { type Path, valueAt } from '../../graph/paths';
import { customGroupOf, groupOf } from '../../graph/table';
import { canonical, distinct } from '../../util/text';
import { type Built, builtAmong, contentsOf, isBuiltAs, isSameSource, mayBeIn, writtenNameOf } from './built';
import { Doubt } from './doubt';
import { checkRoleIsOwn, checkSubjects, homeOf, unitsBeside } from './others';
import { checkReplacements, type Patch, patchesOn, touches } from './patches';
import { reachOf } from './reach';
import { folderOf, isUnder, isWorthReading, lineOf, listAt, textAt, type Written } from './repository';
import { checkBoundRole, fieldsFor, giveAll, NO_REACH, type Search, type Site, siteAt, theOnly } from './site';
import { writtenSubjectEdit } from './subjects';
import { deployedUnits, type Unit } from './units';

/** The references that kustomize keeps in step with a renamed object. */
const FOLLOWS_RENAMING =
  /(?:secretKeyRef|envFrom\.\d+\.secretRef|\.secret|imagePullSecrets\.\d+|roleRef)\.name$|(?:\.secret|tls\.\d+)\.secretName$|(?:serviceAccountName|imagePullSecrets|roleRef\.kind)$/;

/** The edit with the names that the file has, or must have, before kustomize adds to them. */
function withWrittenNames({ layout, edit }: Search, built: Built): Edit {
  if (customGroupOf(built.value.apiVersion)) return edit;
  const { namespace } = edit.object;
  const written = (kind: string, name: string): string =>
    writtenNameOf(layout.repository, built, { kind, namespace, name });
  switch (edit.change) {
    case 'role': {
      const [from, to] = [written(edit.from.kind, edit.from.name), written(edit.to.kind, edit.to.name)];
      return { ...edit, from: { ...edit.from, name: from }, to: { ...edit.to, name: to } };
    }
    case 'account':
      return { ...edit, from: written('ServiceAccount', edit.from), to: written('ServiceAccount', edit.to) };
    case 'secret-name':
      return { ...edit, from: written('Secret', edit.from), to: written('Secret', edit.to) };
    case 'secret-key':
      return { ...edit, secret: written('Secret', edit.secret) };
    case 'add-pull-secret':
      return { ...edit, name: written('Secret', edit.name) };
    default:
      return edit;
  }
}

/** The field that an edit is about, if a patch that has it replaces it whole. */
function wholeFieldOf({ change, object }: Edit): string | undefined {
  if (change === 'add-pull-secret') return object.kind === 'ServiceAccount' ? 'imagePullSecrets' : undefined;
  return ({ 'add-rules': 'rules', subject: 'subjects', 'secret-type': 'type' } as Partial<Record<string, string>>)[
    change
  ];
}

/** A patch need not repeat the kind and the name of its object. */
const asObject = (patch: Patch, { value: { apiVersion, kind, metadata } }: Built): Written => ({
  ...patch,
  value: { ...(patch.value as object), apiVersion, kind, metadata } as AnyObject,
});

/** The object's own file, or the patch, that has the last word on the edit's fields. */
function holderOf({ layout }: Search, edit: Edit, built: Built): Written {
  const patches = patchesOn(layout.repository, built);
  const field = wholeFieldOf(edit);
  const pathsIn = ({ value }: Written): Path[] =>
    field ? [[field]] : (fieldsFor(edit, value)?.changes.map(({ path }) => path) ?? []);
  const stating = patches.filter(
    (patch) =>
      !Array.isArray(patch.value) &&
      pathsIn(asObject(patch, built)).some((path) => valueAt(patch.value, path) !== undefined),
  );
  const last = stating.at(-1);
  const holder = last ? asObject(last, built) : built;
  const isWrong = ({ value }: Written): boolean => fieldsFor(edit, value)?.isMade === false;
  const wrong = [built, ...stating.map((patch) => asObject(patch, built))].filter(isWrong);
  // Where a patch only overrides a part, an earlier file that is wrong too may still show through.
  if (!field && wrong.some((each) => !isSameSource(each, holder)))
    throw new Doubt('two-places', [...wrong, holder].map(lineOf));

  const paths = pathsIn(holder);
  const mentionsOld = ({ value }: Patch): boolean =>
    !field && 'from' in edit && JSON.stringify(value).includes(JSON.stringify(edit.from));
  const later = patches
    .slice(last ? patches.indexOf(last) + 1 : 0)
    .find((patch) => mentionsOld(patch) || paths.some((path) => touches(patch, holder, path)));
  const doubtful = later ?? (last?.isExact === false ? last : undefined);
  if (doubtful) throw new Doubt('patched', [doubtful.path]);
  checkReplacements(layout.repository, built, paths);
  return holder;
}

function changesIn(search: Search, edit: Edit, built: Built, holder: Written): FieldChange[] {
  const written = edit.change === 'subject' ? writtenSubjectEdit(search, edit, built, holder) : edit;
  if (!written) return [];
  const fields = fieldsFor(written, holder.value);
  const isOtherRole = edit.change === 'add-rules' && !giveAll(listAt(holder.value, 'rules'), edit.has);
  if (!fields || (isOtherRole && !fields.isMade)) throw new Doubt('differs', [holder.path]);
  if (fields.isMade) return [];
  const isRenamed = edit.change !== 'secret-key' && canonical(edit) !== canonical(search.edit);
  if (isRenamed && !fields.changes.every(({ path }) => FOLLOWS_RENAMING.test(path.join('.'))))
    throw new Doubt('renamed', [holder.path]);
  return fields.changes;
}

/** Throws unless the role that a corrected binding gives is one that fleetmend may give, to this account alone. */
function checkBinding(search: Search, edit: Edit, binding: Built): void {
  const { layout, target } = search;
  const roleRef = edit.change === 'role' ? edit.to : binding.value.roleRef;
  const [kind = 'Role', name = ''] = [textAt(roleRef, 'kind'), textAt(roleRef, 'name')];
  const roles = builtAmong(layout.repository, unitsBeside(search, binding.unit), kind, name).filter(
    (each) => [each.name, each.value.metadata.name].includes(name) && mayBeIn(each, edit.object.namespace),
  );
  checkBoundRole(search, binding, name, roles);
  if (edit.change === 'role') checkSubjects(search, binding, target);
}

function siteOf(search: Search, built: Built): Site {
  const { layout, target } = search;
  const edit = withWrittenNames(search, built);
  const holder = holderOf(search, edit, built);
  const changes = changesIn(search, edit, built, holder);
  if (changes.length === 0) return siteAt(search, holder, [], NO_REACH);
  if (edit.change === 'subject' || edit.change === 'role') checkBinding(search, edit, built);
  // This is the same for every known cluster that uses the file. A unit of no cluster is an unknown place, except to itself.
  const own = layout.ownersOf(built.unit).length === 0 && layout.units.indexOf(built.unit);
  const key = canonical(['others', holder.path, built.value, changes, target, homeOf(built), own]);
  const reach = layout.once(key, () => {
    if (edit.change === 'add-rules') checkRoleIsOwn(search, built, holder.path);
    return reachOf(search, { edit, built, holder, changes });
  });
  return siteAt(search, holder, changes, reach);
}

/** Throws if the cluster may get the object from the same path in another repository. */
function checkOrigin({ layout, cluster }: Search, found: Built[]): void {
  const folder = layout.homes.find((home) => home.cluster === cluster)?.folder;
  const isShownApplied = ({ unit }: Built): boolean =>
    unit.deployer ? unit.origin === 'this' : folder !== undefined && isUnder(folder, unit.path);
  if (found.some(isShownApplied)) return;
  const { deployer } =
    deployedUnits(layout.repository).find(
      ({ origin, paths }) => origin !== 'this' && found.some(({ path }) => paths.has(path)),
    ) ?? {};
  if (deployer) throw new Doubt('other-source', [deployer.path]);
}

/** A doubt for each YAML file of some units that could not be searched for the edit's object. */
export function unsearchedIn({ layout: { repository }, edit }: Search, units: Unit[]): Doubt[] {
  return units
    .flatMap((unit) => contentsOf(repository, unit, edit.object.kind).doubts)
    .filter(({ files }) => files.some((path) => repository.texts.has(path) && isWorthReading(path)));
}

/** The place of an edit in plain files and kustomizations. Nothing if its object is not in any. */
export function siteInManifests(search: Search): Site | undefined {
  const { layout, cluster, edit } = search;
  const { kind, apiVersion } = edit.object;
  const isIt = (built: Built): boolean =>
    isBuiltAs(built, edit.object) && (!apiVersion || groupOf(String(built.value.apiVersion)) === groupOf(apiVersion));
  const foundIn = (units: Unit[]): Built[] => builtAmong(layout.repository, units, kind, edit.object.name).filter(isIt);
  function siteAmong(found: Built[]): Site {
    checkOrigin(search, found);
    const sources = found.filter((each, at) => found.findIndex((other) => isSameSource(each, other)) === at);
    const first = siteOf(search, theOnly(sources, new Doubt('not-found')));
    const sites = [first, ...found.slice(1).map((built) => siteOf(search, built))];
    if (distinct(sites.map(({ reach, ...site }) => site)).length > 1)
      throw new Doubt(
        'two-places',
        sites.map(({ path }) => path),
      );
    return first;
  }
  const own = foundIn(layout.unitsOf(cluster));
  if (own.length > 0) return siteAmong(own);
  const site = layout.once(canonical(['unclaimed', edit, search.target]), () => {
    const found = foundIn(layout.unclaimed);
    return found.length > 0 ? siteAmong(found) : undefined;
  });
  if (!site) return undefined;
  // Nothing ties this file to the cluster. The true one may be a file of the cluster's, or one next to it, that was not read.
  const isNear = ({ code, files }: Doubt): boolean =>
    code === 'unread' && files.some((path) => folderOf(path) === folderOf(site.path));
  const doubt = unsearchedIn(search, layout.unitsOf(cluster))[0] ?? unsearchedIn(search, layout.unclaimed).find(isNear);
  if (doubt) throw doubt;
  return site;
}
