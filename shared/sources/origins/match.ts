import { isFields, type Path, valueAt } from '../../graph/paths';
import { matchesGlob } from '../../util/text';

/** 2 if a written value came out as it was, 1 if it gained a prefix, a suffix or a variable's value, and otherwise 0. */
export function likeness(written: unknown, rendered: unknown): number {
  if (isFields(written) || isFields(rendered) || written === undefined || rendered === undefined) return 0;
  const [before, after] = [String(written), String(rendered)];
  if (before === after) return 2;
  return before !== '' && matchesGlob(`*${before.replace(/\$\{[^}]*\}/g, '*')}*`, after) ? 1 : 0;
}

/** How much of what was written is in what was rendered. */
export function overlap(written: unknown, rendered: unknown): number {
  if (!isFields(written)) return likeness(written, rendered);
  return Object.entries(written).reduce((sum, [key, part]) => sum + overlap(part, valueAt(rendered, [key])), 0);
}

/** The first of those with the highest score, if that is above zero. */
export function best<T>(items: T[], score: (item: T) => number): T | undefined {
  let [winner, highest]: [T | undefined, number] = [undefined, 0];
  for (const item of items) {
    const points = score(item);
    if (points > highest) [winner, highest] = [item, points];
  }
  return winner;
}

/** Patches move a list's items about, so an item is known by its name and then by its other fields. */
function indexOfItem(items: unknown[], rendered: unknown): number | undefined {
  return best([...items.keys()], (at) => {
    const name = valueAt(items[at], ['name']);
    const sameName = likeness(name, valueAt(rendered, ['name']));
    return name !== undefined && sameName === 0 ? 0 : sameName * 1000 + overlap(items[at], rendered);
  });
}

/** The path in `written` to a field of `rendered`, as far as it leads. `isMatch` says that the field's value is there. */
export function pathIn(written: unknown, rendered: unknown, path: Path): { path: Path; isMatch: boolean } {
  const [step, ...rest] = path;
  if (step === undefined) {
    // A reference that is a mapping, such as a subject, was written where its name was.
    const name = valueAt(rendered, ['name']);
    return { path: [], isMatch: (name ? likeness(valueAt(written, ['name']), name) : overlap(written, rendered)) > 0 };
  }
  const part = valueAt(rendered, [step]);
  const key = Array.isArray(written) ? indexOfItem(written, part) : step;
  if (key === undefined || valueAt(written, [key]) === undefined) return { path: [], isMatch: false };
  const inner = pathIn(valueAt(written, [key]), part, rest);
  return { ...inner, path: [key, ...inner.path] };
}
