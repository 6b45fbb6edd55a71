import type { Location } from '../../engine/scan/outline';
import { isFields, type Path } from '../../graph/paths';
import type { Written } from '../unit';
import { best } from './match';

function pathsTo(wanted: unknown, value: unknown, path: Path = []): Path[] {
  if (!isFields(value)) return value === wanted ? [path] : [];
  return Object.entries(value).flatMap(([key, part]) => pathsTo(wanted, part, [...path, key]));
}

/**
 * Where the values hold this very text. Of several places, the one whose last keys are the field's own is taken.
 * Then comes the one whose keys the template text in `hint` mentions.
 */
export function amongValues(values: Written[], wanted: unknown, field: Path, hint = ''): Location | undefined {
  if (typeof wanted !== 'string' || !wanted) return undefined;
  const keysOf = (path: Path): string[] =>
    path
      .map(String)
      .filter((key) => !/^\d+$/.test(key))
      .reverse();
  const places = values.flatMap((written) => pathsTo(wanted, written.value).map((path) => ({ written, path })));
  const found = best(places, ({ path }) => {
    const differsAt = [...keysOf(path), ''].findIndex((key, at) => key !== keysOf(field)[at]);
    return 1 + differsAt + keysOf(path).filter((key) => hint.includes(`.${key}`)).length / 10;
  });
  return found?.written.locate(found.path);
}
