import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../lab/processes';

// Finds what the product can store by reading its source, so that no list here has to be kept up to date.

const FOLDERS = ['agent', 'cli', 'functions', 'infra/lambda', 'shared'];

/** The ways in which the source gives a collection its name. */
const NAMINGS = [
  /\b(?:collection|queueCollection)(?:<[^\n]*>)?\(\s*'([a-z-]+)'/g,
  /\bconst \w*(?:INDEX|COUNTERS) = '([a-z]+-[a-z-]+)'/g,
  /\bcollection: '([a-z-]+)'/g,
];

const sourceFiles = () =>
  FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true })
      .filter((file) => file.endsWith('.ts'))
      .map((file) => join(ROOT, folder, file)),
  ).map((path) => ({ path, text: readFileSync(path, 'utf8') }));

const namesIn = (text) => NAMINGS.flatMap((naming) => [...text.matchAll(naming)].map(([, name]) => name));

/** The name of every collection, including the indexes and the counters. */
export const collectionNames = () => [...new Set(sourceFiles().flatMap(({ text }) => namesIn(text)))].sort();

/** The collections that their modules export, by name. Reading through one of these applies its migrations. */
export async function exportedCollections() {
  const found = new Map();
  for (const { path, text } of sourceFiles()) {
    if (!/export const \w+ = (?:collection|queueCollection)\b/.test(text)) continue;
    for (const value of Object.values(await import(path))) if (value?.load && value.page) found.set(value.name, value);
  }
  return found;
}

/** The optional fields of an exported interface. */
export function optionalFieldsOf(file, name) {
  const text = readFileSync(join(ROOT, file), 'utf8');
  const [, body] = new RegExp(`^export interface ${name}\\b.*?\\{$(.*?)^\\}`, 'ms').exec(text);
  return [...body.matchAll(/^ {2}(\w+)\?:/gm)].map(([, field]) => field);
}
