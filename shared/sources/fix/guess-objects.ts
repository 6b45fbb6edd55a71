import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { withResource } from '../../domain/pull-requests/kustomization';
import { newlineOf } from '../../editor/change-text';
import { kustomizationIn } from '../walk';
import { textAt } from '../written';
import type { Made } from './checkout';
import { type Guess, isTemplate, type Search, writtenAs } from './place';

// A new object goes beside a related one. It gets a file of its own where something lists files, and otherwise shares that one's file.

type Respell = (key: string, text: string) => string | undefined;

function yamlOf(manifests: object[], respell: Respell, like: string): string {
  const actions: string[] = [];
  // An action must not be quoted, so a plain word stands for it until the text is made.
  const replacer = (key: unknown, value: unknown): unknown => {
    const written = typeof value === 'string' ? respell(String(key), value) : value;
    return written !== value && String(written).includes('{{')
      ? `ACTION_${actions.push(String(written)) - 1}_`
      : written;
  };
  const options = {
    version: '1.1',
    aliasDuplicateObjects: false,
    lineWidth: 0,
    indentSeq: !/^(\s*)\w+:\r?\n\1- /m.test(like),
  } as const;
  return manifests
    .map((manifest) => stringify(manifest, replacer, options))
    .join('---\n')
    .replace(/ACTION_(\d+)_/g, (_, at: string) => actions[Number(at)] ?? '')
    .replaceAll('\n', newlineOf(like));
}

/** Writes names and namespaces as the objects around them are written, so that they hold in every overlay and release. */
function asAround(search: Search, file: string): Respell {
  const { made, group } = search.goal;
  const { unit } = made;
  const [rendered, written = rendered] = [made.object.metadata.name, writtenAs(search, made, 'name')];
  const [prefix = '', suffix = ''] =
    unit.type === 'kustomize' && rendered.includes(written) ? rendered.split(written) : [];
  const sameNamed = (name: string): Made | undefined =>
    group.objects.find((each) => each.unit === unit && each.object.metadata.name === name);
  return (key, text) => {
    if (key === 'namespace' && unit.type === 'chart')
      return text === (unit.namespace ?? 'default') ? '{{ .Release.Namespace }}' : text;
    if (key === 'namespace')
      return text === made.object.metadata.namespace ? writtenAs(search, made, 'namespace') : text;
    if (key !== 'name') return text;
    if (unit.type !== 'chart')
      return text.startsWith(prefix) && text.endsWith(suffix)
        ? text.slice(prefix.length, text.length - suffix.length)
        : text;
    const known = sameNamed(text);
    const isSameChart =
      known && known.template !== undefined && !known.template.includes('/charts/') && isTemplate(file);
    const release = unit.release ?? made.template?.split('/')[0];
    const ofRelease = text.startsWith(`${release}-`) ? `{{ .Release.Name }}${text.slice(release?.length)}` : text;
    return (isSameChart && writtenAs(search, known, 'name')) || ofRelease;
  };
}

function* guessesIn(search: Search, neighbour: string, folder: string, respell: Respell): Generator<Guess> {
  const { goal, checkout, drafts } = search;
  const like = checkout.textOf(neighbour, drafts) ?? '';
  const [first] = goal.added;
  const name = `${textAt(first, 'metadata', 'name')}-${textAt(first, 'kind')}.yaml`
    .toLowerCase()
    .replace(/[^\w.-]+/g, '-');
  const [file, yaml] = [join(folder, name), yamlOf(goal.added, respell, like)];
  const isFree = !existsSync(file) && !drafts.has(file);
  if (isTemplate(file)) return yield* isFree ? [{ [file]: yaml }] : [];
  const kustomization = goal.made.unit.type === 'files' ? undefined : kustomizationIn(folder);
  const listed = kustomization && withResource(checkout.textOf(kustomization, drafts) ?? '', name, true);
  if (kustomization && listed && isFree) yield { [file]: yaml, [kustomization]: listed };
  else if (/\.ya?ml$/.test(neighbour) && neighbour !== kustomization)
    yield { [neighbour]: `${like}${like.endsWith('\n') ? '' : newlineOf(like)}---${newlineOf(like)}${yaml}` };
}

/** Guesses that write the goal's new objects beside `goal.made`, or else in the outermost overlay or chart. */
export function* objectGuesses(search: Search): Generator<Guess> {
  const { made } = search.goal;
  const neighbour = search.checkout.fileAt(made.locate([]));
  const folders =
    made.unit.type === 'chart'
      ? [dirname(neighbour), join(made.unit.folder, 'templates')].filter((each) => isTemplate(join(each, 'x')))
      : [dirname(neighbour), made.unit.folder];
  for (const folder of new Set(folders)) {
    yield* guessesIn(search, neighbour, folder, asAround(search, join(folder, 'x')));
    yield* guessesIn(search, neighbour, folder, (_, text) => text);
  }
}
