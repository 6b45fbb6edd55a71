import { posix } from 'node:path';
import * as z from 'zod';
import { isFolder } from '../repository';
import { listAt, textAt } from '../written';
import { findObject, type Surroundings } from './deployer';

/** The name that "flux bootstrap" gives to the repository that it manages the cluster from. */
const BOOTSTRAP = 'flux-system';

export const sourceRefSchema = z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() });
type SourceRef = z.infer<typeof sourceRefSchema>;

const repositoryName = (url: string): string =>
  url
    .toLowerCase()
    .replace(/(?:\.git)?\/?$/, '')
    .split(/[/:]/)
    .slice(-2)
    .join('/');

/** An ArtifactGenerator copies folders of its sources into an artifact. This finds the source and path of a copy. */
function copiedFrom(artifact: string, path: string, { objects }: Surroundings): [SourceRef, string][] {
  return objects
    .filter(({ object }) => object.kind === 'ArtifactGenerator')
    .flatMap(({ object: { spec } }) =>
      listAt(spec, 'artifacts')
        .filter((each) => textAt(each, 'name') === artifact)
        .flatMap((each) => listAt(each, 'copy'))
        .flatMap((copy): [SourceRef, string][] => {
          const [, alias, from = ''] = /^@([^/]+)\/([^*]*)/.exec(textAt(copy, 'from') ?? '') ?? [];
          const rest = posix.relative(`/${textAt(copy, 'to')?.replace(/^@artifact/, '')}`, `/${path}`);
          const source = sourceRefSchema.safeParse(
            listAt(spec, 'sources').find((each) => textAt(each, 'alias') === alias),
          );
          return source.data && !rest.startsWith('..') ? [[source.data, posix.join(from, rest)]] : [];
        }),
    );
}

/**
 * The folder that a path in one of Flux's sources means, if that source is this repository. Nothing says which
 * source that is. It is taken to be the one that Flux was bootstrapped from, or else any that has the folder.
 */
export function folderIn(
  source: SourceRef,
  path: string,
  home: string | undefined,
  around: Surroundings,
): string | undefined {
  const { repository, from, objects } = around;
  if (source.kind === 'HelmRepository') return undefined;
  if (source.kind === 'ExternalArtifact')
    return copiedFrom(source.name, path, around)
      .filter(([{ kind }]) => kind !== source.kind)
      .map(([inner, innerPath]) => folderIn(inner, innerPath, home, around))
      .find(Boolean);
  const urlOf = (kind: string, namespace: string | undefined, name: string): string | undefined =>
    textAt(findObject(objects, kind, namespace, name)?.object, 'spec', 'url');
  const [url, ownUrl] = [
    urlOf(source.kind, source.namespace ?? home, source.name),
    urlOf('GitRepository', BOOTSTRAP, BOOTSTRAP),
  ];
  if (url && ownUrl && source.kind === 'GitRepository' && repositoryName(url) !== repositoryName(ownUrl))
    return undefined;
  const isOwn = source.kind === 'GitRepository' && (source.name === BOOTSTRAP || Boolean(url && ownUrl));
  // Every repository has a top folder, so that one is no sign.
  if (!isOwn && posix.resolve('/', path) === '/') return undefined;
  const folder = repository.find(from, path);
  if (folder && isFolder(folder)) return folder;
  if (isOwn && !path.includes('${')) throw new Error(`The repository has no folder ${path}.`);
  return undefined;
}

/** The folder of a chart from a HelmRepository or an OCIRepository, if it has been downloaded. */
export function downloadedChart(
  { chart, version, sourceRef }: { chart: string; version?: string; sourceRef: SourceRef },
  home: string | undefined,
  { objects, folderOfChart }: Surroundings,
): string | undefined {
  const spec = findObject(objects, sourceRef.kind, sourceRef.namespace ?? home, sourceRef.name)?.object.spec;
  const url = textAt(spec, 'url');
  if (url && sourceRef.kind === 'HelmRepository') return folderOfChart?.({ url, name: chart, version });
  if (!url || sourceRef.kind !== 'OCIRepository') return undefined;
  const tag = textAt(spec, 'ref', 'semver') ?? textAt(spec, 'ref', 'tag');
  return folderOfChart?.({ url: posix.dirname(url), name: posix.basename(url), version: tag });
}
