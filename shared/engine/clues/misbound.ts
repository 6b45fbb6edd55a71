import { FIELD_FORMS } from '../../findings/names';
import { plain, some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { collect, describeRef, type KubeReader, pathOf, type Ref } from '../kube';
import { type Binding, roleRefOf } from './bindings';
import { ifReadable } from './readable';

// What a binding was meant to name, when its account or role does not exist. The scan and the repairs both ask here.

/** An account that has the name of a binding's missing subject, in another namespace. */
export interface SameNamedAccount {
  ref: Ref<string>;
  /** Whether a workload runs as it. */
  isUsed: boolean;
  isBound: boolean;
}

/** The account that a workload runs as, that has no binding, and that the subject was most likely meant for. */
export function unboundAccountMeant(
  binding: Ref<string>,
  subject: Ref<string>,
  sameNamed: SameNamedAccount[],
): Ref<string> | undefined {
  // A RoleBinding for a deleted account of its own namespace says nothing about another team's account of that name.
  if (subject.name === 'default' || subject.namespace === binding.namespace) return undefined;
  const unbound = sameNamed.filter(({ isUsed, isBound }) => isUsed && !isBound).map(({ ref }) => ref);
  const beside = unbound.find(({ namespace }) => namespace === binding.namespace);
  return beside ?? (unbound.length === 1 ? unbound[0] : undefined);
}

export const describeUnbound = (account: Ref<string>): string =>
  `${describeRef(account)} is probably the one that was meant: a workload runs as it, and no binding names it.`;

export function howToCorrectSubject(binding: Ref<string>, subject: Ref<string>, meant: Ref<string>): string {
  const field = subject.name === meant.name ? 'namespace' : 'name';
  return `If it is, change the ${field} of the subject ${plain(pathOf(subject))} to ${meant[field]} in ${plain(describeRef(binding))}.`;
}

/** `sameNamed` are the Roles and ClusterRoles that have the name of the binding's missing role. */
export function whereRoleIs(binding: Ref<string>, role: Ref<string>, sameNamed: Ref<string>[]): Words | undefined {
  const name = plain(role.name);
  const recreate = (kind: string): string =>
    `There is a ${kind} ${name}, so roleRef.kind should probably be ${kind}. A binding's role cannot be changed, so make a new binding with that kind, and then delete this one.`;
  if (role.kind === 'Role' && sameNamed.some(({ namespace }) => !namespace)) return recreate('ClusterRole');
  const places = sameNamed.flatMap(({ namespace }) => namespace ?? []);
  if (binding.namespace && places.includes(binding.namespace)) return recreate('Role');
  if (places.length === 0) return undefined;
  const remedy = binding.namespace
    ? `If the rights are needed there, the binding belongs there too. If they are needed in ${binding.namespace}, put a copy of the Role in ${binding.namespace}.`
    : 'Put a RoleBinding beside it, or make it a ClusterRole.';
  return joined(
    naming(places, `A Role ${name} exists only in ${some(places)}.`),
    'Only a RoleBinding in the same namespace can use a Role.',
    remedy,
  );
}

/** `whereRoleIs`, for a binding in a cluster. */
export async function locateRole(kube: KubeReader, { ref, role }: Binding): Promise<Words | undefined> {
  if (!FIELD_FORMS.objectName.test(role.name)) return undefined;
  const named = { fieldSelector: `metadata.name=${role.name}` };
  const lists = await Promise.all(
    ['Role', 'ClusterRole'].map((kind) => ifReadable(collect(kube.listMetadata(kind, named)))),
  );
  const sameNamed = lists.flatMap((list = []) =>
    list.map(({ namespace }) => roleRefOf({ namespace, name: role.name })),
  );
  return whereRoleIs(ref, role, sameNamed);
}
