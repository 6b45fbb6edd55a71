import { readdirSync } from 'node:fs';
import { dirname, posix, relative, resolve } from 'node:path';
import * as z from 'zod';
import { matchesGlob } from '../../util/text';
import { patchesIn } from '../includes';
import { isFolder, realPath } from '../repository';
import type { Rendered, Unit, Written } from '../unit';
import { isChart, kustomizationIn, walk } from '../walk';
import { embeddedIn, listAt, partOf, readWritten } from '../written';
import { type Deployment, parsed, type Surroundings, specOf } from './deployer';

const text = z.string().optional();
const flag = z.boolean().optional();
const sourceSchema = z.object({
  ...{ path: text, chart: text, plugin: z.unknown().optional() },
  ...{ repoURL: text, targetRevision: z.coerce.string().optional() },
  helm: z
    .object({
      ...{ releaseName: text, ignoreMissingValueFiles: flag },
      valueFiles: z.array(z.string()).default([]),
      parameters: z
        .array(z.object({ name: z.string(), value: z.coerce.string().default(''), forceString: flag }))
        .default([]),
    })
    .prefault({}),
  kustomize: z
    .object({
      ...{ namespace: text, namePrefix: text, nameSuffix: text, patches: z.array(z.unknown()).optional() },
      components: z.array(z.string()).default([]),
    })
    .prefault({}),
  directory: z.object({ recurse: flag, include: text, exclude: text }).default({}),
});
const applicationSchema = z.object({ destination: z.object({ namespace: text }).default({}) });

type Source = z.infer<typeof sourceSchema>;

/** Argo CD writes several patterns as {a,b}. */
const matchesAny = (patterns: string, path: string): boolean =>
  patterns
    .replace(/^\{(.*)\}$/, '$1')
    .split(',')
    .some((pattern) => matchesGlob(pattern.trim(), path));

function filesIn(folder: string, { recurse, include = '*', exclude = '' }: Source['directory']): string[] {
  return walk([folder], folder)
    .files.flatMap(({ real }) => real ?? [])
    .filter((file) => recurse || dirname(file) === folder)
    .filter((file) => matchesAny(include, relative(folder, file)) && !matchesAny(exclude, relative(folder, file)));
}

/** A path is from the chart's folder. One that begins with a slash, or with another source's `$name`, is from the top. */
function valuesFilesOf(
  { helm }: Source,
  folder: string | undefined,
  { repository, from }: Surroundings,
): (string | undefined)[] {
  return helm.valueFiles.map((path) => {
    if (/^[$/]/.test(path)) return repository.find(from, path.replace(/^\$[^/]*/, ''));
    const file = folder && realPath(resolve(folder, path));
    return file && repository.holds(from, file) ? file : undefined;
  });
}

export function application(deployer: Rendered, around: Surroundings): Deployment {
  const [spec, { repository, from }] = [specOf(deployer), around];
  const { namespace } = parsed(applicationSchema, spec).destination;
  const [files, unknown] = [[] as string[], [] as string[]];

  function chartUnit(folder: string, source: Source, written: Written): Unit {
    const {
      releaseName: release = deployer.object.metadata.name,
      parameters,
      valueFiles,
      ignoreMissingValueFiles,
    } = source.helm;
    const found = valuesFilesOf(source, folder, around);
    unknown.push(...valueFiles.filter((_, at) => !found[at] && !ignoreMissingValueFiles));
    files.push(...found.flatMap((file) => file ?? []));
    const object = partOf(written, 'helm', 'valuesObject');
    const inline = object.value ? [object] : embeddedIn(partOf(written, 'helm', 'values'));
    const values = [...found.flatMap((file) => (file ? readWritten(file, repository) : [])), ...inline];
    const settings = parameters.map(({ name, value, forceString }) => {
      const escaped = /^\{.*\}$/.test(value) ? value : value.replace(/(?<!\\),/g, '\\,');
      return `--set${forceString ? '-string' : ''}=${name}=${escaped}`;
    });
    return { type: 'chart', folder, release, namespace, values, settings, isOnlyTemplate: true };
  }

  /** Nothing if it is in another repository. A source with only a `ref` deploys no unit. */
  function unitsOf(written: Written): Unit[] | undefined {
    const source = parsed(sourceSchema, written);
    const { chart: name, repoURL: url = '', targetRevision: version } = source;
    // Argo CD writes a registry with no scheme.
    const downloaded =
      name && around.folderOfChart?.({ url: url.includes('://') ? url : `oci://${url}`, name, version });
    if (downloaded) return [chartUnit(downloaded, source, written)];
    if (source.path === undefined) return name ? undefined : [];
    // Every repository has a top folder, so that one is no sign that this repository is meant.
    const folder = posix.resolve('/', source.path) === '/' ? undefined : repository.find(from, source.path);
    if (!folder || !isFolder(folder)) return undefined;
    if (source.plugin) throw new Error('It needs a plugin of Argo CD, and fleetmend runs no plugins.');
    if (isChart(folder)) return [chartUnit(folder, source, written)];
    if (!kustomizationIn(folder)) {
      if (readdirSync(folder).some((name) => name.endsWith('.jsonnet'))) unknown.push('its Jsonnet files');
      return [{ type: 'files', folder, files: filesIn(folder, source.directory), namespace }];
    }
    const { components, ...fields } = source.kustomize;
    const patches = patchesIn(partOf(written, 'kustomize'));
    const additions = { fields, patches, components: components.map((path) => resolve(folder, path)) };
    return [{ type: 'kustomize', folder, additions, namespace }];
  }

  const several = listAt(spec.value, 'sources').map((_, at) => partOf(spec, 'sources', at));
  const units = (several.length > 0 ? several : [partOf(spec, 'source')]).map(unitsOf);
  return {
    ...{ units: units.flatMap((each) => each ?? []), isPartlyElsewhere: units.includes(undefined), unknown, files },
    group: `Application ${deployer.object.metadata.name}`,
  };
}
