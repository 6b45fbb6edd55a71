import type { Edit } from '../../engine/edits/edit';
import { isFields, valueAt } from '../../graph/paths';
import { type Built, contentsOf, mayBeIn } from './built';
import { Doubt, orDoubt } from './doubt';
import type { Layout } from './layout';
import { patchesOn } from './patches';
import { listAt, type Repository, textAt } from './repository';
import type { Unit } from './units';

// A reference that is wrong in one cluster may be right in another that uses the same file.

/** What a reference needs to be there. */
export interface Need {
  kind: string;
  name: string;
  key?: string;
}

export const describeNeed = ({ kind, name, key }: Need): string =>
  key ? `the key ${key} in ${kind} ${name}` : `${kind} ${name}`;

/** What a reference needs before and after an edit. Nothing if the edit replaces no reference. */
export function needsOf(edit: Edit): { before: Need; after: Need } | undefined {
  const named = (kind: string, from: string, to: string): ReturnType<typeof needsOf> => ({
    before: { kind, name: from },
    after: { kind, name: to },
  });
  switch (edit.change) {
    case 'role':
      return { before: edit.from, after: edit.to };
    case 'subject':
      return edit.from && named('ServiceAccount', edit.from.name, edit.to.name);
    case 'account':
      return named('ServiceAccount', edit.from, edit.to);
    case 'secret-name':
      return named('Secret', edit.from, edit.to);
    case 'secret-key': {
      const secret = { kind: 'Secret', name: edit.secret };
      return { before: { ...secret, key: edit.from }, after: { ...secret, key: edit.to } };
    }
    default:
      return undefined;
  }
}

function keysAt(value: unknown, ...path: string[]): string[] {
  const fields = valueAt(value, path);
  return isFields(fields) ? Object.keys(fields) : [];
}

/** The entry of a secretGenerator that makes a Secret. */
const generatorOf = (repository: Repository, { path, at, isGenerated }: Built): unknown =>
  isGenerated ? valueAt(repository.written(path)[0]?.value, at) : undefined;

/** An entry of a secretGenerator has "key=value", "key=file", or a file whose name is the key. */
function generatedKeys(entry: unknown): string[] {
  return [...listAt(entry, 'literals'), ...listAt(entry, 'files')].map((each) =>
    String(each).replace(/=.*/s, '').replace(/^.*\//, ''),
  );
}

/** The keys of a Secret, or of the one that a SealedSecret or an ExternalSecret makes. */
function keysOf(repository: Repository, maker: Built): string[] {
  if (maker.isGenerated) return generatedKeys(generatorOf(repository, maker));
  const patches = orDoubt(() => patchesOn(repository, maker));
  return [maker, ...(patches instanceof Doubt ? [] : patches)].flatMap(({ value }) => {
    const templated = keysAt(value, 'spec', 'target', 'template', 'data');
    const fetched = listAt(value, 'spec', 'data').flatMap((each) => textAt(each, 'secretKey') ?? []);
    return [
      ...keysAt(value, 'data'),
      ...keysAt(value, 'stringData'),
      ...keysAt(value, 'spec', 'encryptedData'),
      ...(templated.length > 0 ? templated : fetched),
    ];
  });
}

/** Whether the repository shows that a need is met where a unit is applied. In the unit itself, names are as written. */
export function isMet(layout: Layout, unit: Unit, namespace: string | undefined, { kind, name, key }: Need): boolean {
  const { repository } = layout;
  const kinds = kind === 'Secret' ? [kind, 'SealedSecret', 'ExternalSecret'] : [kind];
  function isNamed(maker: Built): boolean {
    const made = textAt(maker.value, 'spec', 'target', 'name');
    if (made) return made === name;
    return maker.name === name || (maker.unit === unit && maker.value.metadata.name === name);
  }
  const makers = layout
    .unitsAlwaysWith(unit)
    .flatMap((each) => kinds.flatMap((one) => contentsOf(repository, each, one).built))
    .filter((maker) => isNamed(maker) && mayBeIn(maker, namespace));
  if (key === undefined) return makers.length > 0;
  // An env file is not read, so it may hold any key.
  if (makers.some((maker) => listAt(generatorOf(repository, maker), 'envs').length > 0)) return false;
  const replacing = makers.filter((maker) => textAt(generatorOf(repository, maker), 'behavior') === 'replace');
  return (replacing.length > 0 ? replacing : makers).some((maker) => keysOf(repository, maker).includes(key));
}

/**
 * Whether the repository shows that an edit is right where a unit is applied: it has what the new reference names, and
 * lacks what the old one names. It throws if the old one works there.
 */
export function isShownRight(layout: Layout, unit: Unit, namespace: string | undefined, edit: Edit): boolean {
  const needs = needsOf(edit);
  if (!needs) return false;
  if (isMet(layout, unit, namespace, needs.before)) throw new Doubt('breaks-others', [unit.path]);
  return isMet(layout, unit, namespace, needs.after);
}
