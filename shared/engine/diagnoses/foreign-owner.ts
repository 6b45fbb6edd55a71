import type { FactOf } from '../../findings/schema';
import { naming, type Words } from '../../util/words';
import { collect, describeRef, isKnownKind } from '../kube';
import { healthy, type Repair } from '../repairs/repair';

type Fault = FactOf<'owner-elsewhere'>;

function describe(fact: Fault): { summary: Words; advice: string } {
  const { objectKind: kind, namespace, name, owner, ownerNamespace } = fact;
  return {
    summary: naming(
      [ownerNamespace],
      `${describeRef({ kind, namespace, name })} is owned by ${owner.kind} ${ownerNamespace}/${owner.name}, which is not in its namespace.`,
    ),
    advice: `Take that owner reference out. The garbage collector ${namespace ? 'counts the owner as gone, and deletes the object unless it has another' : 'never collects a cluster-scoped object with such an owner'}.`,
  };
}

export const foreignOwner: Repair<Fault, 'owner-ref-invalid'> = {
  name: 'foreign-owner',
  facts: ['owner-elsewhere'],
  codes: { 'owner-ref-invalid': 'An object has an owner in another namespace.' },
  needs: [],

  claim: ({ objectKind: kind, namespace, name }) =>
    isKnownKind(kind)
      ? { target: namespace ? { kind, namespace, name } : { kind, name, clusterScoped: true } }
      : undefined,

  async inspect({ target: { kind, namespace, name }, evidence, kube }) {
    const [live] = await collect(kube.listMetadata(kind, { namespace, fieldSelector: `metadata.name=${name}` }));
    const report = evidence.find(({ fact }) => live?.ownerReferences?.some(({ uid }) => uid === fact.owner.uid));
    return report
      ? { verdict: 'diagnosis', code: 'owner-ref-invalid', ...describe(report.fact) }
      : healthy('It no longer has that owner.');
  },

  explain: describe,
};
