import type { ClusterView } from '../functions/routes/clusters';
import type { Context } from '../shared/adapters/kube/kubeconfig';
import { type Kube, pathOf, type Ref, readClusterUid } from '../shared/engine/kube';
import { canonical, sha256 } from '../shared/util/text';
import { DAY, SECOND } from '../shared/util/time';
import { clusterInAgentToken, newAgentToken, newForwarderToken } from '../shared/util/tokens';
import type { ClusterChange } from './chart/change';
import type { Client } from './client';
import { clusterNameOf, type KubeconfigOptions, openContext } from './commands/options';
import {
  checkWritable,
  deleteJournals,
  findInstallation,
  namespaceOfChart,
  readToken,
  type TokenSlot,
  writeToken,
} from './installation';
import { labelsText, warn } from './output';

export interface Onboarding extends KubeconfigOptions {
  namespace?: string;
  mode?: string;
  label?: Record<string, string>;
  server?: string;
  proxyUrl?: string;
  replace?: boolean;
}

export const DEFAULT_NAMESPACE = 'fleetmend';

const anotherSecret = (value: string): string =>
  `Set the chart value ${value} to the name of a Secret that does not exist yet, and try again.`;

export type Registered = ClusterView & { created: boolean; warnings?: string[] };

/** What a registration needs for one way of reaching a cluster, and what to do once it has been taken. */
interface Way {
  fields: object;
  changes: string[];
  finish?(): Promise<void>;
}

async function throughAgent(
  kube: Kube,
  slot: TokenSlot,
  { name, uid }: Pick<ClusterView, 'name' | 'uid'>,
  known: ClusterView | undefined,
  options: Onboarding,
): Promise<Way> {
  if (options.server || options.proxyUrl)
    throw new Error(
      'This cluster has an agent, which dials out, so --server and --proxy-url do not apply. For a proxy, set the chart value proxy.url.',
    );
  if (known && (known.uid ?? uid) !== uid && !options.replace)
    throw new Error(
      `The name ${name} belongs to another cluster. Choose another name, or if that one was rebuilt, confirm with --replace.`,
    );
  const installed = await readToken(kube, slot);
  // After a move or a removal the back end knows no agent token, so one that was left behind is not brought back to life.
  const token =
    known?.connection === 'agent' && clusterInAgentToken(installed) === name ? installed : newAgentToken(name);
  if (token !== installed) await checkWritable(kube, slot, 'fmg', anotherSecret('agent.existingSecret'));
  return {
    fields: { connection: 'agent', uid, agentTokenHash: sha256(token) },
    changes: token === installed ? [] : [`Write the agent's token to the Secret ${pathOf(slot.secret)}.`],
    finish: token === installed ? undefined : () => writeToken(kube, slot, token),
  };
}

/** The user's own credentials only fetch a token for the chart's repairer. They are never sent to the back end. */
async function directly(
  context: Context & { kube: Kube },
  repairer: Ref<'ServiceAccount'>,
  known: ClusterView | undefined,
  options: Onboarding,
): Promise<Way> {
  const { token } = await context.kube.requestToken(repairer, { expirationSeconds: (2 * DAY) / SECOND });
  return {
    fields: {
      server: options.server ?? context.connection.server,
      ...context.access,
      credentials: { token },
      proxyUrl: options.proxyUrl ?? context.access.proxyUrl,
    },
    changes: [
      `Give the back end a token of the account ${pathOf(repairer)}.`,
      ...(known?.connection === 'agent' ? ["Delete the journals of the cluster's former agent."] : []),
    ],
    finish: known?.connection === 'agent' ? () => deleteJournals(context.kube, repairer.namespace) : undefined,
  };
}

const registeredAs = async (client: Client, name: string): Promise<ClusterView | undefined> =>
  (await client.list<ClusterView>('/v1/clusters')).find((cluster) => cluster.name === name);

/**
 * The names that a cluster has already. Its installed token tells, unless the UIDs show that the token or the chosen name
 * is another cluster's.
 */
