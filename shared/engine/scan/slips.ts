import { unboundAccountMeant } from '../clues/misbound';
import {
  type Candidate,
  type Guess,
  guessAmong,
  isByName,
  type Likeness,
  MAX_ALIKE,
  type Wanted,
} from '../clues/slips';
import type { Reference } from '../graph/references';
import type { Ref } from '../kube';
import type { Inventory } from './inventory';
import type { Outline } from './outline';

export { nearKey } from '../clues/slips';

export const STANDARD_ROLES = ['cluster-admin', 'admin', 'edit', 'view'];

export interface Slip {
  meant: Ref<string>;
  /** `elsewhere` has the very name, in another namespace or of another kind. `unbound-elsewhere` is also an account that needs a binding. */
  likeness: Likeness | 'elsewhere' | 'unbound-elsewhere';
  /** See `Guess.isSure`. */
  isSure?: boolean;
}

type Known = Candidate & { ref: Ref<string> };

const standardRole = (name: string): Ref<string> => ({ kind: 'ClusterRole', name });

/** Gives a function that finds the object which a reference to an absent one was most likely meant for. */
export function slipsIn(
  inventory: Inventory,
): (reference: Reference, user: Outline, wanted: Wanted) => Slip | undefined {
  const guessers = new Map<string, (wanted: Wanted) => Guess<Known> | undefined>();
  const isUsed = ({ use }: Reference, ref: Ref<string>): boolean =>
    use === 'subject' ? inventory.isBound(ref) : inventory.isUsed(ref);

  function guessBeside(reference: Reference, wanted: Wanted): Guess<Known> | undefined {
    const { kind, namespace } = reference.to;
    const key = `${reference.use === 'subject'} ${kind} ${namespace}`;
    if (!guessers.has(key)) {
      const outlines = [
        ...inventory.ofKind(kind, namespace),
        ...(kind === 'Secret' ? inventory.declaredIn(namespace) : []),
      ];
      const candidates = outlines.map(
        ({ ref, secret }): Known => ({
          ref,
          name: ref.name,
          isUsed: isUsed(reference, ref),
          keys: secret?.keys,
          type: secret?.type,
        }),
      );
      const standard =
        kind === 'ClusterRole' ? STANDARD_ROLES.map((name) => ({ ref: standardRole(name), name, isUsed: true })) : [];
      guessers.set(key, guessAmong(kind, [...candidates, ...standard]));
    }
    return guessers.get(key)?.(wanted);
  }

  function unboundMeantBy({ to, use }: Reference, user: Outline): Ref<string> | undefined {
    if (use !== 'subject') return undefined;
    const sameNamed = inventory
      .named(to.kind, to.name)
      .map(({ ref }) => ({ ref, isUsed: inventory.isUsed(ref), isBound: inventory.isBound(ref) }));
    return unboundAccountMeant(user.ref, to, sameNamed);
  }

  function elsewhere(reference: Reference): Ref<string> | undefined {
    const { kind, name } = reference.to;
    const otherKind = { Role: 'ClusterRole', ClusterRole: 'Role' }[kind as string] ?? kind;
    const sameNamed = [kind, otherKind].flatMap((each) => inventory.named(each, name).slice(0, MAX_ALIKE));
    const standard = kind === 'Role' && STANDARD_ROLES.includes(name) ? standardRole(name) : undefined;
    return sameNamed.find(({ ref }) => !isUsed(reference, ref))?.ref ?? standard;
  }

  return (reference, user, wanted) => {
    const unbound = unboundMeantBy(reference, user);
    if (unbound) return { meant: unbound, likeness: 'unbound-elsewhere' };
    const guess = guessBeside(reference, wanted);
    const other = guess && isByName(guess.likeness) ? undefined : elsewhere(reference);
    if (other) return { meant: other, likeness: 'elsewhere' };
    return guess && { meant: guess.meant.ref, likeness: guess.likeness, isSure: guess.isSure };
  };
}
