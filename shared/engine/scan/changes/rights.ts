import { canonical } from '../../../util/text';
import { describeRef, type Ref } from '../../kube';
import { isPlaced, keyOf } from '../inventory';
import type { Outline } from '../outline';
import { type AccountUse, accountUsesIn, isRemovedAccount } from './accounts';
import { type Change, detailsIn, hasNewImage, idleDoubt, type Loss, type Removal } from './change';
import { bindingsIn, type Grant, grantsIn, groupsOf, type Holder, holderOf, roleOf } from './grants';
import { lostRights } from './lost-rights';

// Rights that a change takes from an account, and the edit that does it.

type Edit = Omit<Removal, 'target' | 'code'> & Partial<Pick<Removal, 'code'>>;

const removalOf = (edit: Edit): Removal => ({ code: 'right-removed', target: edit.was.ref, ...edit });

/** Nothing if the binding and its role are as they were. */
function editBehind(
  { before, after }: Change,
  { binding, role, source }: Grant,
  isStillBound: boolean,
): Edit | undefined {
  const [now, name] = [after.find(binding.ref), describeRef(binding.ref)];
  if (!now) return { code: 'binding-removed', edit: `removes ${name}`, was: binding };
  const newRole = roleOf(now);
  if (newRole && keyOf(newRole) !== keyOf(role)) {
    const edit = `points ${name} at ${describeRef(newRole)} in place of ${describeRef(role)}`;
    return { edit, was: binding, now, path: ['roleRef'] };
  }
  if (!isStillBound) return { edit: `drops a subject from ${name}`, was: binding, now, path: ['subjects'] };
  if (!source) return undefined;
  // If a role that was gathered is as it was, then the one that gathered it has changed.
  const [gathered, same] = [source, after.find(source.ref)].map((each) => each && canonical(detailsIn(each)));
  const was = (gathered === same && before.find(role, binding)) || source;
  const narrowed = after.find(was.ref);
  return narrowed
    ? { edit: `narrows ${describeRef(was.ref)}`, was, now: narrowed, path: ['rules'] }
    : { edit: `removes ${describeRef(was.ref)}`, was };
}

/** A pod with no token cannot use its account's rights. */
function hasToken({ after }: Change, { user, reference }: AccountUse): boolean {
  const [{ images, mountsToken }, account] = [detailsIn(user), after.find(reference.to, user)];
  return !images || (mountsToken ?? (account && detailsIn(account).mountsToken) ?? true);
}

/** The account that a user ran as before the change. */
function earlierAccount({ before }: Change, { user, reference }: AccountUse): Ref<string> {
  const accounts = before.find(user.ref)?.references.filter(({ use }) => use === 'account') ?? [];
  return (accounts.length === 1 ? accounts[0]?.to : undefined) ?? reference.to;
}

export function lostRightsOfHolders(change: Change): Loss[] {
  const { before, after } = change;
  const [grantsBefore, grantsAfter] = [grantsIn(before), grantsIn(after)];
  const bindings = new Map<string, Set<string>>();

  function isBound(holder: Holder, binding: Outline): boolean {
    const key = `${keyOf(holder)} ${holder.isUnplaced}`;
    if (!bindings.has(key)) bindings.set(key, new Set(grantsAfter(holder).map((each) => keyOf(each.binding.ref))));
    return bindings.get(key)?.has(keyOf(binding.ref)) ?? false;
  }

  /** What a holder loses by each grant. Many workloads share an account, so the answers are kept. */
  const answers = new Map<string, { grant: Grant; rights: string[]; doubt?: string }[]>();
  function lostBetween(earlier: Holder, later: Holder): { grant: Grant; rights: string[]; doubt?: string }[] {
    const key = `${keyOf(earlier)} ${keyOf(later)} ${later.isUnplaced}`;
    const known = answers.get(key);
    if (known) return known;
    const [had, kept] = [grantsBefore(earlier), grantsAfter(later)];
    const newRole = kept.find(
      ({ isUnknown, role }) =>
        isUnknown &&
        !change.knows?.(role.kind, role.namespace) &&
        !had.some((each) => keyOf(each.role) === keyOf(role)),
    )?.role;
    const lost = had.flatMap((grant) => {
      const rights = lostRights(change, grant, kept);
      const unseen = newRole ?? (grant.isUnknown ? grant.role : undefined);
      const doubt = unseen && `The rules of ${describeRef(unseen)} could not be seen.`;
      return rights.length > 0 ? { grant, rights, doubt } : [];
    });
    answers.set(key, lost);
    return lost;
  }

  function lossesOf(use: AccountUse): Loss[] {
    const { user, reference } = use;
    // An account that is removed is reported as that.
    if (isRemovedAccount(change, reference.to, user) || !hasToken(change, use)) return [];
    const isUnplaced = !isPlaced(user);
    const [earlier, later] = [earlierAccount(change, use), reference.to].map((ref) => ({ ...ref, isUnplaced }));
    if (!earlier || !later) return [];
    return lostBetween(earlier, later).map(({ grant, rights, doubt: unseen }) => {
      const { binding } = grant;
      const edit = editBehind(change, grant, isBound(earlier, binding) || isBound(later, binding));
      const isSwitch = keyOf(earlier) !== keyOf(later) && isBound(earlier, binding) && !isBound(later, binding);
      const switched = {
        edit: `runs ${describeRef(user.ref)} as ${later.name} in place of ${earlier.name}`,
        ...{ was: before.find(user.ref) ?? user, now: user, path: reference.path },
      };
      const isChosen = isSwitch && !isRemovedAccount(change, earlier, user);
      const doubt =
        unseen ??
        idleDoubt(user) ??
        (hasNewImage(change, user) ? 'Its image changes too, and the new one may need less.' : undefined) ??
        (isChosen ? 'That is fine if it never used them.' : undefined);
      const removal = removalOf(edit && !isSwitch ? edit : switched);
      const severity = doubt ? 'warning' : 'error';
      return { removal, user, path: reference.path, severity, doubt, holder: describeRef(later), rights };
    });
  }

  /** People, and accounts that the graphs do not hold. What they do with their rights cannot be seen. */
  function lossesOfOutsiders(used: Set<string>): Loss[] {
    const subjects = bindingsIn(before).flatMap((binding) =>
      (detailsIn(binding).subjects ?? []).map((subject) => holderOf(subject, binding)),
    );
    const isOutside = (holder: Holder): boolean =>
      holder.kind === 'ServiceAccount'
        ? !used.has(holder.name) &&
          holder.name !== 'default' &&
          !before.find(holder) &&
          !change.knows?.(holder.kind, holder.namespace)
        : !groupsOf({ kind: 'ServiceAccount', name: '', namespace: holder.name.split(':')[2] }).includes(holder.name);
    const outsiders = new Map(subjects.filter(isOutside).map((holder) => [keyOf(holder), holder]));
    return [...outsiders.values()].flatMap((outsider) =>
      lostBetween(outsider, outsider).flatMap(({ grant, rights }): Loss | [] => {
        const edit = editBehind(change, grant, isBound(outsider, grant.binding));
        const doubt = 'Whether they are used cannot be seen from here.';
        const holder = describeRef(outsider);
        return edit ? { removal: removalOf(edit), path: [], severity: 'note', doubt, holder, rights } : [];
      }),
    );
  }

  const uses = accountUsesIn(after);
  const used = new Set([...accountUsesIn(before), ...uses].map(({ reference }) => reference.to.name));
  return [...uses.flatMap(lossesOf), ...lossesOfOutsiders(used)];
}
