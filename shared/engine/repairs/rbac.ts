import type { FactOf } from '../../findings/schema';
import { canonical, digest, distinct, some } from '../../util/text';
import { DAY } from '../../util/time';
import {
  deniedAmong,
  describeRef,
  describeScope,
  includesRight,
  type KubeReader,
  type Manifest,
  may,
  overlaps,
  pathOf,
  RBAC_GROUP,
  type Ref,
  type Right,
  refOf,
} from '../kube';
import { describeRight, makePlan } from '../plans/plan';
import { isOwn, OWN_LABELS } from '../plans/step';
import { type Binding, describeBinding, listBindings } from './bindings';
import { dangerOf, isEventRecording, rightOf, rightsFor, roleAndBinding, rulesFor, whyNever } from './grants';
import { ownerOf } from './ownership';
import { type Description, type Fix, healthy, type Inspection, type Repair } from './repair';

const summaryOf = (account: string, denied: Right[]): string =>
  `ServiceAccount ${account} may not ${some(denied.map(describeRight))} ${describeScope(denied[0]?.namespace)}.`;

const escalation = (account: string): Description & { advice: string } => ({
  summary: `ServiceAccount ${account} tried to grant rights that it does not hold.`,
  advice:
    'The full error lists them. Either take them out of the role that it writes, or add them to its own role by hand. fleetmend never grants escalate or bind.',
});

const neverAdvice = (right: Right): string =>
  `fleetmend never grants this, because ${whyNever(right)}. If the account is meant to have it, grant it by hand.`;

function fixFor(account: string, rights: Right[]): Fix {
  const rules = rulesFor(rights);
  const name = `${account.split('/')[1]?.slice(0, 200)}-${digest([account, rules], 6)}`;
  const manifests = roleAndBinding(account, { name, namespace: rights[0]?.namespace }, rules);
  return { note: "Add these rules to the workload's chart or manifests.", manifests };
}

function risksOf(account: string, rights: Right[]): string[] {
  const dangers = distinct(rights.flatMap((right) => dangerOf(right) ?? [])).map((danger) => {
    const those = distinct(rights.filter((right) => dangerOf(right) === danger).map(describeRight));
    return `With the right to ${some(those)}, the account can ${danger}.`;
  });
  return [
    ...dangers,
    account.endsWith('/default') && 'A grant to the default account reaches every pod there that names no account.',
    rights.some(({ namespace }) => !namespace) &&
      'The grant is cluster-wide. The denial may be intended: an install meant for one namespace should be told to watch only that one.',
    !rights.every(isEventRecording) && 'A denial may be deliberate, or come from a wrong account or namespace.',
  ].filter((risk) => risk !== false);
}

/** The rights to grant for some denials. Any that a person has said no to are left out, and so is what comes with them. */
function rightsToGrant(denied: Right[], isRejected: (right: Right) => boolean): { denied: Right[]; rights: Right[] } {
  const left = denied.filter((right) => !rightsFor(right).some((each) => each.verb === right.verb && isRejected(each)));
  return { denied: left, rights: left.flatMap(rightsFor).filter((right) => !isRejected(right)) };
}

const rejectionsAmong = ({ rejectedElsewhere }: Inspection, applies: (rejected: Right) => boolean): string[] =>
  rejectedElsewhere
    .filter(({ rights }) => rights.some(applies))
    .map(({ incident, by }) => `${by} said no in incident ${incident}`);

async function danglingAmong(kube: KubeReader, bindings: Binding[]): Promise<Binding[]> {
  const roles = await Promise.all(bindings.map(({ role }) => kube.get(role)));
  return bindings.filter((_, at) => !roles[at]);
}

/** Whether writing the role would give its rights to anyone else, or binding it would give more than planned. */
async function isTaken(kube: KubeReader, role: Manifest, account: string, bindings: Binding[]): Promise<boolean> {
  const live = await kube.get(refOf(role) as Ref<'Role'>);
  if (live && !(isOwn(live.metadata) && canonical(live.rules) === canonical(role.rules))) return true;
  return bindings.some((binding) => binding.role.name === role.metadata.name && binding.accounts.join() !== account);
}

const CODES = ['rbac-denied', 'rbac-escalation-denied', 'binding-role-missing'] as const;
type Code = (typeof CODES)[number];

