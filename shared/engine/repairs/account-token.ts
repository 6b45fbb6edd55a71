import { adoptionOf } from '../clues/adoption';
import { type KubeReader, pathOf, type Ref } from '../kube';
import { makePlan } from '../steps/plan';
import type { Inspection, Proposal } from './repair';
import { tokenSecret } from './token';

/** The account that a missing Secret is named after. A chart gives its own Secret the account's bare name too, and mounts it. */
async function accountBehind(
  kube: KubeReader,
  { namespace, name }: Ref,
  isMounted: boolean,
): Promise<Ref<'ServiceAccount'> | undefined> {
  const stem = /^(.+)-token$/.exec(name)?.[1];
  for (const each of [stem, isMounted ? undefined : name]) {
    const account = { kind: 'ServiceAccount', namespace, name: each ?? '' } as const;
    if (each && (await kube.get(account))) return account;
  }
  return undefined;
}

/** For a client that waits for a Secret named after a ServiceAccount: that account's token. */
export async function offerAccountToken(
  ref: Ref<'Secret'>,
  inspection: Inspection,
): Promise<Pick<Proposal, 'plan' | 'askBecause' | 'mustAskBecause' | 'risks' | 'fix' | 'summary'> | undefined> {
  const { kube, evidence } = inspection;
  if (evidence.some(({ fact }) => fact.kind !== 'secret-missing' || fact.usage)) return undefined;
  const isMounted = evidence.some(
    ({ origin }) =>
      origin.source === 'scan' || (origin.source === 'events' && ['Pod', 'Ingress'].includes(origin.kind ?? '')),
  );
  const account = await accountBehind(kube, ref, isMounted);
  const adoption = account && (await adoptionOf(ref, inspection));
  if (!account || !adoption || 'advice' in adoption) return undefined;
  const why = 'Only its name suggests that a token is wanted, so this always needs approval.';
  return {
    summary: `It is named after the ServiceAccount ${account.name}, so it is probably meant to hold its token.`,
    plan: makePlan(
      [{ op: 'create', object: tokenSecret(account, ref.name, adoption.marks) }],
      [{ test: 'authenticates', ref, key: 'token', account: pathOf(account) }],
    ),
    askBecause: why,
    mustAskBecause: why,
    risks: [
      'If the client expects anything but a Kubernetes token there, reject this and create the Secret yourself.',
      'This token does not expire. Whoever can read the Secret can act as the account.',
      ...adoption.risks,
    ],
    fix: {
      note: 'It is best to have the client use the TokenRequest API. Until then, ship this Secret.',
      manifests: [tokenSecret(account, ref.name)],
    },
  };
}
