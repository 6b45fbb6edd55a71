import { documentsOrNone } from '../../editor/documents';
import type { Edit } from '../../engine/edits/edit';
import { walk } from '../walk';
import type { Checkout } from './checkout';
import type { Goal } from './intent';
import type { Reason } from './reasons';

/** The name that an edit takes to be absent, if there is one. */
function absentName(edit: Edit): string | undefined {
  if (edit.change === 'add-object') return edit.object.name;
  if (!('from' in edit) || edit.change === 'secret-type') return undefined;
  return typeof edit.from === 'string' ? edit.from : edit.from?.name;
}

/** Plain files are checked even if one of them cannot be read. What seems to be absent may be in that one. */
export function unreadableBeside({ edit, made: { unit } }: Goal, checkout: Checkout): Reason | undefined {
  const name = absentName(edit);
  if (!name || unit.type !== 'files') return undefined;
  const { root, show } = checkout.repository;
  const read = new Set(unit.files);
  const others = walk(checkout.paths, root).files.flatMap(({ real }) => (real && !read.has(real) ? real : []));
  const file = others.find((each) => {
    const text = checkout.textOf(each);
    return text === undefined || (text.includes(name) && documentsOrNone(text).length === 0);
  });
  return file ? { code: 'unreadable', file: show(file), name } : undefined;
}
