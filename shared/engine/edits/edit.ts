import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { distinct } from '../../util/text';
import { apiVersionOf, type Manifest, type Ref, refOf } from '../kube';
import { namespaceName, objectName, ruleSchema } from '../protocol/parts';
import { newObjectSchema } from './new-object';

// An edit says what to change in one object. It holds names and rules, and has no room for a Secret's value.
// It does not say where the object is written. `shared/editor/` finds that out.

const anyName = z.string().regex(FIELD_FORMS.objectName);
const key = z.string().regex(FIELD_FORMS.key);
const secretType = z.string().regex(FIELD_FORMS.secretType);
const rules = z.array(ruleSchema).max(200);
const account = z.object({ namespace: namespaceName.optional(), name: objectName });
const role = z.object({ kind: z.enum(['Role', 'ClusterRole']), name: anyName });

/** What a live object says of the chart that made it. */
export const chartSchema = z.object({
  /** As in its Chart.yaml. */
  name: anyName,
  version: z
    .string()
    .regex(/^[\w.+-]{1,100}$/)
    .optional(),
  release: anyName.optional(),
  /** As Helm names it, such as shop/templates/rbac.yaml. It is known only if Helm keeps a record of the release. */
  template: z
    .string()
    .regex(/^[\w.@+ /-]{1,500}$/)
    .optional(),
});

/** With the name and namespace that it has in the cluster, or once it is rendered. */
const objectSchema = z.object({
  apiVersion: z.string().regex(FIELD_FORMS.apiVersion).optional(),
  kind: z.string().regex(FIELD_FORMS.kind),
  namespace: namespaceName.optional(),
  name: anyName,
});

const about = { object: objectSchema, chart: chartSchema.optional() };

/** The object that an edit changes, and where it comes from. */
export const editedSchema = z.object(about);
export type Edited = z.infer<typeof editedSchema>;

export const MAX_EDITS = 50;

export const editSchema = z.discriminatedUnion('change', [
  /** `has` is the role's present rules. They help to tell it from other roles in a template. */
  z.object({ ...about, change: z.literal('add-rules'), rules, has: rules }),
  /** In a binding. With no `from`, the subject is added. */
  z.object({ ...about, change: z.literal('subject'), from: account.optional(), to: account.required() }),
  z.object({ ...about, change: z.literal('role'), from: role, to: role }),
  /** The account that a workload's pods run as. */
  z.object({ ...about, change: z.literal('account'), from: objectName, to: objectName }),
  z.object({ ...about, change: z.literal('secret-name'), from: objectName, to: objectName }),
  /** In what reads the Secret. */
  z.object({ ...about, change: z.literal('secret-key'), secret: objectName, from: key, to: key }),
  z.object({ ...about, change: z.literal('secret-type'), from: secretType, to: secretType }),
  /** To an account, or to a workload's pods. */
  z.object({ ...about, change: z.literal('add-pull-secret'), name: objectName }),
  /** Only where no object that exists fits. `beside` is an object that it should be written next to. */
  z.object({ ...about, change: z.literal('add-object'), manifest: newObjectSchema, beside: objectSchema.optional() }),
]);

export type Edit = z.infer<typeof editSchema>;
export type EditOf<C extends Edit['change']> = Extract<Edit, { change: C }>;

/** Every object and account that an edit names with a namespace. */
export function namedIn(edit: Edit): { namespace?: string }[] {
  if (edit.change === 'subject') return [edit.object, edit.to, ...(edit.from?.namespace ? [edit.from] : [])];
  if (edit.change !== 'add-object') return [edit.object];
  return [edit.object, ...('subjects' in edit.manifest ? edit.manifest.subjects : []), edit.beside ?? []].flat();
}

export function editedObject(ref: Ref<string>): Edit['object'] {
  const { kind, namespace, name } = ref;
  return { apiVersion: apiVersionOf(ref), kind, ...(namespace && { namespace }), name };
}

/** The edits without repeats. A fix must be complete, so this gives nothing if one edit has an odd name, or if there are too many. */
export const validEdits = (edits: unknown[]): Edit[] | undefined =>
  z
    .array(editSchema)
    .min(1)
    .max(MAX_EDITS)
    .safeParse(JSON.parse(JSON.stringify(distinct(edits)))).data;

/** The edits that add some objects next to another. */
export const additionsOf = (manifests: Manifest[], beside?: Edited): Edit[] | undefined =>
  validEdits(
    manifests.map((manifest) => ({
      change: 'add-object',
      object: editedObject(refOf(manifest)),
      chart: beside?.chart,
      manifest,
      beside: beside?.object,
    })),
  );
