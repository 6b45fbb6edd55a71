import type { FieldChange } from '../../engine/edits/field-changes';
import { canonical } from '../../util/text';
import type { Drafts } from '../repository';
import type { Checkout } from './checkout';
import { fieldGuesses, listGuesses, ownValuesFiles } from './guess-fields';
import { objectGuesses } from './guess-objects';
import { valueGuesses } from './guess-values';
import { wordGuesses } from './guess-words';
import type { Goal } from './intent';
import { filesFor, type Guess, isTemplate, type Search } from './place';
import { Proof, type Verdict } from './proof';
import { whyLeft } from './protection';
import { BY_WEIGHT, type Reason } from './reasons';

/** Each try runs a tool, so each way of guessing gets only so many, and so does the whole search. */
const MAX_TRIES_EACH = 14;
const MAX_TRIES = 60;

export type Solution = { drafts: Drafts; alsoChanges: Verdict['alsoChanges']; reason?: undefined } | { reason: Reason };

/** The ways to make one change, in the order in which a reviewer would think of them. */
async function* waysFor(search: Search, change: FieldChange | undefined): AsyncGenerator<Iterable<Guess>> {
  const { goal, checkout } = search;
  if (!change) return yield objectGuesses(search);
  if ('set' in change) {
    const hasVariables = goal.made.unit.type === 'kustomize' && goal.made.unit.variables?.length;
    const maps = goal.group.objects.filter(({ object }) => hasVariables && object.kind === 'ConfigMap');
    yield wordGuesses(
      search,
      change.path,
      change.set,
      maps.map((each) => checkout.fileAt(each.locate(['data']))),
    );
    yield await valueGuesses(search, change);
    return yield fieldGuesses(search, change);
  }
  const files = filesFor(search, change.path);
  yield listGuesses(search, change, ownValuesFiles(search, change.path));
  yield listGuesses(search, change, files.filter(isTemplate));
  yield listGuesses(search, change, files);
  // A role is best corrected for all who use its chart. A pull Secret is one user's own.
  if (change.path[0] === 'rules') yield fieldGuesses(search, change);
  yield await valueGuesses(search, change);
  yield fieldGuesses(search, change);
}

/** Finds the drafts that reach a goal. One change may need an edit of its own, or several may follow from one. */
export async function solve(goal: Goal, checkout: Checkout): Promise<Solution> {
  const proof = new Proof(goal, checkout);
  const tried = new Set<string>();
  const reasons: Reason[] = [];
  let tries = 0;
  const protectionOf = (files: string[]): Reason | undefined =>
    files.flatMap((file): Reason[] => {
      const why = whyLeft(file, checkout);
      return why ? [{ code: 'protected', file: checkout.repository.show(file), why }] : [];
    })[0];

  async function from(drafts: Drafts, left: FieldChange[]): Promise<Solution | undefined> {
    for await (const guesses of waysFor({ goal, checkout, drafts }, left[0])) {
      let own = 0;
      for (const guess of guesses) {
        if (own >= MAX_TRIES_EACH || tries >= MAX_TRIES) break;
        if (Array.isArray(guess)) reasons.push(...guess);
        if (Array.isArray(guess) || protectionOf(Object.keys(guess))) continue;
        const next = new Map([...drafts, ...Object.entries(guess)]);
        if (tried.size === tried.add(canonical([...next])).size) continue;
        [own, tries] = [own + 1, tries + 1];
        const verdict = await proof.try(next);
        if (verdict.reason) reasons.push(verdict.reason);
        else if (verdict.left.length === 0) return { drafts: next, alsoChanges: verdict.alsoChanges };
        else if (verdict.left.length < left.length) {
          const rest = await from(next, verdict.left);
          if (rest) return rest;
        }
      }
    }
    return undefined;
  }
  const solution = await from(checkout.drafts, goal.changes);
  if (solution) return solution;
  const home = protectionOf([checkout.fileAt(goal.made.locate(goal.changes[0]?.path ?? []))]);
  const all = [...(home ? [home] : []), ...reasons];
  return { reason: BY_WEIGHT.flatMap((code) => all.filter((each) => each.code === code))[0] ?? { code: 'no-place' } };
}
