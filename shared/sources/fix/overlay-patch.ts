import { stringify } from 'yaml';
import type { FieldChange } from '../../engine/edits/field-changes';
import { valueAt } from '../../graph/paths';
import { kustomizationIn } from '../walk';
import type { Checkout } from './checkout';
import type { Goal } from './intent';
import { changing, piecesIn, type Search, writtenAs } from './place';
import { Proof } from './proof';
import { whyLeft } from './protection';
import { spellingsOf } from './spellings';

export interface OverlayPatch {
  file: string;
  /** The item to add to that kustomization's `patches`. */
  yaml: string;
}

const asYaml = (value: object): string =>
  stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });

/** One change as the operations of a JSON patch. The test makes kustomize fail if the field moves in the base. */
function operationsFor(search: Search, change: FieldChange): object[] {
  const path = `/${change.path.map((step) => String(step).replaceAll('~', '~0').replaceAll('/', '~1')).join('/')}`;
  const present = valueAt(search.goal.made.object, change.path);
  if ('append' in change)
    return present
      ? change.append.map((value) => ({ op: 'add', path: `${path}/-`, value }))
      : [{ op: 'add', path, value: change.append }];
  const [value] = spellingsOf(search, change.path, change.set);
  if (present === undefined) return [{ op: 'add', path, value }];
  return [
    { op: 'test', path, value: present },
    { op: 'replace', path, value },
  ];
}

/**
 * The patch that makes an edit for one overlay alone, if a render proves it. It is only shown, because a person may
 * rather bring the overlays into line.
 */
export async function overlayPatchFor(goal: Goal, checkout: Checkout): Promise<OverlayPatch | undefined> {
  const { made, changes } = goal;
  const file = made.unit.type === 'kustomize' ? kustomizationIn(made.unit.folder) : undefined;
  if (!file || changes.length === 0 || whyLeft(file, checkout)) return undefined;
  const search = { goal, checkout, drafts: checkout.drafts };
  const [kustomization] = piecesIn(search, file);
  if (!kustomization) return undefined;
  const target = { kind: made.object.kind, name: writtenAs(search, made, 'name') ?? made.object.metadata.name };
  const patch = asYaml(changes.flatMap((change) => operationsFor(search, change)));
  const [guess] = changing(search, file, kustomization, { path: ['patches'], append: [{ target, patch }] });
  const text = guess && !Array.isArray(guess) ? guess[file] : undefined;
  if (!text) return undefined;
  const { reason, left } = await new Proof(goal, checkout).try(new Map(checkout.drafts).set(file, text));
  if (reason || left.length > 0) return undefined;
  return { file: checkout.repository.show(file), yaml: asYaml([{ target, patch }]) };
}
