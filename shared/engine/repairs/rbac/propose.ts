import { canonical, digest, distinct, some } from '../../../util/text';
import { naming, type Words } from '../../../util/words';
import type { Binding, Rbac } from '../../clues/bindings';
import {
  describeRef,
  includesRight,
  type Live,
  type Manifest,
  pathOf,
  RBAC_GROUP,
  type Right,
  refOf,
} from '../../kube';
import { makePlan } from '../../steps/plan';
import { isOwn, OWN_LABELS } from '../../steps/step';
import type { Cause, Fix, Inspection, Outcome } from '../repair';
import { type Denial, unitOfWork } from './companions';
import { isEventRecording, whyNever } from './dangers';
import { aboutRights, fixFor, neverAdvice, risksOf, summaryOf } from './describe';
import { grantsFor, rejectionsAmong } from './grants';
import { boundRulesOf, type Misbinding } from './misbinding';
import { missingRoleCause } from './missing-role';
import { findRulePlaces } from './own-roles';
import { rightsIn, roleAndBinding, rulesAllow, rulesByScope } from './rules';

/** The most that are offered from a role. A plan is stored, and each of its rights is checked. */
const MAX_OFFERED = 300;

/** Denials that live state has confirmed, and what was read on the way. */
export interface Confirmation extends Inspection {
  denials: Denial[];
  rbac: Rbac;
  /** The bindings that name the account. */
  own: Binding[];
  cause?: Misbinding;
  /** The account itself. Without it, the fix has no edits. */
  live?: Live<'ServiceAccount'>;
}

/** The rights of the roles that the account was meant to have, as far as they can be offered from this incident. */
async function meantRights({ cause, target, scope, kube }: Confirmation): Promise<{ meant: Right[]; risks: Words[] }> {
  const near = cause?.gives.filter(({ namespace }) => [undefined, scope, target.namespace].includes(namespace)) ?? [];
  const all = near.flatMap(rightsIn);
  if (all.length > MAX_OFFERED)
    return { meant: [], risks: ['Its role is too large to offer whole. The lasting fix gives all of it.'] };
  const isAnyWide = all.some(({ namespace }) => !namespace);
  const canGoWide =
    isAnyWide && (await kube.allows({ verb: 'create', apiGroup: RBAC_GROUP, resource: 'clusterroles' }));
  const never = all.filter(whyNever);
  const meant = all.map((right) =>
    right.namespace || right.nonResourceURL || (canGoWide && !whyNever(right)) ? right : { ...right, namespace: scope },
  );
  const describeNever = (listed: string): string =>
    `Its role also has the right to ${listed}, which fleetmend never grants. The client may not work until the lasting fix is applied.`;
  return {
    meant: meant.filter(({ namespace }) => namespace || canGoWide || !scope),
    risks: never.length > 0 ? [aboutRights(never, describeNever)] : [],
  };
}

/** Whether writing the role would give its rights to anyone else, or binding it would give more than planned. */
function isTaken(role: Manifest, account: string, { roleAt, bindings }: Rbac): boolean {
  const live = roleAt(refOf(role));
  if (live && !(isOwn(live.metadata) && canonical(live.rules) === canonical(role.rules))) return true;
  return bindings.some((binding) => binding.role.name === role.metadata.name && binding.accounts.join() !== account);
}

function objectsFor(account: string, rights: Right[]): [role: Manifest, binding: Manifest][] {
  return rulesByScope(rights).map(({ namespace, rules }) => {
    const name = `fleetmend:${account.replace('/', ':').slice(0, 200)}:${digest([account, rules], 8)}`;
    return roleAndBinding(account, { name, namespace, labels: OWN_LABELS }, rules);
  });
}

/** What another incident has granted does not count as held, so that its undo takes nothing from this one. */
function holding({ own, rbac, granted }: Confirmation): (right: Right) => boolean {
  const rulesOf = (areOwn: boolean) =>
    own.filter(({ metadata }) => isOwn(metadata) === areOwn).map((each) => boundRulesOf(rbac, each));
  const [lasting, patched] = [rulesOf(false), rulesOf(true)];
  return (right) =>
    rulesAllow(lasting, right) || (granted.some((each) => includesRight(each, right)) && rulesAllow(patched, right));
}

type GrantCode = 'rbac-denied' | 'binding-role-missing' | Misbinding['code'];

