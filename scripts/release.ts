import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import manifest from '../package.json' with { type: 'json' };

// Makes the folder "release": the package, both charts, an SBOM, and all that the images hold besides Node.

const OUT = 'release';
const CHARTS = ['infra/chart', 'infra/backend-chart'];
/** SQLite is the one dependency that is not bundled. Its binaries are for the images' platforms, and not this machine's. */
const SQLITE = ['libsql', '@neon-rs/load', 'detect-libc'];
const SQLITE_BINARIES = ['@libsql/linux-x64-gnu', '@libsql/linux-arm64-gnu'];

const LOCKED = JSON.parse(readFileSync('package-lock.json', 'utf8')).packages;

const scratch = mkdtempSync(join(tmpdir(), 'fleetmend-release-'));
const run = (program: string, ...args: string[]): string =>
  execFileSync(program, args, { encoding: 'utf8', maxBuffer: Infinity, stdio: ['ignore', 'pipe', 'inherit'] });

function packChart(folder: string): void {
  const { name, version, appVersion } = parse(readFileSync(join(folder, 'Chart.yaml'), 'utf8'));
  if (version !== manifest.version || appVersion !== manifest.version)
    throw new Error(`${folder}/Chart.yaml must have the package's version, ${manifest.version}.`);
  cpSync(folder, join(scratch, name), { recursive: true });
  run('tar', '-czf', join(OUT, 'charts', `${name}-${version}.tgz`), '-C', scratch, name);
}

/** By way of a lock file of its own, so that npm checks each download against the hash in ours. */
function installSqlite(folder: string): void {
  const wanted = [...SQLITE, ...SQLITE_BINARIES].map((name) => {
    const path = [`node_modules/libsql/node_modules/${name}`, `node_modules/${name}`].find((each) => LOCKED[each]);
    const { version, integrity } = LOCKED[path ?? ''];
    return { name, version, integrity };
  });
  const dependencies = Object.fromEntries(wanted.map(({ name, version }) => [name, version]));
  const locked = Object.fromEntries(wanted.map(({ name, ...lock }) => [`node_modules/${name}`, lock]));
  const root = { name: 'fleetmend-backend', version: manifest.version, type: 'module', dependencies };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(root, null, 2));
  const lock = { lockfileVersion: 3, packages: { '': root, ...locked } };
  writeFileSync(join(folder, 'package-lock.json'), JSON.stringify(lock, null, 2));
  run('npm', 'ci', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
}

interface Spdx {
  packages: { SPDXID: string; packageFileName: string }[];
  relationships: { spdxElementId: string; relatedSpdxElement: string }[];
}

/**
 * The libraries are bundled, so a scanner cannot find them in the package or the images. This lists them.
 * With --omit=dev, npm would also leave out a library that both the product and a tool use, so the lock file decides.
 */
function sbom(): Spdx {
  const all: Spdx = JSON.parse(run('npm', 'sbom', '--sbom-format=spdx', '--package-lock-only'));
  const shipped = all.packages.filter(({ packageFileName }) => !LOCKED[packageFileName]?.dev);
  const ids = new Set(['SPDXRef-DOCUMENT', ...shipped.map(({ SPDXID }) => SPDXID)]);
  const relationships = all.relationships.filter(
    (each) => ids.has(each.spdxElementId) && ids.has(each.relatedSpdxElement),
  );
  return { ...all, packages: shipped, relationships };
}

function checksums(): string {
  const files = readdirSync(OUT, { recursive: true, encoding: 'utf8' }).filter((file) =>
    statSync(join(OUT, file)).isFile(),
  );
  return files
    .sort()
    .map((file) => `${hash('sha256', readFileSync(join(OUT, file)))}  ${file}\n`)
    .join('');
}

try {
  rmSync(OUT, { recursive: true, force: true });
  mkdirSync(join(OUT, 'charts'), { recursive: true });
  // Packing builds first.
  run('npm', 'pack', '--pack-destination', OUT, '--loglevel=error');
  for (const chart of CHARTS) packChart(chart);
  cpSync('infra/Dockerfile', join(OUT, 'Dockerfile'));
  cpSync('dist/forwarder', join(OUT, 'images/forwarder'), { recursive: true });
  for (const part of ['fleetmend.js', 'chunks'])
    cpSync(join('dist', part), join(OUT, 'images/backend', part), { recursive: true });
  installSqlite(join(OUT, 'images/backend'));
  for (const image of ['forwarder', 'backend']) cpSync('LICENSE', join(OUT, 'images', image, 'LICENSE'));
  writeFileSync(join(OUT, `fleetmend-${manifest.version}.spdx.json`), JSON.stringify(sbom(), null, 2));
  writeFileSync(join(OUT, 'SHA256SUMS'), checksums());
} finally {
  rmSync(scratch, { recursive: true });
}
console.log(`The release is in ${OUT}/. The top of its Dockerfile says how to build the images.`);
