import type { RbacV1Subject, V1LabelSelector, V1PolicyRule } from '@kubernetes/client-node';
import { groupsOfAccountsIn } from '../../../findings/names';
import { accountOfSubject } from '../../clues/bindings';
import type { Ref } from '../../kube';
import { selects } from '../../kube/label-selector';
import { Index, type Inventory, isPlaced } from '../inventory';
import type { Outline } from '../outline';
import { detailsIn } from './change';
import { STANDARD_ROLE_DETAILS } from './standard-roles';

// Which rules one graph gives to whom.

/** An account, or else a user or a group. */
export interface Holder extends Ref<string> {
  /** Set for an account whose namespace is only assumed. */
  isUnplaced?: boolean;
}

/** The rules that one binding gives from one role. */
export interface Grant {
  binding: Outline;
  /** The role that the binding names. */
  role: Ref<string>;
  /** The role that has the rules. It is another one if `role` gathers them. Absent if the graph does not hold it. */
  source?: Outline;
  /** Absent for the whole cluster. */
  namespace?: string;
  rules: V1PolicyRule[];
  /** Set if the role's rules cannot be told. */
  isUnknown?: boolean;
}

export const bindingsIn = (graph: Inventory): Outline[] => [
  ...graph.ofKind('RoleBinding'),
  ...graph.ofKind('ClusterRoleBinding'),
];

export const roleOf = (binding: Outline): Ref<string> | undefined => detailsIn(binding).role;

export function holderOf(subject: RbacV1Subject, binding: Outline): Holder {
  const account = accountOfSubject(subject, binding.ref.namespace);
  if (!account) return { kind: subject.kind, name: subject.name };
  const [namespace, name = ''] = account.split('/');
  const isUnplaced = subject.kind === 'ServiceAccount' && !subject.namespace && !isPlaced(binding);
  return { kind: 'ServiceAccount', namespace, name, isUnplaced };
}

export const groupsOf = ({ kind, namespace }: Holder): string[] =>
  kind === 'ServiceAccount' ? groupsOfAccountsIn(namespace) : [];

/** Gives a function that lists what an account, a user or a group is granted. */
export function grantsIn(graph: Inventory): (holder: Holder) => Grant[] {
  const bySubject = new Index<{ subject: Holder; binding: Outline }>();
  for (const binding of bindingsIn(graph))
    for (const subject of (detailsIn(binding).subjects ?? []).map((each) => holderOf(each, binding)))
      bySubject.add(`${subject.kind} ${subject.name}`, { subject, binding });

  /** The ClusterRoles with rules of their own that these selectors lead to. */
  function gathered(selectors: V1LabelSelector[], seen = new Set<Outline>()): Outline[] {
    return graph.ofKind('ClusterRole').flatMap((role) => {
      const { labels, aggregates } = detailsIn(role);
      if (seen.has(role) || !selectors.some((selector) => selects(selector, labels))) return [];
      seen.add(role);
      return aggregates ? gathered(aggregates, seen) : role;
    });
  }

  function grantsOf(binding: Outline): Grant[] {
    const role = roleOf(binding);
    if (!role) return [];
    const from = (source?: Outline, rules = (source && detailsIn(source).rules) ?? []): Grant => {
      return { binding, role, source, namespace: binding.ref.namespace, rules };
    };
    const found = graph.find(role, binding);
    if (found) {
      const { aggregates } = detailsIn(found);
      // Kubernetes overwrites the rules of a role that gathers them.
      return aggregates ? [from(found, []), ...gathered(aggregates).map((source) => from(source))] : [from(found)];
    }
    const standard = role.kind === 'ClusterRole' ? STANDARD_ROLE_DETAILS.get(role.name) : undefined;
    if (!standard) return [{ ...from(), isUnknown: true }];
    return [from(undefined, standard.rules), ...gathered(standard.aggregates ?? []).map((source) => from(source))];
  }

  const known = new Map<Outline, Grant[]>();
  return (holder) => {
    const isMeant = ({ subject }: { subject: Holder }): boolean =>
      subject.namespace === holder.namespace || Boolean(subject.isUnplaced || holder.isUnplaced);
    const naming = [
      ...bySubject.get(`${holder.kind} ${holder.name}`).filter(isMeant),
      ...groupsOf(holder).flatMap((group) => bySubject.get(`Group ${group}`)),
    ];
    return [...new Set(naming.map(({ binding }) => binding))].flatMap((binding) => {
      if (!known.has(binding)) known.set(binding, grantsOf(binding));
      return known.get(binding) ?? [];
    });
  };
}
