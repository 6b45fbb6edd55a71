import { dirname, resolve } from 'node:path';
import type { Location } from '../../engine/scan/outline';
import type { Path } from '../../graph/paths';
import { valueAt } from '../../graph/paths';
import type { Includes } from '../includes';
import type { Repository } from '../repository';
import type { KustomizeUnit, Patch, Written } from '../unit';
import { kustomizationIn } from '../walk';
import { itemsOf, listAt, orNothing, readWritten, textAt } from '../written';
import { inGeneratorFile, inHelmCharts } from './generated';
import { best, likeness, overlap, pathIn } from './match';

const nameOf = (object: unknown): string | undefined => textAt(object, 'metadata', 'name');

/** What kustomize says of an object: the file that holds it, or the kustomization that generates it. */
export function originOf(object: unknown): { path: string; isGenerated: boolean; isRemote: boolean } | undefined {
  const note = textAt(object, 'metadata', 'annotations', 'config.kubernetes.io/origin') ?? '';
  const [, field, path] = /^(path|configuredIn): (.+(?:\n +.+)*)/m.exec(note) ?? [];
  if (!path) return undefined;
  const unfolded = path.replace(/\n +/g, ' ').replace(/^(['"])(.*)\1$/, '$2');
  return { path: unfolded, isGenerated: field === 'configuredIn', isRemote: /^repo: /m.test(note) };
}

/** The manifest or the generator in a file that an object was made from. */
function sourceIn(documents: Written[], object: unknown): Written | undefined {
  const kind = textAt(object, 'kind');
  const manifests = documents
    .flatMap((each) => [each, ...itemsOf(each, 'items')])
    .filter(({ value }) => textAt(value, 'kind') === kind);
  const field = kind === 'Secret' ? 'secretGenerator' : 'configMapGenerator';
  const generators = kind === 'Secret' || kind === 'ConfigMap' ? documents.flatMap((each) => itemsOf(each, field)) : [];
  return best([...manifests, ...generators], ({ value }) => {
    const name = nameOf(value) ?? textAt(value, 'name') ?? '';
    const sameName = likeness(name, nameOf(object));
    return 1 + (sameName && sameName * 1e6 + name.length * 1000) + overlap(value, object);
  });
}

function isFor({ value, target }: Patch, object: unknown, source: Written | undefined): boolean {
  const { kind, name } = target ?? { kind: textAt(value, 'kind'), name: nameOf(value) };
  if (kind && kind !== textAt(object, 'kind')) return false;
  // A target's name may be a pattern. The field's value must match as well, so any pattern is taken to fit.
  if (!name || /[*|([+]/.test(name)) return true;
  const original = nameOf(source?.value) ?? '';
  return name === original || (name.includes(original) && likeness(name, nameOf(object)) > 0);
}

/** Where a JSON patch sets a field. An index in its path may have moved since, so only the value tells. */
function inOperations(patch: Patch, object: unknown, path: Path): Location | undefined {
  for (const [at, operation] of [...listAt(patch.value).entries()].reverse()) {
    const steps = (textAt(operation, 'path') ?? '').split('/').slice(1);
    const leadsThere = steps.every((step, depth) =>
      /^(?:\d+|-)$/.test(step)
        ? depth >= path.length || typeof path[depth] === 'number'
        : depth >= path.length || step.replaceAll('~1', '/') === path[depth],
    );
    if (!leadsThere || steps.length === 0) continue;
    const whole = [...path.slice(0, steps.length), ...steps.slice(path.length)];
    const found = pathIn(valueAt(operation, ['value']), valueAt(object, whole), path.slice(steps.length));
    if (found.isMatch) return patch.locate([at, 'value', ...found.path]);
  }
  return undefined;
}

function inPatch(patch: Patch, object: unknown, path: Path): Location | undefined {
  if (Array.isArray(patch.value)) return inOperations(patch, object, path);
  const found = pathIn(patch.value, object, path);
  return found.isMatch ? patch.locate(found.path) : undefined;
}

/**
 * Gives a function that says where a field of a rendered object was written: in the last patch that sets it, or else
 * in the object's own file. `fileAt` finds a file by the path that kustomize gave. No file is read until it is asked.
 */
export function kustomizeOrigin(
  unit: KustomizeUnit,
  includes: Includes,
  fileAt: (path: string) => string,
  repository: Repository,
): (object: unknown, path: Path) => Location {
  let patches: Patch[] | undefined;
  const files = new Map<string, Written[]>();
  function documentsOf(file: string): Written[] {
    if (!files.has(file))
      files.set(
        file,
        orNothing(() => readWritten(file, repository)),
      );
    return files.get(file) ?? [];
  }

  return (object, path) => {
    const origin = originOf(object);
    const documents = origin && !origin.isRemote ? documentsOf(fileAt(origin.path)) : [];
    const source = sourceIn(documents, object);
    patches ??= [...(unit.additions?.patches ?? []).toReversed(), ...includes.patches()];
    // Every patch repeats the name of its object, which says nothing about where the object is from.
    const isIdentity = path.length === 0 || path.join('.') === 'metadata.name';
    const own = source && pathIn(source.value, object, path);
    const isUnchanged = own?.isMatch && likeness(valueAt(source?.value, own.path), valueAt(object, path)) === 2;
    for (const patch of isIdentity || isUnchanged ? [] : patches) {
      const location = isFor(patch, object, source) && inPatch(patch, object, path);
      if (location) return location;
    }
    if (origin?.isGenerated && documents[0]) {
      const read = (file: string): Written[] => documentsOf(resolve(dirname(fileAt(origin.path)), file));
      const location = source
        ? inGeneratorFile(source, object, path, read)
        : inHelmCharts(documents[0], object, path, read);
      if (location) return location;
    }
    if (source && own) return source.locate(own.path);
    const fallback = kustomizationIn(unit.folder) ?? unit.folder;
    return documents[0]?.locate([]) ?? { file: repository.show(fallback), line: 1 };
  };
}
