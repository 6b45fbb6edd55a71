import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import pMap from 'p-map';
import { invalidNamesIn, type Reading, readManifests } from '../adapters/files/manifests/files';
import type { Table } from '../graph/table';
import { MultilineError } from '../util/errors';
import { counted, some } from '../util/text';
import { deployerKindOf, describeDeployer } from './deployers/deployer';
import { findUnits, type Start } from './find-units';
import { AT_ONCE, type Followed, type FollowOptions, follow, type Group } from './follow';
import { type Drafts, inWords, Repository, realPath } from './repository';
import type { Unit } from './unit';
import { type Listing, walk } from './walk';
import { orNothing, readText, readWritten } from './written';

export type { Group };

/** The name of the group of files that no overlay, chart or deployer includes. */
export const PLAIN_FILES = 'the plain files';

export interface SourceOptions extends Pick<FollowOptions, 'download' | 'env' | 'renderUnit' | 'folderOfChart'> {
  drafts?: Drafts;
  /** The folder that relative paths start from, and that files and groups are named from. By default the current one. */
  root?: string;
  table?: Table;
  /** For the objects that state none. */
  namespace?: string;
  /** Where a chart goes if `namespace` is not given. */
  chartNamespace?: string;
  /** These three are for the charts that nothing in the repository deploys. */
  release?: string;
  values?: string[];
  set?: string[];
  /** If false, files are read as they are written, and no tool is run. */
  render?: boolean;
  onProgress?(text: string): void;
}

export interface Sources extends Reading {
  groups: Group[];
  /** What is deployed but is not in the repository, in sentences. It makes a scan incomplete, but does not fail it. */
  gaps: string[];
  /** Components and values files that nothing uses, and variables that are not known, in sentences. They make a scan incomplete too. */
  skipped?: string[];
}

/** Follows each start, and leaves out those that turn out to be deployed by another. */
export async function followAll(starts: Start[], options: FollowOptions): Promise<Followed[]> {
  const done = new Map<Unit, Followed>();
  const isReached = (unit: Unit): boolean =>
    [...done].some(
      ([other, { reached }]) =>
        other !== unit &&
        (unit.type === 'files' ? unit.files.some((file) => reached.has(file)) : reached.has(unit.folder)),
    );
  const free = starts.filter(({ isDeployed }) => !isDeployed).map(({ unit }) => unit);
  const followed = await pMap(free, async (unit) => [unit, await follow(unit, options)] as const, {
    concurrency: AT_ONCE,
  });
  for (const [unit, result] of followed) done.set(unit, result);
  for (const { unit, isDeployed } of starts)
    if (isDeployed && !isReached(unit)) done.set(unit, await follow(unit, options));
  for (const unit of done.keys()) if (isReached(unit)) done.delete(unit);
  return [...done.values()];
}

