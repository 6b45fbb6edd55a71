import { distinct, some } from '../../../util/text';
import { joined, namespacesIn, naming, textOf, type Words } from '../../../util/words';
import { type Edit, validEdits } from '../../edits/edit';
import { describeRef, describeScope, type Right } from '../../kube';
import { describeRight, describeRule, grantsOf, type Plan } from '../../steps/plan';
import type { Cause, Fix } from '../repair';
import { REASONS } from './companions';
import { dangerOf, isEventRecording, whyNever } from './dangers';
import { editsGiving, givesNever, newRoleFor, type OwnRole, type RulePlaces } from './rule-edits';
import { rulesAllow, rulesByScope } from './rules';

const MAX_RULES_SHOWN = 40;

/** Such as "get, list pods; list jobs.batch in shop". */
export const describeRights = (rights: Right[]): string =>
  rulesByScope(rights)
    .map(
      ({ namespace, rules }) => `${some(rules.map(describeRule), MAX_RULES_SHOWN, '; ')} ${describeScope(namespace)}`,
    )
    .join(', and ');

/** A sentence that lists some rights, marked with their namespaces. */
export const aboutRights = (rights: Right[], sentence: (listed: string) => string): Words =>
  naming(
    rights.map(({ namespace }) => namespace),
    sentence(describeRights(rights)),
  );

export const summaryOf = (account: string, denied: Right[], cause?: Cause): Words =>
  joined(
    aboutRights(denied, (all) => `ServiceAccount ${account} may not ${all}.`),
    cause && naming(namespacesIn(cause.summary), `The likely cause: ${textOf(cause.summary)}`),
  );

export const neverAdvice = (right: Right): string =>
  `fleetmend never grants this, because ${whyNever(right)}. If the account is meant to have it, grant it by hand.`;

/** One right of a plan, as it is shown. */
interface ShownRight {
  description: string;
  namespace?: string;
  denied: boolean;
  reason?: string;
}

export const shownRightsOf = (plan: Plan | undefined): ShownRight[] =>
  grantsOf(plan).map(({ right, isCompanion, reason }) => ({
    description: describeRight(right),
    namespace: right.namespace,
    denied: !isCompanion,
    reason: REASONS[reason as keyof typeof REASONS],
  }));

/** Says which role the rules belong in, where that is known. */
function whereRulesGo(edits: Edit[] = [], rivals: OwnRole[] = []): Words {
  const roles = rivals.length > 0 ? rivals : edits.filter(({ change }) => change === 'add-rules');
  if (roles.length === 0) return "Add these rules to the workload's chart or manifests.";
  const names = roles.map(({ object }) => describeRef(object));
  const where = rivals.length > 0 ? `one of ${some(names)}` : some(names);
  return naming(
    roles.map(({ object }) => object.namespace),
    `Add these rules to the workload's chart or manifests. They belong in ${where}, which only this account uses.`,
  );
}

/**
 * The correction of the cause, if there is one, and rules for whatever that would not give. It has edits only if it is
 * given the `places` that a cluster has for rules.
 */
export function fixFor(account: string, rights: Right[], cause?: Cause, places?: RulePlaces): Fix | undefined {
  const lacking = rights.filter((right) => !rulesAllow(cause?.gives ?? [], right));
  const rest = rulesByScope(lacking).flatMap((bound) => newRoleFor(account, bound));
  const manifests = [...(cause?.manifests ?? []), ...rest];
  if (manifests.length === 0) return undefined;
  const canEdit = places && (!cause || (cause.edits && !givesNever(cause.gives)));
  const { edits: forRules, rivals } = canEdit ? editsGiving(account, lacking, places) : {};
  const edits = forRules && validEdits([...(cause?.edits ?? []), ...forRules]);
  const note = joined(cause?.note, rest.length > 0 && whereRulesGo(edits, rivals));
  return { note, manifests, ...(edits && { edits }), ...(places && { places }) };
}

export function risksOf(account: string, rights: Right[]): string[] {
  const dangers = distinct(rights.flatMap((right) => dangerOf(right) ?? [])).map((danger) => {
    const those = distinct(rights.filter((right) => dangerOf(right) === danger).map(describeRight));
    return `With the right to ${some(those)}, the account can ${danger}.`;
  });
  return [
    ...dangers,
    account.endsWith('/default') &&
      "A grant to the default account reaches every pod there that names no account. Check that the workload's serviceAccountName is not just missing.",
    rights.some(({ namespace }) => !namespace) &&
      'The grant is cluster-wide. The denial may be intended: an install meant for one namespace should be told to watch only that one.',
    !rights.every(isEventRecording) && 'A denial may be deliberate, or come from a wrong account or namespace.',
  ].filter((risk) => risk !== false);
}

/** For people: what was denied, and then what comes with it, by reason. */
export function describeGrants(grants: ShownRight[]): string[] {
  const isMixed = new Set(grants.map(({ namespace }) => namespace)).size > 1;
  const kinds = distinct(grants.map(({ denied, reason }) => ({ denied, reason }))).sort(
    (a, b) => Number(b.denied) - Number(a.denied),
  );
  return kinds.map(({ denied, reason }) => {
    const rights = grants
      .filter((each) => each.denied === denied && each.reason === reason)
      .map(({ description, namespace }) => (isMixed ? `${description} ${describeScope(namespace)}` : description));
    return `${denied ? 'Denied' : 'Comes with that'}: ${some(rights, denied ? Infinity : MAX_RULES_SHOWN)}.${reason ? ` ${reason}` : ''}`;
  });
}
