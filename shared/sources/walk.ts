import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { cannotRead } from '../adapters/files/text-file';
import { KUSTOMIZATION_NAMES } from '../editor/kustomize-names';

export const kustomizationIn = (folder: string): string | undefined =>
  KUSTOMIZATION_NAMES.map((name) => join(folder, name)).find((file) => existsSync(file));

export const isChart = (folder: string): boolean => existsSync(join(folder, 'Chart.yaml'));

export interface Listing {
  /** YAML and JSON files outside charts. `path` is as the person gave it, and a pipe has no `real` one. */
  files: { path: string; real?: string; isNamed: boolean }[];
  /** The folders that have one. */
  kustomizations: string[];
  /** Without their subcharts. */
  charts: string[];
  /** One for each file or folder that could not be listed. */
  refusals: string[];
}

/** What is in some files and folders, and below them. Hidden folders and node_modules are passed over. */
export function walk(paths: string[], root: string): Listing {
  const listing: Listing = { files: [], kustomizations: [], charts: [], refusals: [] };
  const seen = new Set<string>();

  /** A person who names a Chart.yaml or a kustomization means its folder. */
  function addFile(path: string, real: string, isNamed: boolean): void {
    if (isNamed && KUSTOMIZATION_NAMES.includes(basename(real))) listing.kustomizations.push(dirname(real));
    if (isNamed && basename(real) === 'Chart.yaml') tryToVisit(dirname(path), true);
    else listing.files.push({ path, real, isNamed });
  }

  function visit(path: string, isNamed: boolean): void {
    const absolute = resolve(root, path);
    const isManifest = isNamed || /\.(?:ya?ml|json)$/i.test(path);
    const stats = statSync(absolute, { throwIfNoEntry: isManifest });
    if (!stats || (!stats.isDirectory() && !isManifest)) return;
    if (!stats.isDirectory() && !stats.isFile()) {
      // Reading a pipe that nobody named could wait for ever.
      if (!isNamed) throw new Error('it is not an ordinary file');
      return void listing.files.push({ path, isNamed });
    }
    const real = realpathSync(absolute);
    if (seen.has(real)) return;
    seen.add(real);
    if (stats.isFile()) return void addFile(path, real, isNamed);
    if (kustomizationIn(real)) listing.kustomizations.push(real);
    if (isChart(real)) return void listing.charts.push(real);
    const names = readdirSync(real).filter((name) => !name.startsWith('.') && name !== 'node_modules');
    for (const name of names.sort()) tryToVisit(join(path, name), false);
  }

  function tryToVisit(path: string, isNamed: boolean): void {
    try {
      if (path === '-') listing.files.push({ path, isNamed });
      else visit(path, isNamed);
    } catch (error) {
      listing.refusals.push(cannotRead(error, path).message);
    }
  }
  for (const path of paths) tryToVisit(path, true);
  return { ...listing, kustomizations: [...new Set(listing.kustomizations)] };
}
