import { isFields, valueAt } from '../../graph/paths';
import { type Built, contentsOf, namespaceOf } from './built';
import type { Chart, NamedChart } from './charts';
import { Doubt, orDoubt } from './doubt';
import { isForElsewhere, type Layout } from './layout';
import { originOfAddress, originOfSource } from './other-repositories';
import { patchesOn } from './patches';
import { listAt, partOf, type Repository, textAt, type Written, within } from './repository';
import type { Search } from './site';
import { isOfGroup, sourcesOfApplication, type Unit } from './units';

/** A HelmRelease, or an Application of a chart. */
export interface Release {
  deployer: Built;
  /** A folder of this repository, or the name of a chart that is fetched. */
  chart: string;
  /** Whether the repository shows that the chart is read from itself. */
  isFromHere: boolean;
  name?: string;
  namespace?: string;
  /** Where its values are written. A later one overrides an earlier one. It throws a doubt if there may be others. */
  values(): Written<unknown>[];
}

/** A chart, as one cluster installs it. With no release, the repository does not show how. */
export interface Install {
  chart: Chart;
  release?: Release;
}

function fluxRelease(repository: Repository, deployer: Built): Release {
  const spec = valueAt(deployer.value, ['spec']);
  const target = textAt(spec, 'targetNamespace');
  const isFromHere = originOfSource(repository, deployer, valueAt(spec, ['chart', 'spec', 'sourceRef'])) === 'this';
  return {
    deployer,
    isFromHere,
    chart: within('', textAt(spec, 'chart', 'spec', 'chart') ?? textAt(spec, 'chartRef', 'name') ?? ''),
    name: textAt(spec, 'releaseName') ?? (target ? `${target}-${deployer.name}` : deployer.name),
    namespace: target ?? namespaceOf(deployer),
    values() {
      const patches = patchesOn(repository, deployer);
      const all = [deployer, ...patches];
      const isUnclear = ({ value }: Written<unknown>): boolean =>
        Array.isArray(value) ? JSON.stringify(value).includes('/spec') : listAt(value, 'spec', 'valuesFrom').length > 0;
      const unclear = patches.find(({ isExact }) => !isExact) ?? all.find(isUnclear);
      if (unclear) throw new Doubt('patched', [unclear.path]);
      const files = listAt(spec, 'chart', 'spec', 'valuesFiles').map((name) => within('', String(name)));
      if (files.length > 0 && !isFromHere) throw new Doubt('other-source', [deployer.path]);
      return [
        ...files.flatMap((path) => repository.written(path)),
        ...all.map((each) => partOf(each, 'spec', 'values')),
      ];
    },
  };
}

function argoRelease(repository: Repository, deployer: Built, source: Written<unknown>): Release {
  const folder = textAt(source.value, 'path') ?? '';
  const helm = partOf(source, 'helm');
  const isHere = (each?: Written<unknown>): boolean =>
    originOfAddress(repository, textAt(each?.value, 'repoURL')) === 'this';
  /** A name such as $values/prod.yaml is in the source whose `ref` is "values". Any other is in the chart's source. */
  function pathOfValues(name: string): string {
    const [, ref, path = name] = /^\$([\w-]+)(.*)/.exec(name) ?? [];
    const from = ref ? sourcesOfApplication(deployer).find(({ value }) => textAt(value, 'ref') === ref) : source;
    if (!isHere(from)) throw new Doubt('other-source', [deployer.path]);
    return within(path.startsWith('/') ? '' : folder, path);
  }
  return {
    deployer,
    isFromHere: isHere(source) && !valueAt(source.value, ['plugin']),
    chart: within('', textAt(source.value, 'chart') ?? folder),
    name: textAt(helm.value, 'releaseName') ?? deployer.name,
    namespace: textAt(deployer.value, 'spec', 'destination', 'namespace'),
    values() {
      const isPatched = patchesOn(repository, deployer).length > 0;
      if (isPatched || listAt(helm.value, 'parameters').length > 0) throw new Doubt('patched', [deployer.path]);
      const files = listAt(helm.value, 'valueFiles').map(String).map(pathOfValues);
      const [object, text] = [partOf(helm, 'valuesObject'), partOf(helm, 'values')];
      const own = object.value || !text.value ? [object] : repository.embedded(text);
      return [...files.flatMap((path) => repository.written(path)), ...own];
    },
  };
}

export function valuesOrNone(release: Release): Written<unknown>[] {
  const values = orDoubt(release.values);
  return values instanceof Doubt ? [] : values;
}

function releasesIn({ repository }: Layout, unit: Unit): Release[] {
  const built = (kind: string, group: string): Built[] =>
    contentsOf(repository, unit, kind).built.filter((each) => isOfGroup(each, group));
  return [
    ...built('HelmRelease', 'helm.toolkit.fluxcd.io/').map((each) => fluxRelease(repository, each)),
    ...built('Application', 'argoproj.io/').flatMap((each) =>
      sourcesOfApplication(each).map((source) => argoRelease(repository, each, source)),
    ),
  ];
}

/** Those in files that cannot be read are missing. */
export const allReleases = (layout: Layout): Release[] =>
  layout.once('releases', () => layout.units.flatMap((unit) => releasesIn(layout, unit)));

/** Nothing if it may be for any cluster. */
export function clustersOf(layout: Layout, { deployer }: Release): string[] | undefined {
  const named = textAt(deployer.value, 'spec', 'destination', 'name');
  if (named && layout.clusters.includes(named)) return [named];
  return isForElsewhere(deployer) || layout.unclaimed.includes(deployer.unit)
    ? undefined
    : layout.ownersOf(deployer.unit);
}

export const isOfChart = (release: Pick<Release, 'chart'>, { folder, name }: NamedChart): boolean =>
  release.chart === folder || release.chart.split('/').at(-1) === name;

/** The releases that may have made an edit's object in its cluster. Those that are surely that cluster's come first. */
export function releasesFor({ layout, edit, cluster }: Search, chart: NamedChart): Release[] {
  const { object, chart: { release: name } = {} } = edit;
  const fitting = allReleases(layout).filter(
    (each) =>
      isOfChart(each, chart) &&
      (name ?? each.name) === each.name &&
      (!object.namespace || (each.namespace ?? object.namespace) === object.namespace),
  );
  const own = fitting.filter((each) => clustersOf(layout, each)?.includes(cluster));
  return own.length > 0 ? own : fitting.filter((each) => !clustersOf(layout, each));
}

/** Files that could be given to Helm as values. */
export const valuesFilesIn = (repository: Repository): Written<unknown>[] =>
  repository.once('values files', () =>
    [...repository.texts]
      .filter(
        ([path, text]) => text && /\.ya?ml$/.test(path) && !/(?:^|\/)templates\//.test(path) && !/^kind:/m.test(text),
      )
      .flatMap(([path]) => {
        const found = orDoubt(() => repository.written(path));
        return found instanceof Doubt ? [] : found.filter(({ value }) => isFields(value) && !('kind' in value));
      }),
  );
