import { stringify } from 'yaml';
import * as z from 'zod';
import type { ClusterView } from '../../functions/routes/clusters';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { deployerOf } from '../../shared/engine/clues/ownership';
import { type Kube, readClusterUid } from '../../shared/engine/kube';
import { linesOfError, MultilineError } from '../../shared/util/errors';
import { counted, some } from '../../shared/util/text';
import type { Client } from '../client';
import { pathTo } from '../cluster-changes';
import { openContext } from '../commands/options';
import { Failure } from '../failure';
import { findInstallation, type Installation, readToken } from '../installation';
import { DEFAULT_NAMESPACE } from '../onboarding';
import { tell } from '../output';
import { type ClusterChange, checkMayRegister } from './change';
import { type ChartOptions, chartOf, type Helm, helmIn } from './helm';
import { manifestIn } from './rendered';

/** Each repair that writes, and what its switch in the chart lets fleetmend do. */
export const SWITCHES = {
  rbac: ['rbac', 'grant rights to accounts'],
  token: ['token', 'create and link token Secrets'],
  'secret-type': ['secretType', 'recreate a Secret with the right type, after a backup'],
  'missing-secret': ['missingSecret', 'create a Secret that is missing'],
  'service-account': ['serviceAccount', 'create an account that is missing'],
  'image-pull': ['imagePull', 'attach a pull Secret to an account'],
  'secret-value': ['secretValue', 'mend a malformed value, after a backup'],
  restart: ['restart', 'replace pods by eviction'],
} as const;

type RepairName = keyof typeof SWITCHES;
const ALL = Object.keys(SWITCHES) as RepairName[];

export interface EnableOptions extends ChartOptions {
  namespace?: string;
  only?: RepairName[];
  escalate: boolean;
}

const valuesSchema = z.object({
  agent: z.object({ mode: z.string() }).optional(),
  repairer: z.object({
    repairs: z.record(
      z.string(),
      z.object({ enabled: z.boolean(), escalate: z.boolean().optional(), namespaces: z.array(z.string()).optional() }),
    ),
  }),
});

type Values = z.infer<typeof valuesSchema>;

/** The chart values that switch the chosen repairs on. */
function valuesFor({ only = ALL, escalate }: EnableOptions, hasAgent: boolean): object {
  const repairs: Record<string, object> = Object.fromEntries(
    only.map((name) => [SWITCHES[name][0], { enabled: true }]),
  );
  if (!escalate || repairs.rbac) repairs.rbac = { ...repairs.rbac, escalate };
  return { ...(hasAgent && { agent: { mode: 'enforce' } }), repairer: { repairs } };
}

const asFlags = (values: object, prefix = '--set='): string[] =>
  Object.entries(values).flatMap(([key, value]) =>
    typeof value === 'object' ? asFlags(value, `${prefix}${key}.`) : `${prefix}${key}=${value}`,
  );

/** Finds the chart. The back end's mode must change for the same cluster as the chart does. */
async function chartIn(cluster: ClusterView, kube: Kube, context: string, namespace: string): Promise<Installation> {
  const otherCluster = new Failure(
    'conflict',
    `The context ${context} is not the cluster that is registered as ${cluster.name}. Choose that one with --context.`,
  );
  const uid = await readClusterUid(kube);
  if (uid && cluster.uid && uid !== cluster.uid) throw otherCluster;
  const chart = await findInstallation(kube, namespace);
  if ((uid && cluster.uid) || (await readToken(kube, chart.forwarder)).startsWith(`fmc.${cluster.name}.`)) return chart;
  throw otherCluster;
}

const historySchema = z.array(z.object({ revision: z.int(), status: z.string() }));

/** After an upgrade that failed or was cut off, Helm reports values that the cluster may not have. */
async function checkDeployed(helm: Helm, release: string, place: string): Promise<void> {
  const history = historySchema.parse(JSON.parse(await helm('history', release, '--output=json')));
  const status = history.at(-1)?.status;
  if (status === 'deployed') return;
  const good = history.findLast((each) => each.status === 'deployed');
  throw new MultilineError([
    `The last change of the Helm release ${release} did not finish: it is ${status}. The cluster may have only part of it.`,
    good
      ? `If no Helm is still at work on it, run this and try again: helm rollback ${release} ${good.revision} ${place}`
      : `Run this, and add the cluster again: helm uninstall ${release} ${place}`,
  ]);
}

/** A deployer such as Flux or Argo CD would put its own values back, so the change belongs in its source. */
function releaseOf(name: string, { forwarder }: Installation, wanted: object): string {
  const deployer = deployerOf(forwarder.reader?.metadata ?? { name });
  const release = forwarder.reader?.metadata.annotations?.['meta.helm.sh/release-name'];
  if (release && !deployer?.object) return release;
  throw new MultilineError([
    `Nothing was changed, because the chart is managed by ${deployer ? `the ${deployer.description}` : 'something other than Helm'}. Add these values there:`,
    ...stringify(wanted).trimEnd().split('\n'),
    `Then run: fleetmend cluster set ${name} --mode enforce`,
  ]);
}

