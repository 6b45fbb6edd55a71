import { DESCRIPTION_ANNOTATION } from '../../findings/names';
import { likelyNamespace } from '../../findings/namespaces';
import type { FactOf } from '../../findings/schema';
import { some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { adoptionOf } from '../clues/adoption';
import { nameOrBlank } from '../clues/advice';
import { aboutBindings, type Binding, bindingsNaming, describeBinding } from '../clues/bindings';
import { type MeantAccount, meantAccount } from '../clues/meant-account';
import { describeFields, isNoLongerNeeded, usesNear, usesTo, written } from '../clues/needs';
import { ownerOf } from '../clues/ownership';
import { foundPresent } from '../clues/present';
import { isMisspelt } from '../clues/spelling';
import { additionsOf, type Edit } from '../edits/edit';
import { editsOfUsers, originOf, originOfUser } from '../edits/origin';
import { describeRef, type KubeReader, type Manifest, manifestOf, may, pathOf, type Ref } from '../kube';
import { makePlan } from '../steps/plan';
import { type Fix, healthy, needOf, type Repair } from './repair';

const DESCRIBED = { [DESCRIPTION_ANNOTATION]: 'Workloads in this namespace run as it.' };

const ADD_IT = "Add the account to the workload's chart or manifests, or correct its serviceAccountName.";

/** With no field of its own, a server-side apply would leave no sign that the account has an owner. */
export const newAccount = (ref: Ref): Manifest => manifestOf(ref, {}, { annotations: DESCRIBED });

/** The new account goes beside a binding that was shipped for it, or else beside a workload that runs as it. */
async function additionEdits(kube: KubeReader, ref: Ref, binding?: Binding): Promise<Edit[] | undefined> {
  if (binding) return additionsOf([newAccount(ref)], await originOf(kube, binding.ref, binding.metadata));
  const [user] = written(usesTo(await usesNear(kube, ref), ref));
  return additionsOf([newAccount(ref)], user && (await originOfUser(kube, user)));
}

async function correction(kube: KubeReader, { name }: Ref, meant: MeantAccount): Promise<Fix | undefined> {
  const { account, bindings, uses, needsPerson } = meant;
  const userNames = uses.map(({ by }) => by.name);
  if (needsPerson || (bindings.length === 0 && isMisspelt(account.name, name, userNames))) return undefined;
  const edits = await editsOfUsers(kube, written(uses), (origin) => ({
    change: 'account',
    ...origin,
    from: name,
    to: account.name,
  }));
  return edits && { note: "Correct the account's name in the workload's chart or manifests.", manifests: [], edits };
}

function describeMeant({ account, because, isSure }: MeantAccount): string {
  const likelihood = isSure ? 'is probably' : 'may be';
  return `${account.name} does, and ${likelihood} the one that was meant.${because ? ` It ${because}.` : ''}`;
}

function howToUse({ account, bindings, uses }: MeantAccount): Words {
  return joined(
    `Set ${describeFields(uses) ?? "the workload's serviceAccountName"} to ${account.name}.`,
    bindings.length > 0 && aboutBindings(bindings, `That account has ${some(bindings.map(describeBinding))}.`),
  );
}

const CODE = 'serviceaccount-missing' as const;

export const serviceAccount: Repair<FactOf<'serviceaccount-missing'>, typeof CODE> = {
  name: 'service-account',
  facts: ['serviceaccount-missing'],
  codes: { [CODE]: 'A ServiceAccount does not exist.' },
  addable: [CODE],
  needs: [needOf('service-account', may('create delete', 'serviceaccounts'))],

  claim: (fact, origin) => ({
    target: { kind: 'ServiceAccount', namespace: likelyNamespace(fact, origin), name: fact.name },
  }),

  async inspect(inspection) {
    const { kube } = inspection;
    const target = { ...inspection.target, kind: 'ServiceAccount' } as const;
    const live = await kube.get(target);
    if (live) return foundPresent(target, live.metadata, inspection, CODE);
    if (await isNoLongerNeeded(inspection, { ref: target })) return healthy('No workload runs as it any longer.');
    const bound = await bindingsNaming(kube, [pathOf(target)]);
    const inherited = bound.map(describeBinding).sort();
    // With no account to look at, a binding that was shipped for it tells whose it should have been.
    const shipped = bound[0] && (await kube.get(bound[0].ref));
    const owner = shipped && ownerOf(shipped.metadata);
    const described = { code: CODE, mayClear: true, summary: `${describeRef(target)} does not exist.` };
    // A binding to the missing name shows that the name is right.
    const meant = bound.length > 0 ? undefined : await meantAccount(kube, target);
    if (meant) described.summary += ` ${describeMeant(meant)}`;
    // After a sure guess, a plan would only build a second account. After any other, the person who approves decides.
    if (meant?.isSure)
      return {
        verdict: 'diagnosis',
        ...described,
        owner: ownerOf(meant.account)?.description,
        fix: await correction(kube, target, meant),
        advice: joined(
          howToUse(meant),
          `A new account named ${target.name} would have none of its rights. If you do want one, create it by hand.`,
        ),
      };
    const adoption = await adoptionOf(target, inspection, shipped?.metadata);
    if ('advice' in adoption) return { verdict: 'diagnosis', ...described, ...adoption };
    return {
      verdict: 'plan',
      ...described,
      owner: owner && naming([shipped.metadata.namespace], owner.description),
      plan: makePlan(
        [{ op: 'create', object: manifestOf(target, {}, adoption.marks) }],
        [{ test: 'exists', ref: target }],
        inherited,
      ),
      askBecause: 'A new account needs approval.',
      mustAskBecause: 'A new account always needs approval, because it inherits every binding to its name.',
      risks: [
        ...(meant ? [joined(`If ${meant.account.name} was meant, reject this plan.`, howToUse(meant))] : []),
        inherited.length > 0
          ? aboutBindings(bound, `It would inherit: ${some(inherited, 100)}.`)
          : 'No binding names it, so it would have only the rights of every account.',
        ...adoption.risks,
      ],
      fix: {
        note: ADD_IT,
        manifests: [newAccount(target)],
        edits: meant ? undefined : await additionEdits(kube, target, bound[0]),
      },
    };
  },

  explain: (fact) => ({
    summary: `ServiceAccount ${pathOf(fact)} does not exist.`,
    risks: ['A new account inherits every binding that already names it.'],
    // The text may be old. Applying YAML would strip an account that exists by now, and this command only fails.
    advice: `${ADD_IT} To make it now, set any variable in this command, and run it: kubectl create serviceaccount ${nameOrBlank(fact.name, 'NAME')} -n ${nameOrBlank(fact.namespace, 'NAMESPACE')}`,
  }),
};
