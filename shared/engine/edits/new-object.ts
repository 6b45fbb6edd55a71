import * as z from 'zod';
import { ACCOUNT_ANNOTATION, DESCRIPTION_ANNOTATION, TOKEN_TYPE } from '../../findings/names';
import { API_VERSIONS, RBAC_GROUP } from '../kube';

/** No wildcard, and nothing that Helm or Flux would take for a template. */
const literal = z.string().regex(/^[\w.:@/+=-]{0,253}$/);
const literals = z.array(literal);
const metadata = z.strictObject({ name: literal, namespace: literal.optional() });
const apiVersion = z.literal(API_VERSIONS.Role);

/** The objects that a lasting fix may add. None has room for a Secret's value. */
export const newObjectSchema = z.union([
  z.strictObject({
    apiVersion,
    kind: z.enum(['Role', 'ClusterRole']),
    metadata,
    rules: z.array(
      z.strictObject({
        apiGroups: literals.optional(),
        resources: literals.optional(),
        resourceNames: literals.optional(),
        nonResourceURLs: literals.optional(),
        verbs: literals,
      }),
    ),
  }),
  z.strictObject({
    apiVersion,
    kind: z.enum(['RoleBinding', 'ClusterRoleBinding']),
    metadata,
    roleRef: z.strictObject({
      apiGroup: z.literal(RBAC_GROUP),
      kind: z.enum(['Role', 'ClusterRole']),
      name: literal,
    }),
    subjects: z.tuple([z.strictObject({ kind: z.literal('ServiceAccount'), ...metadata.shape })]),
  }),
  z.strictObject({
    apiVersion: z.literal('v1'),
    kind: z.literal('ServiceAccount'),
    metadata: metadata.extend({
      annotations: z.strictObject({ [DESCRIPTION_ANNOTATION]: z.string().regex(/^[\w .]{0,100}$/) }).optional(),
    }),
  }),
  z.strictObject({
    apiVersion: z.literal('v1'),
    kind: z.literal('Secret'),
    metadata: metadata.extend({ annotations: z.strictObject({ [ACCOUNT_ANNOTATION]: literal }) }),
    type: z.literal(TOKEN_TYPE),
  }),
]);

export type NewObject = z.infer<typeof newObjectSchema>;
