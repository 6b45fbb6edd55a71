import { toBinding } from '../../clues/bindings';
import { indexApiReaders } from '../../graph/api-readers';
import type { Reference } from '../../graph/references';
import { describeRef, RBAC_GROUP, type Ref } from '../../kube';
import { Index, type Inventory, keyOf } from '../inventory';
import type { Outline } from '../outline';
import { type Change, detailsIn, idleDoubt, type Loss } from './change';
import { bindingsIn, roleOf } from './grants';
import { secretRemoval, supplyOf } from './secrets';

export interface AccountUse {
  user: Outline;
  reference: Reference;
}

/** Whatever runs as an account, or holds its token. */
export const accountUsesIn = (graph: Inventory): AccountUse[] =>
  graph.all.flatMap((user) =>
    user.references.filter(({ use }) => use === 'account').map((reference) => ({ user, reference })),
  );

/** Kubernetes makes the default account again. */
export const isRemovedAccount = ({ before, after }: Change, account: Ref<string>, user?: Outline): boolean =>
  account.name !== 'default' && before.find(account, user) !== undefined && !after.find(account, user);

export const lostAccounts = (change: Change): Loss[] =>
  accountUsesIn(change.after).flatMap(({ user, reference }): Loss | [] => {
    const { to: target, path, optional } = reference;
    const was = change.before.find(target, user);
    if (!was || optional || !isRemovedAccount(change, target, user)) return [];
    const doubt = reference.doubt ?? idleDoubt(user);
    const removal = { code: 'serviceaccount-removed', target, edit: `removes ${describeRef(target)}`, was } as const;
    return { removal, user, path, doubt, severity: doubt ? 'warning' : 'error' };
  });

function apiReadersIn(graph: Inventory): ReturnType<typeof indexApiReaders> {
  const roles = [...graph.ofKind('Role'), ...graph.ofKind('ClusterRole')];
  return indexApiReaders({
    roles: roles.map((role) => ({ metadata: role.ref, rules: detailsIn(role).rules })),
    bindings: bindingsIn(graph).flatMap((binding) => {
      const metadata = { ...binding.ref, uid: '', resourceVersion: '' };
      const [role, { subjects }] = [roleOf(binding), detailsIn(binding)];
      return role ? toBinding({ metadata, subjects, roleRef: { ...role, apiGroup: RBAC_GROUP } }) : [];
    }),
  });
}

/** A role that still names a removed Secret shows that its account reads the Secret through the API. */
export function lostThroughApi(change: Change): Loss[] {
  const { before, after } = change;
  const gone = before.all.flatMap((was) => {
    const names = was.secret ? [was.ref.name] : (was.products ?? []).map(({ name }) => name);
    const targets = names.map((name) => ({ kind: 'Secret', namespace: was.ref.namespace, name }));
    return targets.filter((target) => !supplyOf(after, target, was)).map((target) => ({ target, was }));
  });
  if (gone.length === 0) return [];
  const [readersOf, uses] = [apiReadersIn(after), new Index<AccountUse>()];
  for (const use of accountUsesIn(after)) uses.add(keyOf(use.reference.to), use);
  return gone.flatMap(({ target, was }) =>
    readersOf(target)
      .filter(({ reach }) => reach === 'name')
      .flatMap(({ account, role }) =>
        uses.get(keyOf({ kind: 'ServiceAccount', ...account })).map(
          ({ user, reference }): Loss => ({
            removal: secretRemoval(change, target, was),
            user,
            path: reference.path,
            severity: 'warning',
            doubt: `${describeRef(role)} names it, so ${user.ref.kind} ${user.ref.name} probably reads it through the API.`,
          }),
        ),
      ),
  );
}
