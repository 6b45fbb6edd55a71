import type { Fact } from '../../findings/schema';
import { naming } from '../../util/words';
import { describeRef, type Ref } from '../kube';
import { type Evidence, type Healthy, handedOn, type Inspection } from '../repairs/repair';
import type { Expiry } from './expiry';
import { productionOf } from './producer';
import { ifReadable } from './readable';
import { type Hook, hooksWhere, hostOf, servedFor, serverOf } from './webhooks';

// One cause is one incident. These give a fault's reports to the incident of its cause.

/**
 * The same reports with a fact about their cause, for `handedOn`. A scan's report is dropped once its origin no longer names the target.
 * So for such a report, the cause itself becomes the origin.
 */
export const about = (cause: Ref<string>, fact: Fact, evidence: Evidence[]): Evidence[] =>
  evidence.map(({ origin, ...rest }) => {
    const { kind, namespace, name } = cause;
    return { ...rest, fact, origin: origin.source === 'scan' ? { source: 'scan', kind, namespace, name } : origin };
  });

export function handToSupplier({ evidence }: Inspection, supplier: Ref<string>): Healthy {
  const { kind, namespace, name } = supplier;
  return handedOn(
    `The cause is ${describeRef(supplier)}, which has an incident of its own.`,
    about(supplier, { kind: 'supplier-failed', supplier: kind, namespace, name }, evidence),
  );
}

/** Nothing unless the Secret, which exists, has a producer that is failing. */
export async function handToProducer(
  { evidence, kube }: Inspection,
  secret: Ref<'Secret'>,
): Promise<Healthy | undefined> {
  const { producer } = (await productionOf(kube, secret, true)) ?? {};
  if (!producer) return undefined;
  const { namespace, name } = secret;
  return handedOn(
    naming([namespace], `The cause is ${describeRef(producer)}, which has an incident of its own.`),
    about(secret, { kind: 'producer-failed', producer: producer.kind, namespace, name }, evidence),
  );
}

export const handToWebhook = ({ evidence }: Inspection, { name }: Hook): Healthy =>
  handedOn(
    `It is a part of the incident about the webhook ${name}.`,
    about({ kind: 'AdmissionWebhook', name }, { kind: 'webhook-untrusted', name }, evidence),
  );

/** A webhook that has no other certificate to serve than an expired one in this Secret. */
async function hookServing({ kube, now }: Inspection, secret: Ref<'Secret'>): Promise<Hook | undefined> {
  const hooks = await hooksWhere(
    kube,
    ({ client, hasRules }) => client.service?.namespace === secret.namespace && (hasRules || Boolean(client.caBundle)),
  );
  for (const hook of new Map(hooks.toReversed().map((each) => [hostOf(each), each])).values()) {
    const served = servedFor(hook, await serverOf(kube, hook));
    const areExpired = served.every(({ chain }) => Date.parse(chain[0]?.validTo ?? '') <= now);
    if (areExpired && served.some(({ ref }) => ref.name === secret.name)) return hook;
  }
  return undefined;
}

/** An expiry belongs to the producer that fails to renew it, or else to the webhook that it has broken. */
export async function expiryHandOver(
  inspection: Inspection,
  secret: Ref<'Secret'>,
  due: Expiry,
): Promise<Healthy | undefined> {
  const byProducer = await handToProducer(inspection, secret);
  if (byProducer || due.what !== 'certificate' || due.until > inspection.now) return byProducer;
  const hook = await ifReadable(hookServing(inspection, secret));
  return hook && handToWebhook(inspection, hook);
}
