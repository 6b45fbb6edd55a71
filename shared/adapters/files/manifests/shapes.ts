import * as z from 'zod';

// The fields that a scan reads. Any other is left as it is, and is the API server's to judge.

/** YAML makes a number of a name such as 123. */
const text = z.union([z.string(), z.number(), z.boolean()], 'must be text').transform(String);
const fields = <S extends z.ZodRawShape>(shape: S) => z.looseObject(shape, 'must be a mapping').partial();
const listOf = <T extends z.ZodType>(item: T): z.ZodArray<T> => z.array(item, 'must be a list');
/** A chart leaves a value blank where one of its own is not set. */
const textOrBlank = text.default('');
const texts = z.record(z.string(), textOrBlank, 'must be a mapping');

const named = fields({ name: text, optional: z.boolean('must be true or false') });
const source = named.extend({
  secretName: text.optional(),
  items: listOf(fields({ key: text }).required()).optional(),
});
const containers = listOf(
  fields({
    ...{ command: listOf(text), args: listOf(text) },
    env: listOf(fields({ value: text, valueFrom: fields({ secretKeyRef: named.extend({ key: text }) }) })),
    envFrom: listOf(fields({ secretRef: named })),
  }),
);

export const podSpecShape = fields({
  ...{ containers, initContainers: containers, imagePullSecrets: listOf(named) },
  ...{ serviceAccountName: text, serviceAccount: text },
  volumes: listOf(fields({ secret: source, projected: fields({ sources: listOf(fields({ secret: source })) }) })),
});

export const headShape = z.looseObject({
  apiVersion: text,
  kind: text,
  metadata: fields({
    ...{ name: text, generateName: text, namespace: text, labels: texts, annotations: texts },
    ownerReferences: listOf(fields({ apiVersion: text, kind: text, name: text, uid: text })),
  }).default({}),
});

const words = listOf(text);
const role = fields({
  rules: listOf(fields({ apiGroups: words, resources: words }).extend({ verbs: words.default([]) })),
});
const binding = z.looseObject({
  roleRef: z.looseObject({ kind: text.default('ClusterRole'), name: text }, 'must name a role'),
  subjects: listOf(fields({ kind: text, namespace: text }).extend({ name: text })).optional(),
});
const webhooks = fields({
  webhooks: listOf(
    z.looseObject({
      name: text,
      clientConfig: fields({ caBundle: text, service: fields({ name: text, namespace: text }) }).default({}),
    }),
  ),
});
/** Values are not looked at here, so that none can reach a message. */
const values = z.record(z.string(), z.unknown(), 'must be a mapping');
const textOf = (value: unknown): string =>
  value instanceof Uint8Array ? Buffer.from(value).toString() : typeof value === 'object' ? '' : String(value);
const secret = fields({ type: text, data: values, stringData: values }).transform((given) => {
  const encoded = Object.entries(given.stringData ?? {}).map(([key, value]) => [
    key,
    Buffer.from(textOf(value)).toString('base64'),
  ]);
  const data = Object.entries(given.data ?? {}).map(([key, value]) => [key, textOf(value)]);
  return { ...given, data: Object.fromEntries([...data, ...encoded]) };
});

export const SHAPES: Partial<Record<string, z.ZodType<object>>> = {
  ...{ Secret: secret, Role: role, ClusterRole: role, RoleBinding: binding, ClusterRoleBinding: binding },
  ...{ ValidatingWebhookConfiguration: webhooks, MutatingWebhookConfiguration: webhooks },
  ServiceAccount: fields({ secrets: listOf(named), imagePullSecrets: listOf(named) }),
  Gateway: fields({
    spec: fields({
      listeners: listOf(
        fields({ tls: fields({ certificateRefs: listOf(fields({ kind: text, name: text, namespace: text })) }) }),
      ),
    }),
  }),
  Service: fields({ spec: fields({ selector: texts }) }),
  Ingress: fields({ spec: fields({ tls: listOf(fields({ secretName: text })) }) }),
};
