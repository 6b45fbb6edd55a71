import { adoptionOf } from '../clues/adoption';
import type { MeantSecret } from '../clues/meant-secret';
import { describeFields, editable } from '../clues/needs';
import { typeOf } from '../clues/secrets';
import { readApiReaders } from '../graph/api-readers';
import type { Use } from '../graph/around';
import { manifestOf, type Ref, secretRef } from '../kube';
import { MAX_COPIED_KEYS } from '../steps/data-sources';
import { makePlan } from '../steps/plan';
import { isOwn } from '../steps/step';
import type { Inspection, Proposal } from './repair';

export type StandIn = Pick<Proposal, 'plan' | 'askBecause' | 'mustAskBecause' | 'risks' | 'fix'>;

/**
 * For pods that ask for a Secret by the wrong name: a copy of the right one under that name, until the manifest is corrected.
 * `uses` are the references to the missing Secret.
 */
export async function offerStandIn(
  ref: Ref<'Secret'>,
  meant: MeantSecret,
  uses: Use[],
  inspection: Inspection,
): Promise<StandIn | undefined> {
  // Whoever can edit a pod's template can mount any Secret beside it already, so the copy gives those pods nothing new.
  const isForPods = editable(uses).length > 0 && uses.every(({ use }) => use === 'data' || use === 'pull');
  const secret = secretRef(ref.namespace, meant.name);
  const original = meant.isLikely && isForPods ? await inspection.kube.get(secret) : undefined;
  const keys = Object.keys(original?.data ?? {}).sort();
  if (!original || isOwn(original.metadata) || keys.length > MAX_COPIED_KEYS) return undefined;
  // A role that names the original shows that a program uses it, although no manifest does.
  const { readersOf } = await readApiReaders(inspection.kube, ref.namespace);
  if (readersOf(secret).some(({ reach }) => reach === 'name')) return undefined;
  const adoption = await adoptionOf(ref, inspection);
  if ('advice' in adoption) return undefined;
  const object = manifestOf(ref, { type: typeOf(original) }, adoption.marks);
  const why = `Only a person can confirm that ${meant.name} is the Secret that was meant, so this always needs approval.`;
  return {
    plan: makePlan(
      [{ op: 'create', object, data: { from: 'copy', secret, keys, isStandIn: true } }],
      [{ test: 'hasKeys', ref, keys }],
    ),
    askBecause: why,
    mustAskBecause: why,
    risks: [
      `If ${meant.name} is not the one that was meant, the workload gets another service's credentials. In that case, reject this and create ${ref.name} yourself.`,
      `The copy follows later changes of ${meant.name}, so keep that one. Once the manifest is corrected and nothing uses the copy, fleetmend deletes it.`,
      ...adoption.risks,
    ],
    fix: {
      note: `If ${meant.name} was meant, change ${describeFields(uses)} to ${meant.name}. Otherwise, create the Secret.`,
      manifests: [],
    },
  };
}
