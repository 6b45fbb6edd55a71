import * as z from 'zod';
import { canonical, some } from '../../util/text';
import { DAY, iso } from '../../util/time';
import { encoded, typeOf } from '../clues/secrets';
import { Refusal } from '../errors';
import { describeRef, hasStatus, type Kube, type Manifest, pathOf, type Ref, secretRef } from '../kube';
import { refTo, word, words } from '../protocol/parts';

/** Where a new Secret's values come from. They are fetched or made only when the step runs. */
export const dataSourceSchema = z.discriminatedUnion('from', [
  // With no keys, it copies all of them. Agents of the last release plan that, and the plan's hash covers it.
  z.strictObject({ from: z.literal('copy'), secret: refTo('Secret'), keys: words.optional() }),
  z.strictObject({
    from: z.literal('token'),
    account: refTo('ServiceAccount'),
    key: word,
    audience: word.optional(),
    expirationSeconds: z.int(),
    /** A Secret of fleetmend's own, whose deletion revokes the token. */
    boundTo: word,
  }),
  z.strictObject({
    from: z.literal('selfSigned'),
    dnsNames: words,
    certificateKey: word,
    privateKeyKey: word,
    days: z.int(),
  }),
]);

export type DataSource = z.infer<typeof dataSourceSchema>;

/** A Secret that fleetmend creates. It has no `data` if Kubernetes fills it, or if its plan is not known. */
export interface Supply {
  object: Manifest;
  data?: DataSource;
}

export function describeData(data: DataSource): string {
  if (data.from === 'copy')
    return `a copy of ${pathOf(data.secret)}${data.keys?.length ? `, with the keys ${some(data.keys, 100)}` : ''}`;
  if (data.from === 'selfSigned') return `a self-signed P-256 pair for ${data.dnsNames.join(', ')}`;
  return `a token of ${pathOf(data.account)} for ${data.audience ?? 'the API server'}`;
}

/** The names of a copy's keys are stored in its plan and in its journal. */
export const MAX_COPIED_KEYS = 200;

/** A Secret's values from their source, and what people should know of them. A self-signed pair keeps `privateKey`. */
export async function produce(
  source: DataSource,
  object: Manifest,
  kube: Kube,
  privateKey?: string,
): Promise<{ data?: Record<string, string>; note?: string }> {
  if (source.from === 'copy') {
    const original = await kube.get(source.secret);
    if (!original || typeOf(original) !== object.type)
      throw new Refusal(`${describeRef(source.secret)} is gone or retyped.`);
    const { keys = Object.keys(original.data ?? {}) } = source;
    const lost = keys.filter((key) => original.data?.[key] === undefined);
    if (lost.length > 0) throw new Refusal(`${describeRef(source.secret)} no longer has the key ${some(lost)}.`);
    return { data: Object.fromEntries(keys.map((key) => [key, original.data?.[key] ?? ''])) };
  }
  if (source.from === 'selfSigned') {
    const { selfSignedPair } = await import('./self-signed');
    const pair = await selfSignedPair(source.dnsNames, source.days, privateKey);
    return {
      data: { [source.certificateKey]: encoded(pair.certificate), [source.privateKeyKey]: encoded(pair.privateKey) },
      note: `The certificate expires on ${iso(Date.now() + source.days * DAY).slice(0, 10)}.`,
    };
  }
  const anchor = await kube.get(secretRef(source.account.namespace, source.boundTo));
  if (!anchor) throw new Refusal(`The Secret ${source.boundTo}, which the token is bound to, is gone.`);
  const { token, expiresAt } = await kube.requestToken(source.account, {
    audiences: source.audience ? [source.audience] : undefined,
    expirationSeconds: source.expirationSeconds,
    boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name: source.boundTo, uid: anchor.metadata.uid },
  });
  return {
    data: { [source.key]: encoded(token) },
    note: `The token expires at ${iso(expiresAt)}, or when ${source.boundTo} is deleted.`,
  };
}

/** While fleetmend is the manager of a Secret's data, Helm's server-side apply of other data conflicts. */
export async function disownData(kube: Kube, ref: Ref): Promise<void> {
  const { managedFields = [], resourceVersion } = (await kube.get(ref))?.metadata ?? {};
  const entries = managedFields.map((entry) =>
    entry.manager === 'fleetmend' ? { ...entry, fieldsV1: { ...entry.fieldsV1, 'f:data': undefined } } : entry,
  );
  if (canonical(entries) === canonical(managedFields)) return;
  await kube
    .patch(ref, [
      { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
      { op: 'replace', path: '/metadata/managedFields', value: entries },
    ])
    .catch((error) => {
      throw hasStatus(error, 409) ? new Error(`${describeRef(ref)} changed just after it was written.`) : error;
    });
}
