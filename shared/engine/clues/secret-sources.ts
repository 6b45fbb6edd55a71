import * as z from 'zod';
import { FIELD_FORMS, TLS_TYPE } from '../../findings/names';
import { matchesGlob } from '../../util/text';
import { DAY, SECOND } from '../../util/time';

const VARIABLE = /\{(\w+)\}/g;
export const namespaceGlob = z.string().regex(/^[a-z0-9*-]{1,63}$/, 'must be a namespace, in which * matches anything');
const template = z.string().regex(/^[!-~]{1,300}$/, 'must be 1 to 300 characters with no spaces');
const key = z.string().regex(FIELD_FORMS.key, 'must be a Secret key');
const renew = z.boolean().optional().describe('Unless it is false, the value is renewed at two thirds of its lifetime');
const variablesIn = (text: string): string[] => [...text.matchAll(VARIABLE)].map(([, name = '']) => name);

export const secretSourceSchema = z
  .strictObject({
    name: z.string().regex(FIELD_FORMS.name, 'must be a lower-case name').optional(),
    match: z.strictObject({
      name: z
        .string()
        .regex(/^(?:[a-z0-9.*-]|\{\w{1,30}\}){1,253}$/, 'must be a Secret name, with * or {variables} for any part')
        .refine((name) => name.split(/[*{]/).length <= 4, 'may hold at most three wildcards and variables'),
      namespace: namespaceGlob.default('*'),
      collectedFrom: z
        .strictObject({
          apiVersion: z.string().regex(FIELD_FORMS.apiVersion),
          kind: z.string().regex(FIELD_FORMS.kind),
        })
        .optional()
        .describe('Only for a Secret that was collected because a live owner of this kind is in another namespace'),
    }),
    copy: z
      .strictObject({
        namespace: template,
        name: template.default('{name}'),
        sync: z.boolean().optional().describe('Whether the copy follows later changes of its original'),
      })
      .optional(),
    token: z
      .strictObject({
        serviceAccount: template,
        audience: template.optional(),
        key: key.default('token'),
        expirationSeconds: z
          .int()
          .min(600)
          .max(2 ** 32)
          .default((365 * DAY) / SECOND),
        renew,
      })
      .optional(),
    selfSigned: z
      .strictObject({
        dnsNames: z.array(template).min(1).max(50),
        type: z.enum([TLS_TYPE, 'Opaque']).default(TLS_TYPE),
        certificateKey: key.default('tls.crt'),
        privateKeyKey: key.default('tls.key'),
        days: z.int().min(1).max(3650).default(365),
        renew,
      })
      .refine((pair) => pair.certificateKey !== pair.privateKeyKey, 'needs two different keys')
      .refine(
        (pair) => pair.type === 'Opaque' || (pair.certificateKey === 'tls.crt' && pair.privateKeyKey === 'tls.key'),
        'needs "type: Opaque" to use keys other than tls.crt and tls.key',
      )
      .optional(),
    action: z.enum(['auto', 'approve']).default('approve').describe('What happens when no rule matches'),
    note: z.string().max(1000).optional().describe('Shown with the plan: what remains to be done'),
  })
  .superRefine((source, context) => {
    const given = [source.copy, source.token, source.selfSigned].filter(Boolean);
    if (given.length !== 1) context.addIssue('needs exactly one of copy, token and selfSigned');
    const owner = source.match.collectedFrom ? ['owner'] : [];
    const known = ['name', 'namespace', ...owner, ...variablesIn(source.match.name)];
    for (const variable of variablesIn(JSON.stringify([given, source.note]))) {
      if (!known.includes(variable)) context.addIssue(`uses {${variable}}, which is not one of: ${known.join(', ')}`);
    }
  });

export type SecretSource = z.infer<typeof secretSourceSchema>;
export type Variables = Record<string, string>;

/** Tried after the policy's own. */
export const BUILT_IN_SOURCES: SecretSource[] = [
  {
    name: 'nats-bound-token',
    match: {
      name: '{owner}-{cluster}-bound-token',
      namespace: '*',
      collectedFrom: { apiVersion: 'nats.io/v1alpha2', kind: 'NatsServiceRole' },
    },
    token: {
      serviceAccount: '{owner}',
      audience: 'nats://{cluster}.{namespace}.svc',
      key: 'token',
      expirationSeconds: (3650 * DAY) / SECOND,
    },
    action: 'auto',
    note: 'The token is not renewed, because the NATS server would keep the old one as the password.',
  },
  {
    name: 'minio-operator-tls',
    match: { name: 'operator-tls', namespace: '*' },
    selfSigned: {
      dnsNames: ['operator', 'operator.{namespace}.svc', 'operator.{namespace}.svc.cluster.local'],
      type: 'Opaque',
      certificateKey: 'public.crt',
      privateKeyKey: 'private.key',
      days: 365,
    },
    action: 'approve',
    note: 'Restart the operator afterwards. Its conversion webhook is not trusted until the Secret operator-ca-tls holds this certificate.',
  },
];

export const fill = (text: string, variables: Variables): string =>
  text.replace(VARIABLE, (whole, name: string) => variables[name] ?? whole);

/** The values of a source's variables for one Secret, or nothing if the source does not cover it. */
export function matchSource(source: SecretSource, known: Variables & { name: string }): Variables | undefined {
  if (!matchesGlob(source.match.namespace, known.namespace ?? '')) return undefined;
  const pattern = fill(source.match.name, known);
  const expression = pattern
    .replace(/[^\w{}*-]/g, '\\$&')
    .replaceAll('*', '.*')
    .replace(VARIABLE, '(.+)');
  const values = new RegExp(`^${expression}$`).exec(known.name)?.slice(1);
  return (
    values && { ...known, ...Object.fromEntries(variablesIn(pattern).map((name, at) => [name, values[at] ?? ''])) }
  );
}
