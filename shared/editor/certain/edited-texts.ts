import type { FieldChange } from '../../engine/edits/field-changes';
import { rightsIn, rulesFor } from '../../engine/repairs/rbac/rules';
import { valueAt } from '../../graph/paths';
import { canonical, distinct } from '../../util/text';
import { changeText, REFUSALS } from '../change-text';
import type { Document } from '../documents';
import { changesForRules } from '../merge-rules';
import { piecesOf, withPiece } from '../pieces';
import { Doubt } from './doubt';
import type { Repository } from './repository';
import { rulesAmong, type Site } from './site';

/** What several sites want of one field. */
interface Wish extends Omit<Site, 'changes' | 'reach' | 'need'> {
  changes: FieldChange[];
}

function changesOf({ path: file, changes, isOfRules }: Wish, document: Document): FieldChange[] {
  const [first, ...others] = distinct(changes);
  if (!first) return [];
  if ('set' in first) {
    if (others.length > 0) throw new Doubt('disputed', [file]);
    return [first];
  }
  const items = distinct([first, ...others].flatMap((change) => ('append' in change ? change.append : [])));
  if (!isOfRules) return [{ path: first.path, append: items }];
  return changesForRules(document, first.path, rulesFor(rightsIn({ rules: rulesAmong(items) })));
}

/** Whether an older text of a site's file has the same object in the same place, with the same fields to change. */
export function fitsOlderText(
  repository: Repository,
  { path, piece, isTemplate = false, changes }: Site,
  older: string,
): boolean {
  const fields = [
    ['kind'],
    ['metadata', 'name'],
    ...changes.map((change) => ('set' in change && change.path.length > 1 ? change.path.slice(0, -1) : change.path)),
  ];
  const fieldsIn = (text: string): string => {
    const value = piecesOf(text, isTemplate)[piece]?.document.value;
    return canonical(fields.map((field) => valueAt(value, field) ?? null));
  };
  const text = repository.text(path);
  return (
    older === text ||
    repository.once(canonical(['older', path, piece, fields, older]), () => fieldsIn(older) === fieldsIn(text))
  );
}

/** The new text of each file, with the edits of all these sites made. It throws a `Doubt` if one cannot be made. */
export function editedTexts(repository: Repository, sites: Site[]): Map<string, string> {
  const wishes = new Map<string, Wish>();
  for (const { changes, reach, ...site } of sites)
    for (const change of changes) {
      const key = canonical([site.path, site.piece, change.path]);
      wishes.set(key, { ...site, changes: [...(wishes.get(key)?.changes ?? []), change] });
    }
  const texts = new Map<string, string>();
  for (const [, wish] of [...wishes].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const { path, isTemplate = false } = wish;
    const text = texts.get(path) ?? repository.text(path);
    const piece = piecesOf(text, isTemplate)[wish.piece];
    if (!piece) throw new Doubt('refused', [path], REFUSALS.layout);
    const { document } = piece;
    // An edit holds no action. The only one that is ever written is the chart's own way to name a namespace.
    const changed = changeText(document.source.text, document, changesOf(wish, document), { allowActions: isTemplate });
    if (changed.refusal) throw new Doubt('refused', [path], REFUSALS[changed.refusal]);
    texts.set(path, withPiece(text, piece, changed.text));
  }
  return texts;
}
