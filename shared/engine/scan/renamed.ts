import { isPullType } from '../../findings/names';
import { areNearNames, isTypo } from '../clues/near-names';
import { areSiblings } from '../clues/slips';
import type { Reference } from '../graph/references';
import type { Ref } from '../kube';
import { withoutHash } from './changes/change';
import type { Inventory } from './inventory';
import type { Outline } from './outline';
import { referenceIsWrong } from './which-side';

// kustomize adds an overlay's prefix and suffix to each name, and to the references that match one. A misspelt reference
// matches none and stays as it was written, so it must be compared with the names as they were written too.

const MAX_COMPARED = 200;
const MAX_ADDED_WORDS = 3;

/** What a name may have been, without first or last words that the referring object's name has too. */
function writtenNamesOf(name: string, usersName: string): string[] {
  const [words, usersWords] = [withoutHash(name).split('-'), usersName.split('-')];
  const sharedCounts = (own: string[], users: string[]): number[] =>
    Array.from({ length: MAX_ADDED_WORDS + 1 }, (_, count) => count).filter(
      (count) => count < own.length && own.slice(0, count).every((word, at) => word === users[at]),
    );
  return sharedCounts(words, usersWords).flatMap((first) =>
    sharedCounts(words.toReversed(), usersWords.toReversed()).map((last) =>
      words.slice(first, words.length - last).join('-'),
    ),
  );
}

const fits = ({ secret }: Outline, { use, keys = [] }: Reference): boolean =>
  !secret || (use === 'pull' ? isPullType(secret.type) : keys.every((key) => secret.keys.includes(key)));

/** The one renamed object whose written name is a typo away from the reference. */
export function renamedObjectMeant(reference: Reference, user: Outline, manifests: Inventory): Ref<string> | undefined {
  const { to, use } = reference;
  const beside = manifests.ofKind(to.kind, to.namespace);
  // A subject that matches nothing does not get the overlay's namespace either.
  const candidates = use === 'subject' && beside.length === 0 ? manifests.ofKind(to.kind, user.ref.namespace) : beside;
  const [near, ...others] = (candidates.length > MAX_COMPARED ? [] : candidates).flatMap((outline) => {
    const written = writtenNamesOf(outline.ref.name, user.ref.name).find((name) => isTypo(name, to.name));
    return written ? { outline, written } : [];
  });
  if (!near || others.length > 0) return undefined;
  const { outline, written } = near;
  const isSlip = written !== to.name && areNearNames(written, to.name) && !areSiblings(written, to.name, 'typo');
  const isSure = isSlip && written !== outline.ref.name && fits(outline, reference);
  return isSure && referenceIsWrong(manifests, to, outline.ref, written) ? outline.ref : undefined;
}