function recognise(
  fleet: ClusterView[],
  { name, uid, tokenName }: { name: string; uid?: string; tokenName?: string },
): { names: string[]; isStray: boolean } {
  const elsewhere = fleet.filter((each) => uid && each.uid && each.uid !== uid).map((each) => each.name);
  const isStray = tokenName !== undefined && elsewhere.includes(tokenName);
  const goesByUid = isStray || elsewhere.includes(name);
  const itself = fleet.filter((each) => (each.name === tokenName ? !isStray : goesByUid && each.uid === uid));
  return { names: itself.map((each) => each.name), isStray };
}

/**
 * Throws unless installing the chart can change nothing that is in use. So the cluster must lack the chart, and the name
 * must be new or be this cluster's own. It returns the cluster's record, if it has one.
 */
export async function checkInstallable(
  client: Client,
  name: string,
  options: KubeconfigOptions,
): Promise<ClusterView | undefined> {
  const { kube, name: context } = await openContext(options);
  const [fleet, uid, namespace] = await Promise.all([
    client.list<ClusterView>('/v1/clusters'),
    readClusterUid(kube),
    namespaceOfChart(kube),
  ]);
  const itself = fleet.find((cluster) => uid && cluster.uid === uid);
  if (itself && (namespace || itself.name !== name)) throw registeredAlready(context, itself);
  if (!itself && fleet.some((cluster) => cluster.name === name))
    throw new Error(`A cluster is registered as ${name} already. Choose another name.`);
  if (namespace)
    throw new Error(
      `The cluster of the context ${context} has the chart already, in the namespace ${namespace}. If you meant another cluster, switch to its context. To register this one with the chart as it is, run: ${commandToRegister(name, context, { ...options, namespace })}`,
    );
  return itself;
}

const registeredAlready = (context: string, { name }: ClusterView): Error =>
  new Error(
    `The cluster of the context ${context} is registered already, as ${name}. If you meant another cluster, switch to its context.`,
  );

/** The command that registers a cluster which has the chart. */
export const commandToRegister = (
  name: string,
  context: string,
  { namespace = DEFAULT_NAMESPACE, mode, label = {} }: Onboarding,
): string =>
  [
    `fleetmend cluster add ${name} --context ${context} --namespace ${namespace}`,
    ...(mode ? [`--mode ${mode}`] : []),
    ...Object.entries(label).map((pair) => `--label ${pair.join('=')}`),
  ].join(' ');

/** Throws unless both the cluster and the name are new. */
export async function precheck(
  client: Client,
  name: string,
  options: KubeconfigOptions,
): Promise<{ name: string; context: string }> {
  const [known, { name: context }] = await Promise.all([checkInstallable(client, name, options), openContext(options)]);
  if (known) throw registeredAlready(context, known);
  return { name, context };
}

export function describeRegistration(name: string, known: ClusterView | undefined, options: Onboarding): string[] {
  const { mode = known?.mode ?? 'observe', label = known?.labels ?? {} } = options;
  const labelled = (labels: Record<string, string>): string =>
    labelsText(labels) ? `the labels ${labelsText(labels)}` : 'no labels';
  const hasChanged = known && canonical([known.mode, known.labels]) !== canonical([mode, label]);
  return [
    `Register the cluster ${known ? 'again ' : ''}as ${name}, in ${mode} mode, with ${labelled(label)}.`,
    ...(hasChanged ? [`  It is now in ${known.mode} mode, with ${labelled(known.labels)}.`] : []),
  ];
}

