import type { VersionInfo } from '@kubernetes/client-node';
import * as z from 'zod';
import { call } from '../../shared/adapters/kube/http';
import { clusterNameSchema, labelsSchema } from '../../shared/domain/fleet/registration-schema';
import { deniedAmong, may, RBAC_GROUP } from '../../shared/engine/kube';
import { describeRight } from '../../shared/engine/steps/plan';
import { FIELD_FORMS } from '../../shared/findings/names';
import { linesOfError, MultilineError } from '../../shared/util/errors';
import { isLoopback } from '../../shared/util/hosts';
import { some } from '../../shared/util/text';
import type { Client } from '../client';
import { clusterNameOf, openContext } from '../commands/options';
import { Failure } from '../failure';
import { checkInstallable, DEFAULT_NAMESPACE, describeRegistration, type Onboarding } from '../onboarding';
import { type ClusterChange, checkMayRegister } from './change';
import { type ChartOptions, chartOf, helmIn } from './helm';
import { agentIn } from './rendered';

export interface InstallOptions extends ChartOptions, Onboarding {
  image?: string;
  backendUrl?: string;
  values?: string[];
  set?: string[];
}

const RELEASE = 'fleetmend';
/** Kubernetes 1.30 is the first that has admission policies. */
const FIRST_WITH_POLICIES = 30;
const IMAGE =
  /^(?<repository>(?:[\w.-]+(?::\d+)?\/)?[a-z0-9]+(?:(?:[./]|_+|-+)[a-z0-9]+)*)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>sha256:[0-9a-f]{64}))?$/;

/** A part that the image lacks is set to empty, so that one from a file of values cannot take its place. */
function imageValues(image: string): string[] {
  const parts = IMAGE.exec(image)?.groups;
  if (!parts)
    throw new Failure('usage', '--image must be an image, such as registry.example/fleetmend-forwarder:0.1.0.');
  return Object.entries(parts).map(([part, value = '']) => `--set-string=image.${part}=${value}`);
}

function urlForCluster({ url }: Client, { backendUrl }: InstallOptions): string {
  if (backendUrl && !z.url({ protocol: /^https?$/ }).safeParse(backendUrl).success)
    throw new Failure('usage', '--backend-url must be a URL, such as https://fleetmend.example.com.');
  if (backendUrl ?? !isLoopback(new URL(url).hostname)) return backendUrl ?? url;
  throw new Failure(
    'usage',
    `A pod cannot reach the back end at ${url}. With --backend-url, give an address that works from inside the cluster.`,
  );
}

/** The back end would refuse these too, but only after the chart has been installed. */
async function checkRegistration(client: Client, name: string, options: InstallOptions): Promise<void> {
  const [issue] = clusterNameSchema.safeParse(name).error?.issues ?? [];
  if (issue) throw new Failure('invalid', `The cluster's name ${issue.message}.`);
  if (!labelsSchema.safeParse(options.label ?? {}).success)
    throw new Failure('invalid', 'Give at most 64 labels, each made of letters, digits, dots, dashes and underscores.');
  if (options.namespace !== undefined && !FIELD_FORMS.namespace.test(options.namespace))
    throw new Failure('invalid', `"${options.namespace}" cannot be the name of a namespace.`);
  if (options.set?.some((values) => /(?:^|,)url=/.test(values)))
    throw new Failure('usage', 'Give the address of the back end with --backend-url, and not with --set.');
  if (options.server || options.proxyUrl || options.replace)
    throw new Failure('usage', '--server, --proxy-url and --replace are for a cluster that has the chart already.');
  await checkMayRegister(client);
}

/** Checks that the chart can be installed and the cluster registered. Nothing is changed until `install` is called. */
export async function planInstallation(
  client: Client,
  chosenName: string | undefined,
  options: InstallOptions,
): Promise<ClusterChange & { hasRepairs: boolean; install(): Promise<void> }> {
  const { image = '', namespace = DEFAULT_NAMESPACE, values = [], set = [] } = options;
  const [url, ofImage] = [urlForCluster(client, options), imageValues(image)];
  const { kube, connection, name: context } = await openContext(options);
  const name = chosenName ?? clusterNameOf(context);
  await checkRegistration(client, name, options);
  const known = await checkInstallable(client, name, options);
  const lacking = await deniedAmong(kube, [
    ...may('create', 'clusterroles', RBAC_GROUP),
    ...may('create', 'clusterrolebindings', RBAC_GROUP),
  ]);
  if (lacking.length > 0)
    throw new Failure(
      'cluster-refused',
      `In the context ${context} you may not ${some(lacking.map(describeRight))}. Installing the chart needs a cluster admin.`,
    );
  const { minor } = await call<VersionInfo>(connection, { path: '/version' });
  const hasPolicies = Number.parseInt(minor, 10) >= FIRST_WITH_POLICIES;

  const helm = helmIn(context, namespace, options);
  const args = [
    ...['install', RELEASE, chartOf(options), '--create-namespace', ...values.map((file) => `--values=${file}`)],
    ...['--set=agent.enabled=true', `--set-literal=url=${url}`, ...ofImage],
    ...(hasPolicies ? [] : ['--set=admissionPolicy.enabled=false']),
    ...set.map((value) => `--set=${value}`),
  ];
  const agent = agentIn(await helm(...args, '--dry-run=server', '--output=json'));
  if (!agent)
    throw new Failure(
      'usage',
      'These values switch the agent off. For a cluster with no agent, install the chart with Helm, and then run this command without --image.',
    );
  return {
    ...{ name, context, hasRepairs: agent.repairs.length > 0 && agent.mode === 'enforce' },
    changes: [
      `Install the Helm release ${RELEASE} in the namespace ${namespace}, with the image ${agent.image}.`,
      `  Its forwarder and agent connect to ${url}. They may read Secrets, RBAC, workloads and logs.`,
      agent.repairs.length > 0
        ? `  Your values give the agent the rights for these repairs: ${agent.repairs.join(', ')}.`
        : '  They may not repair anything, unless you switch that on.',
      ...(agent.mayEscalate ? ['  It gets the verbs escalate and bind, so that it can grant rights.'] : []),
      ...(hasPolicies ? [] : ['  It has no admission policy, because that needs Kubernetes 1.30.']),
      ...describeRegistration(name, known, options),
      `Write the tokens of the forwarder and the agent to Secrets in the namespace ${namespace}.`,
    ],
    async install() {
      await helm(...args).catch((error) => {
        const advice = `Before you try again, run: helm uninstall ${RELEASE} --namespace ${namespace} --kube-context ${context}`;
        throw new MultilineError([...linesOfError(error), advice]);
      });
    },
  };
}
