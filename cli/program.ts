import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { printable } from '../shared/util/printable';
import { addAuditCommand } from './commands/audit';
import { addClusterCommands } from './commands/cluster';
import { addCompletionCommands } from './commands/completion';
import { addCredentialsCommand } from './commands/credentials';
import { addExplainCommand } from './commands/explain';
import { addHostCommands } from './commands/host';
import { addIncidentCommands } from './commands/incident';
import { addLoginCommands } from './commands/login';
import { addMcpCommand } from './commands/mcp';
import { addPatchCommands } from './commands/patch';
import { addPauseCommands } from './commands/pause';
import { addPolicyCommands } from './commands/policy';
import { addRolloutCommands } from './commands/rollout';
import { addScanCommand } from './commands/scan';
import { addSinkCommands } from './commands/sink';
import { addSlackCommands } from './commands/slack';
import { addTokenCommands } from './commands/token';
import { addWhyCommands } from './commands/why';

const FOOTER = `
Commands that talk to a back end use FLEETMEND_URL and FLEETMEND_TOKEN, or else
the last "login", or the one that "run" or "serve" has started with the same data folder.

Exit codes: 0 success, 1 failure, 2 wrong usage.`;

export function program(name = 'fleetmend'): Command {
  const root = new Command(name)
    .description('Finds and repairs the Secret, ServiceAccount and RBAC faults that wedge Kubernetes workloads.')
    .version(manifest.version)
    // Its complaints repeat an argument, which may be a file's name from a glob.
    .configureOutput({
      outputError: (text, write) =>
        write(`${printable(text.trimEnd().replace('\n(Did you mean', ' (Did you mean'))}\n`),
    })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .addHelpText('after', FOOTER);
  addHostCommands(root);
  // Listed here; main.ts starts them before any of this is loaded.
  root.command('forward').description('watch one cluster and report its faults to a back end');
  root.command('agent').description("do a back end's inspections and repairs from inside one cluster");
  for (const add of [
    addWhyCommands,
    addScanCommand,
    addCredentialsCommand,
    addExplainCommand,
    addMcpCommand,
    addIncidentCommands,
    addRolloutCommands,
    addPatchCommands,
    addClusterCommands,
    addPolicyCommands,
    addSinkCommands,
    addLoginCommands,
    addTokenCommands,
    addPauseCommands,
    addAuditCommand,
    addSlackCommands,
    addCompletionCommands,
  ])
    add(root);
  return root;
}
