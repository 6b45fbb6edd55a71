import { groupsOfAccountsIn } from '../../findings/names';
import { distinct } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { aboutBindings, type Binding, describeBinding, type Rbac, readRbac, readRbacAround } from '../clues/bindings';
import { describeRef, type KubeReader, pathOf, type Ref, type Right } from '../kube';
import { aboutRights } from '../repairs/rbac/describe';
import { whyTemporary } from '../repairs/rbac/lasting';
import { boundRulesOf } from '../repairs/rbac/misbinding';
import { rightsIn, rulesAllow } from '../repairs/rbac/rules';
import type { Target } from '../repairs/repair';
import { lastingStepsOf, refOfStep, rightsOf } from '../steps/plan';
import { type Run, standingsIn } from '../steps/run';
import { isOwn, type Standing } from '../steps/step';

/** The roles and bindings of some runs that are still fleetmend's, and the rights that they were made to give. */
interface OwnGrant {
  /** As `namespace/name`. */
  account: string;
  objects: { ref: Ref; standing: Standing }[];
  planned: Right[];
}

export const isGrant = ({ plan }: Run): boolean =>
  lastingStepsOf(plan).every((step) => refOfStep(step).kind.includes('Role'));

export function grantOf(target: Target, runs: Run[]): OwnGrant {
  const own = runs.filter((run) => standingsIn(run).some((standing) => standing !== 'adopted'));
  return {
    account: pathOf(target),
    objects: own
      .flatMap((run) =>
        lastingStepsOf(run.plan).map((step, at) => ({
          ref: refOfStep(step),
          standing: standingsIn(run)[at] ?? 'in-place',
        })),
      )
      .filter(({ standing }) => standing !== 'adopted'),
    planned: own.flatMap(({ plan }) => rightsOf(plan)),
  };
}

/** Only the namespaces that a grant is in, because bindings elsewhere can neither cover it nor bind its Roles. */
export async function readRbacFor({ account, objects }: OwnGrant, kube: KubeReader): Promise<Rbac> {
  const [first, ...others] = new Set(objects.map(({ ref }) => ref.namespace));
  return first && others.length === 0 ? readRbac(kube, first) : readRbacAround(kube, account, [first, ...others]);
}

export const rightsGivenBy = ({ objects, planned }: OwnGrant, rbac: Rbac): Right[] =>
  distinct([
    ...planned,
    ...objects.flatMap(({ ref }) =>
      ref.kind.endsWith('Role') ? rightsIn({ namespace: ref.namespace, rules: rbac.roleAt(ref)?.rules ?? [] }) : [],
    ),
  ]);

function appliesTo(account: string, { accounts, subjects }: Binding): boolean {
  const groups = groupsOfAccountsIn(account.split('/')[0]);
  return accounts.includes(account) || subjects.some(({ kind, name }) => kind === 'Group' && groups.includes(name));
}

/** The account's bindings that are not fleetmend's, each with its reason for being no lasting fix, if it has one. */
function othersBindings(account: string, rbac: Rbac): { binding: Binding; temporaryBecause?: string }[] {
  return rbac.bindings.flatMap((binding) => {
    const role = rbac.roleAt(binding.role);
    if (!role || !appliesTo(account, binding)) return [];
    if ([binding.metadata, role.metadata].some((each) => isOwn(each) || each.deletionTimestamp)) return [];
    return { binding, temporaryBecause: whyTemporary(binding, role, account) };
  });
}

const lastingBindings = (account: string, rbac: Rbac): Binding[] =>
  othersBindings(account, rbac).flatMap(({ binding, temporaryBecause }) => (temporaryBecause ? [] : binding));

function describeUncovered(account: string, uncovered: Right[], rbac: Rbac): Words {
  const stopgap = othersBindings(account, rbac).find(({ binding }) =>
    uncovered.some((right) => rulesAllow([boundRulesOf(rbac, binding)], right)),
  );
  if (!stopgap) return aboutRights(uncovered, (all) => `No other binding gives the account the right to ${all}.`);
  const { binding, temporaryBecause } = stopgap;
  return joined(
    aboutRights(uncovered, (all) => `No lasting binding gives the account the right to ${all}.`),
    aboutBindings([binding], `${describeBinding(binding)} does not count, because ${temporaryBecause}.`),
  );
}

/** Other people's bindings that give any of a grant's rights. */
export function coveringBindings(grant: OwnGrant, rbac: Rbac): Binding[] {
  const rights = rightsGivenBy(grant, rbac);
  return lastingBindings(grant.account, rbac).filter((each) =>
    rights.some((right) => rulesAllow([boundRulesOf(rbac, each)], right)),
  );
}

/** Why a grant must stay, if it must. An access review passes while the grant is there, so rules are compared. */
export function whyNeeded(grant: OwnGrant, rbac: Rbac): Words | undefined {
  const { account, objects } = grant;
  const rights = rightsGivenBy(grant, rbac);
  if (rights.length === 0) return 'Its role is gone, so nothing shows which rights it gave.';
  const lasting = lastingBindings(account, rbac).map((each) => boundRulesOf(rbac, each));
  const uncovered = rights.filter((right) => !rulesAllow(lasting, right));
  if (uncovered.length > 0) return describeUncovered(account, uncovered, rbac);
  const changed = objects.find(({ standing }) => standing === 'changed');
  if (changed)
    return naming(
      [changed.ref.namespace],
      `Someone else has changed ${describeRef(changed.ref)}, so it is theirs to delete.`,
    );
  const own = new Set(objects.map(({ ref }) => describeRef(ref)));
  const borrower = rbac.bindings.find(({ ref, role }) => own.has(describeRef(role)) && !own.has(describeRef(ref)));
  return borrower && aboutBindings([borrower], `Someone else has bound its role: ${describeBinding(borrower)}.`);
}
