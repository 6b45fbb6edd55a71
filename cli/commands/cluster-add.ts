import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ClusterView } from '../../functions/routes/clusters';
import { linesOfError, MultilineError } from '../../shared/util/errors';
import { MINUTE, SECOND } from '../../shared/util/time';
import { mayGoOn } from '../chart/change';
import { type EnableOptions, planRepairs, SWITCHES } from '../chart/enable-repairs';
import { type InstallOptions, planInstallation } from '../chart/install';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { pathTo, warnFirst, withChartOptions, yesOption } from '../cluster-changes';
import { Failure } from '../failure';
import { commandToRegister, planRegistration } from '../onboarding';
import { show, tell } from '../output';
import { labelOption, modeOption, repeated } from './options';

const PATIENCE_MINUTES = 3;

/** A cluster that had the chart before has been heard before, so only a later heartbeat counts. */
async function waitForPods(client: Client, { name, namespace, forwarder: before }: ClusterView): Promise<void> {
  tell('Waiting for its pods to report.');
  for (const deadline = Date.now() + PATIENCE_MINUTES * MINUTE; Date.now() < deadline; await sleep(SECOND)) {
    const { connection, agent, forwarder } = await client.get<ClusterView>(pathTo(name));
    if (forwarder.heardAt !== before.heardAt && (agent || connection !== 'agent')) return;
  }
  throw new Failure(
    'timed-out',
    `${name} is registered, but its pods have not reported in ${PATIENCE_MINUTES} minutes. They may be unable to pull the image, or to reach the back end. Look at "kubectl get pods --namespace ${namespace}" and at their logs. Then run "fleetmend cluster check ${name}".`,
  );
}

async function installAndRegister(
  chosenName: string | undefined,
  options: ClientOptions & InstallOptions,
): Promise<void> {
  const client = clientOf(options);
  const { install, hasRepairs, ...change } = await planInstallation(client, chosenName, options);
  if (!(await mayGoOn(change, options))) return;
  await install();
  const added = await planRegistration(client, change.name, options)
    .then(({ register }) => register())
    .catch((error) => {
      const advice = `The chart is installed. Once that is put right, run: ${commandToRegister(change.name, change.context, options)}`;
      throw new MultilineError([...linesOfError(error), advice]);
    });
  if (options.wait) await waitForPods(client, added);
  show(options, added, ({ name, mode }) => [
    `Registered ${name} in ${mode} mode.${options.wait ? ' Its pods have reported.' : ''}`,
    ...(hasRepairs && mode === 'enforce' ? [] : [`To let it repair, run: fleetmend cluster enable-repairs ${name}`]),
  ]);
}

async function registerOnly(chosenName: string | undefined, options: ClientOptions & InstallOptions): Promise<void> {
  if (options.values || options.set || options.backendUrl || options.chart)
    throw new Failure(
      'usage',
      '--values, --set, --backend-url and --chart are for installing the chart, so give --image too.',
    );
  const { register, stopsRepairs, ...change } = await planRegistration(clientOf(options), chosenName, options);
  // The warnings have a question of their own, and no other registration asks one.
  if (!(await mayGoOn(change, { ...options, yes: true }))) return;
  if (stopsRepairs) await warnFirst('observe', [change.name], options);
  show(
    options,
    await register(),
    ({ created, name, mode }) =>
      `${created ? 'Registered' : 'Updated'} ${name} in ${mode} mode. Next: fleetmend cluster check ${name}`,
  );
}

async function enableRepairs(name: string, options: ClientOptions & EnableOptions): Promise<void> {
  const { enable, ...change } = await planRepairs(clientOf(options), name, options);
  if (change.changes.length === 0) return show(options, change, () => `Those repairs are on in ${name} already.`);
  if (!(await mayGoOn(change, options))) return;
  await enable();
  show(
    options,
    change,
    () => `Repairs are on in ${name}. To stop them, run: fleetmend cluster set ${name} --mode observe`,
  );
}

function repairNames(text: string, earlier: string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.every((name) => Object.hasOwn(SWITCHES, name))) return [...earlier, ...names];
  throw new InvalidArgumentError(`The repairs are ${Object.keys(SWITCHES).join(', ')}.`);
}

const changesChart = (command: Command): Command =>
  withChartOptions(command)
    .option(
      '--chart <chart>',
      'a folder, an archive or an OCI address (default: the chart that came with this command)',
    )
    .option('--dry-run', 'check, and say what would change')
    .option('--no-wait', "do not wait for the chart's pods")
    .addOption(yesOption());

export function addOnboardingCommands(cluster: Command): void {
  changesChart(
    remote(cluster, 'add [name]', "register a kubeconfig's cluster; with --image, install the chart there first"),
  )
    .option('--image <image>', 'install the chart with this image, such as registry.example/fleetmend-forwarder:0.1.0')
    .option('--backend-url <url>', "the back end's address as the cluster reaches it (default: as this command does)")
    .addOption(new Option('--values <file>', 'a file of chart values (may be repeated)').argParser(repeated))
    .addOption(new Option('--set <key=value>', 'a chart value (may be repeated)').argParser(repeated))
    .addOption(modeOption('enforce lets it write (default: observe, or as it was)'))
    .addOption(labelOption())
    .option(
      '--server <url>',
      "with no agent: the API server's address as the back end reaches it, if not the kubeconfig's",
    )
    .option('--proxy-url <url>', 'with no agent: a proxy through which the back end reaches it')
    .option('--replace', 'give the name to this cluster, though another one has it')
    .action((name: string | undefined, options: ClientOptions & InstallOptions) =>
      (options.image === undefined ? registerOnly : installAndRegister)(name, options),
    );

  changesChart(remote(cluster, 'enable-repairs <name>', 'switch repairs on, in the chart and at the back end'))
    .option('--only <repairs>', `only these, with commas: ${Object.keys(SWITCHES).join(', ')}`, repairNames)
    .option(
      '--no-escalate',
      'withhold the verbs escalate and bind, so that it can grant only the right to record Events',
    )
    .action(enableRepairs);
}
