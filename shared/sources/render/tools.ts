import { execFile } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { MAX_BYTES } from '../../adapters/files/manifests/files';
import { MINUTE } from '../../util/time';
import type { Repository } from '../repository';
import { causeIn } from './tool-errors';

const TIME_LIMIT_MINUTES = 5;

export interface RenderOptions {
  repository: Repository;
  /** Whether the tools may download remote bases and charts. */
  download?: boolean;
  /** What the tools are run with. By default this process's own. */
  env?: NodeJS.ProcessEnv;
}

/** A private folder outside the repository, which is removed afterwards. */
export async function withScratch<T>(work: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'fleetmend-')));
  try {
    return await work(scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** What a program prints, or nothing if it is not installed. It is given no cluster and no plugins. See `causeIn` for `values`. */
export function runTool(
  [program, ...args]: [string, ...string[]],
  scratch: string,
  { repository, download, env: given = process.env }: RenderOptions,
  values?: unknown[],
): Promise<string | undefined> {
  const env = {
    ...given,
    KUBECONFIG: devNull,
    HELM_PLUGINS: join(scratch, 'no-plugins'),
    HELM_DEBUG: 'false',
    GIT_TERMINAL_PROMPT: '0',
    ...(!download && { GIT_ALLOW_PROTOCOL: 'none' }),
  };
  const options = { cwd: scratch, env, maxBuffer: MAX_BYTES, timeout: TIME_LIMIT_MINUTES * MINUTE };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.code === 'ENOENT') resolve(undefined);
      else if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
        reject(new Error(`${program} printed more than the limit of ${MAX_BYTES / 2 ** 20} MiB.`));
      else if (error.killed) reject(new Error(`${program} did not finish in ${TIME_LIMIT_MINUTES} minutes.`));
      else {
        const cause = causeIn(stderr.replaceAll(`${scratch}/`, '').replaceAll(`${repository.root}/`, ''), values);
        reject(new Error(cause ? `${program} says: ${cause}` : `${program} failed (${error.signal ?? error.code}).`));
      }
    });
    child.stdin?.end();
  });
}
