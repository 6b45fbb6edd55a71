import { valueAt } from '../../graph/paths';
import { Doubt, orDoubt } from './doubt';
import { appliedFrom, type Included, includedBy, layerOf, patchFilesOf, withLayer } from './includes';
import { type Origin, originOfAddress, originOfSource } from './other-repositories';
import {
  folderOf,
  isKustomization,
  isUnder,
  isYaml,
  listAt,
  partOf,
  type Repository,
  textAt,
  type Written,
  within,
} from './repository';

/** What is applied as a whole: an overlay, a folder that Flux or Argo CD names, or a file that stands alone. */
export interface Unit {
  path: string;
  files: Included[];
  /** Its files, and those of its patches. */
  paths: Set<string>;
  /** What Argo CD gives to an object that has no namespace. */
  namespace?: string;
  deployer?: Written;
  /** Which repository its deployer reads. */
  origin?: Origin;
}

function unitOf(path: string, files: Included[], more: Partial<Unit> = {}): Unit {
  const layers = [...new Set(files.flatMap((file) => file.layers))];
  const paths = [...files.map((file) => file.path), ...layers.flatMap((each) => [each.path, ...patchFilesOf(each)])];
  return { path, files, paths: new Set(paths), ...more };
}

export const chartFoldersIn = (repository: Repository): string[] =>
  repository.once('chart folders', () =>
    [...repository.texts.keys()].filter((path) => /(?:^|\/)Chart\.yaml$/.test(path)).map(folderOf),
  );

export const isOfGroup = ({ value }: Written, group: string): boolean => String(value.apiVersion).startsWith(group);

export const sourcesOfApplication = (application: Written): Written<unknown>[] => [
  ...(valueAt(application.value, ['spec', 'source']) ? [partOf(application, 'spec', 'source')] : []),
  ...listAt(application.value, 'spec', 'sources').map((_, at) => partOf(application, 'spec', 'sources', at)),
];

function fluxUnit(repository: Repository, deployer: Written): Unit {
  const folder = within('', textAt(deployer.value, 'spec', 'path') ?? '');
  const layer = layerOf(partOf(deployer, 'spec'), folder, 'targetNamespace');
  const origin = originOfSource(repository, deployer, valueAt(deployer.value, ['spec', 'sourceRef']));
  return unitOf(folder, withLayer(repository, appliedFrom(repository, folder), layer), { deployer, origin });
}

function argoUnits(repository: Repository, deployer: Written): Unit[] {
  return sourcesOfApplication(deployer).flatMap((source) => {
    const path = textAt(source.value, 'path');
    const folder = within('', path ?? '');
    if (!path || chartFoldersIn(repository).includes(folder)) return [];
    const origin = originOfAddress(repository, textAt(source.value, 'repoURL'));
    const isDeep = repository.kustomizationIn(folder) || valueAt(source.value, ['directory', 'recurse']);
    const files = appliedFrom(repository, folder).filter((file) => isDeep || folderOf(file.path) === folder);
    const namespace = textAt(deployer.value, 'spec', 'destination', 'namespace');
    const layer = layerOf(partOf(source, 'kustomize'), folder);
    const isPicked = [['plugin'], ['directory', 'include'], ['directory', 'exclude']].some((at) =>
      valueAt(source.value, at),
    );
    if (isPicked) files.push({ path: folder, layers: [], doubt: new Doubt('picked-files', [deployer.path]) });
    return unitOf(folder, withLayer(repository, files, layer), { deployer, namespace, origin });
  });
}

/** A file that cannot be read is passed over here. It becomes a doubt where it might matter. */
function unitsDeployedBy(repository: Repository, path: string): Unit[] {
  const deployers = (group: string, kind: string): Written[] => {
    const found = repository.texts.get(path)?.includes(group) ? orDoubt(() => repository.objects(path, kind)) : [];
    return found instanceof Doubt ? [] : found.filter((each) => isOfGroup(each, group));
  };
  return [
    ...deployers('kustomize.toolkit.fluxcd.io/', 'Kustomization').map((each) => fluxUnit(repository, each)),
    ...deployers('argoproj.io/', 'Application').flatMap((each) => argoUnits(repository, each)),
  ];
}

const pathsOutsideTemplates = (repository: Repository): string[] =>
  [...repository.texts.keys()].filter(
    (path) => !chartFoldersIn(repository).some((chart) => isUnder(within(chart, 'templates'), path)),
  );

/** What each deployer would apply if it read this repository, whether or not it does. */
export const deployedUnits = (repository: Repository): Unit[] =>
  repository.once('deployed units', () =>
    pathsOutsideTemplates(repository).flatMap((path) => unitsDeployedBy(repository, path)),
  );

export function unitsOf(repository: Repository): Unit[] {
  return repository.once('units', () => {
    const paths = pathsOutsideTemplates(repository);
    const deployed = deployedUnits(repository).filter(({ origin }) => origin !== 'other');
    const overlays = paths
      .filter(isKustomization)
      .map((path) => unitOf(folderOf(path), includedBy(repository, folderOf(path))));
    const included = new Set([
      ...deployed.flatMap((unit) => [...unit.paths]),
      ...overlays.flatMap((unit) => [...unit.paths].filter((path) => path !== repository.kustomizationIn(unit.path))),
    ]);
    // A file beside a kustomization that does not list it is not applied.
    const alone = paths.filter(
      (path) =>
        isYaml(path) && !included.has(path) && !repository.kustomizationIn(folderOf(path)) && !/(?:^|\/)\./.test(path),
    );
    return [
      ...deployed,
      ...overlays.filter((unit) => !included.has(repository.kustomizationIn(unit.path) ?? '')),
      ...alone.map((path) => unitOf(path, [{ path, layers: [] }])),
    ];
  });
}
