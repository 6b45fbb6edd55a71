import { setsOf, strangerOf } from './application-sets';
import { type Chart, parentsOf } from './charts';
import { Doubt, orDoubt } from './doubt';
import { allReleases, isOfChart, type Release, valuesFilesIn, valuesOrNone } from './releases';
import { folderOf, isKustomization, isUnder, listAt, type Repository, textAt, within } from './repository';
import type { Search, UnknownPlace } from './site';

// The ways to install a chart, other than a HelmRelease or an Application. None of them says which clusters it is for.

interface Named {
  path: string;
  release?: string;
}

/** The releases that kustomize or helmfile makes. A helmfile that cannot be read may make any. */
function listedIn(repository: Repository, path: string, chart: Chart): Named[] {
  const isHelmfile = /(?:^|\/)helmfile[^/]*(?:\/[^/]+)?\.(?:ya?ml|gotmpl)$/.test(path);
  if (!isHelmfile && !(isKustomization(path) && repository.texts.get(path)?.includes('helmCharts'))) return [];
  const documents = orDoubt(() => repository.written(path));
  if (documents instanceof Doubt) return [{ path, release: path }];
  const [list, chartKey, releaseKey] = isHelmfile
    ? ['releases', 'chart', 'name']
    : ['helmCharts', 'name', 'releaseName'];
  return documents
    .flatMap(({ value }) => listAt(value, list))
    .filter((entry) => isOfChart({ chart: within(folderOf(path), textAt(entry, chartKey) ?? '-') }, chart))
    .map((entry) => ({ path, release: textAt(entry, releaseKey) }));
}

/** Each use of it as a dependency. If there is just one, and the incident has no other release, that is the incident's. */
function throughParents({ layout }: Search, chart: Chart, own: Release | undefined): Named[] {
  const uses = parentsOf(layout.repository, chart).flatMap((parent) => {
    const copies = parent.dependencies.filter((each) => textAt(each, 'name') === chart.name);
    const aliases = copies.map((each) => textAt(each, 'alias') ?? chart.name);
    const releases = allReleases(layout).flatMap((each) => (isOfChart(each, parent) ? [each.name] : []));
    const names = aliases.length > 1 ? aliases : releases;
    const path = within(parent.folder, 'Chart.yaml');
    return (names.length > 0 ? names : [parent.name]).map((release) => ({ path, release }));
  });
  return uses.length === 1 && !own ? [] : uses;
}

/** Values files that no release reads, and that are not named for a known cluster. Someone gives them to Helm by hand. */
function looseValues({ layout }: Search, chart: Chart, own: Release | undefined): Named[] {
  const { repository } = layout;
  const read = new Set(allReleases(layout).flatMap((release) => valuesOrNone(release).map(({ path }) => path)));
  const isBesideChart = (path: string): boolean => repository.texts.has(within(path, '../Chart.yaml'));
  const isOfCluster = (path: string): boolean =>
    layout.clusters.some((cluster) => `-${path.replace(/[/._]/g, '-')}-`.includes(`-${cluster}-`));
  // Where the repository shows how the chart is installed, a file elsewhere is taken to be another chart's.
  const mayBeForIt = (path: string): boolean =>
    isUnder(chart.folder, path) ? path !== within(chart.folder, 'values.yaml') : !own && !isBesideChart(path);
  return valuesFilesIn(repository)
    .filter(({ path }) => path.includes('values') && !/(?:^|\/)ci\//.test(path))
    .filter(({ path }) => mayBeForIt(path) && !read.has(path) && !isOfCluster(path))
    .map(({ path }) => ({ path }));
}

export function otherInstallsOf(search: Search, chart: Chart, own: Release | undefined): UnknownPlace[] {
  const { layout, edit, target } = search;
  const named = layout.once(`other installs ${chart.folder} ${!own}`, () => [
    ...[...layout.repository.texts.keys()].flatMap((path) => listedIn(layout.repository, path, chart)),
    ...throughParents(search, chart, own),
    ...looseValues(search, chart, own),
  ]);
  const sets = setsOf(search, chart).map((set) => strangerOf(search, set));
  return [...sets, ...named.map(({ path, release = edit.chart?.release ?? own?.name }) => ({ path, release, target }))];
}
