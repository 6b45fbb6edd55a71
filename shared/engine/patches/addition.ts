import * as z from 'zod';
import { joined, type Words } from '../../util/words';
import { type NewObject, newObjectSchema } from '../edits/new-object';
import { describeRef, type Manifest, refOf } from '../kube';
import { whyNever } from '../repairs/rbac/dangers';
import { neverAdvice } from '../repairs/rbac/describe';
import { type BoundRules, rightsIn } from '../repairs/rbac/rules';
import { repairNamed } from '../repairs/registry';
import type { Cause, Description, Fix, Subject } from '../repairs/repair';
import { describeRight } from '../steps/plan';

const BUILT_IN_ROLE = /^(?:cluster-admin|admin|edit|view|system:.*)$/;

/** The new objects that a lasting fix consists of, or why it is not just that. */
export type Addition = { manifests: Manifest[]; refusal?: undefined } | { refusal: Words; manifests?: undefined };

const isAbout = ({ target }: Subject, added: NewObject): boolean =>
  'subjects' in added
    ? describeRef(added.subjects[0]) === describeRef(target) && !BUILT_IN_ROLE.test(added.roleRef.name)
    : 'rules' in added || describeRef(refOf(added)) === describeRef(target);

/** What some manifests would give. A binding to a role that is not among them gives what its cause says. */
export function rulesGivenBy(manifests: Manifest[], cause?: Cause): BoundRules[] {
  const own = manifests.flatMap(({ metadata: { namespace }, rules }) =>
    rules ? { namespace, rules: rules as BoundRules['rules'] } : [],
  );
  return manifests.filter(({ roleRef }) => roleRef).length > own.length ? [...own, ...(cause?.gives ?? [])] : own;
}

function whyNeverAdded({ manifests }: Fix, cause?: Cause): string | undefined {
  const never = rulesGivenBy(manifests as Manifest[], cause)
    .flatMap(({ namespace, rules }) => rightsIn({ namespace, rules: rules.map(({ resourceNames, ...rule }) => rule) }))
    .find(whyNever);
  return never && `Its lasting fix gives the right to ${describeRight(never)}. ${neverAdvice(never)}`;
}

export function additionOf(subject: Subject, { code, fix, advice, cause }: Description): Addition {
  const refused = (why: string): Addition => ({ refusal: joined(why, fix?.note ?? advice) });
  if (!fix?.manifests.length) return refused('It has no lasting fix in YAML.');
  if (fix.manifests.some((each) => 'stringData' in each))
    return refused("Its lasting fix needs a Secret's value, which never goes in a pull request.");
  if (!repairNamed(subject.repair)?.addable?.includes(code ?? ''))
    return refused('Its lasting fix is an edit to existing manifests, which fleetmend cannot make.');
  const { data } = z.array(newObjectSchema).safeParse(JSON.parse(JSON.stringify(fix.manifests)));
  if (!data?.every((each) => isAbout(subject, each)))
    return refused('Its lasting fix has a wildcard, a built-in role or an unusual name, so it is for a person to add.');
  const refusal = whyNeverAdded(fix, cause);
  return refusal ? { refusal } : { manifests: data };
}
