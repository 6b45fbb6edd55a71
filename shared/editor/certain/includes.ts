import { REMOTE } from '../kustomize-names';
import { Doubt, orDoubt } from './doubt';
import { folderOf, isUnder, isYaml, listAt, type Repository, textAt, type Written, within } from './repository';

const MAX_INCLUDED = 10_000;

/** A kustomization, or what Flux or Argo CD adds to one. */
export interface Layer extends Written<unknown> {
  /** What its paths start from. */
  folder: string;
  namespace?: string;
  prefix?: string;
  suffix?: string;
}

/** A file that a build reads, and the layers that its objects then pass through, the innermost first. */
export interface Included {
  path: string;
  layers: Layer[];
  /** Set for a kustomization that cannot be followed. */
  doubt?: Doubt;
}

export const layerOf = (written: Written<unknown>, folder: string, namespaceKey = 'namespace'): Layer => ({
  ...written,
  folder,
  namespace: textAt(written.value, namespaceKey),
  prefix: textAt(written.value, 'namePrefix'),
  suffix: textAt(written.value, 'nameSuffix'),
});

const through = (files: Included[], layers: Layer[]): Included[] =>
  files.map((file) => ({ ...file, layers: [...file.layers, ...layers] }));

const namesAt = ({ value }: Layer, key: string): string[] => listAt(value, key).map(String);

/** Adds a layer's components to some files, and passes all through it. A component also changes what came before it. */
export function withLayer(repository: Repository, files: Included[], layer: Layer, above: string[] = []): Included[] {
  const all = namesAt(layer, 'components').reduce((before, name) => {
    const folder = within(layer.folder, name);
    const added = includedBy(repository, folder, above);
    const own = added.find(({ path }) => path === repository.kustomizationIn(folder));
    return [...through(before, own?.layers ?? []), ...added];
  }, files);
  return through(all, [layer]);
}

function follow(repository: Repository, path: string, above: string[]): Included[] {
  const [written = { path, at: [], value: {} }] = repository.written(path);
  const layer = layerOf(written, folderOf(path));
  const resources = [...namesAt(layer, 'resources'), ...namesAt(layer, 'bases')]
    .filter((name) => !REMOTE.test(name))
    .flatMap((name) => includedBy(repository, within(layer.folder, name), above));
  if (resources.length > MAX_INCLUDED) throw new Doubt('too-large');
  return withLayer(repository, [{ path, layers: [] }, ...resources], layer, above);
}

/** All that kustomize would read as objects for one resource, with each kustomization on the way. `above` are those that led here. */
export function includedBy(repository: Repository, resource: string, above: string[] = []): Included[] {
  const path = repository.kustomizationIn(resource);
  if (!path) return [{ path: resource, layers: [] }];
  if (above.includes(path)) return [{ path, layers: [], doubt: new Doubt('unread', [path]) }];
  const files = orDoubt(() => repository.once(`included ${path}`, () => follow(repository, path, [...above, path])));
  return files instanceof Doubt ? [{ path, layers: [], doubt: files }] : files;
}

/** What Flux applies for a folder. With no kustomization, that is every file under it but hidden ones, as in .github. */
export function appliedFrom(repository: Repository, folder: string): Included[] {
  if (repository.kustomizationIn(folder)) return includedBy(repository, folder);
  const files = repository.filesUnder(folder).filter((path) => !/(?:^|\/)\./.test(path.slice(folder.length)));
  const inner = [...new Set(files.map(folderOf))].filter((each) => repository.kustomizationIn(each));
  const isInInner = (path: string): boolean => inner.some((each) => each !== path && isUnder(each, path));
  return [...files.filter(isYaml), ...inner]
    .filter((path) => !isInInner(path))
    .flatMap((path) => includedBy(repository, path));
}

/** The files that a layer's patches and replacements are in. */
export const patchFilesOf = (layer: Layer): string[] =>
  ['patchesStrategicMerge', 'patches', 'patchesJson6902', 'replacements']
    .flatMap((key) => listAt(layer.value, key))
    .flatMap((entry) => (typeof entry === 'string' ? entry : (textAt(entry, 'path') ?? [])))
    .map((name) => within(layer.folder, name));
