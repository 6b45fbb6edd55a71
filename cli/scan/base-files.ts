import { rmSync } from 'node:fs';
import { cp, lstat, mkdir, mkdtemp, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { parse } from 'yaml';
import { canonical } from '../../shared/util/text';
import type { Base } from './base';
import { git, mustGit } from './git';

// Writes the files of the base revision into a temporary folder.

const SUBMODULE = /^160000 (\w+) \d\t(.+)$/s;
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const MAX_IGNORED_BYTES = 2 ** 20;

/** It uses an index of its own. "git archive" would leave out the files that are marked export-ignore. */
async function writeCommit(root: string, commit: string, folder: string, index: string): Promise<void> {
  const env = { GIT_INDEX_FILE: index };
  await mkdir(folder, { recursive: true });
  await mustGit(root, ['read-tree', commit], env);
  await mustGit(root, [`--work-tree=${folder}`, 'checkout-index', '--all', '--force'], env);
  const entries = (await mustGit(root, ['ls-files', '--stage', '-z'], env)).split('\0');
  await rm(index, { force: true });
  for (const [, pinned = '', path = ''] of entries.map((entry) => SUBMODULE.exec(entry)).filter((each) => !!each)) {
    // A submodule that is not checked out is empty in the working tree too.
    if (!(await lstat(join(root, path, '.git')).catch(() => undefined))) continue;
    if (!(await git(join(root, path), ['cat-file', '-e', pinned])).isOk)
      throw new Error(`The base needs commit ${pinned} of the submodule ${path}. Run "git fetch" in that folder.`);
    await writeCommit(join(root, path), pinned, join(folder, path), index);
  }
}

const dependenciesOf = (chart: string): Promise<string | undefined> =>
  readFile(join(chart, 'Chart.yaml'), 'utf8')
    .then((text) => canonical(parse(text, { logLevel: 'silent' }).dependencies ?? []))
    .catch(() => undefined);

/**
 * A render may need files that Git ignores: what "helm dependency build" fetched, or the env file of a generator. The
 * base gets the working tree's. It gets a chart's dependencies only if it asks for the same ones.
 */
async function addIgnored(root: string, folder: string): Promise<void> {
  const listed = await mustGit(root, ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory']);
  for (const path of listed.split('\0').filter(Boolean)) {
    const [from, to] = [join(root, path), join(folder, path)];
    const charts = [path, dirname(path)].find((each) => basename(each) === 'charts');
    const wanted = charts && (await dependenciesOf(join(root, dirname(charts))));
    const stats = await lstat(from);
    const isNeeded =
      charts && wanted
        ? wanted === (await dependenciesOf(join(folder, dirname(charts))))
        : stats.isFile() && stats.size <= MAX_IGNORED_BYTES;
    if (isNeeded && (await isWithin(folder, dirname(to)))) await cp(from, to, { recursive: true, force: false });
  }
}

/** The base may have a link where the working tree has a folder, and nothing may be written through that. */
async function isWithin(folder: string, path: string): Promise<boolean> {
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined) return real === path;
  return path !== folder && !(await lstat(path).catch(() => undefined)) && isWithin(folder, dirname(path));
}

/**
 * Calls `use` with a folder that stands for the top of the file system, and then removes that folder. The base is at the
 * repository's own path below it, so that relative paths lead to the same files. Only the user can read it.
 */
export async function withFilesOf<T>({ root, commit }: Base, use: (top: string) => Promise<T>): Promise<T> {
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'fleetmend-base-')));
  const remove = (): void => rmSync(scratch, { recursive: true, force: true });
  // The files may hold Secrets, so they are removed even if the scan is interrupted.
  function onSignal(signal: NodeJS.Signals): void {
    remove();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  }
  for (const signal of SIGNALS) process.once(signal, onSignal);
  try {
    const top = join(scratch, 'files');
    await writeCommit(root, commit, join(top, root), join(scratch, 'index'));
    await addIgnored(root, join(top, root));
    // This marks the top of the repository, where Flux's and Argo CD's paths begin.
    await mkdir(join(top, root, '.git'));
    return await use(top);
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    remove();
  }
}
