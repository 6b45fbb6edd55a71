import { type Command, InvalidArgumentError } from 'commander';
import type { CredentialsOptions } from '../credentials/find';
import { dataDirOption } from '../data-folder';
import { show } from '../output';
import { progressLine } from '../scan/progress';
import { duration, kindsOption, kubeconfigOptions } from './options';

const EXAMPLES = `
Examples:
  fleetmend credentials --expires-within 30d           what expires soon in the current cluster
  fleetmend credentials -n shop --unused               what nothing in one namespace needs
  fleetmend credentials --fleet --team shop --stale    whose pods hold an old value, in every cluster

A credential must match all the filters that are given.
Exit codes: 0 it was listed, 2 bad input, or a cluster or back end that cannot be read.`;

function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, from 1.');
  return Number(text);
}

async function run(flags: CredentialsOptions & { json?: boolean }): Promise<void> {
  const [{ findCredentials }, { describeCredentials }] = await Promise.all([
    import('../credentials/find'),
    import('../credentials/report'),
  ]);
  const progress = progressLine();
  const result = await findCredentials({ ...flags, onProgress: progress.show })
    .catch((error) => Promise.reject(Object.assign(error, { exitCode: 2 })))
    .finally(progress.clear);
  show(flags, result, () => describeCredentials(result, flags, Date.now()));
}

export function addCredentialsCommand(root: Command): void {
  const command = root
    .command('credentials')
    .description('list Secrets, certificates and tokens, with when they expire and who uses them; it only reads')
    .option('-n, --namespace <name>', 'only in this namespace')
    .option(
      '--expires-within <duration>',
      'only those that have expired, or will within this time, such as 30d',
      duration,
    )
    .option('--unused', 'only those that nothing uses')
    .option('--stale', 'only those of which a pod holds an old value');
  kubeconfigOptions(command)
    .addOption(kindsOption())
    .option('--fleet', "ask the back end about every cluster's last scan")
    .option('--cluster <name>', 'with --fleet: only in this cluster')
    .option('--team <name>', "with --fleet: only this team's")
    .option('--limit <count>', 'with --fleet: the most to list', count)
    .option('--after <next>', 'with --fleet: go on from where --limit stopped')
    .addOption(dataDirOption())
    .option('--json', 'print JSON, for scripts')
    .addHelpText('after', EXAMPLES)
    .action(run);
}
