import { isTypo } from '../clues/near-names';
import { betterSpelt, differByRealWord, wordsOfName } from '../clues/spelling';
import type { Ref } from '../kube';
import { type Inventory, keyOf } from './inventory';

/** An object, or one key of a Secret. */
type Named = Ref<string> & { key?: string };

interface Tally {
  /** How many references name each object, and each key. */
  references: Map<string, number>;
  /** For each word, a few of the names that have it. */
  names: Map<string, Set<string>>;
}

/** Enough to leave one over, after the names that are compared. */
const NAMES_KEPT = 4;

const tallies = new WeakMap<Inventory, Tally>();

const idOf = (named: Named): string => `${keyOf(named)} ${named.key ?? ''}`;

function tallyOf(manifests: Inventory): Tally {
  const tally: Tally = { references: new Map(), names: new Map() };
  function noteName(name: string): void {
    for (const word of wordsOfName(name)) {
      const names = tally.names.get(word) ?? new Set<string>();
      if (names.size < NAMES_KEPT) tally.names.set(word, names.add(name));
    }
  }
  for (const { ref, references } of manifests.all) {
    // The kind makes a Deployment's name count, even if a Secret has the same one.
    noteName(/^(?:Secret|ServiceAccount|Role|ClusterRole)$/.test(ref.kind) ? ref.name : `${ref.kind} ${ref.name}`);
    for (const { to, use, keys = [], variable } of references) {
      if (use === 'self') continue;
      if (variable) noteName(`$${variable}`);
      for (const id of [undefined, ...keys].map((key) => idOf({ ...to, key })))
        tally.references.set(id, (tally.references.get(id) ?? 0) + 1);
    }
  }
  return tally;
}

/** Names that differ only in case or punctuation, by a plural or by a whole word, are both spelt correctly. */
function differInLetters(names: [string, string]): boolean {
  const [first = '', second = ''] = names.map((name) => wordsOfName(name).join('').replace(/s$/, ''));
  return first !== second && isTypo(first, second);
}

const isWrittenIn = (manifests: Inventory, ref: Ref<string>): boolean =>
  manifests.find(ref) !== undefined || (ref.kind === 'Secret' && manifests.hasProduct(ref.name));

/**
 * Whether the references to something absent have the slip, and not the name of the thing that exists. Each place that
 * spells a name is a vote for it. If the references have as many votes or more, the words in the names decide.
 * `written` is the existing name as it was before a tool added to it.
 */
export function referenceIsWrong(
  manifests: Inventory,
  absent: Named,
  existing: Named,
  written = existing.name,
): boolean {
  const tally = tallies.get(manifests) ?? tallyOf(manifests);
  tallies.set(manifests, tally);
  const names: [string, string] = [absent.key ?? absent.name, existing.key ?? written];
  const isThirdName = (name: string): boolean => name !== existing.name && !names.includes(name);
  const isUsedElsewhere = (word: string): boolean => [...(tally.names.get(word) ?? [])].some(isThirdName);
  const [forAbsent = 0, usesOfExisting = 0] = [absent, existing].map((each) => tally.references.get(idOf(each)));
  const forExisting = usesOfExisting + 1;
  if (differByRealWord(names, isUsedElsewhere)) return false;
  if (forExisting > forAbsent) return true;
  const better = betterSpelt(names, isUsedElsewhere);
  if (better) return better === names[1];
  // With no clue, a typo could be on either side, unless only one side is in the manifests.
  const mayBeEither = differInLetters(names) && isWrittenIn(manifests, existing);
  return forExisting === forAbsent && !mayBeEither;
}
