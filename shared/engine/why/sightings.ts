import { suspectWordsIn, withoutWords, wordsIn } from '../../findings/credential-like';
import { likelyNamespace } from '../../findings/namespaces';
import { placesAt, textIn } from '../../graph/paths';
import { canonical } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { referencesOf } from '../graph/references';
import { collect, type Ref } from '../kube';
import type { Evidence } from '../repairs/repair';
import type { NearReader } from './reader';
import type { Stop } from './walk';

/** A fact, as a forwarder would have reported it. */
export interface Sighting extends Omit<Evidence, 'trusted'> {
  /** Where it was seen, for people. With a phrase it is the start of a sentence, and otherwise a whole one. */
  where: string;
  /** The object of the walk that it affects, if that is not its origin. */
  affected?: Partial<Ref<string>>;
}

/** One sighting for each fact and reporter, from the first time that it was seen to the last. */
export function merged(sightings: Sighting[]): Sighting[] {
  const byKey = new Map<string, Sighting>();
  for (const each of sightings) {
    const key = canonical([each.fact, each.origin]);
    const known = byKey.get(key) ?? each;
    const [firstSeen, lastSeen] = [Math.min(known.firstSeen, each.firstSeen), Math.max(known.lastSeen, each.lastSeen)];
    byKey.set(key, { ...known, firstSeen, lastSeen });
  }
  return [...byKey.values()];
}

export const describeSighting = ({ where, phrase }: Sighting): string => (phrase ? `${where} says: ${phrase}` : where);

/** A program can print a value where a name belongs. A word that looks like one is kept only if it is a real name. */
export async function withoutValues(reader: NearReader, stops: Stop[], sightings: Sighting[]): Promise<Sighting[]> {
  const suspects = sightings.filter((each) => suspectWordsIn(each).length > 0);
  const names = stops
    .flatMap(({ object }) => referencesOf(object, reader.kube.table))
    .flatMap(({ to, keys = [] }) => [to.name, ...keys]);
  names.push(...stops.flatMap(({ object }) => wordsIn(imagesOf(object.spec))));
  // Names are listed and compared here. Asking for one by name would put it in the API server's audit log.
  for (const namespace of new Set(suspects.map(({ fact, origin }) => likelyNamespace(fact, origin)))) {
    if (!namespace || !reader.near.has(namespace)) continue;
    for (const kind of ['Secret', 'ServiceAccount']) {
      const listed = await ifReadable(collect(reader.kube.listMetadata(kind, { namespace })));
      names.push(...(listed ?? []).flatMap(({ name }) => name ?? []));
    }
  }
  return sightings.flatMap((sighting) => {
    const unknown = suspectWordsIn(sighting).filter((word) => !names.includes(word));
    const safe = withoutWords(sighting, unknown);
    if (!safe) reader.note(`${sighting.where} names something that looks like a credential, so that was not followed.`);
    return safe ?? [];
  });
}

const imagesOf = (spec: unknown): string =>
  placesAt({ value: spec }, 'initContainers|containers[].image').map(textIn).join(' ');