/** A repository also holds YAML and JSON for other programs. One that cannot be read is kept, so that it is reported. */
function mayBeManifest(file: string, repository: Repository): boolean {
  const [text] = orNothing(() => [readText(file, repository)]);
  if (text === undefined) return true;
  return /^(?:apiVersion|kind):/m.test(text) || (/\bapiVersion["']?\s*:/.test(text) && /\bkind["']?\s*:/.test(text));
}

/** For a chart that nothing deploys, so that its real values are not known. */
function noticesOfChart({ name, manifests, isPartial }: Group, repository: Repository, hasValues: boolean): string[] {
  if (isPartial || hasValues) return [];
  if (manifests.length === 0)
    return [`The chart in ${inWords(name)} renders nothing with these values. Give others with --values.`];
  const others = readdirSync(resolve(repository.root, name)).filter((file) =>
    /^(?:values[-._].+|.+[-._]values)\.ya?ml$/.test(file),
  );
  return others.length > 0
    ? [`The chart in ${inWords(name)} was rendered without ${some(others)}. To use one, add --values.`]
    : [];
}

async function readPlain(
  files: Listing['files'],
  repository: Repository,
  options: SourceOptions,
): Promise<Reading & { groups: Group[] }> {
  const paths = files.map(({ path }) => path);
  const { root, drafts } = repository;
  const draftOf = (file: string): string | undefined => drafts.get(realPath(file) ?? file);
  const { manifests, isEmpty, read, ...reading } = await readManifests(paths, { ...options, root, draftOf });
  const real = files.flatMap((file) => (file.real && read.has(file.path) ? file.real : []));
  const startUnit: Unit = { type: 'files', folder: root, files: real, namespace: options.namespace };
  return { ...reading, groups: isEmpty ? [] : [{ name: PLAIN_FILES, manifests, startUnit }] };
}

/**
 * Reads files, folders and standard input ("-"), and renders the overlays and charts among them.
 * It never writes there. What cannot be read or rendered is in `refusals`, and the rest is still returned.
 */
export async function readSources(paths: string[], options: SourceOptions = {}): Promise<Sources> {
  const { root = '.', namespace, release, set = [], download, env, renderUnit, folderOfChart } = options;
  const repository = new Repository(root, paths, options.drafts);
  const listing = walk(paths, repository.root);
  if (options.render === false) {
    const plain = await readPlain(listing.files, repository, options);
    const charts = listing.charts.map(
      (chart) => `${repository.show(chart)} is a Helm chart. Leave out --no-render to scan it.`,
    );
    return { ...plain, refusals: [...listing.refusals, ...charts, ...plain.refusals], gaps: [] };
  }

  const valuesFiles = (options.values ?? []).map((file) => resolve(repository.root, file));
  const values = valuesFiles.flatMap((file) => readWritten(file, repository));
  const forCharts = {
    namespace: namespace ?? options.chartNamespace,
    release,
    values,
    valuesFiles,
    settings: set.map((each) => `--set=${each}`),
  };
  const { starts, components, included } = findUnits(listing, repository);
  for (const { unit } of starts) {
    Object.assign(unit, { namespace }, unit.type === 'chart' && forCharts);
    if (unit.type === 'files') unit.files = unit.files.filter((file) => mayBeManifest(file, repository));
  }
  let count = 0;
  const onRender = (name: string): void => options.onProgress?.(`Rendering ${name}, with ${count++} done so far`);
  const followed = await followAll(starts, { repository, download, env, onRender, renderUnit, folderOfChart });

  const taken = new Set([
    ...[...included, ...valuesFiles, ...followed.flatMap(({ reached }) => [...reached])],
    ...starts.flatMap(({ unit }) => (unit.type === 'files' ? unit.files : [])),
  ]);
  const left = listing.files.filter(
    ({ real, isNamed }) =>
      !real || (!taken.has(real) && (isNamed || starts.length === 0 || mayBeManifest(real, repository))),
  );
  const plain = await readPlain(left, repository, options);
  const groups = followed.flatMap((each) => each.groups).filter(({ manifests }) => manifests.length > 0);
  // What is piped in has been rendered already. In files, every deployer should have led somewhere.
  const unfollowed = left.some(({ real }) => real) ? plain.groups.flatMap(({ manifests }) => manifests) : [];
  const unknownVariables = [...new Set(followed.flatMap((each) => each.unknownVariables))].sort();
  const elsewhere = [
    ...followed.flatMap((each) => each.elsewhere),
    ...unfollowed.filter(({ object }) => deployerKindOf(object)).map(describeDeployer),
  ];
  const sets = [...groups.flatMap(({ manifests }) => manifests), ...unfollowed].filter(
    ({ object }) => object.kind === 'ApplicationSet',
  );
  const unused = components.filter((folder) => !taken.has(folder)).map(repository.show);
  const alone = followed.flatMap((each) => each.groups).filter(({ isChart }) => isChart);
  const isUnneeded = values.length + set.length > 0 && alone.length === 0;
  const once = (...sentences: (string[] | string | false)[]): string[] => [
    ...new Set(sentences.flat().filter((each) => each !== false)),
  ];
  return {
    groups: [...groups, ...plain.groups],
    refusals: once(
      listing.refusals,
      followed.flatMap((each) => each.refusals).sort(),
      plain.refusals,
      isUnneeded && '--values and --set were not used. They are for a chart that nothing in these paths deploys.',
    ),
    notices: once(
      groups.flatMap(({ manifests }) => manifests.flatMap(invalidNamesIn)),
      plain.notices,
    ),
    skipped: once(
      unknownVariables.length > 0 &&
        `Flux's variables from ${some(unknownVariables)} are not known, so a name that holds one was not checked.`,
      unused.length > 0 &&
        `No overlay uses ${counted(unused.length, 'component')}, and none can be rendered alone: ${some(unused)}.`,
      alone.flatMap((group) => noticesOfChart(group, repository, values.length > 0)),
    ),
    gaps: once(
      followed.flatMap((each) => each.gaps).sort(),
      elsewhere.length > 0 &&
        `What these deploy is not in this repository, so it was not rendered: ${some(once(elsewhere).sort())}.`,
      sets.length > 0 &&
        `These make Applications, whose settings were not applied: ${some(once(sets.map(describeDeployer)))}.`,
    ),
  };
}

/** Finding nothing more likely means that a command failed than that someone wished to check nothing. */
export function requireObjects({ groups, refusals, notices, skipped = [] }: Sources, paths: string[]): void {
  if (groups.length > 0) return;
  if (refusals.length > 0) throw new MultilineError(refusals);
  const where = paths.map((path) => (path === '-' ? 'standard input' : inWords(path))).join(', ');
  throw new MultilineError([`There is no Kubernetes object in ${where}.`, ...[...skipped, ...notices].slice(0, 3)]);
}
