import type { FactOf } from '../../findings/schema';
import { plain } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { type Binding, bindingRefOf, bindingsNaming, isBuiltIn, toBinding } from '../clues/bindings';
import { describeUnbound, howToCorrectSubject, locateRole, unboundAccountMeant } from '../clues/misbound';
import { areNearNames, isTypo } from '../clues/near-names';
import { usesNear, usesTo } from '../clues/needs';
import { ifReadable } from '../clues/readable';
import { guessAmong } from '../clues/slips';
import { validEdits } from '../edits/edit';
import { howToApplyRole } from '../edits/notes';
import { isGenerated, originOf } from '../edits/origin';
import { collect, describeRef, type KubeReader, pathOf, type Ref } from '../kube';
import { givesNever } from '../repairs/rbac/rule-edits';
import { type Fix, healthy, namespacesOfFact, type Repair } from '../repairs/repair';
import { isOwn } from '../steps/step';

type Dangling = FactOf<'binding-dangling'>;

const CODES = {
  'binding-subject-missing': 'A binding names an account that does not exist.',
  'binding-role-missing': 'A binding names a role that does not exist.',
};

const describe = (fact: Dangling, role = 'a role'): { summary: Words; advice: string } => ({
  summary: naming(
    namespacesOfFact(fact),
    `${describeRef(bindingRefOf(fact))} names ${fact.serviceAccount ? `ServiceAccount ${fact.serviceAccount}` : role}, which does not exist.`,
  ),
  advice: `Correct the name, or delete the binding. Whoever creates ${fact.serviceAccount ? 'an account of that name gets its rights' : 'a role of that name decides what it grants'}.`,
});

/** Of the accounts with a missing subject's name, this many are looked into. */
const MAX_SAME_NAME = 5;

/** The account of the same name in another namespace, or of nearly that name in the same one, that has no binding. */
async function adviceOnSubject(
  kube: KubeReader,
  binding: Ref,
  subject: Ref,
): Promise<{ summary: Words; advice: Words; sureAccount?: Ref<string> } | undefined> {
  const named = await collect(kube.listMetadata('ServiceAccount', { fieldSelector: `metadata.name=${subject.name}` }));
  const likely =
    named.length > MAX_SAME_NAME ? named.filter(({ namespace }) => namespace === binding.namespace) : named;
  const elsewhere = likely.map(({ namespace }) => ({ ...subject, namespace }));
  const beside = (await kube.list('ServiceAccount', { namespace: subject.namespace })).map(
    ({ metadata: { name } }) => ({ ...subject, name }),
  );
  const bindings = await bindingsNaming(kube, [...elsewhere, ...beside].map(pathOf));
  // fleetmend's own grant is a stopgap, so the account still lacks its binding.
  const bound = new Set(bindings.flatMap(({ metadata, accounts }) => (isOwn(metadata) ? [] : accounts)));
  const sameNamed = await Promise.all(
    elsewhere.map(async (ref) => ({
      ref,
      isBound: bound.has(pathOf(ref)),
      isUsed: usesTo(await usesNear(kube, ref), ref).length > 0,
    })),
  );
  const unbound = unboundAccountMeant(binding, subject, sameNamed);
  const candidates = beside.map((ref) => ({ ref, name: ref.name, isUsed: bound.has(pathOf(ref)) }));
  const guess = guessAmong('ServiceAccount', candidates)(subject);
  const meant = unbound ?? guess?.meant.ref ?? sameNamed.find(({ isBound }) => !isBound)?.ref;
  if (!meant) return undefined;
  const namespaces = [meant.namespace, subject.namespace];
  return {
    summary: naming(
      namespaces,
      unbound ? describeUnbound(meant) : `${describeRef(meant)} may be the one that was meant.`,
    ),
    advice: naming(namespaces, howToCorrectSubject(binding, subject, meant)),
    sureAccount: (unbound ? named.length === 1 && !guess : guess?.isSure && named.length === 0) ? meant : undefined,
  };
}

/** A role of nearly that name, or else one of that very name in another place. */
async function adviceOnRole(
  kube: KubeReader,
  binding: Binding,
): Promise<{ advice?: Words; sureRole?: Binding['role'] }> {
  const { kind, namespace, name } = binding.role;
  const roles = (await ifReadable(collect(kube.listMetadata(kind, { namespace })))) ?? [];
  const [near, ...others] = roles.filter((each) => areNearNames(each.name ?? '', name));
  if (!near) return { advice: await locateRole(kube, binding) };
  const isSure = others.length === 0 && !isBuiltIn(near) && !isOwn(near) && isTypo(near.name ?? '', name);
  return {
    advice: `${kind} ${plain(near.name)} is probably the one that was meant.`,
    sureRole: isSure ? { kind, namespace, name: near.name ?? '' } : undefined,
  };
}

/** The corrected binding puts `role` in force, so there is no edit if that has a right which fleetmend never grants. */
async function fixOf(
  kube: KubeReader,
  binding: Binding,
  role: Binding['role'],
  change: object,
  note: Words,
): Promise<Fix | undefined> {
  const { ref, metadata } = binding;
  const live = await ifReadable(kube.get(role));
  if (!live || isGenerated(metadata) || givesNever([{ namespace: ref.namespace, rules: live.rules ?? [] }]))
    return undefined;
  const edits = validEdits([{ ...change, ...(await originOf(kube, ref, metadata)) }]);
  return edits && { note, manifests: [], edits };
}

export const danglingBinding: Repair<Dangling, keyof typeof CODES> = {
  name: 'dangling-binding',
  facts: ['binding-dangling'],
  codes: CODES,
  needs: [],

  claim: (fact) => ({
    target: { ...bindingRefOf(fact), ...(!fact.namespace && { clusterScoped: true }) },
    variant: fact.serviceAccount,
  }),

  async inspect({ evidence: [report], kube }) {
    const live = report && (await kube.get(bindingRefOf(report.fact)));
    if (!report || !live) return healthy('The binding is gone.');
    const [binding, { serviceAccount }] = [toBinding(live), report.fact];
    const [namespace, name = ''] = serviceAccount?.split('/') ?? [];
    const subject = { kind: 'ServiceAccount', namespace, name } as const;
    if (serviceAccount && !binding.accounts.includes(serviceAccount))
      return healthy('The binding no longer names that account.');
    if (await kube.get(serviceAccount ? subject : binding.role)) return healthy('What it names exists.');
    const { summary, advice } = describe(report.fact, plain(describeRef(binding.role)));
    const diagnosis = { verdict: 'diagnosis', mayClear: true, summary, advice } as const;
    if (!serviceAccount) {
      const { advice: found, sureRole: to } = await adviceOnRole(kube, binding);
      const fix =
        to && (await fixOf(kube, binding, to, { change: 'role', from: binding.role, to }, howToApplyRole(binding.ref)));
      return { ...diagnosis, code: 'binding-role-missing', advice: joined(found, advice), fix };
    }
    const guess = await ifReadable(adviceOnSubject(kube, binding.ref, subject));
    const isPlain = binding.subjects.some((each) => each.kind === subject.kind && each.name === name);
    const change = { change: 'subject', from: subject, to: guess?.sureAccount };
    const note = 'Correct the subject wherever the binding comes from.';
    return {
      ...diagnosis,
      fix: isPlain && change.to ? await fixOf(kube, binding, binding.role, change, note) : undefined,
      code: 'binding-subject-missing',
      summary: joined(summary, guess?.summary),
      advice: joined(guess?.advice, advice),
    };
  },

  explain: (fact) => describe(fact),
};
