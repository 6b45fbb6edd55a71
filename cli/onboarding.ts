import type { ClusterView } from '../functions/routes/clusters';
import { newForwarderToken } from '../shared/domain/fleet/forwarder-tokens';
import { collect, type Kube, type Live, type Ref, secretRef } from '../shared/engine/kube';
import { decodedValue, encoded } from '../shared/engine/plans/secrets';
import { sha256 } from '../shared/util/text';
import { DAY, iso, SECOND } from '../shared/util/time';
import type { Client } from './client';
import { clusterNameOf, type KubeconfigOptions, openContext } from './commands/options';
import { warn } from './output';

export interface Onboarding extends KubeconfigOptions {
  namespace: string;
  mode?: string;
  label?: Record<string, string>;
  server?: string;
  proxyUrl?: string;
}

interface Installation {
  repairer: Ref<'ServiceAccount'>;
  forwarder: Live<'Deployment'>;
  tokenSecret: Ref<'Secret'>;
  tokenKey: string;
}

const component = (name: string): string => `app.kubernetes.io/name=fleetmend,app.kubernetes.io/component=${name}`;

async function findInstallation(kube: Kube, namespace: string): Promise<Installation> {
  const [repairer] = await kube.list('ServiceAccount', { namespace, labelSelector: component('repairer') });
  const [forwarder] = await kube.list('Deployment', { namespace, labelSelector: component('forwarder') });
  const variables = forwarder?.spec?.template.spec?.containers[0]?.env;
  const source = variables?.find(({ name }) => name === 'FLEETMEND_CLUSTER_TOKEN')?.valueFrom?.secretKeyRef;
  if (!repairer || !forwarder || !source?.name) {
    throw new Error(
      `The fleetmend chart is not installed in the namespace ${namespace}. Install it first, or name its namespace with --namespace.`,
    );
  }
  return {
    repairer: { kind: 'ServiceAccount', namespace, name: repairer.metadata.name },
    forwarder,
    tokenSecret: secretRef(namespace, source.name),
    tokenKey: source.key,
  };
}

async function writeToken(
  kube: Kube,
  { tokenSecret, tokenKey, forwarder }: Installation,
  token: string,
): Promise<void> {
  const { name, namespace } = tokenSecret;
  const live = await kube.get(tokenSecret);
  const data = { ...live?.data, [tokenKey]: encoded(token) };
  if (!live) return void (await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, data }));
  await kube.patch(tokenSecret, [{ op: 'add', path: '/data', value: data }]);
  // A running pod has the old token in its environment.
  const annotations = {
    ...forwarder.spec?.template.metadata?.annotations,
    'kubectl.kubernetes.io/restartedAt': iso(Date.now()),
  };
  await kube.patch({ kind: 'Deployment', namespace, name: forwarder.metadata.name }, [
    { op: 'add', path: '/spec/template/metadata/annotations', value: annotations },
  ]);
}

/** The user's own credentials only fetch a token for the chart's repairer. They are never sent to the back end. */
export async function onboard(
  client: Client,
  chosenName: string | undefined,
  options: Onboarding,
  beforeObserving: (name: string) => Promise<void>,
): Promise<ClusterView & { created: boolean; warnings?: string[] }> {
  const context = await openContext(options);
  const { kube } = context;
  const name = chosenName ?? clusterNameOf(context.name);
  const installation = await findInstallation(kube, options.namespace);
  const [known] = await collect(client.each<ClusterView>('/v1/clusters'), (cluster) => cluster.name === name);
  const installed = decodedValue(await kube.get(installation.tokenSecret), installation.tokenKey).trim();
  const server = options.server ?? context.connection.server;
  if (known && known.server !== server && !options.server && !installed.startsWith(`fmc.${name}.`)) {
    throw new Error(
      `The name ${name} belongs to the cluster at ${known.server}. Choose another name, or confirm a move with --server.`,
    );
  }
  if (known?.mode === 'enforce' && options.mode === 'observe') await beforeObserving(name);
  const forwarderToken = installed || newForwarderToken(name);
  const { token } = await kube.requestToken(installation.repairer, { expirationSeconds: (2 * DAY) / SECOND });
  const registered = await client.call<ClusterView & { created: boolean; warnings?: string[] }>(
    'PUT',
    `/v1/clusters/${encodeURIComponent(name)}`,
    {
      server,
      caCertificate: await context.caCertificate(),
      credentials: { token },
      mode: options.mode ?? known?.mode,
      labels: options.label ?? known?.labels,
      namespace: options.namespace,
      proxyUrl: options.proxyUrl ?? context.proxyUrl,
      clusterTokenHash: sha256(forwarderToken),
    },
  );
  if (!installed) await writeToken(kube, installation, forwarderToken);
  for (const warning of registered.warnings ?? []) warn(warning);
  return registered;
}

export async function storeForwarderToken<T extends { clusterToken: string }>(
  name: string,
  options: Onboarding,
  rotate: () => Promise<T>,
): Promise<T> {
  const { kube, name: context } = await openContext(options);
  const installation = await findInstallation(kube, options.namespace);
  const installed = decodedValue(await kube.get(installation.tokenSecret), installation.tokenKey);
  if (!installed.startsWith(`fmc.${name}.`)) {
    throw new Error(
      `The forwarder in the context ${context} does not hold a token that fleetmend made for ${name}. Choose the right context, or rotate without --install.`,
    );
  }
  const rotated = await rotate();
  await writeToken(kube, installation, rotated.clusterToken);
  return rotated;
}
