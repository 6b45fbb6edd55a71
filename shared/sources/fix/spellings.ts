import { withChanges } from '../../engine/edits/field-changes';
import { referencesOf } from '../../engine/graph/references';
import type { Path } from '../../graph/paths';
import { orNothing, readWritten, textAt } from '../written';
import type { Made } from './checkout';
import { targetOf } from './intent';
import { filesFor, type Search, writtenAs } from './place';

const RELEASE_NAMESPACE = '{{ .Release.Namespace }}';

/** The object that a field will name, once the goal is reached. */
function namedAt({ goal }: Search, path: Path): Made | undefined {
  const { made, changes, group, table } = goal;
  const reference = referencesOf(withChanges(made.object, changes), table).find(
    (each) => each.path.slice(0, -1).join() === path.slice(0, -1).join(),
  );
  return reference && targetOf({ to: reference.to }, group.objects, table);
}

/** The ways in which an author might write a namespace, the likeliest first. */
function namespaceSpellings(search: Search, wanted: string, named: Made | undefined): (string | undefined)[] {
  const { unit } = search.goal.made;
  const written = named && writtenAs(search, named, 'namespace');
  if (unit.type === 'chart') {
    const isOfRelease = wanted === (unit.namespace ?? 'default');
    // Where no namespace was given, "default" only stands for the one that the chart will be installed in.
    return [written, isOfRelease ? RELEASE_NAMESPACE : undefined, isOfRelease && !unit.namespace ? undefined : wanted];
  }
  // kustomize moves a subject with its account, if the subject names the namespace that the account began in.
  const ofBases = filesFor(search, [])
    .filter((file) => /kustomization(?:\.ya?ml)?$/i.test(file))
    .map((file) => textAt(orNothing(() => readWritten(file, search.checkout.repository))[0]?.value, 'namespace'));
  return [written, wanted, ...ofBases, unit.type === 'kustomize' ? 'default' : undefined];
}

/** What to write so that a field is rendered as `wanted`. A reference is best written as the name of its object is. */
export function spellingsOf(search: Search, path: Path, wanted: string): string[] {
  const named = namedAt(search, path);
  const isName = named?.object.metadata.name === wanted;
  const all =
    path.at(-1) === 'namespace'
      ? namespaceSpellings(search, wanted, named)
      : [named && isName ? writtenAs(search, named, 'name') : undefined, wanted];
  return [...new Set(all.filter((each) => each !== undefined))];
}
