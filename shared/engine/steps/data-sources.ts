import * as z from 'zod';
import { some } from '../../util/text';
import { type Manifest, pathOf } from '../kube';
import { refTo, word, words } from '../protocol/parts';

/** Where a new Secret's values come from. They are fetched or made only when the step runs. */
export const dataSourceSchema = z.discriminatedUnion('from', [
  // With no keys, it copies all of them. Agents of the last release plan that, and the plan's hash covers it.
  z.strictObject({
    from: z.literal('copy'),
    secret: refTo('Secret'),
    keys: words.optional(),
    /** Set if it stands in for its original, in the same namespace. It then follows that with no source in policy. */
    isStandIn: z.literal(true).optional(),
  }),
  // From the deployed revision of a release in the Secret's own namespace.
  z.strictObject({ from: z.literal('helm'), release: word, keys: words }),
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

export const isStandIn = ({ object, data }: Supply): boolean =>
  data?.from === 'copy' && data.isStandIn === true && data.secret.namespace === object.metadata.namespace;

export function describeData(data: DataSource): string {
  if (data.from === 'copy')
    return `a copy of ${pathOf(data.secret)}${data.keys?.length ? `, with the keys ${some(data.keys, 100)}` : ''}`;
  if (data.from === 'helm')
    return `what the Helm release ${data.release} has for it, with the keys ${some(data.keys, 100)}`;
  if (data.from === 'selfSigned') return `a self-signed P-256 pair for ${data.dnsNames.join(', ')}`;
  return `a token of ${pathOf(data.account)} for ${data.audience ?? 'the API server'}`;
}

/** The names of a copy's keys are stored in its plan and in its journal. */
export const MAX_COPIED_KEYS = 200;
