import { type Edit, editSchema, MAX_EDITS } from '../edits/edit';
import type { NewObject } from '../edits/new-object';
import { describeRef, type Ref, refOf } from '../kube';
import type { Subject } from '../repairs/repair';

// A fix may come from an agent. So the back end checks that it is about its own incident, and is nothing but names.

/** No wildcard, and nothing that Helm, Flux or kustomize would take for a template. */
const LITERAL = /^[\w.:@/+=-]*$/;

export const isBuiltInRole = (name: string): boolean => /^(?:cluster-admin|admin|edit|view|system:.*)$/.test(name);

const isSame = (one: Ref<string>, other: Ref<string>): boolean => describeRef(one) === describeRef(other);

export const isSafeObject = ({ target }: Subject, added: NewObject): boolean =>
  'subjects' in added
    ? isSame(added.subjects[0], target) && !isBuiltInRole(added.roleRef.name)
    : 'rules' in added || isSame(refOf(added), target);

function isLiteral(value: unknown): boolean {
  if (typeof value === 'string') return LITERAL.test(value);
  return Object.values(value ?? {}).every(isLiteral);
}

/** All that an edit could write into a file. */
function writtenBy(edit: Edit): unknown {
  if (edit.change === 'add-rules') return edit.rules;
  if (edit.change === 'add-pull-secret') return edit.name;
  return edit.change === 'add-object' ? edit.object : edit.to;
}

/** Whether the object is of this kind in the incident's namespaces, or of its cluster-wide counterpart. */
function isNearby(
  { target, scope }: Subject,
  { kind, namespace }: Ref<string>,
  wanted: 'Role' | 'RoleBinding',
): boolean {
  if (namespace === undefined) return kind === `Cluster${wanted}`;
  return kind === wanted && [target.namespace, scope].includes(namespace);
}

function isAbout(subject: Subject, edit: Edit): boolean {
  const { target, scope } = subject;
  const { object } = edit;
  const isAccount = target.kind === 'ServiceAccount';
  const isBeside = object.namespace !== undefined && object.namespace === target.namespace;
  const isOrNames = (kind: string, ...names: string[]): boolean =>
    isSame(object, target) || (isBeside && target.kind === kind && names.includes(target.name));
  switch (edit.change) {
    case 'add-rules':
      return isAccount && isNearby(subject, object, 'Role') && !isBuiltInRole(object.name);
    case 'subject':
      return isNearby(subject, object, 'RoleBinding') && isSame({ kind: 'ServiceAccount', ...edit.to }, target);
    case 'role':
      return isAccount && isNearby(subject, object, 'RoleBinding') && !isBuiltInRole(edit.to.name);
    case 'account':
      return isOrNames('ServiceAccount', edit.from, edit.to);
    case 'secret-name':
      return isOrNames('Secret', edit.from, edit.to);
    case 'secret-key':
      return isOrNames('Secret', edit.secret);
    case 'secret-type':
      return object.kind === 'Secret' && isSame(object, target);
    case 'add-pull-secret':
      return isBeside;
    case 'add-object':
      return (
        isSafeObject(subject, edit.manifest) &&
        [undefined, target.namespace, scope].includes(edit.manifest.metadata.namespace)
      );
  }
}

const RULE_FIELDS = ['apiGroups', 'resources', 'resourceNames', 'nonResourceURLs', 'verbs'];
const hasOddFields = (edit: Edit): boolean =>
  edit.change === 'add-rules' && edit.rules.flatMap(Object.keys).some((field) => !RULE_FIELDS.includes(field));

export const areSafeEdits = (subject: Subject, edits: Edit[]): boolean =>
  edits.length <= MAX_EDITS &&
  edits.every(
    (edit) =>
      editSchema.safeParse(edit).success && !hasOddFields(edit) && isLiteral(writtenBy(edit)) && isAbout(subject, edit),
  );
