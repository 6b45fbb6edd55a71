import { plain, some } from '../../../util/text';
import { joined } from '../../../util/words';
import { aboutBindings, type Binding, describeBinding, type Rbac } from '../../clues/bindings';
import { locateRole } from '../../clues/misbound';
import { areNearNames, isTypo } from '../../clues/near-names';
import { type Edit, validEdits } from '../../edits/edit';
import { howToApplyRole } from '../../edits/notes';
import { isGenerated, originOf } from '../../edits/origin';
import type { KubeReader, Manifest } from '../../kube';
import type { Cause } from '../repair';

const isNear = (a: string, b: string): boolean => areNearNames(a, b) || isTypo(a, b);

/** If the other cause is an unbound role, and no other role has so near a name, the binding was meant to name that one. */
async function roleEdits(
  kube: KubeReader,
  { roles }: Rbac,
  binding: Binding,
  other?: Cause,
): Promise<Edit[] | undefined> {
  const { ref, role, metadata } = binding;
  const [added, ...more] = (other?.manifests ?? []) as Manifest[];
  const to = added?.roleRef as { kind: string; name: string } | undefined;
  const isInItsPlace = more.length === 0 && added?.metadata.namespace === ref.namespace;
  const near = roles.filter(
    ({ metadata: { namespace, name } }) => (namespace ?? ref.namespace) === ref.namespace && isNear(role.name, name),
  );
  const isOnlyOne = near.length === 1 && near[0]?.metadata.name === to?.name;
  // Any other subject of the binding would get the role too.
  if (!isInItsPlace || !isOnlyOne || binding.subjects.length > 1 || isGenerated(metadata)) return undefined;
  return validEdits([{ change: 'role', ...(await originOf(kube, ref, metadata)), from: role, to }]);
}

/**
 * The cause of a denial for an account whose bindings name roles that do not exist. A plan never creates such a role,
 * because that would switch on every binding that names it. `other` is a cause that was found already, whose fix is kept.
 */
export async function missingRoleCause(
  kube: KubeReader,
  rbac: Rbac,
  dangling: Binding[],
  other: Cause | undefined,
): Promise<Cause | undefined> {
  const [first] = dangling;
  if (!first) return undefined;
  const near = rbac.roles.find(({ metadata: { namespace, name } }) =>
    dangling.some(({ role }) => role.namespace === namespace && isNear(role.name, name)),
  );
  const whereItIs = near ? `It probably means ${plain(near.metadata.name)}.` : await locateRole(kube, first);
  const edits = dangling.length === 1 ? await roleEdits(kube, rbac, first, other) : undefined;
  const note = near
    ? "A binding's role cannot be changed, so apply this YAML and then delete the old binding."
    : 'Put the missing role where the binding expects it. If you cannot, delete the binding, and grant the rights anew.';
  return {
    summary: joined(`Its binding names a role that does not exist: ${some(dangling.map(describeBinding))}.`, whereItIs),
    note: edits
      ? joined(aboutBindings([first], howToApplyRole(first.ref)), 'Or apply this YAML and then delete the old binding.')
      : note,
    edits,
    manifests: other?.manifests ?? [],
    gives: other?.gives ?? [],
  };
}
