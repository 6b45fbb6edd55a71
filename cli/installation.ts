import type { V1EnvVar } from '@kubernetes/client-node';
import { ownerOf } from '../shared/engine/clues/ownership';
import { decodedValue, encoded } from '../shared/engine/clues/secrets';
import {
  type JsonPatch,
  type Kube,
  type Live,
  pathOf,
  type Ref,
  secretRef,
  unlessForbidden,
} from '../shared/engine/kube';
import { JOURNAL_LABEL } from '../shared/engine/steps/step';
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
export type Installation = { forwarder: TokenSlot } & ({ agent: TokenSlot } | { repairer: Ref<'ServiceAccount'> });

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
    if (agentSecret === source.name)
      throw new Error(
        `The agent and the forwarder both read the Secret ${agentSecret}, so one token would overwrite the other. Give the chart values existingSecret and agent.existingSecret different names.`,
      );
    if (agentSecret) return { forwarder, agent: { secret: secretRef(namespace, agentSecret), key: 'token', owner } };
    if (repairer) return { forwarder, repairer: { kind: 'ServiceAccount', namespace, name: repairer.metadata.name } };
  }
  throw new Error(
    `The fleetmend chart is not installed in the namespace ${namespace}. To install it, run "fleetmend cluster add" with --image. If it is in another namespace, name that with --namespace.`,
  );
}

/** The namespace that has the chart, if any has. Someone who may not look is stopped by "helm install" instead. */
export async function namespaceOfChart(kube: Kube): Promise<string | undefined> {
  const [forwarder] = await unlessForbidden(kube.list('Deployment', { labelSelector: component('forwarder') }), []);
  return forwarder?.metadata.namespace;
}

/** Sets one key of a map, and leaves what others write to its other keys meanwhile. */
const settingOne = (path: string, map: object | undefined, key: string, value: string): JsonPatch =>
  map
    ? [{ op: 'add', path: `${path}/${key.replaceAll('/', '~1')}`, value }]
    : [
        // A map that is absent counts as null, so this fails if someone has made it since.
        { op: 'test', path, value: null },
        { op: 'add', path, value: { [key]: value } },
      ];

/** Empty if there is none. */
export const readToken = async (kube: Kube, { secret, key }: TokenSlot): Promise<string> =>
  decodedValue(await kube.get(secret), key).trim();

/** Refuses a Secret in which a new token would destroy someone's value, or would be replaced by its owner again. */
export async function checkWritable(
  kube: Kube,
  { secret, key }: TokenSlot,
  prefix: string,
  otherwise: string,
): Promise<void> {
  const live = await kube.get(secret);
  if (!live) return;
  const held = decodedValue(live, key).trim();
  const { metadata } = live;
  // The Secret that "cluster add" makes belongs to the chart's account, only so that it is deleted with the chart.
  const ownerReferences = metadata.ownerReferences?.filter(({ kind }) => kind !== 'ServiceAccount');
  const owner = ownerOf({ ...metadata, ownerReferences });
  // A deployer leaves alone a key that its manifest does not have. A controller writes the whole Secret.
  const isOwnersKey = metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => !manager?.startsWith('fleetmend') && `f:${key}` in (fieldsV1?.['f:data'] ?? {}),
  );
  const refusal = (why: string): Error =>
    new Error(`Nothing was changed, because the Secret ${pathOf(secret)} ${why}. ${otherwise}`);
  if (live.immutable) throw refusal('is immutable');
  if (owner && (isOwnersKey || ownerReferences?.some(({ controller }) => controller)))
    throw refusal(`is managed by the ${owner.description}, which would put the old value back`);
  if (held && !held.startsWith(`${prefix}.`)) throw refusal(`has something else under its key "${key}"`);
}

export async function writeToken(kube: Kube, { secret, key, reader, owner }: TokenSlot, token: string): Promise<void> {
  const { name, namespace } = secret;
  const live = await kube.get(secret);
  if (!live) {
    const ownerReferences = owner && [
      { apiVersion: 'v1', kind: 'ServiceAccount', name: owner.metadata.name, uid: owner.metadata.uid },
    ];
    const data = { [key]: encoded(token) };
    await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace, ownerReferences }, data });
    return;
  }
  await kube.patch(secret, settingOne('/data', live.data, key, encoded(token)));
  if (!reader) return;
  const annotations = reader.spec?.template.metadata?.annotations;
  const path = '/spec/template/metadata/annotations';
  const restart = settingOne(path, annotations, 'kubectl.kubernetes.io/restartedAt', iso(Date.now()));
  await kube.patch({ kind: 'Deployment', namespace, name: reader.metadata.name }, restart);
}

/** The back end carries an agent's runs on from its own copy. An agent that came back would act on outdated journals. */
export async function deleteJournals(kube: Kube, namespace: string | undefined): Promise<void> {
  for (const { metadata } of await kube.list('ConfigMap', { namespace, labelSelector: JOURNAL_LABEL }))
    await kube.delete({ kind: 'ConfigMap', namespace, name: metadata.name });
}
