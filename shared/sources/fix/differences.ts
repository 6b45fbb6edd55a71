import { isFields, type Path, valueAt } from '../../graph/paths';
import { canonical } from '../../util/text';
import { deployerKindOf, describeDeployer } from '../deployers/deployer';
import type { Deployed, Made } from './checkout';

/** One object that is not as it was. It lacks a side if it was added or removed. */
export interface Difference {
  before?: Made;
  after?: Made;
  /** The fields that differ. They are never shown, since a key or a value may be a Secret's. */
  paths: Path[];
}

const GENERATED_SUFFIX = /-[245-9bcdfghkmt]{10}$/;

export function differingPaths(before: unknown, after: unknown, path: Path = []): Path[] {
  const parts = [before, after].filter((side) => side !== undefined);
  if (parts.length === 0 || !parts.every(isFields)) return before === after ? [] : [path];
  const keys = new Set(parts.flatMap((side) => Object.keys(side)));
  const stepOf = (key: string): Path[number] => (parts.some(Array.isArray) ? Number(key) : key);
  return [...keys].flatMap((key) =>
    differingPaths(valueAt(before, [key]), valueAt(after, [key]), [...path, stepOf(key)]),
  );
}

export const nameOf = ({ object: { kind, metadata } }: Made): string =>
  `${kind} ${metadata.namespace} ${metadata.name}`;

/** Each earlier object's later form. One whose name has changed is paired with what is left of its kind. */
export function paired(before: Made[], after: Made[]): Map<Made, Made | undefined> {
  const left = new Map<string, Made[]>();
  for (const each of after) left.set(nameOf(each), [...(left.get(nameOf(each)) ?? []), each]);
  const pairs = new Map(before.map((each) => [each, left.get(nameOf(each))?.shift()]));
  const rest = [...left.values()].flat();
  for (const each of before.filter((one) => !pairs.get(one))) {
    const at = rest.findIndex(({ object }) => object.kind === each.object.kind);
    if (at >= 0) pairs.set(each, rest.splice(at, 1)[0]);
  }
  return pairs;
}

/** Charts put a hash of a Secret or a ConfigMap on their pods, so that a change restarts them. */
const isChecksum = (path: Path, ...sides: Made[]): boolean =>
  path.at(-2) === 'annotations' && sides.every(({ object }) => /^[\da-f]{32,128}$/.test(String(valueAt(object, path))));

/** kustomize's note of an object's file has the path of the copy that it was rendered from. */
const isOrigin = (path: Path): boolean => path.at(-1) === 'config.kubernetes.io/origin';

/** A RoleBinding's subject means the same with and without the binding's own namespace. */
const isImplied = (path: Path, ...sides: Made[]): boolean =>
  path[0] === 'subjects' &&
  path.at(-1) === 'namespace' &&
  sides.every(
    ({ object }) =>
      [undefined, object.metadata.namespace].includes(valueAt(object, path) as string) && object.kind === 'RoleBinding',
  );

export function differencesOf(before: Made[], after: Made[]): Difference[] {
  const pairs = paired(before, after);
  const kept = new Set(pairs.values());
  const changed = [...pairs].flatMap(([old, now]): Difference[] => {
    if (!now) return [{ before: old, paths: [[]] }];
    const paths = old.object === now.object ? [] : differingPaths(old.object, now.object);
    const real = paths.filter((path) => !isOrigin(path) && !isChecksum(path, old, now) && !isImplied(path, old, now));
    return real.length > 0 ? [{ before: old, after: now, paths: real }] : [];
  });
  return [...changed, ...after.filter((each) => !kept.has(each)).map((each) => ({ after: each, paths: [[]] }))];
}

/** Leaves out the fields that also differ between two renders of the same files, such as a random password. */
export function withoutNoise(differences: Difference[], noise: Difference[]): Difference[] {
  return differences
    .map((each) => {
      const random = noise.find(({ before }) => before && before === each.before)?.paths.map(canonical) ?? [];
      return { ...each, paths: each.paths.filter((path) => !random.includes(canonical(path))) };
    })
    .filter(({ paths }) => paths.length > 0);
}

/**
 * Whether an object changed only because it holds the settings of something that was rendered too, as a HelmRelease
 * and its ConfigMap of values do. What those settings make is compared in its place.
 */
export function onlyHoldsSettings({ before, after, paths }: Difference, groups: Deployed[]): boolean {
  if (!before || !after) return false;
  const objects = groups.flatMap((group) => group.objects);
  const rendered = new Set(objects.flatMap(({ deployer }) => (deployer ? describeDeployer(deployer) : [])));
  if (deployerKindOf(after.object))
    return rendered.has(describeDeployer(after)) && paths.every(([first]) => first === 'spec');
  if (after.object.kind !== 'ConfigMap') return false;
  const name = `"${after.object.metadata.name.replace(GENERATED_SUFFIX, '')}`;
  const readers = objects.filter(({ object }) => deployerKindOf(object) && JSON.stringify(object.spec).includes(name));
  return readers.length > 0 && readers.every((each) => rendered.has(describeDeployer(each)));
}
