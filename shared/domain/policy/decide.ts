import type { Confirmed } from '../../engine/inspect';
import { namespacesOf } from '../../engine/inspect';
import type { Right } from '../../engine/kube';
import { deletes, rightsOf } from '../../engine/plans/plan';
import { repairNamed } from '../../engine/repairs/registry';
import type { Proposal, Subject } from '../../engine/repairs/repair';
import { PROTECTED_NAMESPACES } from '../../findings/names';
import { matchesGlob, matchesLabels } from '../../util/text';
import type { Destination } from './git';
import type { Action, Match, Policy } from './schema';

/** What policy sees of a cluster. */
export interface ClusterFacts {
  name: string;
  mode: 'observe' | 'enforce';
  labels: Record<string, string>;
  /** Where fleetmend's own accounts live, which is protected. */
  namespace?: string;
}

export interface Ruling {
  action: Action;
  reason: string;
  /** Set when the plan is not to be offered at all: what to do instead. */
  advice?: string;
}

/** What policy sees of an incident. */
export interface Case extends Subject {
  /** Set when no report makes the target's namespace certain. */
  namespaceGuessed?: boolean;
  /** What its plan would grant, which may reach further than the denial did. */
  rights?: Right[];
}

const namespacesReachedBy = (subject: Case): string[] => [
  ...namespacesOf(subject),
  ...(subject.rights ?? []).flatMap(({ namespace }) => namespace ?? []),
];

function matchesNamespace(pattern: string, subject: Case, reach: 'some' | 'every'): boolean {
  const isClusterWide = !subject.target.namespace || repairNamed(subject.repair)?.isClusterWide?.(subject);
  if (reach === 'every' && (isClusterWide || subject.rights?.some(({ namespace }) => !namespace))) return false;
  return namespacesReachedBy(subject)[reach]((each) => matchesGlob(pattern, each));
}

/** With `every`, a namespace pattern must hold for all the namespaces concerned; with `some`, for any. */
export function matches(match: Match, cluster: ClusterFacts, subject: Case, reach: 'some' | 'every' = 'some'): boolean {
  const { repair, namespace, name, clusterLabels = {} } = match;
  return (
    (!repair || repair === subject.repair) &&
    (!match.cluster || matchesGlob(match.cluster, cluster.name)) &&
    (!name || matchesGlob(name, subject.target.name)) &&
    (!namespace || matchesNamespace(namespace, subject, reach)) &&
    (match.namespaceGuessed === undefined || match.namespaceGuessed === Boolean(subject.namespaceGuessed)) &&
    matchesLabels(clusterLabels, cluster.labels)
  );
}

export function ruleFor(policy: Policy, cluster: ClusterFacts, subject: Case): Ruling | undefined {
  const at = policy.rules.findIndex(({ match, action }) =>
    matches(match, cluster, subject, action === 'auto' ? 'every' : 'some'),
  );
  const action = policy.rules[at]?.action;
  return action && { action, reason: `Policy rule ${at + 1} says ${action}.` };
}

/** The repository that a fault's lasting fix goes to. Nothing but policy has a say. */
export const destinationFor = ({ git = [] }: Policy, cluster: ClusterFacts, subject: Case): Destination | undefined =>
  git.find(({ match }) => matches(match, cluster, subject));

export function protectedNamespaceOf(policy: Policy, cluster: ClusterFacts, subject: Case): string | undefined {
  const patterns = [...PROTECTED_NAMESPACES, cluster.namespace ?? '', ...policy.protectedNamespaces];
  return namespacesReachedBy(subject).find((namespace) => patterns.some((pattern) => matchesGlob(pattern, namespace)));
}

/** Why nothing may be written for this, whoever asks, if that is so. */
export function whyLeftAlone(policy: Policy, cluster: ClusterFacts, subject: Case): string | undefined {
  const [rule, namespace] = [ruleFor(policy, cluster, subject), protectedNamespaceOf(policy, cluster, subject)];
  if (cluster.mode === 'observe') return 'The cluster is in observe mode.';
  if (rule?.action === 'observe' || rule?.action === 'ignore') return rule.reason;
  return namespace && `The namespace ${namespace} is protected.`;
}

/** Whether a plan for this could be written, as far as can be told before there is one. */
export const mayBeWritten = (policy: Policy, cluster: ClusterFacts, subject: Case): boolean =>
  !whyLeftAlone(policy, cluster, subject) && ruleFor(policy, cluster, subject)?.action !== 'pull-request';

function byDefault(subject: Subject, proposal: Proposal): Ruling {
  if (proposal.askBecause) return { action: 'approve', reason: proposal.askBecause };
  if (namespacesOf(subject).some((namespace) => namespace.startsWith('openshift-'))) {
    return { action: 'approve', reason: 'Repairs in openshift-* namespaces need approval by default.' };
  }
  return { action: 'auto', reason: proposal.autoBecause ?? 'This repair is automatic by default.' };
}

/** What becomes of a confirmed fault. It is pure. The evidence can lower the answer, and never raise it. */
export function decide(policy: Policy, cluster: ClusterFacts, about: Subject, confirmed: Confirmed): Ruling {
  const { trusted, fromDeployer, namespaceGuessed } = confirmed;
  const subject = { ...about, namespaceGuessed, rights: confirmed.verdict === 'plan' ? rightsOf(confirmed.plan) : [] };
  const rule = ruleFor(policy, cluster, subject);
  const forAPerson = (reason: string, advice?: string): Ruling => ({
    action: rule?.action === 'ignore' ? 'ignore' : 'approve',
    reason,
    advice,
  });
  const cannotRepair = 'fleetmend cannot repair this itself.';
  if (confirmed.verdict === 'diagnosis')
    return forAPerson(
      confirmed.code === 'namespace-unknown' ? 'Its namespace is not known.' : cannotRepair,
      confirmed.advice,
    );
  const protectedNamespace = protectedNamespaceOf(policy, cluster, subject);
  if (protectedNamespace)
    return forAPerson(
      cannotRepair,
      `fleetmend never writes in the protected namespace ${protectedNamespace}. Make the change by hand.`,
    );

  const ruling = rule ?? byDefault(subject, confirmed);
  if (ruling.action === 'ignore' || ruling.action === 'pull-request') return ruling;
  if (cluster.mode === 'observe') return { action: 'observe', reason: 'The cluster is in observe mode.' };
  if (ruling.action !== 'auto') return ruling;
  if (!trusted)
    return {
      action: 'approve',
      reason:
        'The evidence comes from outside the namespace or account that the plan would change, so a person must approve it.',
    };
  if (subject.namespaceGuessed && (fromDeployer || deletes(confirmed.plan)))
    return {
      action: 'approve',
      reason: `The report does not say for certain that it means the namespace ${subject.target.namespace}.`,
    };
  return confirmed.mustAskBecause ? { action: 'approve', reason: confirmed.mustAskBecause } : ruling;
}
