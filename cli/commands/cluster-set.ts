import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type { ClusterView } from '../../functions/routes/clusters';
import { canonical, counted, some } from '../../shared/util/text';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { pathTo, warnFirst, yesOption } from '../cluster-changes';
import { type ErrorView, errorViewOf, exitCodeOf, Failure } from '../failure';
import { confirm, labelsText, show, tell } from '../output';
import { REQUEST_SPACING_MS } from '../waiting';
import { labelOption, modeOption, repeated } from './options';

type Labels = Record<string, string>;
type Settings = Pick<ClusterView, 'mode' | 'labels'>;

interface SetOptions extends ClientOptions {
  selector?: Labels;
  mode?: Settings['mode'];
  label?: Labels;
  addLabel?: Labels;
  removeLabel?: string[];
  yes?: boolean;
}

interface Outcome {
  items: (ClusterView & { before: Settings; changed: boolean })[];
  failed: { name: string; error: ErrorView }[];
}

function checkUsage(names: string[], { selector, mode, label, addLabel, removeLabel }: SetOptions): void {
  if (names.length > 0 === Boolean(selector))
    throw new Failure(
      'usage',
      'Either name the clusters, or choose them by label with --selector KEY=VALUE. Here --label sets labels.',
    );
  if (!mode && !label && !addLabel && !removeLabel)
    throw new Failure('usage', 'Give --mode, --label, --add-label or --remove-label.');
  if (removeLabel?.some((key) => key.includes('=')))
    throw new Failure('usage', "Give --remove-label a label's key, without its value.");
}

async function selected(client: Client, selector: Labels): Promise<ClusterView[]> {
  const label = labelsText(selector);
  const found = await client.list<ClusterView>('/v1/clusters', { label, limit: 200 });
  if (found.length === 0) throw new Failure('not-found', `No cluster has the label ${label}.`);
  return found;
}

/** Nothing if its labels are to stay as they are. */
function labelsFor({ labels }: ClusterView, { label, addLabel, removeLabel }: SetOptions): Labels | undefined {
  if (!addLabel && !removeLabel) return label;
  const kept = Object.entries(labels).filter(([key]) => !removeLabel?.includes(key));
  return { ...Object.fromEntries(kept), ...addLabel };
}

/** Policy goes by labels, so one command must not take them from many clusters by accident. */
function refuseToDropLabels(clusters: ClusterView[], label: Labels): void {
  const losing = clusters.filter(({ labels }) => Object.keys(labels).some((key) => !Object.hasOwn(label, key)));
  if (losing.length === 0) return;
  throw new Failure(
    'invalid',
    `Nothing was changed. --label replaces all labels, so ${some(losing.map(({ name }) => name))} would lose some. Use --add-label or --remove-label.`,
  );
}

async function change(client: Client, cluster: ClusterView, options: SetOptions): Promise<Outcome['items'][number]> {
  const changes = { mode: options.mode, labels: labelsFor(cluster, options) };
  const after = await client.call<ClusterView>('PATCH', pathTo(cluster.name), changes);
  const before = { mode: cluster.mode, labels: cluster.labels };
  return { ...after, before, changed: canonical(before) !== canonical({ mode: after.mode, labels: after.labels }) };
}

function changeLine({ name, mode, labels, before, changed }: Outcome['items'][number]): string {
  const listOf = (some: Labels): string => (labelsText(some) ? `the labels ${labelsText(some)}` : 'no labels');
  return [
    `${name} is in ${mode} mode, with ${listOf(labels)}.`,
    mode !== before.mode && `It was in ${before.mode} mode.`,
    canonical(labels) !== canonical(before.labels) && `It had ${listOf(before.labels)}.`,
    !changed && 'Nothing changed.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Does some work for each cluster, and notes those that fail. Once the back end is away, the rest are not tried. */
async function forEach<T extends { name: string }, R>(
  clusters: T[],
  failed: Outcome['failed'],
  work: (cluster: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  for (const cluster of clusters) {
    try {
      if (failed.some(({ error }) => error.code === 'unreachable'))
        throw new Failure('unreachable', 'It was not tried, because the back end is away.');
      results.push((await Promise.all([work(cluster), sleep(REQUEST_SPACING_MS)]))[0]);
    } catch (error) {
      failed.push({ name: cluster.name, error: errorViewOf(error) });
    }
  }
  return results;
}

async function setOne(client: Client, name: string, options: SetOptions): Promise<void> {
  const cluster = await client.get<ClusterView>(pathTo(name));
  if (options.mode === 'observe') await warnFirst('observe', [name], options);
  show(options, await change(client, cluster, options), changeLine);
}

async function setSeveral(client: Client, names: string[], options: SetOptions): Promise<void> {
  const failed: Outcome['failed'] = [];
  const named = [...new Set(names)].map((name) => ({ name }));
  const clusters = options.selector
    ? await selected(client, options.selector)
    : await forEach(named, failed, ({ name }) => client.get<ClusterView>(pathTo(name)));
  const chosen = clusters.map(({ name }) => name);
  if (options.label) refuseToDropLabels(clusters, options.label);
  if (options.selector && !options.yes && !options.json)
    await confirm(`Change ${counted(chosen.length, 'cluster')}: ${some(chosen, 20)}?`, 'Nothing was changed.');
  if (options.mode === 'observe') await warnFirst('observe', chosen, options);
  const items = await forEach(clusters, failed, (cluster) => change(client, cluster, options));
  if (options.json || items.length > 0) show(options, { items, failed }, () => items.map(changeLine));
  for (const { name, error } of failed) tell(`fleetmend: Could not change ${name}. ${error.message}`);
  const [exitCode, another] = new Set(failed.map(({ error }) => exitCodeOf(error.code)));
  process.exitCode = another ? 1 : exitCode;
}

async function set(names: string[], options: SetOptions): Promise<void> {
  checkUsage(names, options);
  const [name] = names;
  const client = clientOf(options);
  await (name !== undefined && names.length === 1 ? setOne(client, name, options) : setSeveral(client, names, options));
}

export function addSetCommand(cluster: Command): void {
  remote(cluster, 'set [names...]', 'change the mode or labels of some clusters, and nothing else')
    .addOption(labelOption('instead of names: every cluster with this label', '-l, --selector'))
    .addOption(modeOption('enforce lets it write'))
    .addOption(labelOption('replace all its labels with this').conflicts(['addLabel', 'removeLabel']))
    .addOption(labelOption('add or change a label, and keep the others', '--add-label'))
    .addOption(new Option('--remove-label <key>', 'remove a label (may be repeated)').argParser(repeated))
    .addOption(yesOption())
    .action(set);
}
