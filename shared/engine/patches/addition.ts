import * as z from 'zod';
import { joined, type Words } from '../../util/words';
import type { Edit } from '../edits/edit';
import { newObjectSchema } from '../edits/new-object';
import type { Manifest } from '../kube';
import { whyNever } from '../repairs/rbac/dangers';
import { neverAdvice } from '../repairs/rbac/describe';
import { type BoundRules, rightsIn } from '../repairs/rbac/rules';
import { repairNamed } from '../repairs/registry';
import type { Description, Fix, Subject } from '../repairs/repair';
import { describeRight } from '../steps/plan';
import { areSafeEdits, isSafeObject } from './safe-edits';

/** A lasting fix in the forms that a pull request may hold. Either form is all of the fix, or is empty. */
export interface GitFix {
  /** As new objects. */
  manifests: Manifest[];
  /** As changes to what is in the repository. This form is preferred. */
  edits: Edit[];
  /** What its bindings to roles that exist already would give. */
  gives: BoundRules[];
}

export const NO_FIX: GitFix = { manifests: [], edits: [], gives: [] };

export const isEmpty = ({ manifests, edits }: GitFix): boolean => manifests.length + edits.length === 0;

export const objectsAddedBy = (edits: Edit[]): Manifest[] =>
  edits.flatMap((edit) => (edit.change === 'add-object' ? (edit.manifest as Manifest) : []));

const rulesIn = (manifests: Manifest[]): BoundRules[] =>
  manifests.flatMap(({ metadata: { namespace }, rules }) =>
    rules ? { namespace, rules: rules as BoundRules['rules'] } : [],
  );

const bindsAnotherRole = (manifests: Manifest[]): boolean =>
  manifests.filter(({ roleRef }) => roleRef).length > rulesIn(manifests).length;

const correctsBinding = ({ change }: Edit): boolean => change === 'subject' || change === 'role';

/** The rules that a fix spells out. Those for a ClusterRole count as cluster-wide. */
export const rulesWrittenBy = ({ manifests, edits }: GitFix): BoundRules[] => [
  ...rulesIn([...manifests, ...objectsAddedBy(edits)]),
  ...edits.flatMap((edit) =>
    edit.change === 'add-rules' ? { namespace: edit.object.namespace, rules: edit.rules } : [],
  ),
];

export const rulesGivenBy = (fix: GitFix): BoundRules[] => [...rulesWrittenBy(fix), ...fix.gives];

/** `ofCause` is what the cause of the fault says that its correction gives. */
export function gitFixOf(manifests: Manifest[], edits: Edit[], ofCause: BoundRules[] = []): GitFix {
  const usesOtherRoles = [manifests, objectsAddedBy(edits)].some(bindsAnotherRole) || edits.some(correctsBinding);
  return { manifests, edits, gives: usesOtherRoles ? ofCause : [] };
}

function whyNeverGiven(fix: GitFix): string | undefined {
  const never = rulesGivenBy(fix)
    .flatMap(({ namespace, rules }) => rightsIn({ namespace, rules: rules.map(({ resourceNames, ...rule }) => rule) }))
    .find(whyNever);
  return never && `Its lasting fix gives the right to ${describeRight(never)}. ${neverAdvice(never)}`;
}

const UNUSUAL = 'Its lasting fix has a wildcard, a built-in role or an unusual name, so a person must make it.';
const NO_YAML = 'It has no lasting fix in YAML.';

/** The fix as new objects, or why it cannot be that. */
function asObjects(subject: Subject, fix: Fix, { code = '', cause }: Description): Manifest[] | string {
  if (fix.manifests.length === 0) return NO_YAML;
  if (fix.manifests.some((each) => 'stringData' in each))
    return "Its lasting fix needs a Secret's value, which never goes in a pull request.";
  if (!repairNamed(subject.repair)?.addable?.includes(code))
    return 'Its lasting fix is an edit to existing manifests, which fleetmend cannot make.';
  const { data } = z.array(newObjectSchema).safeParse(JSON.parse(JSON.stringify(fix.manifests)));
  if (!data?.every((each) => isSafeObject(subject, each))) return UNUSUAL;
  return whyNeverGiven(gitFixOf(data, [], cause?.gives)) ?? data;
}

/** The fix as edits, or why it cannot be that. */
function asEdits(subject: Subject, edits: Edit[], { fix, cause }: Description): Edit[] | string {
  if (!areSafeEdits(subject, edits)) return UNUSUAL;
  // One cluster may bind a ClusterRole in just one namespace, and another everywhere.
  const isAskedForEverywhere = fix?.manifests.some((each) => (each as Manifest).kind === 'ClusterRole');
  if (!isAskedForEverywhere && edits.some(({ change, object }) => change === 'add-rules' && !object.namespace))
    return 'Its lasting fix would widen a ClusterRole for the sake of one namespace, so a person must make it.';
  if (edits.some(correctsBinding) && !cause?.gives.length)
    return 'It is not known which rights the corrected binding would give, so a person must correct it.';
  return whyNeverGiven(gitFixOf([], edits, cause?.gives)) ?? edits;
}

/** What a pull request may hold for a fault, or why it may hold nothing. The description may come from an agent. */
export function checkedFixOf(
  subject: Subject,
  description: Description,
  mayEdit: boolean,
): GitFix & { refusal?: Words } {
  const { fix, advice, cause } = description;
  const refused = (why: string): GitFix & { refusal: Words } => ({
    ...NO_FIX,
    refusal: joined(why, fix?.note ?? advice),
  });
  if (!fix) return refused(NO_YAML);
  const objects = asObjects(subject, fix, description);
  const edits = fix.edits?.length ? asEdits(subject, fix.edits, description) : undefined;
  if (typeof objects !== 'string') {
    const isMoreThanObjects = Array.isArray(edits) && objectsAddedBy(edits).length < edits.length;
    return gitFixOf(objects, mayEdit && isMoreThanObjects ? edits : [], cause?.gives);
  }
  if (!Array.isArray(edits)) return refused(edits ?? objects);
  return mayEdit
    ? gitFixOf([], edits, cause?.gives)
    : refused(
        'Its lasting fix is an edit to existing manifests. To allow that, set "sources" in its entry under "git" in the policy.',
      );
}