/** With another version of the chart, Helm would change more than the switches. */
async function checkSameChart(helm: Helm, release: string, upgrade: string[]): Promise<void> {
  const installed = await helm('get', 'manifest', release);
  const rehearsed = await helm(...upgrade, '--dry-run=server', '--output=json');
  if (manifestIn(rehearsed).trim() === installed.trim()) return;
  throw new Failure(
    'conflict',
    'Nothing was changed, because the cluster has another version of the chart than this command. Upgrade it first, as docs/how-to/upgrade.md says, or name the chart that it has with --chart.',
  );
}

/** All that fleetmend may do afterwards, with what was switched on before. */
function describeRepairs({ repairer: { repairs } }: Values, { only = ALL, escalate }: EnableOptions): string[] {
  const escalates = escalate && (repairs.rbac?.escalate || only.includes('rbac'));
  return ALL.flatMap((name) => {
    const [key, allows] = SWITCHES[name];
    const { enabled, namespaces = [] } = repairs[key] ?? {};
    const reach = escalates
      ? ', for which it gets the verbs escalate and bind'
      : ', but only the right to record Events';
    const where = namespaces.length > 0 ? `, in ${some(namespaces)}` : '';
    return enabled || only.includes(name) ? `  ${name}: ${allows}${name === 'rbac' ? reach : ''}${where}` : [];
  });
}

function isSwitchedOn(wanted: object, current: unknown): boolean {
  return Object.entries(wanted).every(([key, value]) => {
    const held = (current as Record<string, unknown> | undefined)?.[key];
    return typeof value === 'object' ? isSwitchedOn(value, held) : held === value;
  });
}

async function describeMode(client: Client, { name, mode, paused }: ClusterView, upgrades: boolean): Promise<string[]> {
  if (mode === 'enforce' && !upgrades) return [];
  const incidents = await client.list<IncidentView>('/v1/incidents', { cluster: name, state: 'observed' });
  return [
    `${mode === 'enforce' ? 'Keep' : 'Put'} ${name} in enforce mode. Your policy then decides which repairs need approval.`,
    ...(incidents.length > 0
      ? [`  That includes ${counted(incidents.length, 'fault')} that it only observes now.`]
      : []),
    ...(paused ? ['  It is paused, so no repair starts until the pause ends.'] : []),
  ];
}

/** Checks that a cluster's repairs can be switched on. Nothing is changed until `enable` is called. */
export async function planRepairs(
  client: Client,
  name: string,
  options: EnableOptions,
): Promise<ClusterChange & { enable(): Promise<void> }> {
  const cluster = await client.get<ClusterView>(pathTo(name));
  await checkMayRegister(client);
  if (cluster.connection === 'local')
    throw new Failure('conflict', `${name} is watched by "fleetmend run". Start that again with --enforce.`);
  const { kube, name: context } = await openContext(options);
  const namespace = options.namespace ?? cluster.namespace ?? DEFAULT_NAMESPACE;
  const chart = await chartIn(cluster, kube, context, namespace);

  const wanted = valuesFor(options, 'agent' in chart);
  const [release, helm] = [releaseOf(name, chart, wanted), helmIn(context, namespace, options)];
  const place = `--namespace ${namespace} --kube-context ${context}`;
  await checkDeployed(helm, release, place);
  const current = valuesSchema.parse(JSON.parse(await helm('get', 'values', release, '--all', '--output=json')));
  const upgrades = !isSwitchedOn(wanted, current);
  const upgrade = ['upgrade', release, chartOf(options), '--reset-then-reuse-values'];
  if (upgrades) await checkSameChart(helm, release, upgrade);
  if (upgrades) await helm(...upgrade, ...asFlags(wanted), '--dry-run=server');
  const what = upgrades
    ? `Change the Helm release ${release}, so that fleetmend may`
    : 'Leave the chart as it is. It lets fleetmend';
  const mode = await describeMode(client, cluster, upgrades);
  return {
    ...{ name, context },
    changes: mode.length > 0 ? [`${what} make these repairs:`, ...describeRepairs(current, options), ...mode] : [],
    async enable() {
      if (upgrades && options.wait) tell("Waiting for the chart's pods, for up to 3 minutes.");
      if (upgrades)
        await helm(...upgrade, ...asFlags(wanted), ...(options.wait ? ['--wait', '--timeout=3m'] : [])).catch(
          (error) => {
            const advice = `The chart may be partly changed, and the mode of ${name} is as it was. To go back, run: helm rollback ${release} ${place}`;
            throw new MultilineError([...linesOfError(error), advice]);
          },
        );
      await client.call('PATCH', pathTo(name), { mode: 'enforce' });
    },
  };
}
