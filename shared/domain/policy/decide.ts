import { type Confirmed, type NamespaceLabels, namespacesOf, type Reliability } from '../../engine/inspect/inspect';
import type { Right } from '../../engine/kube';
import type { Evidence, Proposal, Subject } from '../../engine/repairs/repair';
import { deletes, rightsOf } from '../../engine/steps/plan';
import { PROTECTED_NAMESPACES } from '../../findings/names';
import { joined, naming, type Words } from '../../util/words';
import { type Reason, said } from '../timeline/reasons';
import type { Destination } from './git';
import { type Case, type ClusterFacts, matches, matchesAny, namespacesReachedBy, type Restarts } from './match';
import { restartRuleFor, restartsIn, ruleWithRestarts } from './restarts';
import { candidatesFor, type RuleRef, ruleSays } from './rules';
import type { Action, Policy } from './schema';

/** All that a ruling takes from an inspection. It is stored, so that another policy can be tried without the cluster. */
export interface Grounds extends Reliability, Pick<Proposal, 'askBecause' | 'autoBecause' | 'mustAskBecause'> {
  hasPlan: boolean;
  /** Set if it has no plan, and its lasting fix is an edit. */
  hasEdits?: true;
  deletes?: boolean;
  /** Set if the reports come from a forwarder that has not shown which cluster it is in. */
  isUnverified?: boolean;
  /** Set if the reports come from the logs of pods that nobody has chosen to follow. */
  isSampled?: boolean;
  /** What the plan grants, or with no plan, what was denied. */
  rights?: Right[];
  namespaceLabels?: NamespaceLabels;
  restarts?: Restarts;
}

interface Ruling {
  action: Action;
  reason: Reason;
  /** Unset if no rule had a say. */
  rule?: RuleRef;
  /** Set when there is a plan that is not to be offered at all: what to do instead. */
  advice?: Words;
}

export function groundsOf(confirmed: Confirmed, evidence: Evidence[] = []): Grounds {
  const { trusted, fromDeployer, namespaceGuessed, namespaceLabels } = confirmed;
  const known = { trusted, fromDeployer, namespaceGuessed, namespaceLabels };
  if (confirmed.verdict === 'plan') {
    const { plan, askBecause, autoBecause, mustAskBecause } = confirmed;
    return {
      ...known,
      hasPlan: true,
      deletes: deletes(plan),
      rights: rightsOf(plan),
      restarts: restartsIn(plan),
      askBecause,
      autoBecause,
      mustAskBecause,
    };
  }
  const denials = evidence.flatMap(({ fact }) => (fact.kind === 'rbac-denied' ? fact : []));
  return {
    ...known,
    hasPlan: false,
    ...(confirmed.fix?.edits?.length && { hasEdits: true }),
    rights: denials.map(({ kind, serviceAccount, deployer, ...right }) => right),
  };
}

/** The repository that a fault's lasting fix goes to. Nothing but policy has a say. */
export const destinationFor = ({ git = [] }: Policy, cluster: ClusterFacts, subject: Case): Destination | undefined =>
  git.find(({ match }) => matches(match, cluster, subject));

export function protectedNamespaceOf(policy: Policy, cluster: ClusterFacts, subject: Case): string | undefined {
  const patterns = [...PROTECTED_NAMESPACES, cluster.namespace ?? '', ...policy.protectedNamespaces];
  return namespacesReachedBy(subject).find((namespace) => matchesAny(patterns, namespace));
}

export const LEAVING_ALONE: Action[] = ['observe', 'ignore', 'never'];

/** A rule with one of these actions, if one is certain to apply whatever an inspection may find. */
const certainRule = (actions: Action[], ...about: Parameters<typeof candidatesFor>): RuleRef | undefined =>
  candidatesFor(...about).find((rules) => rules.every((rule) => rule && actions.includes(rule.action)))?.[0];

