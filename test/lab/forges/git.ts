import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mustRun, scratchFolder } from '../processes';
import { tool } from '../tools';

const envOf = (name) => ({
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  ...{ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: `${name}@lab.example` },
  ...{ GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: `${name}@lab.example` },
});

/** A person's checkout, which is used with real Git. */
export async function checkoutOf(remote) {
  const folder = scratchFolder();
  const git = (...args) => mustRun(tool('git'), args, { cwd: folder, env: envOf('person') });
  await git('init', '--initial-branch=main');
  async function pull(branch) {
    await git('fetch', remote, branch);
    await git('reset', '--hard', 'FETCH_HEAD');
  }
  return {
    folder,
    pull,
    async files(branch = 'main') {
      await pull(branch);
      const paths = (await git('ls-files', '-z')).split('\0').filter(Boolean);
      return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), 'utf8')]));
    },
    /** A file with no text is deleted. One may also be `{link}` or `{executable}`. */
    async push(files, branch = 'main', { isFirst = false } = {}) {
      if (!isFirst) await pull(branch);
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        if (text === undefined) rmSync(join(folder, path));
        else if (typeof text.link === 'string') symlinkSync(text.link, join(folder, path));
        else writeFileSync(join(folder, path), text.executable ?? text, { mode: text.executable ? 0o755 : 0o644 });
      }
      await git('add', '--all');
      await git('commit', '--message', 'By a person');
      await git('push', remote, `HEAD:refs/heads/${branch}`);
    },
    /** The subjects of a branch's commits, newest first. */
    async log(branch) {
      await pull(branch);
      return (await git('log', '--format=%s')).trim().split('\n');
    },
  };
}

/** What a stand-in keeps of one repository. Commits, conflicts and merges are real Git's. */
export function bareRepository() {
  const folder = scratchFolder();
  const env = { ...envOf('forge'), GIT_DIR: folder, GIT_INDEX_FILE: join(folder, 'staging') };
  const program = tool('git');
  function raw(args, input) {
    try {
      return execFileSync(program, args, { env, input, stdio: 'pipe' });
    } catch {
      return undefined;
    }
  }
  const git = (args, input) => raw(args, input)?.toString().trim();
  git(['init', '--bare', '--initial-branch=main']);
  const mergedTree = ({ base, branch }) => git(['merge-tree', '--write-tree', base, branch]);

  const repository = {
    ...{ folder, git, pulls: [] },
    head: (branch) => git(['rev-parse', '--verify', `refs/heads/${branch}`]),
    setHead: (branch, commit) => git(['update-ref', `refs/heads/${branch}`, commit]),
    isAncestor: (older, newer) => git(['merge-base', '--is-ancestor', older, newer]) !== undefined,
    entry(ref, path) {
      const [mode, type, sha] = git(['ls-tree', ref, '--', path])?.split(/\s/) ?? [];
      return sha && { mode, type, sha, bytes: raw(['cat-file', 'blob', sha]) };
    },
    /** All that a commit holds, its folders too. */
    entries: (ref) =>
      String(raw(['ls-tree', '-rtlz', ref]))
        .split('\0')
        .filter(Boolean)
        .map((line) => {
          const [, mode, type, sha, size, path] = /^(\d+) (\w+) (\w+) +(\S+)\t(.*)$/s.exec(line);
          return { path, mode, type, sha, size: type === 'blob' ? Number(size) : undefined };
        }),
    /** A change with no content is a delete. */
    tree(base, changes) {
      git(base ? ['read-tree', base] : ['read-tree', '--empty']);
      const lines = changes.map(({ path, content, mode = '100644' }) =>
        content === undefined
          ? `0 ${'0'.repeat(40)}\t${path}`
          : `${mode} ${git(['hash-object', '-w', '--stdin'], content)}\t${path}`,
      );
      git(['update-index', '--index-info'], `${lines.join('\n')}\n`);
      return git(['write-tree']);
    },
    commit: (tree, parents, message) => git(['commit-tree', tree, ...parents.flatMap((each) => ['-p', each])], message),
    hasConflicts: (pull) => mergedTree(pull) === undefined,
    merge(pull) {
      if (repository.hasConflicts(pull)) throw new Error('it has conflicts');
      pull.head = repository.head(pull.branch);
      const parents = [repository.head(pull.base), pull.head];
      repository.setHead(pull.base, repository.commit(mergedTree(pull), parents, 'Merge'));
      pull.state = 'merged';
    },
  };
  return repository;
}
