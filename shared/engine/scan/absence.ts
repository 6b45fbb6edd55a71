import type { Fact } from '../../findings/schema';
import { type Wanted, wantedBy } from '../clues/slips';
import type { Reference } from '../graph/references';
import { describeRef, pathOf, type Ref } from '../kube';
import { addAccount, correctReference } from './corrections';
import { Index, type Inventory, keyOf } from './inventory';
import { makersIn } from './makers';
import type { Outline } from './outline';
import { isMild, isOfBinding, ruleOn } from './rulings';
import { type Slip, STANDARD_ROLES, slipsIn } from './slips';
import { type Check, find, inventoriesOf, type Suspicion } from './world';

const isBuiltInRole = ({ kind, namespace, name }: Ref): boolean =>
  kind === 'ClusterRole'
    ? STANDARD_ROLES.includes(name) || name.startsWith('system:')
    : kind === 'Role' &&
      /^kube-(?:system|public)$/.test(namespace ?? '') &&
      /^(?:extension-apiserver-authentication-reader$|system:)/.test(name);
const MAX_COMPARED = 200;
/** A name that some tool has yet to fill in. */
const PLACEHOLDER = /[$<{%*?]|^__|^[A-Z_]+$/;

function subjectOfAbsence(
  { to, use }: Reference,
  user: Outline,
): Pick<Suspicion, 'code' | 'target' | 'detail'> & { fact: Fact } {
  const { namespace, name } = to;
  if (to.kind === 'Secret')
    return {
      code: 'secret-missing',
      target: to,
      fact: { kind: 'secret-missing', namespace, name, usage: use === 'pull' ? use : undefined },
    };
  if (use === 'account')
    return { code: 'serviceaccount-missing', target: to, fact: { kind: 'serviceaccount-missing', namespace, name } };
  const serviceAccount = use === 'subject' ? pathOf(to) : undefined;
  const fact = {
    kind: 'binding-dangling',
    namespace: user.ref.namespace,
    name: user.ref.name,
    serviceAccount,
  } as const;
  return { code: `binding-${use}-missing`, target: user.ref, detail: pathOf(to), fact };
}

/** Whether a subject's namespace is more likely wrong than its name. kustomize gives no prefix to a subject that it cannot match. */
function isMisplaced({ to: { kind, namespace, name }, use }: Reference, manifests: Inventory): boolean {
  if (use !== 'subject') return false;
  if (manifests.named(kind, name).length > 0) return true;
  const accounts = manifests.ofKind(kind, namespace).length > 0 ? [] : manifests.ofKind(kind).slice(0, MAX_COMPARED);
  return accounts.some(({ ref }) => ref.name.endsWith(`-${name}`) || ref.name.startsWith(`${name}-`));
}

/** References to Secrets, accounts and roles that are not there. */
export const absences: Check = (world) => {
  const { manifests, cluster, checked } = world;
  let makerOf: ReturnType<typeof makersIn> | undefined;
  const finders = inventoriesOf(world).map(slipsIn);
  const slips = new Map<string, Slip | undefined>();
  function slipOf(reference: Reference, user: Outline, wanted: Wanted): Slip | undefined {
    // Which account a subject means depends on its binding's namespace.
    const key = `${reference.use === 'subject' && user.ref.namespace} ${keyOf(reference.to)}`;
    if (!slips.has(key)) {
      const [first, other] = finders.flatMap((finder) => finder(reference, user, wanted) ?? []);
      const isDisputed = first && other && keyOf(first.meant) !== keyOf(other.meant);
      slips.set(key, isDisputed ? { ...first, isSure: false } : first);
    }
    return slips.get(key);
  }
  const toAbsentSecrets = new Index<Reference>();
  for (const user of checked.all)
    for (const reference of user.references)
      if (reference.to.kind === 'Secret' && !find(world, reference.to, user))
        toAbsentSecrets.add(keyOf(reference.to), reference);
  const wants = new Map<string, Wanted>();
  function wantedOf({ to }: Reference): Wanted {
    const wanted = wants.get(keyOf(to)) ?? wantedBy(to.name, toAbsentSecrets.get(keyOf(to)));
    wants.set(keyOf(to), wanted);
    return wanted;
  }
  const isExpected = (to: Ref, user: Outline): boolean =>
    (to.kind === 'ServiceAccount' && to.name === 'default') ||
    (isBuiltInRole(to) && !cluster?.knows(to.kind, to.namespace)) ||
    PLACEHOLDER.test(to.name + (to.namespace ?? '')) ||
    (to.kind === 'Secret' && (manifests?.productsNamed(to, user).some(({ merges }) => !merges) ?? false));

  function judge(reference: Reference, user: Outline): Suspicion[] {
    const { to, optional, path } = reference;
    if (optional || find(world, to, user) || isExpected(to, user)) return [];
    const isConfirmed = cluster?.knows(to.kind, to.namespace) ?? false;
    if (!manifests && !isConfirmed) return [];
    const field = manifests && isMisplaced(reference, manifests) ? [...path.slice(0, -1), 'namespace'] : path;
    const seen = { ...subjectOfAbsence(reference, user), seenIn: user, path: field };
    // The repair says how its producer is doing.
    if (
      to.kind === 'Secret' &&
      cluster?.inventory.productsNamed(to, user).some(({ by, merges }) => !merges && by !== user)
    )
      return [{ ...seen, severity: isMild(reference) ? 'warning' : 'error' }];
    if (manifests && !to.kind.endsWith('Role')) makerOf ??= makersIn(manifests);
    const maker = to.kind.endsWith('Role') ? undefined : makerOf?.(to, user);
    const wanted = wantedOf(reference);
    const absence = { reference, user, world, isConfirmed, maker, wanted, slip: slipOf(reference, user, wanted) };
    const [severity, because, advice] = ruleOn(absence);
    const isSettled = manifests !== undefined || isOfBinding(reference);
    const summary = `${describeRef(user.ref)} names ${describeRef(to)}, which ${isConfirmed ? 'does not exist' : 'is not in the manifests'}.`;
    const whatToDo = advice ?? (manifests && 'Add it, or correct the name.');
    const mayBeMade =
      maker && (maker.clue === 'names-it' || absence.slip?.likeness !== 'typo') && reference.use !== 'subject';
    const edits =
      manifests && !mayBeMade && severity !== 'note'
        ? (correctReference(absence, manifests) ?? (severity === 'error' ? addAccount(absence, manifests) : undefined))
        : undefined;
    return [
      { ...seen, severity, because, edits, advice: whatToDo, isSettled, summary: isSettled ? summary : undefined },
    ];
  }
  return checked.all.flatMap((user) =>
    user.activity === 'copy' ? [] : user.references.flatMap((each) => judge(each, user)),
  );
};
