import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { MAX_BYTES } from '../../adapters/files/manifests/files';
import { documentsOrNone } from '../../editor/documents';
import type { FieldChange } from '../../engine/edits/field-changes';
import { isFields, type Path, valueAt } from '../../graph/paths';
import { distinct } from '../../util/text';
import { ownerOf } from '../origins/chart';
import { runTool, withScratch } from '../render/tools';
import { listAt, orNothing, textAt } from '../written';
import { type Append, formsOf } from './guess-fields';
import { changing, type Guess, isTemplate, type Search } from './place';
import { valuesPlaces } from './values-places';

// Sets one of a chart's values, in the user's own values if there are any.

const MAX_KEYS = 6;
/** What charts call the value that adds to each list. */
const OFFERED: Partial<Record<string, RegExp>> = {
  rules:
    /^(?!.*(?:prometheus(?:rule|alert)|alert|ingress|egress|network|recording|route)).*(?:rules?|permissions?)[^.]*$/i,
  imagePullSecrets: /pullsecrets?$/i,
  subjects: /subjects$/i,
};
/** For a chart that kustomize downloads, whose files are never seen here. */
const USUAL_KEYS = ['rbac.extraRules', 'rbac.rules', 'rbac.additionalRules', 'extraRules', 'imagePullSecrets'];

/** The chart or subchart that makes the goal's object. */
interface Chart {
  /** Where its values are among those of the outermost chart. */
  prefix: Path;
  /** Its templates. The object's own comes first. */
  texts: string[];
  defaults: unknown;
}

async function chartOf({ goal: { made }, checkout }: Search): Promise<Chart> {
  const { unit, template = '' } = made;
  const { repository } = checkout;
  const files = checkout.renderer.filesOf(unit, repository);
  const prefix = Array.from(template.matchAll(/\/charts\/([^/]+)/g), ([, name = '']) => name);
  const owner = unit.type === 'chart' ? ownerOf(unit, template, repository) : undefined;
  if (owner && !owner.template) {
    const archives = files.filter((file) => file.endsWith('.tgz'));
    const archive = archives.find((file) => basename(file).startsWith(`${prefix[0]}-`));
    // An archive holds its files as plain text, one after another.
    const texts = (archive ? [archive] : archives).flatMap((file) =>
      orNothing(() => [gunzipSync(readFileSync(file), { maxOutputLength: MAX_BYTES }).toString('latin1')]),
    );
    const show = (scratch: string): Promise<string | undefined> =>
      runTool(['helm', 'show', 'values', archive ?? ''], scratch, { ...checkout.options, repository });
    const values = archive && prefix.length === 1 ? await withScratch(show).catch(() => '') : '';
    return { prefix, texts, defaults: documentsOrNone(values ?? '')[0]?.value };
  }
  const values = owner ? join(owner.folder, 'values.yaml') : files.find((file) => isChartsValues(file, files));
  const texts = [...(owner?.template ? [owner.template] : []), ...files.filter(isTemplate)].map(
    (file) => checkout.textOf(file) ?? '',
  );
  return { prefix, texts, defaults: documentsOrNone((values && checkout.textOf(values)) ?? '')[0]?.value };
}

const isChartsValues = (file: string, files: string[]): boolean =>
  basename(file) === 'values.yaml' && files.includes(join(file, '..', 'Chart.yaml'));

const pathsOf = (value: unknown, path: Path = []): Path[] =>
  isFields(value) && Object.keys(value).length > 0
    ? [
        path,
        ...Object.entries(value).flatMap(([key, part]) =>
          pathsOf(part, [...path, Array.isArray(value) ? Number(key) : key]),
        ),
      ]
    : [path];

/** The values that may add to a list. Those that the object's own template mentions come first. */
function offeredKeys({ texts, defaults }: Chart, list: string): Path[] {
  const mentioned = texts.flatMap((text) => Array.from(text.matchAll(/\.Values\.([\w.]+)/g), ([, key = '']) => key));
  const declared = pathsOf(defaults)
    .filter((path) => path.every((step) => typeof step === 'string'))
    .map((path) => path.join('.'));
  const keys = [...new Set([...mentioned, ...declared, ...(texts.length === 0 ? USUAL_KEYS : [])])].filter((key) => {
    const given = valueAt(defaults, key.split('.'));
    return (
      OFFERED[list]?.test(key) &&
      (given === undefined ||
        given === null ||
        (isFields(given) && (Array.isArray(given) || Object.keys(given).length === 0)))
    );
  });
  const [own = ''] = texts;
  const rank = (key: string): number =>
    own.includes(`.Values.${key}`) ? 0 : own.includes(`.${key.split('.').at(-1)}`) ? 1 : 2;
  return keys
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_KEYS)
    .map((key) => key.split('.'));
}

/** Setting a list replaces the chart's default, so the default's items are written out with the new ones. */
function* appending(search: Search, chart: Chart, change: Append): Generator<Guess> {
  const list = String(change.path.at(-1));
  const forms = formsOf(search, change, false) as Append[];
  const asNames =
    list === 'imagePullSecrets' ? forms.map(({ append }) => append.map((item) => textAt(item, 'name'))) : [];
  for (const { file, piece, at } of valuesPlaces(search))
    for (const key of offeredKeys(chart, list)) {
      const path = [...at, ...(key[0] === 'global' ? [] : chart.prefix), ...key];
      const kept = valueAt(piece.document.value, path) === undefined ? listAt(chart.defaults, ...key) : [];
      for (const items of [...forms.map(({ append }) => append), ...asNames])
        yield* changing(search, file, piece, { path, append: [...kept, ...items] });
    }
}

/** Overrides a default that holds the wrong text. */
function* overriding(search: Search, chart: Chart, change: Extract<FieldChange, { set: string }>): Generator<Guess> {
  const present = valueAt(search.goal.made.object, change.path);
  const keys = pathsOf(chart.defaults).filter((path) => present && valueAt(chart.defaults, path) === present);
  for (const { file, piece, at } of valuesPlaces(search))
    for (const key of distinct(keys).slice(0, MAX_KEYS))
      yield* changing(search, file, piece, { path: [...at, ...chart.prefix, ...key], set: change.set });
}

export async function valueGuesses(search: Search, change: FieldChange): Promise<Iterable<Guess>> {
  if (search.goal.made.unit.type === 'files') return [];
  const chart = await chartOf(search);
  return 'set' in change ? overriding(search, chart, change) : appending(search, chart, change);
}
