import type { FactOf } from '../../findings/schema';
import { plain } from '../../util/text';
import { naming, type Words } from '../../util/words';
import { bindingRefOf, toBinding } from '../clues/bindings';
import { describeRef } from '../kube';
import { healthy, namespacesOfFact, type Repair } from '../repairs/repair';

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
    const [{ role, accounts }, { serviceAccount }] = [toBinding(live), report.fact];
    const [namespace, name = ''] = serviceAccount?.split('/') ?? [];
    if (serviceAccount && !accounts.includes(serviceAccount))
      return healthy('The binding no longer names that account.');
    if (await kube.get(serviceAccount ? { kind: 'ServiceAccount', namespace, name } : role))
      return healthy('What it names exists.');
    const code = serviceAccount ? 'binding-subject-missing' : 'binding-role-missing';
    return { verdict: 'diagnosis', code, mayClear: true, ...describe(report.fact, plain(describeRef(role))) };
  },

  explain: (fact) => describe(fact),
};
