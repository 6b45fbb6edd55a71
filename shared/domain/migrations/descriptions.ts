import { type Manifest, pathOf } from '../../engine/kube';
import { besideOriginal } from '../../engine/repairs/rbac/misbinding';
import { repairNamed } from '../../engine/repairs/registry';
import { type Description, type Evidence, mapTexts, namespacesOfFact, type Subject } from '../../engine/repairs/repair';
import { fromOutside, textOf } from '../../util/words';
import { withMentions } from './timeline';

/** Format 1 had no reason codes. A pull request needs one, so a lasting fix gets its repair's usual code. */
export const withReasonCode = ({ repair }: Subject, described: Description): Description =>
  described.fix ? { ...described, code: described.code ?? repairNamed(repair)?.addable?.[0] } : described;

export const namespacesReportedIn = (evidence: Evidence[]): string[] =>
  evidence.flatMap(({ fact, origin }) => [...namespacesOfFact(fact), origin.namespace ?? []].flat());

/** Format 2 marked no sentences. Its `mentions` lacked what an API server said, and the namespace of a Helm release. */
export function withMarkedTexts(described: Description, mentions: string[] | undefined): Description {
  const { code, summary, owner, advice } = described;
  const isUnread = code === 'inspection-forbidden' || code === 'inspection-too-large';
  return {
    ...mapTexts(described, (words) => withMentions(textOf(words), mentions)),
    ...(code === 'helm-ownership' && owner && { summary: fromOutside(textOf(summary)) }),
    ...(isUnread && advice && { advice: fromOutside(textOf(advice)) }),
  };
}

/** Format 2 gave a corrected binding the name of the original. Calling this twice changes nothing more. */
export function withRenamedBindings<D extends Description>({ target }: Subject, described: D): D {
  const { code, cause } = described;
  if (!cause || code !== 'binding-subject-missing') return described;
  const manifests = cause.manifests.map((each) => besideOriginal(each as Manifest, pathOf(target)));
  return { ...described, cause: { ...cause, manifests } };
}
