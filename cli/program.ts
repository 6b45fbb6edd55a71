import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { printable } from '../shared/util/printable';
import { exitWith, Failure } from './failure';

const FOOTER = `
Commands that talk to a back end use FLEETMEND_URL and FLEETMEND_TOKEN, or else
the last "login", or the one that "run" or "serve" has started with the same data folder.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 not found, 4 the back end is unreachable,
5 not allowed, 6 timed out. With --json, an error is printed as {"error": {"code", "message"}}.`;

/** Listed here; main.ts starts them before any of this is loaded. */
function addClusterPrograms(root: Command): void {
  root.command('forward').description('watch one cluster and report its faults to a back end');
  root.command('agent').description("do a back end's inspections and repairs from inside one cluster");
}

/** Each file of commands, under the names of those that it adds. */
const COMMANDS: Record<string, () => Promise<(root: Command) => void>> = {
  'why used-by': async () => (await import('./commands/why')).addWhyCommands,
  scan: async () => (await import('./commands/scan')).addScanCommand,
  credentials: async () => (await import('./commands/credentials')).addCredentialsCommand,
  explain: async () => (await import('./commands/explain')).addExplainCommand,
  mcp: async () => (await import('./commands/mcp')).addMcpCommand,
  'run serve backup restore': async () => (await import('./commands/host')).addHostCommands,
  'forward agent': async () => addClusterPrograms,
  incident: async () => (await import('./commands/incident')).addIncidentCommands,
  rollout: async () => (await import('./commands/rollout')).addRolloutCommands,
  patch: async () => (await import('./commands/patch')).addPatchCommands,
  cluster: async () => (await import('./commands/cluster')).addClusterCommands,
  policy: async () => (await import('./commands/policy')).addPolicyCommands,
  sink: async () => (await import('./commands/sink')).addSinkCommands,
  'login logout console whoami': async () => (await import('./commands/login')).addLoginCommands,
  token: async () => (await import('./commands/token')).addTokenCommands,
  'pause resume': async () => (await import('./commands/pause')).addPauseCommands,
  audit: async () => (await import('./commands/audit')).addAuditCommand,
  slack: async () => (await import('./commands/slack')).addSlackCommands,
  completion: async () => (await import('./commands/completion')).addCompletionCommands,
};

/** If `wanted` is a command, only its file is loaded, so that the program starts sooner. Otherwise it has every command. */
export async function program(name = 'fleetmend', wanted = ''): Promise<Command> {
  const root = new Command(name)
    .description('Finds and repairs the Secret, ServiceAccount and RBAC faults that wedge Kubernetes workloads.')
    .version(manifest.version)
    // Its complaints repeat an argument, which may be a file's name from a glob.
    .configureOutput({
      outputError: (text, write) =>
        write(`${printable(text.trimEnd().replace('\n(Did you mean', ' (Did you mean'))}\n`),
    })
    .exitOverride(({ exitCode, message }) =>
      exitCode === 0 ? process.exit(0) : exitWith(new Failure('usage', message.replace(/^error: /, ''))),
    )
    .addHelpText('after', FOOTER);
  const own = Object.entries(COMMANDS).find(([names]) => names.split(' ').includes(wanted))?.[1];
  for (const load of own ? [own] : Object.values(COMMANDS)) (await load())(root);
  return root;
}
