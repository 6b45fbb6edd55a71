import { distinct, some } from '../../util/text';
import { nameOrBlank } from '../clues/advice';
import type { Ref } from '../kube';
import { describeEdit } from './describe';
import type { Edit } from './edit';

/** The API server refuses to change a roleRef, so a deploy of the edit fails while the old binding is there. */
export function howToApplyRole({ kind, namespace, name }: Ref<string>): string {
  const where = namespace ? ` -n ${nameOrBlank(namespace, 'NAMESPACE')}` : '';
  const command = `kubectl delete ${kind.toLowerCase()} ${nameOrBlank(name, 'NAME')}${where}`;
  return `A binding's role cannot be changed in a cluster. So if you correct roleRef, run "${command}" just before you deploy. The binding gives no rights while its role is missing.`;
}

const HOW_TO_APPLY_TYPE =
  "A Secret's type cannot be changed in a cluster. If it is deployed already, save a copy of it, and delete it with --cascade=orphan just before you deploy.";

/** How to deploy an edit of a field that a cluster holds fixed. */
export function cautionOn({ change, object }: Edit): string | undefined {
  if (change === 'role') return howToApplyRole(object);
  return change === 'secret-type' ? HOW_TO_APPLY_TYPE : undefined;
}

export function noteOn(edits: Edit[]): string {
  const cautions = distinct(edits.flatMap((edit) => cautionOn(edit) ?? []));
  return [`To fix it, ${some(edits.map(describeEdit), 3, ', and ')}.`, ...cautions].join(' ');
}
