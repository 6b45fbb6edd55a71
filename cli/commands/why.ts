import type { Command } from 'commander';
import { Failure } from '../failure';
import type { UsedByOptions, WhyOptions } from '../why/ask';
import { kindsOption, kubeconfigOptions } from './options';

const WHY_EXAMPLES = `
Examples:
  fleetmend why deployment/api -n shop
  fleetmend why ingress/front -n shop
  fleetmend why sa/api -n shop --can "list pods"

Exit codes: 0 nothing wrong was found, 1 it fails or has a fault, 2 bad input or a cluster that cannot be read.`;

const USED_BY_EXAMPLES = `
Examples:
  fleetmend used-by secret/db -n shop
  fleetmend used-by secret/db -n shop --key password
  fleetmend used-by clusterrole/deployer`;

/** As kubectl does, this takes "deployment api" as well as "deployment/api". */
function objectOf(first: string, name: string | undefined): string {
  if (name === undefined) return first;
  if (!first.includes('/')) return `${first}/${name}`;
  throw new Failure('usage', `Ask about one object at a time. "${name}" is one too many.`);
}

const withClusterOptions = (command: Command): Command =>
  kubeconfigOptions(command.option('-n, --namespace <name>', "instead of the context's namespace"))
    .addOption(kindsOption())
    .option('--json', 'print JSON, for scripts');

export function addWhyCommands(root: Command): void {
  withClusterOptions(root.command('why <kind/name> [name]'))
    .description('say why a workload, pod, Job, Ingress, Gateway or account fails, and how to fix it; it only reads')
    .option('--can <right>', 'say why its account may or may not do something, such as "list pods"')
    .option('--in <namespace>', 'with --can: ask about another namespace than its own')
    .option('-A, --all-namespaces', 'with --can: ask about all namespaces')
    .addHelpText('after', WHY_EXAMPLES)
    .action(async (first: string, name: string | undefined, flags: WhyOptions) =>
      (await import('../why/run')).runWhy({ ...flags, object: objectOf(first, name) }),
    );

  withClusterOptions(root.command('used-by <kind/name> [name]'))
    .description('list what would break without a Secret, key, account, role or binding; it only reads')
    .option('--key <key>', 'only the users of this key of a Secret')
    .addHelpText('after', USED_BY_EXAMPLES)
    .action(async (first: string, name: string | undefined, flags: UsedByOptions) =>
      (await import('../why/run')).runUsedBy({ ...flags, object: objectOf(first, name) }),
    );
}
