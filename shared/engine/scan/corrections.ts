import { TOKEN_TYPE } from '../../findings/names';
import { KEYS_OF_TYPE } from '../../graph/rows/accounts';
import { isTypo } from '../clues/near-names';
import { onlyNearKey } from '../clues/slips';
import { additionsOf, type Edit, editedObject, validEdits } from '../edits/edit';
import { fieldChangesOf } from '../edits/field-changes';
import type { Reference } from '../graph/references';
import type { Ref } from '../kube';
import { newAccount } from '../repairs/service-account';
import { type Inventory, isPlaced } from './inventory';
import type { Outline } from './outline';
import { renamedObjectMeant } from './renamed';
import { type Slip, STANDARD_ROLES } from './slips';
import { referenceIsWrong } from './which-side';

// The edits that correct a slip in manifests. Each function gives nothing unless it is sure.

const MAX_COMPARED = 200;

const objectOf = ({ ref, manifest }: Outline): Edit['object'] =>
  editedObject({ ...ref, apiVersion: manifest?.object.apiVersion });

/** The edit, if it changes the object's manifest. */
function ifItApplies(edit: Edit, { manifest }: Outline, { table }: Inventory): Edit[] | undefined {
  return manifest && fieldChangesOf(edit, manifest.object, table).length > 0 ? validEdits([edit]) : undefined;
}

/** The one account that a subject in the wrong namespace can have been meant for. A workload must run as it. */
function misplacedAccount({ to }: Reference, binding: Outline, manifests: Inventory): Ref<string> | undefined {
  const sameName = manifests.named(to.kind, to.name);
  // kustomize gives no prefix or suffix to a subject that it cannot match.
  const others = manifests.ofKind(to.kind, to.namespace).length > 0 ? [] : manifests.ofKind(to.kind);
  const renamed = (others.length > MAX_COMPARED ? [] : others).filter(
    ({ ref }) => ref.name.endsWith(`-${to.name}`) || ref.name.startsWith(`${to.name}-`),
  );
  const [only, ...more] = sameName.length > 0 ? sameName : renamed;
  if (!only || more.length > 0 || !isPlaced(only) || !manifests.isUsed(only.ref)) return undefined;
  const isStray = to.namespace === 'default' || isTypo(to.namespace ?? '', only.ref.namespace ?? '');
  // Otherwise the subject may be another team's account, which only the cluster has.
  const lacksBinding = !manifests.isBound(only.ref) && to.namespace !== binding.ref.namespace;
  return isStray || lacksBinding ? only.ref : undefined;
}

/** A role of the very name, and of the other kind, that the binding could use. */
function roleOfOtherKind({ to }: Reference, { ref }: Outline, manifests: Inventory): Ref<string> | undefined {
  // If that Role is in another namespace, the binding may be what is misplaced.
  if (!ref.namespace || manifests.named(to.kind, to.name).length > 0) return undefined;
  const other = to.kind === 'Role' ? { kind: 'ClusterRole' } : { kind: 'Role', namespace: ref.namespace };
  return manifests.find({ ...other, name: to.name })?.ref;
}

function editOfReference({ to, use }: Reference, object: Edit['object'], meant: Ref<string>): Edit {
  const names = { object, from: to.name, to: meant.name };
  if (to.kind === 'Secret') return { change: 'secret-name', ...names };
  if (use === 'account') return { change: 'account', ...names };
  if (use === 'subject') {
    const account = { namespace: meant.namespace ?? '', name: meant.name };
    return { change: 'subject', object, from: { namespace: to.namespace, name: to.name }, to: account };
  }
  const roleOf = ({ kind, name }: Ref<string>) => ({ kind: kind as 'Role' | 'ClusterRole', name });
  return { change: 'role', object, from: roleOf(to), to: roleOf(meant) };
}

interface Absent {
  reference: Reference;
  user: Outline;
  slip?: Slip;
}

/** For a reference to something that is not there. */
export function correctReference({ reference, user, slip }: Absent, manifests: Inventory): Edit[] | undefined {
  const { to, use } = reference;
  const bySlip = slip?.isSure && referenceIsWrong(manifests, to, slip.meant) ? slip.meant : undefined;
  const byName = bySlip ?? (slip?.likeness === 'typo' ? undefined : renamedObjectMeant(reference, user, manifests));
  const findElsewhere = { subject: misplacedAccount, role: roleOfOtherKind }[use as string];
  const elsewhere = findElsewhere?.(reference, user, manifests);
  const meant = byName && elsewhere ? undefined : (byName ?? elsewhere);
  // A guess never hands out one of Kubernetes' own powerful roles.
  const isPowerful = meant?.kind === 'ClusterRole' && meant.name !== 'view' && STANDARD_ROLES.includes(meant.name);
  if (!meant || isPowerful) return undefined;
  return ifItApplies(editOfReference(reference, objectOf(user), meant), user, manifests);
}

/** For an account that is surely absent. A binding must show that its name is right, and no idle account may be the one. */
export function addAccount({ reference: { to, use }, user, slip }: Absent, manifests: Inventory): Edit[] | undefined {
  if (use !== 'account' || slip || !manifests.isBound(to) || manifests.named(to.kind, to.name).length > 0)
    return undefined;
  if (manifests.ofKind(to.kind, to.namespace).some(({ ref }) => !manifests.isUsed(ref))) return undefined;
  return additionsOf([newAccount({ ...to, kind: 'ServiceAccount' })], { object: objectOf(user) });
}

/** For a key that is read, and is not among those that the Secret holds. */
export function correctKey(
  { to }: Reference,
  user: Outline,
  { key, held }: { key: string; held: string[] },
  manifests: Inventory,
): Edit[] | undefined {
  const near = onlyNearKey(key, held);
  if (!near || !referenceIsWrong(manifests, { ...to, key }, { ...to, key: near })) return undefined;
  const edit = { change: 'secret-key', object: objectOf(user), secret: to.name, from: key, to: near } as const;
  return ifItApplies(edit, user, manifests);
}

/** For a Secret in the manifests that has the keys of the wanted type. */
export function correctType(secret: Outline | undefined, to: string, manifests?: Inventory): Edit[] | undefined {
  if (!manifests || secret?.manifest?.object.kind !== 'Secret') return undefined;
  const { type: from = 'Opaque', keys = [] } = secret.secret ?? {};
  const hasKeysOf = (type: string): boolean => KEYS_OF_TYPE[type]?.every((key) => keys.includes(key)) ?? false;
  if (!hasKeysOf(to) || hasKeysOf(from) || from === TOKEN_TYPE) return undefined;
  return ifItApplies({ change: 'secret-type', object: objectOf(secret), from, to }, secret, manifests);
}
