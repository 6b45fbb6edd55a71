import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { printable } from '../shared/util/printable';

/** The program with none of its commands. */
export const rootCommand = (): Command =>
  new Command('fleetmend')
    .description('Finds and repairs the Secret, ServiceAccount and RBAC faults that wedge Kubernetes workloads.')
    .version(manifest.version)
    // Its complaints repeat an argument, which may be a file's name from a glob.
    .configureOutput({
      outputError: (text, write) =>
        write(`${printable(text.trimEnd().replace('\n(Did you mean', ' (Did you mean'))}\n`),
    })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
