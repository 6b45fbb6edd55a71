import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { nearKey } from '../../shared/engine/scan/slips';
import { git, mustGit } from './git';

// Finds the commit that --base compares with.

export interface Base {
  /** The top of the repository's working tree. */
  root: string;
  /** As the user wrote it. */
  revision: string;
  /** Where the current branch left that revision. A pull request is compared with this too. */
  commit: string;
}

const FETCH_MORE = 'Run "git fetch --unshallow", or give actions/checkout "fetch-depth: 0".';

async function rootOf(path: string): Promise<string> {
  if (path === '-')
    throw new Error('--base compares files with an earlier revision, so it cannot read standard input.');
  if (!existsSync(path)) throw new Error(`Cannot read ${path}: there is no such file or folder.`);
  const folder = statSync(path).isDirectory() ? path : dirname(path);
  const { isOk, output, complaint } = await git(folder, ['rev-parse', '--show-toplevel']);
  if (isOk) return realpathSync(output);
  throw new Error(
    complaint.startsWith('not a git repository')
      ? `--base needs a Git repository, and ${path} is not in one.`
      : `Git cannot read the repository of ${path}: ${complaint}`,
  );
}

async function commitOf(root: string, revision: string): Promise<string | undefined> {
  if (revision.startsWith('-')) return undefined;
  const { isOk, output } = await git(root, ['rev-parse', '--quiet', '--verify', `${revision}^{commit}`]);
  return isOk && /^[\da-f]+$/.test(output) ? output : undefined;
}

async function unknownRevision(root: string, revision: string, isShallow: boolean): Promise<Error> {
  const listed = await mustGit(root, [
    'for-each-ref',
    '--format=%(refname:short)',
    'refs/heads',
    'refs/remotes',
    'refs/tags',
  ]);
  const names = listed.split('\n').filter(Boolean);
  const meant = names.find((name) => name.endsWith(`/${revision}`)) ?? nearKey(revision, names);
  const advice = meant
    ? `Did you mean ${meant}?`
    : isShallow
      ? `This is a shallow clone, so it may not have been fetched. ${FETCH_MORE}`
      : 'Check the name, or fetch it first.';
  return new Error(`The repository ${root} has no revision "${revision}". ${advice}`);
}

export async function findBase(paths: string[], revision: string): Promise<Base> {
  const [root, other] = new Set(await Promise.all(paths.map(rootOf)));
  if (!root) throw new Error('--base is for manifests. Name a folder or a file, such as ".".');
  if (other) throw new Error(`--base needs all paths to be in one repository, and these are in ${root} and ${other}.`);
  const [named, head, shallow] = await Promise.all([
    commitOf(root, revision),
    commitOf(root, 'HEAD'),
    mustGit(root, ['rev-parse', '--is-shallow-repository']),
  ]);
  const isShallow = shallow === 'true';
  if (!head) throw new Error(`The current branch of ${root} has no commit yet, so there is nothing to compare with.`);
  if (!named) throw await unknownRevision(root, revision, isShallow);
  // While a merge is under way, the working tree already holds what is being merged.
  const merging = await commitOf(root, 'MERGE_HEAD');
  const { isOk, output: commit } = await git(root, ['merge-base', named, head, ...(merging ? [merging] : [])]);
  if (isOk) return { root, revision, commit };
  throw new Error(
    isShallow
      ? `This is a shallow clone, and it does not reach back to where this branch left ${revision}. ${FETCH_MORE}`
      : `This branch and ${revision} have no commit in common, so there is nothing to compare with.`,
  );
}