/** Checks that a cluster which has the chart can be registered. Nothing is changed until `register` is called. */
export async function planRegistration(
  client: Client,
  chosenName: string | undefined,
  options: Onboarding,
): Promise<ClusterChange & { stopsRepairs: boolean; register(): Promise<Registered> }> {
  const context = await openContext(options);
  const { kube } = context;
  const name = chosenName ?? clusterNameOf(context.name);
  const fleet = await client.list<ClusterView>('/v1/clusters');
  const known = fleet.find((cluster) => cluster.name === name);
  const namespace = options.namespace ?? known?.namespace ?? DEFAULT_NAMESPACE;
  const installation = await findInstallation(kube, namespace);
  const [installed, uid] = await Promise.all([readToken(kube, installation.forwarder), readClusterUid(kube)]);
  const [, tokenName] = /^fmc\.(.+)\.[^.]+$/.exec(installed) ?? [];
  const { names, isStray } = recognise(fleet, { name, uid, tokenName });
  if (names.length > 0 && !names.includes(name))
    throw new Error(
      `The cluster of the context ${context.name} is registered already, as ${names[0]}. If you meant another cluster, choose it with --context. To rename this one, remove ${names[0]} first.`,
    );
  const isConfirmed = options.server || options.replace || (tokenName === name && !isStray);
  if ('repairer' in installation && known && known.server !== context.connection.server && !isConfirmed) {
    throw new Error(
      `The name ${name} belongs to the cluster ${known.server ? `at ${known.server}` : 'of an agent'}. Choose another name, or confirm a move with --server.`,
    );
  }
  const way = await ('agent' in installation
    ? throughAgent(kube, installation.agent, { name, uid }, known, options)
    : directly(context, installation.repairer, known, options));
  const holdsOthersToken = isStray && tokenName !== name;
  const forwarderToken = installed && !holdsOthersToken ? installed : newForwarderToken(name);
  const advice = `${anotherSecret('existingSecret')} The value clusterToken must be empty.`;
  if (forwarderToken !== installed) await checkWritable(kube, installation.forwarder, 'fmc', advice);

  async function register(): Promise<Registered> {
    const registered = await client.call<Registered>('PUT', `/v1/clusters/${encodeURIComponent(name)}`, {
      ...way.fields,
      mode: options.mode ?? known?.mode,
      labels: options.label ?? known?.labels,
      namespace,
      clusterTokenHash: sha256(forwarderToken),
    });
    if (forwarderToken !== installed) await writeToken(kube, installation.forwarder, forwarderToken);
    if (holdsOthersToken) warn(`The forwarder held the token of ${tokenName}, and now has its own.`);
    await way.finish?.();
    for (const warning of registered.warnings ?? []) warn(warning);
    return registered;
  }
  const slot = pathOf(installation.forwarder.secret);
  const changes = [
    ...describeRegistration(name, known, options),
    ...(forwarderToken === installed ? [] : [`Write the forwarder's token to the Secret ${slot}.`]),
    ...way.changes,
  ];
  const stopsRepairs = known?.mode === 'enforce' && options.mode === 'observe';
  return { name, context: context.name, changes, stopsRepairs, register };
}

export interface Rotated {
  clusterToken?: string;
  agentToken?: string;
  overlapEndsAt: string;
}

export const tokenIn = ({ agentToken, clusterToken }: Rotated): string => agentToken ?? clusterToken ?? '';

/** Replaces the forwarder's token or the agent's in the cluster, once that is known to be the right one. */
export async function installToken(
  client: Client,
  name: string,
  options: Onboarding & { agent?: boolean },
  rotate: () => Promise<Rotated>,
): Promise<Rotated> {
  const { kube, name: context } = await openContext(options);
  const namespace = options.namespace ?? (await registeredAs(client, name))?.namespace ?? DEFAULT_NAMESPACE;
  const installation = await findInstallation(kube, namespace);
  const [holder, prefix] = options.agent ? ['agent', 'fmg'] : ['forwarder', 'fmc'];
  const slot = options.agent ? 'agent' in installation && installation.agent : installation.forwarder;
  if (!slot || !(await readToken(kube, slot)).startsWith(`${prefix}.${name}.`)) {
    throw new Error(
      `The ${holder} in the context ${context} does not hold a token that fleetmend made for ${name}. Choose the right context, or rotate without --install.`,
    );
  }
  const advice = 'Rotate without --install, and put the new token where that Secret comes from.';
  await checkWritable(kube, slot, prefix, advice);
  const rotated = await rotate();
  await writeToken(kube, slot, tokenIn(rotated));
  return rotated;
}
