import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { REMOTE } from '../editor/kustomize-names';
import { isFields, type Path, pathTo, placesAt, valueAt } from '../graph/paths';
import { messageOf } from '../util/errors';
import { isFolder, type Repository, realPath } from './repository';
import type { Patch, Written } from './unit';
import { kustomizationIn } from './walk';
import { embeddedIn, listAt, orNothing, partOf, readWritten, textAt } from './written';

const RESOURCES = 'resources|bases|components[]';
const PLUGINS = 'generators|transformers|validators[]';
/** In a kustomization, or in the settings of one of kustomize's built-in plugins. */
const OTHER_FILES = [
  'crds|configurations|patchesStrategicMerge|paths|envs|files[]',
  'patches|patchesJson6902|replacements[].path',
  'patches[]',
  'path|targetFilePath',
  'openapi.path',
  'configMapGenerator|secretGenerator[].files|envs[]',
  'configMapGenerator|secretGenerator[].env',
  'helmCharts[].valuesFile',
  'helmCharts[].additionalValuesFiles[]',
];
const FIELD_NAMES = new Map(
  [RESOURCES, PLUGINS, ...OTHER_FILES, 'helmGlobals.chartHome helmChartInflationGenerator name version repo']
    .flatMap((fields) => fields.match(/\w+/g) ?? [])
    .map((name) => [name.toUpperCase(), name]),
);

/** kustomize reads "Resources" as "resources". If we did not, it would download what we had not seen. */
function withUsualNames(value: unknown, at: () => string): unknown {
  if (Array.isArray(value)) return value.map((each) => withUsualNames(each, at));
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(([key, each]): [string, unknown] => {
    const name = FIELD_NAMES.get(key.toUpperCase());
    return name ? [name, withUsualNames(each, at)] : [key, each];
  });
  if (new Set(entries.map(([name]) => name)).size < entries.length)
    throw new Error(`${at()} has a field twice, with different capitals.`);
  return Object.fromEntries(entries);
}

const asKustomizeReads = ({ value, locate }: Written): Written => ({
  value: withUsualNames(value, () => locate([]).file),
  locate,
});

/** All that kustomize would read to build some folders. It is found without running kustomize. */
export interface Includes {
  /** Each comes before those that it includes. */
  folders: Set<string>;
  files: Set<string>;
  /** Those that `helmCharts` finds in the repository. */
  charts: Set<string>;
  /** The real path of each file or folder that is named through a link. */
  links: Map<string, string>;
  /** Where something is named that would be downloaded. */
  downloads: { at: string; what: 'a remote base or file' | 'a chart in another repository' }[];
  /** Why kustomize would fail, in sentences. */
  faults: string[];
  /** The last to be applied comes first. */
  patches(): Patch[];
}

/** The patches that a kustomization, or Flux or Argo CD, lists. `read` reads one that is in a file. */
export function patchesIn(owner: Written, read: (path: string) => Written[] = () => []): Patch[] {
  return ['patchesStrategicMerge', 'patches', 'patchesJson6902'].flatMap((field) =>
    listAt(owner.value, field).flatMap((item, at) => {
      const text = typeof item === 'string' ? partOf(owner, field, at) : partOf(owner, field, at, 'patch');
      const path = typeof item === 'string' && !item.includes('\n') ? item : textAt(item, 'path');
      const target = { kind: textAt(item, 'target', 'kind'), name: textAt(item, 'target', 'name') };
      return orNothing(() => (path ? read(path) : embeddedIn(text))).map((patch) => ({
        ...patch,
        target: valueAt(item, ['target']) ? target : undefined,
      }));
    }),
  );
}

