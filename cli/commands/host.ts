import { type Command, InvalidArgumentError } from 'commander';
import { counted } from '../../shared/util/text';
import { type ClientOptions, remote } from '../client';
import { dataDirOption } from '../data-folder';
import type { RunOptions, ServeOptions } from '../host/start';
import { show } from '../output';
import { kubeconfigOptions, labelOption } from './options';

const VARIABLES = `
Variables:
  FLEETMEND_TOKEN       the first admin token; without it, one is kept in the data folder
  FLEETMEND_GIT_TOKEN   to open pull requests
  FLEETMEND_OIDC_ISSUER, FLEETMEND_OIDC_CLIENT_ID, FLEETMEND_OIDC_CLIENT_SECRET
                        for single sign-on
  FLEETMEND_SINK_<NAME> a sink's credential
  FLEETMEND_PUBLIC_URL  where browsers reach this back end
  SLACK_BOT_TOKEN       to post to Slack
  SLACK_SIGNING_SECRET  to take Slack's button presses
  SLACK_API_URL         instead of Slack's own
  HTTPS_PROXY, NO_PROXY for every call out
  NODE_EXTRA_CA_CERTS   a file of further CAs to trust`;

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a number from 0 to 65535.');
  return Number(text);
}

const usesDefaultFolder = (command: Command): boolean => command.getOptionValueSource('dataDir') === 'default';

const hostOptions = (command: Command): Command =>
  command
    .option('--policy <file>', 'apply this policy at the start; it is stored, and stays in force')
    .addOption(dataDirOption())
    .option('--port <number>', 'for the API', port, 7480)
    .option('--host <address>', 'to listen on', '127.0.0.1')
    .addHelpText('after', VARIABLES);

export function addHostCommands(root: Command): void {
  const run = root
    .command('run')
    .description("watch a kubeconfig's cluster and, with --enforce, repair it")
    .option('--enforce', 'make repairs; without this, nothing is written to the cluster');
  hostOptions(kubeconfigOptions(run))
    .addOption(labelOption())
    .action(async (options: RunOptions) => (await import('../host/start')).run(options));

  hostOptions(root.command('serve').description('run the back end for a fleet, in this process'))
    .option('--tls-cert <file>', 'to serve HTTPS; a renewed one is taken up with no restart')
    .option('--tls-key <file>', "that certificate's key")
    .action(async (options: ServeOptions) => (await import('../host/start')).serve(options));

  remote(
    root,
    'backup <folder>',
    "copy the data of this machine's back end, even while it runs, to a new folder",
  ).action(async (folder: string, options: ClientOptions, command: Command) => {
    const { backUp } = await import('../host/backup');
    show(options, backUp(options.dataDir, folder, usesDefaultFolder(command)), ({ from, records }) => [
      `Copied ${counted(records, 'record')} to ${folder}, from ${from}.`,
      "The backup holds the key to the clusters' credentials, so keep it as a secret.",
      'To restore it, stop the back end and give the backup to "fleetmend restore". The back end then starts paused.',
    ]);
  });

  remote(
    root,
    'restore <folder>',
    "replace the data of this machine's back end, which must be stopped, with a backup; the old data is kept",
  ).action(async (folder: string, options: ClientOptions, command: Command) => {
    if (usesDefaultFolder(command)) (await import('../host/default-folder')).warnIfCommandsGoElsewhere(options.dataDir);
    show(options, (await import('../host/restore')).restore(folder, options.dataDir), ({ records, replaced }) => [
      `Restored ${counted(records, 'record')} to ${options.dataDir}. The back end will start paused.`,
      replaced && `The data that was there is kept in ${replaced}. To go back to it, restore that folder.`,
    ]);
  });
}
