import { type Command, InvalidArgumentError } from 'commander';
import type { ClusterView } from '../../functions/routes/clusters';
import type { CheckResult } from '../../shared/engine/inspect/check-rights';
import type { Leftovers } from '../../shared/engine/steps/leftovers';
import { quoted } from '../../shared/util/text';
import { type ClientOptions, clientOf, olderBackEnd, remote } from '../client';
import { pathTo, warnFirst, withChartOptions, yesOption } from '../cluster-changes';
import { installToken, type Onboarding, precheck, type Rotated, tokenIn } from '../onboarding';
import { age, type Lines, labelsText, paragraphs, section, show, showList, table, warn } from '../output';
import { addOnboardingCommands } from './cluster-add';
import { addSetCommand } from './cluster-set';
import { type KubeconfigOptions, kubeconfigOptions } from './options';

/** The back end waits 20 seconds for an agent each time. */
const CHECK_TRIES = 4;

const labelsOf = ({ labels }: ClusterView): string => labelsText(labels) || '-';
const modeOf = ({ mode, paused }: ClusterView): string => `${mode}${paused ? ' (paused)' : ''}`;

function describe(cluster: ClusterView): Lines {
  const { agent, forwarder, scan, backendVersion, pause } = cluster;
  const { state, heardAt, sources, dropped, skipped } = forwarder;
  const versions = Object.entries({ 'back end': backendVersion, forwarder: forwarder.version, agent: agent?.version });
  return paragraphs([
    section(cluster.name, [
      cluster.server && `Server:     ${cluster.server}`,
      `Mode:       ${modeOf(cluster)}`,
      pause &&
        `Paused:     ${pause.isFleetWide ? 'with the whole fleet, ' : ''}by ${pause.by}, ${age(pause.at)} ago.${quoted(pause.reason)}`,
      `Health:     ${cluster.health.state}`,
      `Labels:     ${labelsOf(cluster)}`,
      `Reached by: ${cluster.authentication}${cluster.tokenExpiresAt ? `, renewed before ${cluster.tokenExpiresAt}` : ''}`,
      `Forwarder:  ${state}${heardAt ? `, heard ${age(heardAt)} ago; ${dropped} dropped, ${skipped} skipped` : ''}`,
      cluster.connection === 'agent' &&
        `Agent:      ${agent ? `heard ${age(agent.heardAt)} ago; ${agent.limits}` : 'has not asked for work yet'}`,
      `Scan:       ${scan.state}${scan.finishedAt ? `, last finished ${age(scan.finishedAt)} ago` : ''}`,
      `Versions:   ${versions.flatMap(([part, version]) => (version ? `${part} ${version}` : [])).join(', ')}`,
    ]),
    section('Problems', cluster.health.problems),
    section('Missed by the scheduled scan', scan.problems),
    section(
      'Sources',
      sources.map((source) => `${source.state.padEnd(8)} ${source.name}${source.problem ? `: ${source.problem}` : ''}`),
    ),
  ]);
}

function seconds(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number of seconds.');
  return Number(text);
}

async function precheckCluster(name: string, options: ClientOptions & KubeconfigOptions): Promise<void> {
  const checked = await precheck(clientOf(options), name, options);
  show(options, checked, ({ context }) => `The cluster of the context ${context} is new, and can be added as ${name}.`);
}

type RotateOptions = ClientOptions & Onboarding & { overlap?: number; install?: boolean; agent?: boolean };

async function rotateToken(name: string, options: RotateOptions): Promise<void> {
  const client = clientOf(options);
  const rotate = (): Promise<Rotated> =>
    client.post(`${pathTo(name)}/rotate`, { overlapSeconds: options.overlap, agent: options.agent });
  if (!options.install) return show(options, await rotate(), tokenIn);
  const { overlapEndsAt } = await installToken(client, name, options, rotate);
  show(options, { overlapEndsAt }, () => `Installed a new token. The old one works until ${overlapEndsAt}.`);
}

