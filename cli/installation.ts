import type { V1EnvVar } from '@kubernetes/client-node';
import { type Kube, type Live, type Ref, secretRef } from '../shared/engine/kube';
import { decodedValue, encoded } from '../shared/engine/plans/secrets';
import { JOURNAL_LABEL } from '../shared/engine/plans/step';
import { iso } from '../shared/util/time';

/** Where a pod's token is kept. */
export interface TokenSlot {
  secret: Ref<'Secret'>;
  key: string;
  /** An object of the chart's, with which a Secret that is made here is deleted again. */
  owner?: Live<'ServiceAccount'>;
  /** The Deployment to restart, if its pod reads the token only when it starts. */
  reader?: Live<'Deployment'>;
}

/** The chart, as it is installed: with an agent, or with an account for the back end to use. */
type Installation = { forwarder: TokenSlot } & ({ agent: TokenSlot } | { repairer: Ref<'ServiceAccount'> });

const component = (name: string): string => `app.kubernetes.io/name=fleetmend,app.kubernetes.io/component=${name}`;

export async function findInstallation(kube: Kube, namespace: string): Promise<Installation> {
  const [repairer] = await kube.list('ServiceAccount', { namespace, labelSelector: component('repairer') });
  const [owner] = await kube.list('ServiceAccount', { namespace, labelSelector: component('forwarder') });
  const [reader] = await kube.list('Deployment', { namespace, labelSelector: component('forwarder') });
  const [agent] = await kube.list('Deployment', { namespace, labelSelector: component('agent') });
  const variableOf = (deployment: Live<'Deployment'> | undefined, variable: string): V1EnvVar | undefined =>
    deployment?.spec?.template.spec?.containers[0]?.env?.find(({ name }) => name === variable);
  const source = variableOf(reader, 'FLEETMEND_CLUSTER_TOKEN')?.valueFrom?.secretKeyRef;
  const agentSecret = variableOf(agent, 'FLEETMEND_AGENT_SECRET')?.value;
  if (source?.name) {
    const forwarder = { secret: secretRef(namespace, source.name), key: source.key, reader, owner };
    if (agentSecret) return { forwarder, agent: { secret: secretRef(namespace, agentSecret), key: 'token', owner } };
    if (repairer) return { forwarder, repairer: { kind: 'ServiceAccount', namespace, name: repairer.metadata.name } };
  }
  throw new Error(
    `The fleetmend chart is not installed in the namespace ${namespace}. Install it first, or name its namespace with --namespace.`,
  );
}

/** Empty if there is none. */
export const readToken = async (kube: Kube, { secret, key }: TokenSlot): Promise<string> =>
  decodedValue(await kube.get(secret), key).trim();

export async function writeToken(kube: Kube, { secret, key, reader, owner }: TokenSlot, token: string): Promise<void> {
  const { name, namespace } = secret;
  const live = await kube.get(secret);
  const data = { ...live?.data, [key]: encoded(token) };
  if (!live) {
    const ownerReferences = owner && [
      { apiVersion: 'v1', kind: 'ServiceAccount', name: owner.metadata.name, uid: owner.metadata.uid },
    ];
    await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, ownerReferences }, data });
    return;
  }
  await kube.patch(secret, [{ op: 'add', path: '/data', value: data }]);
  if (!reader) return;
  const annotations = {
    ...reader.spec?.template.metadata?.annotations,
    'kubectl.kubernetes.io/restartedAt': iso(Date.now()),
  };
  await kube.patch({ kind: 'Deployment', namespace, name: reader.metadata.name }, [
    { op: 'add', path: '/spec/template/metadata/annotations', value: annotations },
  ]);
}

/** The back end carries an agent's runs on from its own copy. An agent that came back would act on outdated journals. */
export async function deleteJournals(kube: Kube, namespace: string | undefined): Promise<void> {
  for (const { metadata } of await kube.list('ConfigMap', { namespace, labelSelector: JOURNAL_LABEL }))
    await kube.delete({ kind: 'ConfigMap', namespace, name: metadata.name });
}
