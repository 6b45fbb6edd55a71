import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import type { Manifested } from '../../shared/engine/scan/outline';
import { readSources, type SourceOptions, type Sources } from '../../shared/sources/read-sources';
import { messageOf } from '../../shared/util/errors';
import type { Base } from './base';
import { git } from './git';

/**
 * Reads and renders the same paths in the base, whose files are below `top`. Its groups and files get the names that
 * they have in the working tree.
 */
export async function readBase(base: Base, top: string, paths: string[], options: SourceOptions): Promise<Sources> {
  const here = realpathSync('.');
  const root = join(top, here);
  mkdirSync(root, { recursive: true });
  const inBase = (path: string): string | undefined => {
    const real = realpathSync(path);
    if (!existsSync(join(top, real))) return undefined;
    return isAbsolute(path) ? join(top, real) : relative(here, real) || '.';
  };
  const refusals: string[] = [];
  for (const path of paths)
    if ((await git(base.root, ['check-ignore', '--quiet', '--', realpathSync(path)])).isOk)
      refusals.push(`Git ignores ${path}, so it has no earlier revision.`);

  // Values that the base lacks are new, or are kept outside the repository. It is then rendered with today's.
  const values = options.values?.map((file) => inBase(file) ?? realpathSync(file));
  const present = paths.flatMap((path) => inBase(path) ?? []);
  const nothing: Sources = { groups: [], notices: [], refusals: [], gaps: [] };
  const sources =
    present.length === 0
      ? nothing
      : await readSources(present, { ...options, root, values }).catch((error) => ({
          ...nothing,
          refusals: [messageOf(error)],
        }));

  const named = (text: string): string => text.replaceAll(top, '');
  const relocated = (manifest: Manifested): Manifested => ({
    ...manifest,
    locate(path) {
      const { file, line } = manifest.locate(path);
      return { file: named(file), line };
    },
  });
  return {
    groups: sources.groups.map((group) => ({
      ...group,
      name: named(group.name),
      start: group.start?.map(named),
      parts: group.parts?.map(named),
      manifests: group.manifests.map(relocated),
    })),
    notices: [],
    refusals: [...refusals, ...sources.refusals.map(named)],
    gaps: sources.gaps.map(named),
  };
}
