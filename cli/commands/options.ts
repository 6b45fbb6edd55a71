import { type Command, InvalidArgumentError, Option } from 'commander';
import { kubeClient } from '../../shared/adapters/kube/client';
import type { Context } from '../../shared/adapters/kube/kubeconfig';
import type { Kube } from '../../shared/engine/kube';
import { lengthOf, SECOND } from '../../shared/util/time';

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
}

export const kubeconfigOptions = (command: Command): Command =>
  command
    .option('--kubeconfig <file>', 'instead of KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'instead of the current context');

export const labelOption = (what = 'a label for policy to match', flag = '--label'): Option =>
  new Option(`${flag} <key=value>`, `${what} (may be repeated)`).argParser(
    (text, labels: Record<string, string> = {}) => {
      const [, key, value = ''] = /^([^=]+)=(.*)$/.exec(text) ?? [];
      if (!key) throw new InvalidArgumentError('It must be key=value.');
      if (Object.hasOwn(labels, key) && labels[key] !== value)
        throw new InvalidArgumentError(`The label ${key} was given another value already.`);
      return { ...labels, [key]: value };
    },
  );

export const modeOption = (what: string): Option => new Option('--mode <mode>', what).choices(['observe', 'enforce']);

export const kindsOption = (): Option =>
  new Option('--kinds <file>', 'the fields of your own kinds that name Secrets').env('FLEETMEND_KINDS');

export const reasonOption = (): Option => new Option('--reason <text>', 'why, for the history and the audit trail');

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Parses a duration such as 90m into seconds. */
export function duration(text: string): number {
  const length = lengthOf(text);
  if (length === undefined)
    throw new InvalidArgumentError('Give a whole number and s, m, h or d, such as 90m, 12h or 30d.');
  return length / SECOND;
}

/** Opens the chosen context, and makes sure that its cluster answers and accepts it. */
export async function openContext({ kubeconfig, context }: KubeconfigOptions): Promise<Context & { kube: Kube }> {
  const { fromKubeconfig } = await import('../../shared/adapters/kube/kubeconfig');
  const opened = fromKubeconfig({ file: kubeconfig, path: process.env.KUBECONFIG, context });
  const kube = kubeClient(opened.connection);
  await kube.allows({ verb: 'get', resource: 'namespaces' });
  return { ...opened, kube };
}

/** A context's name may be an ARN or hold an address. */
export const clusterNameOf = (context: string): string =>
  context
    .replace(/^arn:.*\//, '')
    .replace(/[^\w.-]+/g, '-')
    .replace(/^[\W_]+/, '')
    .slice(0, 90) || 'cluster';
