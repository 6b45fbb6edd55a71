import { certificates } from './certificates';
import { founding } from './founding';
import { latest } from './latest';
import { missing } from './missing';
import { quiet } from './quiet';
import { reports } from './reports';
import { rights } from './rights';
import { stale } from './stale';
import { values } from './values';

// docs/reference/field.md describes the fields of a case. Those that take longest to stage come first.
const FILES = { stale, certificates, quiet, founding, rights, missing, values, reports, latest };
const ALL = Object.values(FILES).flat();

/** Each name is a case's or a file's. No name means every case. */
export function casesNamed(names) {
  const named = names.flatMap((name) => {
    const found = FILES[name] ?? ALL.find((each) => each.name === name);
    if (found) return found;
    const known = [...Object.keys(FILES), ...ALL.map((each) => each.name)];
    throw new Error(`No case or file is named "${name}". These are: ${known.join(', ')}.`);
  });
  return names.length > 0 ? [...new Set(named)] : ALL;
}