export function includesOf(starts: string[], repository: Repository): Includes {
  const kustomizations: [string, Written][] = [];
  const includes: Includes = {
    ...{ folders: new Set(), files: new Set(), charts: new Set(), links: new Map(), downloads: [], faults: [] },
    patches: () =>
      kustomizations.flatMap(([folder, written]) =>
        patchesIn(written, (path) => readWritten(resolve(folder, path), repository)).reverse(),
      ),
  };
  const describe = (written: Written, path: Path): string => Object.values(written.locate(path)).join(':');

  /** The files and folders that a field names. */
  function named(folder: string, written: Written, field: string): string[] {
    return placesAt({ value: written.value }, field).flatMap((place) => {
      if (typeof place.value !== 'string') return [];
      // A generator's file may be given as key=path.
      const path = field.includes('files') ? place.value.replace(/^[^=]*=/, '') : place.value;
      // It is a patch or a plugin's settings, written in place.
      if (/\n|: /.test(path) && !REMOTE.test(path)) return [];
      const given = resolve(folder, path);
      const found = REMOTE.test(path) ? undefined : repository.drafts.has(given) ? given : realPath(given);
      if (found && found !== given) includes.links.set(given, found);
      if (found) return found;
      const at = describe(written, pathTo(place));
      if (REMOTE.test(path)) includes.downloads.push({ at, what: 'a remote base or file' });
      // It may be a Secret's value that was meant for "literals".
      else if (path !== place.value) includes.faults.push(`${at} names a file that does not exist.`);
      else includes.faults.push(`${at} names ${path}, which does not exist.`);
      return [];
    });
  }

  function addCharts(folder: string, written: Written): void {
    const home = resolve(folder, textAt(written.value, 'helmGlobals', 'chartHome') ?? 'charts');
    if (valueAt(written.value, ['helmChartInflationGenerator']))
      includes.downloads.push({ at: describe(written, []), what: 'a chart in another repository' });
    for (const [at, chart] of listAt(written.value, 'helmCharts').entries()) {
      const [name = '', version, repo] = ['name', 'version', 'repo'].map((key) => textAt(chart, key));
      const found = realPath(resolve(home, repo && version ? `${name}-${version}` : '', name));
      if (found) includes.charts.add(found);
      else
        includes.downloads.push({ at: describe(written, ['helmCharts', at]), what: 'a chart in another repository' });
    }
  }

  function addFiles(folder: string, written: Written): void {
    for (const field of OTHER_FILES) for (const file of named(folder, written, field)) includes.files.add(file);
  }

  function addPlugins(folder: string, written: Written): void {
    const known = new Set(includes.files);
    for (const path of named(folder, written, PLUGINS)) add(path);
    const inFiles = [...includes.files]
      .filter((file) => !known.has(file))
      .flatMap((file) => orNothing(() => readWritten(file, repository)));
    const inline = placesAt({ value: written.value }, PLUGINS).flatMap((place) =>
      orNothing(() => embeddedIn(partOf(written, ...pathTo(place)))),
    );
    for (const plugin of [...inFiles, ...inline]) {
      const [version, kind] = [textAt(plugin.value, 'apiVersion'), textAt(plugin.value, 'kind')];
      if (version === 'builtin' && kind === 'HelmChartInflationGenerator')
        includes.downloads.push({ at: describe(plugin, []), what: 'a chart in another repository' });
      else if (version === 'builtin') addFiles(folder, asKustomizeReads(plugin));
      else if (version && kind && !version.startsWith('kustomize.config'))
        includes.faults.push(`${describe(plugin, [])} needs the plugin ${kind}, and fleetmend runs no plugins.`);
    }
  }

  function add(path: string): void {
    if (!isFolder(path)) return void includes.files.add(path);
    const file = kustomizationIn(path);
    if (!file) return void includes.faults.push(`${repository.show(path)} has no kustomization.yaml.`);
    if (includes.folders.has(path)) return;
    includes.folders.add(path);
    includes.files.add(realPath(file) ?? file);
    try {
      const [written] = readWritten(file, repository).map(asKustomizeReads);
      if (!written) throw new Error(`${repository.show(file)} is empty.`);
      kustomizations.push([path, written]);
      addFiles(path, written);
      addCharts(path, written);
      addPlugins(path, written);
      for (const each of named(path, written, RESOURCES).reverse()) add(each);
    } catch (error) {
      includes.faults.push(messageOf(error));
      // The files beside it may be patches, which would give false errors if they were checked as plain files.
      for (const name of orNothing(() => readdirSync(path)))
        if (!isFolder(resolve(path, name))) includes.files.add(resolve(path, name));
    }
  }
  for (const start of starts) add(start);
  return includes;
}
