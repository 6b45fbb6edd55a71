import type { FactOf } from '../../findings/schema';
import { plain } from '../../util/text';
import { ownerOf } from '../clues/ownership';
import { accountOfToken, isRefusedToken } from '../clues/refused-tokens';
import { lastChangeOf } from '../clues/value-changes';
import { workloadsAmong } from '../clues/workloads';
import { describeRef, pathOf, secretRef } from '../kube';
import { makePlan } from '../steps/plan';
import { healthy, type Inspection, type Outcome } from './repair';

/** For a pod that sends the token of a token Secret, which the API server refuses. */
export async function inspectRefusedToken(
  { target, evidence, kube }: Inspection,
  faults: FactOf<'token-missing'>[],
): Promise<Outcome<'token-refused'>> {
  for (const name of new Set(faults.flatMap(({ secret }) => secret ?? []))) {
    const ref = secretRef(target.namespace, name);
    const secret = await kube.get(ref);
    if (!secret || accountOfToken(secret) !== target.name || !(await isRefusedToken(kube, secret))) continue;
    const owner = ownerOf(secret.metadata)?.description;
    const described = {
      code: 'token-refused',
      owner,
      summary: `The API server refuses the token in ${describeRef(ref)}. It was probably signed with a key that the cluster no longer has, or copied from another cluster.`,
    } as const;
    const { manager } = await lastChangeOf(kube, secret, 'token');
    if (secret.immutable || (owner && manager !== 'kube-controller-manager'))
      return {
        ...{ verdict: 'diagnosis', ...described },
        advice: `Make the Secret again with no data${owner ? `, in the ${plain(owner)}` : ''}. Kubernetes then signs a new token for it.`,
      };
    const reporters = evidence.flatMap(({ origin }) => (origin.namespace === ref.namespace ? [origin.workload] : []));
    const why = "Replacing someone else's token always needs approval.";
    return {
      ...{ verdict: 'plan', ...described },
      plan: makePlan(
        [{ op: 'refillToken', ref }],
        [{ test: 'authenticates', ref, key: 'token', account: pathOf(target) }],
      ),
      restarts: (await workloadsAmong(kube, ref.namespace, reporters)).map((each) => ({ ...each, secret: name })),
      askBecause: why,
      mustAskBecause: why,
      risks: [
        'The new token does not expire. Whoever can read the Secret can act as the account.',
        'A client outside the cluster that has a copy of the old token needs the new one.',
        'This cannot be undone. The old token is kept in a backup for seven days.',
      ],
      fix: {
        note: `It is best to have the client use the token that is mounted for it. To replace this token by hand, remove the key "token" from the Secret, and restart the pods.`,
        manifests: [],
      },
    };
  }
  return healthy('The API server no longer refuses the token.');
}
