import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { documentsIn } from '../../adapters/files/manifests/documents';
import { type Includes, includesOf } from '../includes';
import { kustomizeOrigin, originOf } from '../origins/kustomize';
import { isFolder, isInside, type Repository, realPath } from '../repository';
import type { KustomizeUnit, Rendered } from '../unit';
import { isChart, kustomizationIn } from '../walk';
import { readText, readWritten, textAt } from '../written';
import { hasRemoteSchema } from './chart-copy';
import { copyWithDrafts } from './copy';
import { renderedIn } from './objects';
import { type RenderOptions, runTool, withScratch } from './tools';

/** Takes the place of the hash of its values that kustomize puts after a generated Secret's name. */
const HASH = 'hash';

/** For a folder with no kustomization, Flux takes every manifest and every kustomization below it. */
function resourcesIn(folder: string, repository: Repository): string[] {
  if (kustomizationIn(folder)) return [folder];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name.startsWith('.')) return [];
    if (entry.isDirectory()) return isChart(path) ? [] : resourcesIn(path, repository);
    const file = /\.ya?ml$/.test(path) && !isFolder(path) ? realPath(path) : undefined;
    return file && readText(file, repository).includes('apiVersion') ? [file] : [];
  });
}

export const includesOfUnit = ({ folder, additions }: KustomizeUnit, repository: Repository): Includes =>
  includesOf([...(additions?.components ?? []), ...resourcesIn(folder, repository)], repository);

function refuseWhatCannotWork(includes: Includes, { download }: RenderOptions): void {
  const [[fault], [remote]] = [includes.faults, includes.downloads];
  if (fault) throw new Error(fault);
  if (download) return;
  if (remote) throw new Error(`${remote.at} names ${remote.what}. Add --download to fetch it.`);
  if ([...includes.charts].some(hasRemoteSchema))
    throw new Error("A chart's values.schema.json refers to a remote schema. Add --download to fetch it.");
}

/** kustomize unpacks the charts that it downloads beside the kustomization, so it is given a copy of the files. Drafts need one too. */
function copyTo(copy: string, { files, charts, links }: Includes, repository: Repository): void {
  for (const path of [...files, ...charts]) copyWithDrafts(path, join(copy, path), repository);
  for (const [link, real] of links) {
    mkdirSync(dirname(join(copy, link)), { recursive: true });
    if (!existsSync(join(copy, link))) symlinkSync(join(copy, real), join(copy, link));
  }
}

/** A kustomization of our own that includes the unit, and asks kustomize to say where each object came from. */
function wrapperFor(
  { folder, additions }: KustomizeUnit,
  repository: Repository,
  way: (path: string) => string,
): object {
  const { fields = {}, components = [] } = additions ?? {};
  // Flux adds its components to the folder's own kustomization, so they get its namespace.
  const own = components.length > 0 ? kustomizationIn(folder) : undefined;
  const namespace = fields.namespace ?? (own && textAt(readWritten(own, repository)[0]?.value, 'namespace'));
  return {
    ...{ ...fields, namespace },
    resources: resourcesIn(folder, repository).map(way),
    components: components.map(way),
    buildMetadata: ['originAnnotations'],
  };
}

function withoutHashes(output: string, name: string): string {
  const generated = piecesOf(output)
    .filter((text) => /^kind: Secret$/m.test(text))
    .flatMap((text) => [...documentsIn(text, name)])
    .filter(({ value }) => originOf(value)?.isGenerated);
  return generated.reduce((text, { value }) => {
    const [, hash] = /-([245-9bcdfghkmt]{10})$/.exec(textAt(value, 'metadata', 'name') ?? '') ?? [];
    return hash ? text.replaceAll(hash, HASH) : text;
  }, output);
}

const piecesOf = (output: string): string[] => output.split(/^---\n/m);

export async function renderKustomization(unit: KustomizeUnit, options: RenderOptions): Promise<Rendered[]> {
  const { repository } = options;
  const includes = includesOfUnit(unit, repository);
  refuseWhatCannotWork(includes, options);
  if (includes.files.size === 0) return [];
  const fetchesCharts = includes.downloads.some(({ what }) => what === 'a chart in another repository');
  // Flux lets a kustomization name files outside its folder. That is safe while they are in the repository.
  const staysInside = [...includes.files].every((file) => repository.holds(unit.folder, file));
  const flags = [
    ...(staysInside ? ['--load-restrictor', 'LoadRestrictionsNone'] : []),
    ...(fetchesCharts || includes.charts.size > 0 ? ['--enable-helm'] : []),
  ];
  return withScratch(async (scratch) => {
    const needsCopy = fetchesCharts || repository.drafts.size > 0;
    const [wrapper, copy] = [join(scratch, 'wrapper'), needsCopy ? join(scratch, 'copy') : ''];
    if (copy) copyTo(copy, includes, repository);
    mkdirSync(wrapper);
    const kustomization = wrapperFor(unit, repository, (path) => relative(wrapper, join(copy, path)));
    writeFileSync(join(wrapper, 'kustomization.yaml'), JSON.stringify(kustomization));
    const build = async (): Promise<string | undefined> =>
      (await runTool(['kustomize', 'build', wrapper, ...flags], scratch, options)) ??
      runTool(['kubectl', 'kustomize', wrapper, ...flags], scratch, options);
    const output = await build().catch((error) => {
      // Our own message about a file that does not parse has its line.
      for (const file of includes.files)
        if (/\.ya?ml$/.test(file) && /yaml/i.test(error.message)) readWritten(file, repository);
      if (/unknown shorthand flag.* -c\b/.test(error.message))
        throw new Error(
          'This version of kustomize cannot run Helm 4 for helmCharts. Use a newer kustomize, or Helm 3.',
        );
      throw error;
    });
    if (output === undefined) throw new Error('It needs kustomize or kubectl, and neither is on the PATH.');

    function fileAt(path: string): string {
      const file = resolve(wrapper, path);
      return copy && isInside(copy, file) ? file.slice(copy.length) : file;
    }
    const name = `what kustomize made of ${repository.show(unit.folder)}`;
    const locate = kustomizeOrigin(unit, includes, fileAt, repository);
    return piecesOf(withoutHashes(output, name))
      .flatMap((text) => [...documentsIn(unit.substitute?.(text) ?? text, name)])
      .flatMap((document) => renderedIn(document, name, unit.namespace, (path) => locate(document.value, path)));
  });
}