export function addClusterCommands(root: Command): void {
  const cluster = root.command('cluster').description('register and look after clusters');
  const prechecks = "fail unless a kubeconfig's cluster and the name are both new; it changes nothing";
  kubeconfigOptions(remote(cluster, 'precheck <name>', prechecks)).action(precheckCluster);

  addOnboardingCommands(cluster);
  addSetCommand(cluster);

  remote(cluster, 'list', 'list clusters')
    .option('--label <key=value>', 'only those with this label')
    .action(async (options: ClientOptions & { label?: string }) => {
      const items = await clientOf(options).list<ClusterView>('/v1/clusters', { label: options.label });
      const none = options.label ? `No cluster has the label ${options.label}.` : 'No clusters.';
      showList(options, items, none, (each) => ({
        NAME: each.name,
        MODE: modeOf(each),
        HEALTH: each.health.state,
        LABELS: labelsOf(each),
        SERVER: each.server || '(agent)',
      }));
    });

  remote(cluster, 'show <name>', 'show a cluster and what its forwarder can see').action(
    async (name: string, options: ClientOptions) => {
      const client = clientOf(options);
      const shown = await client.get<ClusterView>(pathTo(name));
      if (!shown.scan) throw olderBackEnd(client.url);
      show(options, shown, describe);
    },
  );

  remote(cluster, 'check <name>', 'say what is unreachable or not permitted')
    .option('--namespace <name>', 'ask about rights in one namespace, and not in all')
    .action(async (name: string, options: ClientOptions & { namespace?: string }) => {
      const check = (): Promise<{ items: CheckResult[]; pending?: boolean }> =>
        clientOf(options).get(`${pathTo(name)}/check`, { namespace: options.namespace });
      let result = await check();
      if (result.pending)
        warn('The agent has not answered yet. Waiting a minute more. Meanwhile, check that its pod runs.');
      for (let tries = 1; result.pending && tries < CHECK_TRIES; tries++) result = await check();
      const rows = result.items.map(({ name, status, detail }) => [name, status, detail]);
      show(options, result, () => table(['CHECK', 'STATUS', 'DETAIL'], rows));
      if (result.items.some(({ status }) => status === 'failed')) process.exitCode = 1;
    });

  remote(cluster, 'scan [name]', 'have the back end scan a cluster now, for faults and credentials')
    .option('--all', 'every cluster')
    .action(async (name: string | undefined, options: ClientOptions & { all?: boolean }, command: Command) => {
      if (Boolean(name) === Boolean(options.all)) command.error("Give a cluster's name, or --all.");
      const asked = await clientOf(options).post('/v1/scans', { cluster: name });
      show(options, asked, () => [
        `Asked for a scan of ${name ?? 'every cluster'}. It begins now, or a minute after the last one ended.`,
        `"fleetmend cluster show ${name ?? 'NAME'}" says when it has finished.`,
      ]);
    });

  withChartOptions(remote(cluster, 'rotate <name>', "replace a cluster's forwarder token, and print the new one"))
    .option('--agent', "replace the agent's token instead")
    .option('--overlap <seconds>', 'how long the old token goes on working (default: a day)', seconds)
    .option('--install', "write it to the chart's Secret, and have it used, instead of printing it")
    .action(rotateToken);

  remote(cluster, 'remove <name>', 'forget a cluster; nothing in it is deleted')
    .option('--force', 'even while a run is under way, or before its agent has listed what is left')
    .addOption(yesOption())
    .action(async (name: string, options: ClientOptions & { force?: boolean }) => {
      await warnFirst('remove', [name], options);
      const remove = (wait: boolean): Promise<Leftovers & { pending?: boolean }> =>
        clientOf(options).call('DELETE', pathTo(name), undefined, { force: options.force, wait });
      let result = await remove(!options.force);
      if (result.pending)
        warn('Waiting for the agent to list what is left in the cluster. To give up after 20 seconds, use --force.');
      while (result.pending) result = await remove(true);
      show(options, result, ({ left, problems }) =>
        paragraphs([
          `Removed ${name}. Nothing in the cluster was deleted; uninstall the chart there to end its access.`,
          section('Left in place, because workloads may rely on it', left),
          section('That list may be incomplete', problems),
        ]),
      );
    });
}