/** Why nothing may be written for this, whoever asks, if that is so. */
export function whyLeftAlone(policy: Policy, cluster: ClusterFacts, subject: Case, now: number): Words | undefined {
  if (cluster.mode === 'observe') return 'The cluster is in observe mode.';
  const rule = certainRule(LEAVING_ALONE, policy, cluster, subject, now);
  const namespace = protectedNamespaceOf(policy, cluster, subject);
  return rule ? ruleSays(rule) : namespace && naming([namespace], `The namespace ${namespace} is protected.`);
}

/** Whether a plan for this could be written, as far as can be told before there is one. */
export const mayBeWritten = (policy: Policy, cluster: ClusterFacts, subject: Case, now: number): boolean =>
  !whyLeftAlone(policy, cluster, subject, now) &&
  !certainRule([...LEAVING_ALONE, 'pull-request'], policy, cluster, subject, now);

function byDefault(subject: Subject, grounds: Grounds): Ruling {
  if (grounds.askBecause) return { action: 'approve', reason: said(grounds.askBecause) };
  if (namespacesOf(subject).some((namespace) => namespace.startsWith('openshift-'))) {
    return { action: 'approve', reason: { code: 'in-openshift' } };
  }
  return { action: 'auto', reason: said(grounds.autoBecause ?? 'This repair is automatic by default.') };
}

function whyNotAutomatic({ target }: Subject, grounds: Grounds): Reason | undefined {
  if (grounds.isUnverified) return { code: 'forwarder-unverified' };
  if (grounds.isSampled) return { code: 'evidence-sampled' };
  if (!grounds.trusted) return { code: 'evidence-from-outside' };
  if (grounds.namespaceGuessed && (grounds.fromDeployer || grounds.deletes))
    return { code: 'namespace-guessed', namespace: target.namespace };
  return grounds.mustAskBecause ? said(grounds.mustAskBecause) : undefined;
}

const RESTARTS_SERVING_PODS: Reason = { code: 'restarts-serving-pods' };
const CANNOT_REPAIR: Reason = { code: 'cannot-repair' };

/** What becomes of a confirmed fault. It is pure. The evidence can lower the answer, and never raise it. */
export function decide(policy: Policy, cluster: ClusterFacts, about: Subject, grounds: Grounds, now: number): Ruling {
  const subject = { ...about, ...grounds };
  const rule = ruleWithRestarts(policy, cluster, subject, now);
  const forAPerson = (advice?: Words): Ruling =>
    rule?.action === 'ignore' || rule?.action === 'never'
      ? { action: rule.action, reason: CANNOT_REPAIR, advice, rule }
      : { action: 'approve', reason: CANNOT_REPAIR, advice };
  const isLeftToGit =
    grounds.hasEdits && rule?.action === 'pull-request' && destinationFor(policy, cluster, subject)?.sources?.length;
  if (!grounds.hasPlan && !isLeftToGit) return forAPerson();
  const protectedNamespace = protectedNamespaceOf(policy, cluster, subject);
  if (protectedNamespace)
    return forAPerson(
      joined(
        naming([protectedNamespace], `fleetmend never writes in the protected namespace ${protectedNamespace}.`),
        'Make the change by hand.',
      ),
    );

  const ruling: Ruling = rule
    ? { action: rule.action, reason: { code: 'rule-says', rule }, rule }
    : byDefault(subject, grounds);
  if (ruling.action === 'never')
    return {
      ...ruling,
      advice:
        'Policy forbids this repair, so nobody can approve it. Make the change by hand, or ask for the rule to be changed.',
    };
  if (ruling.action === 'ignore' || ruling.action === 'pull-request') return ruling;
  if (cluster.mode === 'observe') return { action: 'observe', reason: { code: 'observe-mode' } };
  const isUnnamed = grounds.restarts?.evenIfServing && restartRuleFor(policy, cluster, subject, now)?.action !== 'auto';
  const doubt = ruling.action === 'auto' && (whyNotAutomatic(subject, grounds) ?? (isUnnamed && RESTARTS_SERVING_PODS));
  return doubt ? { action: 'approve', reason: doubt, rule } : ruling;
}
