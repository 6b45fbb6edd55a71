import type { FactOf } from '../../findings/schema';
import { distinct } from '../../util/text';
import { SECOND } from '../../util/time';
import { joined } from '../../util/words';
import { readRbac, readRbacAround } from '../clues/bindings';
import { ownerOf } from '../clues/ownership';
import { QUIET_PERIOD } from '../clues/present';
import { filtered } from '../clues/same-name';
import { deniedAmong, describeRef, type Live, may, pathOf, RBAC_GROUP, type Right } from '../kube';
import { describeRight } from '../steps/plan';
import { isOwn } from '../steps/step';
import { type Denial, unitOfWork } from './rbac/companions';
import { isEventRecording, whyNever } from './rbac/dangers';
import { aboutRights, fixFor, neverAdvice, risksOf, summaryOf } from './rbac/describe';
import { describeEscalation, inspectEscalation, rightsWantedBy } from './rbac/escalation';
import { boundRulesOf, findMisbinding } from './rbac/misbinding';
import { proposeGrant } from './rbac/propose';
import { rulesAllow } from './rbac/rules';
import { type Caller, finalizersWanted, placeDenial } from './rbac/unstated';
import { healthy, type Inspection, needOf, type Outcome, type Repair } from './repair';

type Fault = FactOf<'rbac-denied' | 'rbac-escalation-denied' | 'finalizers-denied'>;

const CODES = {
  'rbac-denied': 'An account is denied a right, and no binding seems meant to give it.',
  'rbac-escalation-denied': 'An account tried to grant rights that it does not hold.',
  'finalizers-denied': "An account may not set blockOwnerDeletion, because it has no right to the owner's finalizers.",
  'binding-role-missing': "The account's binding names a role that does not exist.",
  'binding-subject-missing':
    'A binding with the right rules names an account that does not exist, and was probably meant for this one.',
  'binding-misplaced': 'The account is bound to the right rules, but in another namespace or scope than it needs.',
  'role-unbound': 'A role that seems meant for the account has the right rules, and nothing binds it.',
};
type Code = keyof typeof CODES;

/** A starting program makes its calls within moments of each other. */
const SETTLE = 2 * SECOND;
const HAS_ITS_RIGHTS = healthy('The account has the rights that it was denied.');

const denialOf = ({ kind, serviceAccount, deployer, ...right }: FactOf<'rbac-denied'>): Denial => ({ right, deployer });

const describeFinalizers = (who: string): { summary: string; advice: string } => ({
  summary: `${who} may not set blockOwnerDeletion on what it creates.`,
  advice: 'Give it the right to update the finalizers subresource of the owner, such as widgets/finalizers.',
});

/** Those that the API server still refuses. */
async function confirmed(reported: Denial[], { target, kube }: Inspection): Promise<Denial[]> {
  const account = pathOf(target);
  const refused = await filtered(reported, async ({ right }) => !(await kube.allows(right, account)));
  async function withManagement(denial: Denial): Promise<Denial> {
    if (!denial.right.subresource) return denial;
    const wholeKind = { ...denial.right, subresource: undefined, name: undefined };
    const onKind = ['update', 'patch', 'list'].map((verb) => ({ ...wholeKind, verb }));
    return { ...denial, isManaged: (await deniedAmong(kube, onKind, account)).length < onKind.length };
  }
  return Promise.all(refused.map(withManagement));
}

/** The rights that complaints with no account, and so with no scope, must be about. */
async function workedOut({ evidence }: Inspection<Fault>, caller: Caller): Promise<Right[][]> {
  return Promise.all(
    evidence.map(({ fact }) => {
      if (fact.kind === 'finalizers-denied') return finalizersWanted(fact, caller);
      return fact.kind === 'rbac-denied' ? placeDenial(denialOf(fact).right, caller) : [];
    }),
  );
}

/** The rejected rights that the account's other bindings give. An access review could be answering from its cache. */
async function lastingAmong({ rejectedRights, target, kube }: Inspection): Promise<Right[] | undefined> {
  if (rejectedRights.length === 0) return undefined;
  const rbac = await readRbacAround(
    kube,
    pathOf(target),
    rejectedRights.map(({ namespace }) => namespace),
  );
  const lasting = rbac.bindings.filter(
    ({ accounts, metadata }) => accounts.includes(pathOf(target)) && !isOwn(metadata),
  );
  const rules = lasting.map((each) => boundRulesOf(rbac, each));
  return rejectedRights.filter((right) => rulesAllow(rules, right));
}

