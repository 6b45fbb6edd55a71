import { execFile } from 'node:child_process';

const MAX_OUTPUT = 256 * 2 ** 20;

/** Whatever the user has configured, Git runs no hook, starts no watcher, and writes nothing in the repository. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.splitIndex=false',
  'core.sparseCheckout=false',
];
/** A Git hook that runs fleetmend has these set, for a repository or an index that may not be the one that is meant. */
const INHERITED = /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|PREFIX)$/;

export interface GitAnswer {
  isOk: boolean;
  output: string;
  /** The first line of what it complained of. */
  complaint: string;
}

/** Runs the user's own Git in a folder. It throws only if there is no Git. */
export function git(folder: string, args: string[], env: NodeJS.ProcessEnv = {}): Promise<GitAnswer> {
  const own = Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name)));
  const quiet = { GIT_OPTIONAL_LOCKS: '0', GIT_TERMINAL_PROMPT: '0', GIT_LFS_SKIP_SMUDGE: '1', LC_ALL: 'C' };
  const words = ['-C', folder, ...SETTINGS.flatMap((setting) => ['-c', setting]), ...args];
  return new Promise((resolve, reject) => {
    const options = { env: { ...own, ...quiet, ...env }, maxBuffer: MAX_OUTPUT };
    const child = execFile('git', words, options, (error, stdout, stderr) => {
      if (error?.code === 'ENOENT') return reject(new Error('--base needs Git, and there is no git on the PATH.'));
      const complaint = (stderr.split('\n')[0] || error?.message || '').replace(/^(?:fatal|error): /, '');
      resolve({ isOk: !error, output: stdout.replace(/\n$/, ''), complaint });
    });
    child.stdin?.end();
  });
}

/** Its output, for a command that has no ordinary reason to fail. */
export async function mustGit(folder: string, args: string[], env?: NodeJS.ProcessEnv): Promise<string> {
  const { isOk, output, complaint } = await git(folder, args, env);
  if (!isOk) throw new Error(`git ${args[0]} failed in ${folder}: ${complaint}`);
  return output;
}
