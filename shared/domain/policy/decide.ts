import { deletes } from '../../engine/plans/plan';
import type { Proposal } from '../../engine/repairs/repair';
import { matchesGlob, matchesLabels } from '../../util/text';
import type { Cluster } from '../fleet/clusters';
import type { Subject } from '../incidents/incident';
import type { Action, Match, Policy } from './schema';

export interface Ruling {
  action: Action;
  reason: string;
}

/** What policy sees of an incident. */
export interface Case extends Subject {
  /** Set when no report makes the target's namespace certain. */
  namespaceGuessed?: boolean;
}

/** How far the reports behind a plan can be relied on. */
export interface Standing {
  /** Whether they come from what the plan would change. */
  trusted: boolean;
  fromDeployer: boolean;
}

/** The namespaces that an incident concerns: its target's, and the one that a grant would go in. */
export const namespacesOf = ({ target, scope }: Subject): string[] => [
  ...new Set([target.namespace, scope].filter((namespace) => namespace !== undefined)),
];

function matchesNamespace(pattern: string, subject: Subject, reach: 'some' | 'every'): boolean {
  const isClusterWide = !subject.target.namespace || (subject.repair === 'rbac' && !subject.scope);
  if (reach === 'every' && isClusterWide) return false;
  return namespacesOf(subject)[reach]((each) => matchesGlob(pattern, each));
}

/** With `every`, a namespace pattern must hold for all the namespaces concerned; with `some`, for any. */
export function matches(match: Match, cluster: Cluster, subject: Case, reach: 'some' | 'every' = 'some'): boolean {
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

export function ruleFor(policy: Policy, cluster: Cluster, subject: Case): Ruling | undefined {
  const at = policy.rules.findIndex(({ match, action }) =>
    matches(match, cluster, subject, action === 'auto' ? 'every' : 'some'),
  );
  const action = policy.rules[at]?.action;
  return action && { action, reason: `Policy rule ${at + 1} says ${action}.` };
}

export function protectedNamespaceOf(policy: Policy, cluster: Cluster, subject: Subject): string | undefined {
  const patterns = ['kube-*', 'fleetmend', 'fleetmend-system', cluster.namespace ?? '', ...policy.protectedNamespaces];
  return namespacesOf(subject).find((namespace) => patterns.some((pattern) => matchesGlob(pattern, namespace)));
}

function byDefault(subject: Subject, proposal: Proposal): Ruling {
  if (proposal.askBecause) return { action: 'approve', reason: proposal.askBecause };
  if (namespacesOf(subject).some((namespace) => namespace.startsWith('openshift-'))) {
    return { action: 'approve', reason: 'Repairs in openshift-* namespaces need approval by default.' };
  }
  return { action: 'auto', reason: proposal.autoBecause ?? 'This repair is automatic by default.' };
}

/** What becomes of a plan. The evidence can lower the answer, and never raise it. */
export function decide(
  policy: Policy,
  cluster: Cluster,
  subject: Case,
  proposal: Proposal,
  { trusted, fromDeployer }: Standing,
): Ruling {
  const ruling = ruleFor(policy, cluster, subject) ?? byDefault(subject, proposal);
  if (ruling.action === 'ignore') return ruling;
  if (cluster.mode === 'observe') return { action: 'observe', reason: 'The cluster is in observe mode.' };
  if (ruling.action !== 'auto') return ruling;
  if (!trusted) return { action: 'approve', reason: 'The evidence comes from outside what it asks to change.' };
  if (subject.namespaceGuessed && (fromDeployer || deletes(proposal.plan)))
    return {
      action: 'approve',
      reason: `The report does not say for certain that it means the namespace ${subject.target.namespace}.`,
    };
  return proposal.mustAskBecause ? { action: 'approve', reason: proposal.mustAskBecause } : ruling;
}