async function inspectDenials(inspection: Inspection<Fault>, account: Live<'ServiceAccount'>): Promise<Outcome<Code>> {
  const { target, scope, variant, evidence, granted, kube, now } = inspection;
  const isUnstated = variant === 'unstated';
  const stated = evidence.flatMap(({ fact }) => (fact.kind === 'rbac-denied' && !isUnstated ? denialOf(fact) : []));
  let denials = await confirmed(stated, inspection);
  if (denials.length === 0 && !isUnstated) return { ...HAS_ITS_RIGHTS, lasting: await lastingAmong(inspection) };

  // A cause may be in any namespace. The right to record Events is no sign of one: nearly every role has it.
  const rbac = await (variant === 'events' && scope
    ? readRbac(kube, scope)
    : readRbacAround(kube, pathOf(target), [scope]));
  const own = rbac.bindings.filter(({ accounts }) => accounts.includes(pathOf(target)));
  if (isUnstated) {
    const held = own.map((each) => boundRulesOf(rbac, each));
    const wanted = await workedOut(inspection, { account: target, kube, held });
    const guessed = distinct(wanted.flat()).map((right) => ({ right }));
    denials = await confirmed(guessed, inspection);
    const isUnexplained = evidence.some(
      ({ lastSeen }, at) => wanted[at]?.length === 0 && lastSeen > now - QUIET_PERIOD,
    );
    if (denials.length === 0)
      return isUnexplained
        ? { verdict: 'diagnosis', code: 'finalizers-denied', ...describeFinalizers(describeRef(target)) }
        : HAS_ITS_RIGHTS;
  }
  const search = { account, scope, rbac, kube };
  const hasCause = variant !== 'events' && !isUnstated;
  const cause = hasCause
    ? ((await findMisbinding({ ...search, wanted: denials.map(({ right }) => right) })) ??
      // The cause of an earlier round is still the lasting fix for that round.
      (granted.length > 0 ? await findMisbinding({ ...search, wanted: granted }) : undefined))
    : undefined;
  return proposeGrant({ ...inspection, denials, rbac, own, cause, live: account });
}

export const rbac: Repair<Fault, Code> = {
  name: 'rbac',
  facts: ['rbac-denied', 'rbac-escalation-denied', 'finalizers-denied'],
  codes: CODES,
  addable: ['rbac-denied', 'binding-misplaced', 'role-unbound'],
  needs: [
    needOf('rbac', may('create delete', 'roles', RBAC_GROUP), may('create delete', 'rolebindings', RBAC_GROUP)),
    {
      name: 'rbac beyond Events',
      chartValue: 'repairer.repairs.rbac.escalate',
      rights: may('escalate bind', 'roles', RBAC_GROUP),
      exceptFor: ['events'],
    },
  ],

  claim(fact, origin) {
    const stated = 'serviceAccount' in fact ? fact.serviceAccount : undefined;
    const [namespace, name] = stated?.split('/') ?? [origin.namespace, origin.serviceAccount];
    if (!namespace || !name) return undefined;
    const target = { kind: 'ServiceAccount', namespace, name } as const;
    if (fact.kind === 'rbac-escalation-denied') return { target, variant: 'escalation' };
    if (fact.kind === 'finalizers-denied' || !stated) return { target, variant: 'unstated' };
    const variant = whyNever(fact) ? 'never' : isEventRecording(fact) ? 'events' : 'other';
    return { target, scope: fact.namespace, variant };
  },

  trusts: ({ target, scope }, origin) =>
    origin.namespace === target.namespace && (origin.serviceAccount === target.name || scope === target.namespace),

  isClusterWide: ({ scope }) => !scope,

  settleFor: ({ variant }) => (variant === 'events' ? 0 : SETTLE),

  async inspect(inspection) {
    const { target, variant, kube } = inspection;
    const account = await kube.get({ ...target, kind: 'ServiceAccount' });
    if (!account) return healthy(`There is no ${describeRef(target)} in this cluster.`);
    const outcome = await (variant === 'escalation'
      ? inspectEscalation(inspection)
      : inspectDenials(inspection, account));
    if (outcome.verdict === 'healthy') return outcome;
    return {
      ...outcome,
      owner: ownerOf(account.metadata)?.description,
      ...(outcome.verdict === 'plan' && { targetUid: account.metadata.uid }),
    };
  },

  recap({ target }, { summary, cause, fix: last }, { inPlace, wanted, rejected }) {
    const granted =
      inPlace.length > 0 && aboutRights(inPlace, (all) => `fleetmend has granted it the right to ${all}.`);
    const refused = rejected.filter((right) => rulesAllow(cause?.gives ?? [], right));
    const fix = fixFor(pathOf(target), wanted, refused.length > 0 ? undefined : cause, last?.places);
    const caveat = aboutRights(
      refused,
      (all) => `Correcting the binding would also give the right to ${all}, which was refused.`,
    );
    return {
      summary: joined(summary, granted),
      fix: fix && refused.length > 0 ? { ...fix, note: joined(fix.note, caveat) } : fix,
    };
  },

  explain(fact) {
    if (fact.kind === 'finalizers-denied') return describeFinalizers('The account that this client runs as');
    if (fact.kind === 'rbac-escalation-denied') return describeEscalation(fact.serviceAccount, rightsWantedBy(fact));
    const denial = denialOf(fact);
    if (!fact.serviceAccount)
      return {
        summary: `The account that this client runs as may not ${describeRight(denial.right)}.`,
        advice: 'Add that verb to the role that lets it read them. "kubectl auth can-i --list --as" shows what it has.',
      };
    const summary = summaryOf(fact.serviceAccount, [denial.right]);
    if (whyNever(denial.right)) return { summary, advice: neverAdvice(denial.right) };
    const rights = unitOfWork(denial).flatMap(({ right }) => (whyNever(right) ? [] : right));
    return { summary, risks: risksOf(fact.serviceAccount, rights), fix: fixFor(fact.serviceAccount, rights) };
  },
};
