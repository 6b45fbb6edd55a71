import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parseDocument } from 'yaml';
import { MAX_BYTES } from '../../adapters/files/manifests/files';
import { isInside, type Repository, realPath } from '../repository';
import { isChart } from '../walk';
import { listAt, orNothing, readText, readWritten, textAt } from '../written';
import { copyWithDrafts } from './copy';
import { type RenderOptions, runTool } from './tools';

const MAX_DEPTH = 10;
const REMOTE_SCHEMA = /"\$ref"\s*:\s*"https?:/;
/** What a stand-in for a missing dependency renders, so that Helm tells us whether the values switch it on. */
export const STAND_IN = 'FleetmendMissingDependency';

export interface Dependency {
  name: string;
  alias?: string;
  /** Where it is in the repository, unless it is packed or missing. */
  folder?: string;
  isMissing: boolean;
}

/** A chart of the first API version lists its dependencies in a file of their own. */
const listFileOf = (folder: string): string =>
  existsSync(join(folder, 'requirements.yaml')) ? 'requirements.yaml' : 'Chart.yaml';

export const chartField = (folder: string, field: string, repository: Repository): string | undefined =>
  textAt(orNothing(() => readWritten(join(folder, 'Chart.yaml'), repository))[0]?.value, field);

export function dependenciesOf(folder: string, repository: Repository): Dependency[] {
  const [written] = readWritten(join(folder, listFileOf(folder)), repository);
  const vendored = orNothing(() => readdirSync(join(folder, 'charts')));
  return listAt(written?.value, 'dependencies').map((item) => {
    const [name = '', alias, source = ''] = ['name', 'alias', 'repository'].map((key) => textAt(item, key));
    const unpacked = vendored
      .map((each) => join(folder, 'charts', each))
      .find((each) => isChart(each) && chartField(each, 'name', repository) === name);
    const isPacked = vendored.some((each) => each.startsWith(name) && /^-v?\d.*\.tgz$/.test(each.slice(name.length)));
    const beside = source.startsWith('file://') ? resolve(folder, source.slice('file://'.length)) : undefined;
    const found = isPacked ? undefined : (unpacked ?? (beside && isChart(beside) ? beside : undefined));
    return { name, alias, folder: found && realPath(found), isMissing: !isPacked && !found };
  });
}

/** Helm would download such a schema to check the values. */
export function hasRemoteSchema(folder: string): boolean {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).some((path) => {
    if (!/(?:values\.schema\.json|\.tgz)$/.test(path)) return false;
    const bytes = readFileSync(join(folder, path));
    const text = path.endsWith('.tgz') ? gunzipSync(bytes, { maxOutputLength: MAX_BYTES }) : bytes;
    return REMOTE_SCHEMA.test(text.toString('latin1'));
  });
}

function writeStandIn(folder: string, name: string): void {
  mkdirSync(join(folder, 'templates'), { recursive: true });
  writeFileSync(join(folder, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name, version: '0.0.0' }));
  writeFileSync(join(folder, 'templates', 'stand-in.yaml'), `kind: ${STAND_IN}\n`);
}

/** The version of a dependency that the chart's lock file has. */
function lockedVersion(folder: string, name: string, repository: Repository): string | undefined {
  const locks = ['Chart.lock', 'requirements.lock'].flatMap((file) =>
    orNothing(() => readWritten(join(folder, file), repository)),
  );
  const locked = listAt(locks[0]?.value, 'dependencies').filter((each) => textAt(each, 'name') === name);
  return locked.length === 1 ? textAt(locked[0], 'version') : undefined;
}

/**
 * Copies a chart with its dependencies, because Helm would put those in the chart's own folder.
 * Returns the names of those that it has only stand-ins for.
 */
export async function copyChart(
  folder: string,
  copy: string,
  scratch: string,
  options: RenderOptions,
  depth = 0,
): Promise<string[]> {
  const { repository, download } = options;
  if (depth > MAX_DEPTH) throw new Error('Its dependencies include each other.');
  const dependencies = dependenciesOf(folder, repository);
  copyWithDrafts(folder, copy, repository);
  if (dependencies.length === 0) return [];

  const list = parseDocument(readText(join(folder, listFileOf(folder)), repository), { uniqueKeys: false });
  const missing: string[] = [];
  for (const [at, { name, folder: source, isMissing }] of dependencies.entries()) {
    const set = (field: string, value: string | undefined): void =>
      value === undefined ? undefined : list.setIn(['dependencies', at, field], value);
    const place = join(copy, 'charts', basename(source && isInside(folder, source) ? source : name));
    if (isMissing && download) set('version', lockedVersion(folder, name, repository));
    else if (isMissing) {
      writeStandIn(place, name);
      set('version', '0.0.0');
      missing.push(name);
    } else if (source) {
      missing.push(...(await copyChart(source, place, scratch, options, depth + 1)));
      set('repository', '');
    }
  }
  writeFileSync(join(copy, listFileOf(folder)), String(list));
  if (download && dependencies.some(({ isMissing }) => isMissing)) {
    for (const lock of ['Chart.lock', 'requirements.lock']) rmSync(join(copy, lock), { force: true });
    await runTool(['helm', 'dependency', 'update', copy], scratch, options);
  }
  return [...new Set(missing)];
}
