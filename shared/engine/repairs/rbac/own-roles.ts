import { type Binding, isBuiltIn, type Rbac, type Role, roleRefOf } from '../../clues/bindings';
import { releaseOf } from '../../clues/helm';
import { isGenerated, originOf } from '../../edits/origin';
import { describeRef, type KubeReader, type Live, type Metadata, pathOf } from '../../kube';
import { isShortLived } from './lasting';
import type { OwnRole, RulePlaces } from './rule-edits';

// Finds the roles to which a rule can be added without giving it to anyone else, or anywhere else.

const MAX_ROLES = 10;
/** The rules of each role are stored with the incident. */
const MAX_RULE_BYTES = 12 * 1024;

/** Whether its rules come from other ClusterRoles, or go into one. */
function isAggregated(role: Role, { roles }: Rbac): boolean {
  const { namespace, labels = {} } = role.metadata;
  if (namespace) return false;
  const selectors = roles.flatMap(({ aggregationRule }) => aggregationRule?.clusterRoleSelectors ?? []);
  const maySelectIt = ({ matchLabels = {}, matchExpressions = [] }: (typeof selectors)[number]): boolean =>
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator }) => key in labels || !['In', 'Exists'].includes(operator));
  return (
    role.aggregationRule !== undefined ||
    Object.keys(labels).some((label) => label.includes('aggregate')) ||
    selectors.some(maySelectIt)
  );
}

const isLasting = (metadata: Metadata): boolean =>
  !isBuiltIn(metadata) && !isGenerated(metadata) && !isShortLived(metadata) && !metadata.deletionTimestamp;

/** Whether a new rule in the role would reach only this account, and only in `scope`. */
function isOnlyFor(account: string, scope: string | undefined, role: Role, rbac: Rbac): boolean {
  // A binding in any namespace can name a ClusterRole.
  if (!role.metadata.namespace && !rbac.isWhole) return false;
  const described = describeRef(roleRefOf(role.metadata));
  const isHarmless = ({ ref, subjects, accounts }: Binding): boolean =>
    accounts.length === subjects.length &&
    accounts.every((each) => each === account) &&
    (!scope || ref.namespace === scope);
  return rbac.bindings.filter((binding) => describeRef(binding.role) === described).every(isHarmless);
}

const releaseNameOf = (metadata: Metadata): string | undefined =>
  releaseOf(metadata)?.name ?? metadata.labels?.['app.kubernetes.io/instance'];

/** Where new rules for an account could be written, in some scopes. The cluster's scope is `undefined`. */
export async function findRulePlaces(
  kube: KubeReader,
  rbac: Rbac,
  { metadata: account }: Live<'ServiceAccount'>,
  scopes: (string | undefined)[],
): Promise<RulePlaces> {
  const path = pathOf(account);
  const bindings = rbac.bindings.filter(({ accounts, metadata }) => accounts.includes(path) && isLasting(metadata));
  const fitting = [...new Set(scopes)].flatMap((scope) => {
    const roles = bindings.flatMap(({ ref, role }) => (ref.namespace === scope && rbac.roleAt(role)) || []);
    // A role that may not be read has no UID.
    return [...new Set(roles)]
      .filter((role) => role.metadata.uid && isLasting(role.metadata) && !isAggregated(role, rbac))
      .filter((role) => isOnlyFor(path, scope, role, rbac))
      .map((role) => ({ scope, role }));
  });
  const roles: OwnRole[] = [];
  for (const { scope, role } of fitting.length > MAX_ROLES ? [] : fitting) {
    const { metadata, rules = [] } = role;
    roles.push({
      ...(await originOf(kube, roleRefOf(metadata), metadata)),
      scope,
      has: JSON.stringify(rules).length > MAX_RULE_BYTES ? [] : rules.slice(0, 200),
      isOfSameRelease: releaseNameOf(metadata) === releaseNameOf(account),
    });
  }
  const isInRepository = account.name !== 'default' && !isGenerated(account);
  const ref = { kind: 'ServiceAccount', namespace: account.namespace, name: account.name };
  const needsNewRole = scopes.some((scope) => !roles.some((role) => role.scope === scope));
  return { roles, beside: needsNewRole && isInRepository ? await originOf(kube, ref, account) : undefined };
}
