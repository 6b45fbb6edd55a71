import type { Ref } from '../../engine/kube';
import { isFields } from '../../graph/paths';
import { Doubt, orDoubt } from './doubt';
import type { Included, Layer } from './includes';
import { isKustomization, listAt, partOf, type Repository, textAt, type Written } from './repository';
import type { Unit } from './units';

// What kustomize does to names and namespaces. A unit test holds this to the real one.

/** An object as one unit builds it. */
export interface Built extends Written {
  unit: Unit;
  layers: Layer[];
  name: string;
  /** Unset if it is left to whoever applies the unit. */
  namespace?: string;
  /** Set for a Secret that kustomize generates. Its name may end with a hash. */
  isGenerated?: boolean;
}

export interface Account {
  name: string;
  namespace?: string;
}

/** Its name as it is written, and after each of its layers. */
export function namesThrough(name: string, layers: Layer[]): string[] {
  const names = [name];
  for (const { prefix = '', suffix = '' } of layers) names.push(prefix + names.at(-1) + suffix);
  return names;
}

export const namespaceGivenBy = (layers: Layer[]): string | undefined =>
  layers.findLast(({ namespace }) => namespace)?.namespace;

function generatedSecrets(repository: Repository, path: string): Written[] {
  return repository.written(path).flatMap((written) =>
    listAt(written.value, 'secretGenerator').map((entry, at) => {
      const metadata = { name: textAt(entry, 'name') ?? '', namespace: textAt(entry, 'namespace') };
      const value = { apiVersion: 'v1', kind: 'Secret', metadata, type: textAt(entry, 'type') };
      return { ...partOf(written, 'secretGenerator', at), value };
    }),
  );
}

/** The objects of one kind in a unit, and why some of its files could not be searched. */
export interface Contents {
  built: Built[];
  doubts: Doubt[];
}

function builtFrom(repository: Repository, unit: Unit, { path, layers }: Included, kind: string): Built[] {
  const isGenerated = isKustomization(path);
  if (isGenerated && kind !== 'Secret') return [];
  return (isGenerated ? generatedSecrets(repository, path) : repository.objects(path, kind)).map((written) => {
    const { name, namespace } = written.value.metadata;
    return {
      ...written,
      unit,
      layers,
      isGenerated,
      name: namesThrough(name, layers).at(-1) ?? name,
      namespace: kind.startsWith('Cluster') ? undefined : (namespaceGivenBy(layers) ?? namespace),
    };
  });
}

const known = new WeakMap<Unit, Map<string, Contents>>();

export function contentsOf(repository: Repository, unit: Unit, kind: string): Contents {
  const byKind = known.get(unit) ?? new Map<string, Contents>();
  const earlier = byKind.get(kind);
  if (earlier) return earlier;
  const contents: Contents = { built: [], doubts: [] };
  for (const file of unit.files) {
    const found = file.doubt ?? orDoubt(() => builtFrom(repository, unit, file, kind));
    if (found instanceof Doubt) contents.doubts.push(found);
    else contents.built.push(...found);
  }
  known.set(unit, byKind.set(kind, contents));
  return contents;
}

/** It throws a doubt if some file of the unit might hold more of them. */
export function builtBy(repository: Repository, unit: Unit, kind: string): Built[] {
  const { built, doubts } = contentsOf(repository, unit, kind);
  if (doubts[0]) throw doubts[0];
  return built;
}

/** Whether a file gives something this name, or the name that kustomize may have made it from. */
function mentions(repository: Repository, path: string, name: string): boolean {
  const names = repository.texts.get(path)?.matchAll(/\bname"?: *["']?([\w.:-]+)/g) ?? [];
  return [...names].some(([, written = '']) => name.includes(written));
}

/**
 * For a search through many units for something about one name. A repository has YAML of other programs, templates and
 * leftovers too. So a file that does not parse is a doubt here only if it has that name in it.
 */
export function builtAmong(repository: Repository, units: Unit[], kind: string, name: string): Built[] {
  return units.flatMap((unit) => {
    const { built, doubts } = contentsOf(repository, unit, kind);
    const doubt = doubts.find(
      ({ code, files }) => code === 'too-large' || files.some((path) => mentions(repository, path, name)),
    );
    if (doubt) throw doubt;
    return built;
  });
}

export const namespaceOf = ({ namespace, unit, value }: Built): string | undefined =>
  namespace ?? (value.kind.startsWith('Cluster') ? undefined : unit.namespace);

export const mayBeIn = (built: Built, namespace: string | undefined): boolean =>
  namespace === undefined || (namespaceOf(built) ?? namespace) === namespace;

const hasName = (built: Built, name: string): boolean =>
  built.name === name || (built.isGenerated === true && built.name === name.replace(/-[a-z0-9]{10}$/, ''));

export const isBuiltAs = (built: Built, { name, namespace }: Account): boolean =>
  hasName(built, name) && mayBeIn(built, namespace);

export const isSameSource = (one: Written<unknown>, other: Written<unknown>): boolean =>
  one.path === other.path && one.piece === other.piece && String(one.at) === String(other.at);

/** The name to write in a reference, so that kustomize makes it the name of this object. */
export function writtenNameOf(repository: Repository, referrer: Built, ref: Ref<string>): string {
  const near = builtBy(repository, referrer.unit, ref.kind).filter((each) => mayBeIn(each, ref.namespace));
  const name = near.find((each) => hasName(each, ref.name))?.value.metadata.name ?? ref.name;
  const namesakes = near.filter((each) => namesThrough(each.value.metadata.name, each.layers).includes(name));
  if (!namesakes.every((each) => hasName(each, ref.name))) throw new Doubt('renamed', [referrer.path]);
  return name;
}

export const subjectsOf = ({ value }: Written<unknown>): (Account & { kind?: string })[] =>
  listAt(value, 'subjects')
    .filter(isFields)
    .map((each) => ({ kind: textAt(each, 'kind'), name: String(each.name), namespace: textAt(each, 'namespace') }));

/**
 * What becomes of a binding's subject. One that is named "default" gets the kustomization's namespace. One that names an
 * account of the same build, as that was written, follows the account. An account with no namespace is in "default".
 */
export function builtSubject(repository: Repository, binding: Built, { name, namespace: written }: Account): Account {
  const namespace = (name === 'default' && namespaceGivenBy(binding.layers)) || written;
  const isNear = (account: Built): boolean =>
    binding.value.kind === 'ClusterRoleBinding' || [binding.namespace, namespace].includes(account.namespace);
  const [account, other] = builtBy(repository, binding.unit, 'ServiceAccount').filter((each) => {
    const { name: itsName, namespace: itsNamespace = 'default' } = each.value.metadata;
    return itsName === name && (namespace ?? itsNamespace) === itsNamespace && isNear(each);
  });
  if (other) throw new Doubt('renamed', [binding.path]);
  return { name: account?.name ?? name, namespace: account?.namespace ?? namespace ?? namespaceOf(binding) };
}
