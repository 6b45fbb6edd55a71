import { type Manifest, pathOf } from '../../engine/kube';
import { besideOriginal } from '../../engine/repairs/rbac/misbinding';
import { repairNamed } from '../../engine/repairs/registry';
import type { Description, Subject } from '../../engine/repairs/repair';

/** Format 1 had no reason codes. A pull request needs one, so a lasting fix gets its repair's usual code. */
export const withReasonCode = ({ repair }: Subject, described: Description): Description =>
  described.fix ? { ...described, code: described.code ?? repairNamed(repair)?.addable?.[0] } : described;

/** Format 2 gave a corrected binding the name of the original. Calling this twice changes nothing more. */
export function withRenamedBindings<D extends Description>({ target }: Subject, described: D): D {
  const { code, cause } = described;
  if (!cause || code !== 'binding-subject-missing') return described;
  const manifests = cause.manifests.map((each) => besideOriginal(each as Manifest, pathOf(target)));
  return { ...described, cause: { ...cause, manifests } };
}
