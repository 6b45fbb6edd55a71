import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MultilineError, messageOf } from '../../shared/util/errors';
import { MIB } from '../../shared/util/sizes';
import type { KubeconfigOptions } from '../commands/options';
import { Failure } from '../failure';

export interface ChartOptions extends KubeconfigOptions {
  chart?: string;
  dryRun?: boolean;
  yes?: boolean;
  json?: boolean;
  wait: boolean;
}

export type Helm = (...args: string[]) => Promise<string>;

/** The chart that was asked for, or else the one that came with this program. */
export function chartOf({ chart }: ChartOptions): string {
  const own = join(realpathSync(process.argv[1] ?? ''), '../../infra/chart');
  if (chart ?? existsSync(own)) return chart ?? own;
  throw new Failure('usage', 'This copy of fleetmend came without its chart. Name the chart with --chart.');
}

/** Runs the user's own Helm on one namespace of one context. */
export function helmIn(context: string, namespace: string, { kubeconfig }: KubeconfigOptions): Helm {
  const place = [
    '--kube-context',
    context,
    '--namespace',
    namespace,
    ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
  ];
  // These would send Helm to another cluster than the one that was checked.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('HELM_KUBE')));
  return async (...args) => {
    try {
      return (await promisify(execFile)('helm', [...args, ...place], { env, maxBuffer: 64 * MIB })).stdout;
    } catch (error) {
      const { code, stderr } = error as { code?: unknown; stderr?: string };
      if (code === 'ENOENT')
        throw new Failure('not-configured', 'This command needs Helm 3.14 or later. Put "helm" on your PATH.');
      const said = (stderr?.trim() || messageOf(error)).replace(/^Error: /m, '').split('\n');
      throw new MultilineError([`"helm ${args[0]}" failed:`, ...said]);
    }
  };
}
