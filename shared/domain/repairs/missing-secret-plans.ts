import { FIELD_FORMS, TOKEN_TYPE } from '../../findings/names';
import { describeRef, type KubeReader, type Manifest, type Metadata, pathOf, type Ref, secretRef } from '../kube';
import { type Check, type CreateStep, makePlan, type Plan } from '../plans/plan';
import { typeOf } from '../plans/secrets';
import { OWN_LABELS } from '../plans/step';
import { fill, type SecretSource, type Variables } from '../policy/secret-sources';
import { digest, plain } from '../text';
import { withoutTrackingLabels } from './ownership';

export interface Order {
  ref: Ref<'Secret'>;
  variables: Variables;
  doomedOwners?: string[];
  /** The labels and annotations that say who made it, and who may take it over. */
  marks: Metadata;
  kube: KubeReader;
}

export type Supply = { plan: Plan; type: string; keys: string[]; risk: string } | { problem: string };

function emptySecret(
  { name, namespace }: Ref,
  type: string,
  marks: Metadata,
  labels?: Record<string, string>,
): Manifest {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { ...marks, name, namespace, labels: { ...labels, ...marks.labels } },
    type,
  };
}

const creating = (order: Order, object: Manifest, data: CreateStep['data']): CreateStep => ({
  op: 'create',
  object,
  data,
  doomedOwners: order.doomedOwners,
});

async function byCopy(copy: NonNullable<SecretSource['copy']>, order: Order): Promise<Supply> {
  const { ref, variables, kube } = order;
  const secret = secretRef(fill(copy.namespace, variables), fill(copy.name, variables));
  const original = FIELD_FORMS.name.test(secret.name) ? await kube.get(secret) : undefined;
  if (!original) return { problem: `Its source, ${plain(describeRef(secret))}, does not exist either.` };
  const type = typeOf(original);
  if (type === TOKEN_TYPE)
    return { problem: `Its source, ${describeRef(secret)}, is a ServiceAccount token, which cannot be copied.` };
  const keys = Object.keys(original.data ?? {});
  const object = emptySecret(ref, type, order.marks, withoutTrackingLabels(original.metadata.labels));
  return {
    plan: makePlan([creating(order, object, { from: 'copy', secret })], [{ test: 'hasKeys', ref, keys }]),
    type,
    keys,
    risk: `Whoever can read Secrets in ${ref.namespace} gets the values of ${pathOf(secret)}. The copy does not follow later changes.`,
  };
}

async function byToken(token: NonNullable<SecretSource['token']>, order: Order): Promise<Supply> {
  const { ref, variables, kube } = order;
  const account = {
    kind: 'ServiceAccount',
    namespace: ref.namespace,
    name: fill(token.serviceAccount, variables),
  } as const;
  if (!FIELD_FORMS.name.test(account.name) || !(await kube.get(account))) {
    return { problem: `Its source is a token of ${plain(describeRef(account))}, which does not exist.` };
  }
  const { key, expirationSeconds } = token;
  const audience = token.audience && fill(token.audience, variables);
  const boundTo = `fleetmend-anchor-${digest(ref.name, 12)}`;
  const steps: CreateStep[] = [
    { op: 'create', object: emptySecret(secretRef(ref.namespace, boundTo), 'Opaque', { labels: OWN_LABELS }) },
    creating(order, emptySecret(ref, 'Opaque', order.marks), {
      from: 'token',
      account,
      key,
      audience,
      expirationSeconds,
      boundTo,
    }),
  ];
  const check: Check = { test: 'authenticates', ref, key, account: pathOf(account), audience };
  return {
    plan: makePlan(steps, [check]),
    type: 'Opaque',
    keys: [key],
    risk: `The token is asked to last ${Math.round(expirationSeconds / 3600)} hours; the cluster may shorten that. Deleting ${boundTo}, as undo does, revokes it.`,
  };
}

function bySelfSigning({ type, ...pair }: NonNullable<SecretSource['selfSigned']>, order: Order): Supply {
  const dnsNames = pair.dnsNames.map((name) => fill(name, order.variables));
  const keys = [pair.certificateKey, pair.privateKeyKey];
  const step = creating(order, emptySecret(order.ref, type, order.marks), { from: 'selfSigned', ...pair, dnsNames });
  return {
    plan: makePlan([step], [{ test: 'hasKeys', ref: order.ref, keys }]),
    type,
    keys,
    risk: `No client trusts a self-signed certificate until it is told to. It lasts ${pair.days} days and is not renewed.`,
  };
}

/** How a source would supply the Secret, or why it cannot. */
export async function supply({ copy, token, selfSigned }: SecretSource, order: Order): Promise<Supply> {
  if (copy) return byCopy(copy, order);
  if (token) return byToken(token, order);
  return selfSigned ? bySelfSigning(selfSigned, order) : { problem: 'Its source declares no value.' };
}
