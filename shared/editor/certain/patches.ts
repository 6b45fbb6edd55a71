import { isFields, type Path, valueAt } from '../../graph/paths';
import { type Built, namesThrough } from './built';
import { Doubt } from './doubt';
import type { Layer } from './includes';
import { isKustomization, listAt, partOf, type Repository, textAt, type Written, within } from './repository';

/** A patch that may apply to an object. Its value is a list if it is a JSON patch. */
export interface Patch extends Written<unknown> {
  /** Whether it is certain to apply to this object, and to no other. */
  isExact: boolean;
}

/** What a kustomization may have without changing a field in a way that is not followed here. */
const UNDERSTOOD =
  /^(?:apiVersion|kind|metadata|resources|bases|components|namespace|name(?:Prefix|Suffix)|labels|common(?:Labels|Annotations)|images|replicas|(?:configMap|secret)Generator|generator(?:s|Options)|patches(?:StrategicMerge|Json6902)?|replacements|vars|buildMetadata|sortOptions|helm(?:Charts|Globals))$/;
/** In a built-in workload, a patch merges these lists item by item. It replaces any other list. */
const MERGED_BY_NAME = /^(?:containers|initContainers|env|volumes)$/;
const NAME_FIELDS = [
  ['metadata', 'name'],
  ['metadata', 'namespace'],
];

/** Whether a selector picks the object. It is `maybe` for a pattern or a label, which only kustomize can judge. */
function selects(selector: unknown, built: Built, depth: number): 'no' | 'maybe' | 'only' {
  const { kind, metadata } = built.value;
  const layers = built.layers.slice(0, depth + 1);
  const has = {
    kind: [kind],
    name: namesThrough(metadata.name, layers),
    namespace: [metadata.namespace ?? 'default', ...layers.map(({ namespace }) => namespace)],
  };
  const answers = Object.entries(has).map(([key, words]) => {
    const wanted = textAt(selector, key);
    if (wanted === undefined) return key === 'namespace' || 'maybe';
    return words.includes(wanted) || (!/^[\w:-]+$/.test(wanted) && 'maybe');
  });
  if (answers.includes(false)) return 'no';
  const isByLabel = textAt(selector, 'labelSelector') ?? textAt(selector, 'annotationSelector');
  return answers.includes('maybe') || isByLabel ? 'maybe' : 'only';
}

function contentOf(repository: Repository, layer: Layer, entry: Written<unknown>): Written<unknown>[] {
  const { value } = entry;
  if (typeof value === 'string' && /\n|: /.test(value)) return repository.embedded(entry);
  const name = typeof value === 'string' ? value : textAt(value, 'path');
  return name ? repository.written(within(layer.folder, name)) : repository.embedded(partOf(entry, 'patch'));
}

const entriesOf = (layer: Layer, key: string): Written<unknown>[] =>
  listAt(layer.value, key).map((_, at) => partOf(layer, key, at));

function patchesIn(repository: Repository, built: Built, layer: Layer, depth: number): Patch[] {
  const isUnderstood = ([key, value]: [string, unknown]): boolean => UNDERSTOOD.test(key) || String(value ?? '') === '';
  if (isKustomization(layer.path) && !Object.entries(layer.value ?? {}).every(isUnderstood))
    throw new Doubt('patched', [layer.path]);
  return ['patchesStrategicMerge', 'patches', 'patchesJson6902']
    .flatMap((key) => entriesOf(layer, key))
    .flatMap((entry) => {
      const target = valueAt(entry.value, ['target']);
      if (target && selects(target, built, depth) === 'no') return [];
      return contentOf(repository, layer, entry).flatMap((patch) => {
        const own = { ...(valueAt(patch.value, ['metadata']) as object), kind: textAt(patch.value, 'kind') };
        const answer = selects(target ?? own, built, depth);
        if (answer === 'no' || !isFields(patch.value)) return [];
        if (valueAt(entry.value, ['options', 'allowNameChange'])) throw new Doubt('patched', [layer.path]);
        return { ...patch, isExact: answer === 'only' };
      });
    });
}

/** In the order in which they are applied. */
export function patchesOn(repository: Repository, built: Built): Patch[] {
  const patches = built.layers.flatMap((layer, depth) => patchesIn(repository, built, layer, depth));
  const renames = ({ value }: Patch): boolean =>
    Array.isArray(value)
      ? NAME_FIELDS.some((path) => operatesOn(value, path))
      : valueAt(value, ['$patch']) !== undefined;
  const renaming = patches.find(renames);
  if (renaming) throw new Doubt('patched', [renaming.path]);
  return patches;
}

/** Positions in lists are left out, because earlier patches may have moved them. */
const keysOf = (path: Path): string[] => path.map(String).filter((step) => !/^(?:\d*|\*)$/.test(step));
const overlap = (one: string[], other: string[]): boolean => one.every((key, at) => key === (other[at] ?? key));

const operatesOn = (operations: unknown[], path: Path): boolean =>
  operations.some((each) =>
    ['path', 'from'].some(
      (key) => textAt(each, key) && overlap(keysOf(textAt(each, key)?.split('/') ?? []), keysOf(path)),
    ),
  );

function mergesInto(patch: unknown, object: unknown, [step, ...rest]: Path, isBuiltIn: boolean): boolean {
  if (patch === undefined) return false;
  if (step === undefined || !isFields(patch) || Array.isArray(patch) || '$patch' in patch) return true;
  const [part, own] = [patch[step], valueAt(object, [step])];
  const [at = 0, ...inItem] = rest;
  if (!Array.isArray(part) || !isBuiltIn || !MERGED_BY_NAME.test(String(step)))
    return mergesInto(part, own, rest, isBuiltIn);
  const item = valueAt(own, [at]);
  return part.some(
    (each) =>
      [undefined, textAt(item, 'name')].includes(textAt(each, 'name')) && mergesInto(each, item, inItem, isBuiltIn),
  );
}

/** Whether a patch may change what is at a path of an object. */
export function touches({ value: patch }: Patch, { value }: Written, path: Path): boolean {
  if (Array.isArray(patch)) return operatesOn(patch, path);
  return mergesInto(patch, value, path, /^(?:v1|apps\/.*|batch\/.*)$/.test(value.apiVersion));
}

/** Throws if a replacement may write one of these fields or the object's name, or copies one of them elsewhere. */
export function checkReplacements(repository: Repository, built: Built, paths: Path[]): void {
  const isAmong = (fields: Path[], written: unknown = 'metadata.name'): boolean =>
    fields.some((path) =>
      overlap(
        keysOf(
          String(written)
            .replace(/\[[^\]]*\]/g, '')
            .split('.'),
        ),
        keysOf(path),
      ),
    );
  for (const [depth, layer] of built.layers.entries()) {
    const replacements = entriesOf(layer, 'replacements')
      .flatMap((entry) => (textAt(entry.value, 'path') ? contentOf(repository, layer, entry) : entry))
      .flatMap(({ value }) => value);
    const picks = (selector: unknown): boolean => selects(selector, built, depth) !== 'no';
    const writes = (target: unknown): boolean =>
      picks(valueAt(target, ['select'])) &&
      [valueAt(target, ['fieldPaths'])].flat().some((field) => isAmong([...paths, ...NAME_FIELDS], field));
    const reads = (source: unknown): boolean => picks(source) && isAmong(paths, textAt(source, 'fieldPath'));
    if (replacements.some((each) => reads(valueAt(each, ['source'])) || listAt(each, 'targets').some(writes)))
      throw new Doubt('patched', [layer.path]);
  }
}