export const rbac: Repair<FactOf<'rbac-denied' | 'rbac-escalation-denied'>, Code> = {
  name: 'rbac',
  facts: ['rbac-denied', 'rbac-escalation-denied'],
  codes: CODES,
  needs: [
    {
      name: 'rbac',
      chartValue: 'repairer.repairs.rbac.enabled',
      rights: [...may('create delete', 'roles', RBAC_GROUP), ...may('create delete', 'rolebindings', RBAC_GROUP)],
    },
    {
      name: 'rbac beyond Events',
      chartValue: 'repairer.repairs.rbac.escalate',
      rights: may('escalate bind', 'roles', RBAC_GROUP),
      exceptFor: ['events'],
    },
  ],

  claim(fact) {
    const [namespace, name = ''] = fact.serviceAccount.split('/');
    const target = { kind: 'ServiceAccount', namespace, name } as const;
    if (fact.kind === 'rbac-escalation-denied') return { target, variant: 'escalation' };
    const variant = whyNever(fact) ? 'never' : isEventRecording(fact) ? 'events' : 'other';
    return { target, scope: fact.namespace, variant };
  },

  trusts: ({ target, scope }, origin) =>
    origin.namespace === target.namespace && (origin.serviceAccount === target.name || scope === target.namespace),

  isClusterWide: ({ scope }) => !scope,

  async inspect(inspection) {
    const { target, scope, variant, evidence, kube, rejectedRights, now } = inspection;
    const account = pathOf(target);
    const live = await kube.get(target);
    if (!live) return healthy(`There is no ${describeRef(target)} in this cluster.`);
    const owner = ownerOf(live.metadata)?.description;
    if (variant === 'escalation') {
      // The cluster keeps no trace of a refused role, so this lasts as long as it is reported.
      if (evidence.every(({ lastSeen }) => lastSeen < now - DAY)) return healthy('It has not been reported for a day.');
      return { verdict: 'diagnosis', owner, ...escalation(account), code: 'rbac-escalation-denied' };
    }

    const reported = evidence.flatMap(({ fact }) => (fact.kind === 'rbac-denied' ? [rightOf(fact)] : []));
    const denied = await deniedAmong(kube, reported, account);
    if (!denied[0]) return healthy('The account has the rights that it was denied.');
    const diagnosis = {
      verdict: 'diagnosis',
      code: 'rbac-denied',
      summary: summaryOf(account, denied),
      owner,
    } as const;
    // Judged here, and not by the variant: an incident may be older than an entry in the Never column.
    const grantable = denied.filter((right) => !whyNever(right));
    if (grantable.length === 0) return { ...diagnosis, advice: neverAdvice(denied[0]) };

    const rejectionsWithin = (right: Right): string[] =>
      rejectionsAmong(inspection, (each) => includesRight(right, each));
    const isBarred = (right: Right): boolean => rejectionsWithin(right).length > 0;
    const fresh = rightsToGrant(
      grantable,
      (right) => isBarred(right) || rejectedRights.some((each) => overlaps(each, right)),
    );
    // With nothing else to ask for, the rejected rights are the plan, so that a person can still lift the rejection.
    const { denied: covered, rights } = fresh.rights.length > 0 ? fresh : rightsToGrant(grantable, isBarred);
    if (rights.length === 0) {
      const rejections = some(distinct(grantable.flatMap(rightsFor).flatMap(rejectionsWithin)));
      return {
        ...diagnosis,
        advice: `A grant would include a right to which ${rejections}. To lift that, approve that incident first.`,
      };
    }
    const rejectedWider = rejectionsAmong(inspection, (each) => rights.some((right) => includesRight(each, right)));

    const described = {
      code: 'rbac-denied' as const,
      summary: summaryOf(account, covered),
      owner,
      fix: fixFor(account, rights),
    };
    const bindings = await listBindings(kube, scope);
    const own = bindings.filter(
      ({ ref, accounts }) => accounts.includes(account) && (!ref.namespace || ref.namespace === scope),
    );
    const rules = rulesFor(rights);
    const name = `fleetmend:${account.replace('/', ':').slice(0, 200)}:${digest([account, rules], 8)}`;
    const [role, binding] = roleAndBinding(account, { name, namespace: scope, labels: OWN_LABELS }, rules);
    const dangling = await danglingAmong(
      kube,
      own.filter((each) => each.role.name !== name),
    );
    if (dangling.length > 0) {
      const advice = `Its binding points at a role that does not exist: ${some(dangling.map(describeBinding))}. Restore that role or delete the binding. fleetmend does not create it, because that would switch on every binding that points at it.`;
      return { verdict: 'diagnosis', ...described, code: 'binding-role-missing', advice };
    }
    if (await isTaken(kube, role, account, bindings)) {
      const advice = `Someone else has written, or bound, the ${describeRef(refOf(role))} that fleetmend would use. Look at it and its bindings, and delete them.`;
      return { verdict: 'diagnosis', ...described, advice };
    }

    const isHome = scope === target.namespace;
    const isRoutine = variant === 'events' && (isHome || own.length > 0);
    return {
      verdict: 'plan',
      ...described,
      risks: [
        ...risksOf(account, rights),
        ...rejectedWider.map((rejection) => `${rejection} to a wider grant of this.`),
      ],
      targetUid: live.metadata.uid,
      autoBecause: 'The right to record Events where the account already works is automatic by default.',
      plan: makePlan(
        [role, binding].map((object) => ({ op: 'create', object })),
        distinct(rights).map((right) => ({ test: 'allowed', account, right })),
      ),
      askBecause: isRoutine
        ? undefined
        : 'This grant needs approval by default. The only automatic one is for recording Events where the account already works.',
      mustAskBecause:
        (rejectedWider[0] && `${rejectedWider[0]} to a wider grant of this.`) ??
        (isRoutine || isHome ? undefined : "The grant reaches outside the account's own namespace."),
    };
  },

  explain(fact) {
    if (fact.kind === 'rbac-escalation-denied') return escalation(fact.serviceAccount);
    const denied = rightOf(fact);
    const summary = summaryOf(fact.serviceAccount, [denied]);
    if (whyNever(denied)) return { summary, advice: neverAdvice(denied) };
    const rights = rightsFor(denied);
    return { summary, risks: risksOf(fact.serviceAccount, rights), fix: fixFor(fact.serviceAccount, rights) };
  },
};
