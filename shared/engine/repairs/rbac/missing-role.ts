import { plain, some } from '../../../util/text';
import { joined } from '../../../util/words';
import { type Binding, describeBinding, type Rbac } from '../../clues/bindings';
import { locateRole } from '../../clues/misbound';
import { areNearNames, isTypo } from '../../clues/near-names';
import type { KubeReader } from '../../kube';
import type { Cause } from '../repair';

/**
 * The cause of a denial for an account whose bindings name roles that do not exist. A plan never creates such a role,
 * because that would switch on every binding that names it. `other` is a cause that was found already, whose fix is kept.
 */
export async function missingRoleCause(
  kube: KubeReader,
  { roles }: Rbac,
  dangling: Binding[],
  other: Cause | undefined,
): Promise<Cause | undefined> {
  const [first] = dangling;
  if (!first) return undefined;
  const near = roles.find(({ metadata: { namespace, name } }) =>
    dangling.some(
      ({ role }) => role.namespace === namespace && (areNearNames(role.name, name) || isTypo(role.name, name)),
    ),
  );
  const whereItIs = near ? `It probably means ${plain(near.metadata.name)}.` : await locateRole(kube, first);
  return {
    summary: joined(`Its binding names a role that does not exist: ${some(dangling.map(describeBinding))}.`, whereItIs),
    note: near
      ? "A binding's role cannot be changed, so apply this YAML and then delete the old binding."
      : 'Put the missing role where the binding expects it. If you cannot, delete the binding, and grant the rights anew.',
    manifests: other?.manifests ?? [],
    gives: other?.gives ?? [],
  };
}