export async function proposeGrant(confirmation: Confirmation): Promise<Outcome<GrantCode>> {
  const { target, scope, variant, denials, rbac, own, cause, kube } = confirmation;
  const account = pathOf(target);
  const denied = denials.map(({ right }) => right);
  const code = cause?.code ?? 'rbac-denied';
  async function fixGiving(rights: Right[], itsCause: Cause | undefined): Promise<Fix | undefined> {
    const { live, granted } = confirmation;
    const scopes = [...granted, ...rights].map(({ namespace }) => namespace);
    return fixFor(account, rights, itsCause, live && (await findRulePlaces(kube, rbac, live, scopes)));
  }
  const refusal = async (advice: string): Promise<Outcome<GrantCode>> => ({
    ...{ verdict: 'diagnosis', code, advice, cause },
    summary: summaryOf(account, denied, cause),
    fix: await fixGiving(confirmation.granted, cause),
  });
  const isOneOfSeveral = (right: Right): boolean =>
    [...denied, ...confirmation.granted].some(
      (each) => each.name !== right.name && includesRight({ ...each, name: undefined }, right),
    );
  // Judged here, and not by the variant: an incident may be older than an entry in the list of rights that are never granted.
  const grantable = denials.flatMap((denial) =>
    whyNever(denial.right) ? [] : { ...denial, isOneOfSeveral: isOneOfSeveral(denial.right) },
  );
  if (denied[0] && grantable.length === 0) return refusal(neverAdvice(denied[0]));

  const { meant, risks } = await meantRights(confirmation);
  const grants = grantsFor({ denials: grantable, meant, isHeld: holding(confirmation) }, confirmation);
  const rights = grants.map(({ right }) => right);
  if (rights.length === 0) {
    const wanted = grantable.map((denial) => unitOfWork(denial)[0].right);
    const rejections = rejectionsAmong(confirmation, (each) => wanted.some((right) => includesRight(right, each)));
    return refusal(
      `A grant would include a right to which ${some(distinct(rejections))}. To lift that, approve that incident first.`,
    );
  }

  const covered = denied.filter((right) => rights.some((each) => includesRight(each, right)));
  const objects = objectsFor(account, rights);
  const inScope = own.filter(({ ref }) => (ref.namespace ?? scope) === scope);
  // The plan itself makes the role of an earlier grant again, if someone has deleted it.
  const dangling = inScope.filter(
    ({ role }) => !rbac.roleAt(role) && !objects.some(([{ metadata }]) => metadata.name === role.name),
  );
  const missingRole = await missingRoleCause(kube, rbac, dangling, cause);
  const described = {
    code: missingRole ? 'binding-role-missing' : code,
    cause: missingRole ?? cause,
    summary: summaryOf(account, covered, missingRole ?? cause),
    fix: await fixGiving(rights, missingRole ?? cause),
  } as const;
  const [taken] = objects.find(([role]) => isTaken(role, account, rbac)) ?? [];
  if (taken) {
    const advice = `Someone else has written, or bound, the ${describeRef(refOf(taken))} that fleetmend would use. Look at it and its bindings, and delete them.`;
    return { verdict: 'diagnosis', ...described, advice: naming([taken.metadata.namespace], advice) };
  }

  const rejectedWider = rejectionsAmong(confirmation, (each) => rights.some((right) => includesRight(each, right))).map(
    (rejection) => `${rejection} to a wider grant of this.`,
  );
  const isHome = rights.every(({ namespace }) => namespace === target.namespace);
  const isRoutine = variant === 'events' && rights.every(isEventRecording) && (isHome || inScope.length > 0);
  return {
    verdict: 'plan',
    ...described,
    risks: [...risksOf(account, rights), ...risks, ...rejectedWider],
    plan: makePlan(
      objects.flat().map((object) => ({ op: 'create', object })),
      grants.map((grant) => ({ test: 'allowed', account, ...grant })),
    ),
    autoBecause: 'The right to record Events where the account already works is automatic by default.',
    askBecause:
      isRoutine && !missingRole
        ? undefined
        : 'This grant needs approval by default. The only automatic one is for recording Events where the account already works.',
    mustAskBecause: [
      rejectedWider[0],
      missingRole && 'Someone may have deleted the role on purpose, so the grant always needs approval.',
      !isRoutine && !isHome && "The grant reaches outside the account's own namespace.",
      grants.some(({ reason }) => reason === 'role') && 'The rules of a whole role always need approval.',
      variant === 'unstated' && 'The report names no account, so the grant always needs approval.',
    ].find((reason) => typeof reason === 'string'),
  };
}
