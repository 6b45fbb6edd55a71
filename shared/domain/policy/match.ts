import { type NamespaceLabels, namespacesOf } from '../../engine/inspect/inspect';
import type { Right } from '../../engine/kube';
import { repairNamed } from '../../engine/repairs/registry';
import type { Subject } from '../../engine/repairs/repair';
import { matchesGlob, matchesLabels } from '../../util/text';
import type { ClusterSelector, RouteMatch } from './match-schema';
import { isOpenAt } from './windows';

/** What policy sees of a cluster. */
export interface ClusterFacts {
  name: string;
  mode: 'observe' | 'enforce';
  labels: Record<string, string>;
  /** Where fleetmend's own accounts live, which is protected. */
  namespace?: string;
}

export type NamedCluster = Pick<ClusterFacts, 'name' | 'labels'>;

/** What policy sees of the pods that a plan replaces. */
export interface Restarts {
  namespaces: string[];
  evenIfServing: boolean;
  /** Set if the plan does nothing else. */
  isWholePlan: boolean;
}

/** What policy sees of an incident. The rights and labels are unknown until it has been inspected. */
export interface Case extends Subject {
  /** Set when no report makes the target's namespace certain. */
  namespaceGuessed?: boolean;
  /** What its plan would grant, which may reach further than the denial did. */
  rights?: Right[];
  namespaceLabels?: NamespaceLabels;
  restarts?: Restarts;
}

/** `unknown` if it depends on something that has not been read. */
type Answer = boolean | 'unknown';
/** Whether a condition on namespaces must hold for all that a fault concerns, or for any. */
export type Reach = 'some' | 'every';

export const allOf = (answers: Answer[]): Answer =>
  !answers.includes(false) && (answers.includes('unknown') ? 'unknown' : true);
const anyOf = (answers: Answer[]): Answer => answers.includes(true) || (answers.includes('unknown') && 'unknown');

export const matchesAny = (globs: string | string[] | undefined, text: string): boolean =>
  [globs ?? '*'].flat().some((glob) => matchesGlob(glob, text));

export const matchesCluster = (
  { cluster, clusterLabels = {} }: ClusterSelector,
  { name, labels }: NamedCluster,
): boolean => matchesAny(cluster, name) && matchesLabels(clusterLabels, labels);

export const namespacesReachedBy = (subject: Case): string[] => [
  ...new Set([
    ...namespacesOf(subject),
    ...(subject.rights ?? []).flatMap(({ namespace }) => namespace ?? []),
    ...(subject.restarts?.namespaces ?? []),
  ]),
];

function matchesNamespaces(
  { namespace: globs, namespaceLabels: wanted }: RouteMatch,
  subject: Case,
  reach: Reach,
): Answer {
  if (!globs && !wanted) return true;
  const isClusterWide = !subject.target.namespace || repairNamed(subject.repair)?.isClusterWide?.(subject);
  if (reach === 'every' && (isClusterWide || subject.rights?.some(({ namespace }) => !namespace))) return false;
  const answers = namespacesReachedBy(subject).map((namespace) => {
    const labels = subject.namespaceLabels?.find(({ name }) => name === namespace)?.labels;
    return matchesAny(globs, namespace) && (!wanted || (labels ? matchesLabels(wanted, labels) : 'unknown'));
  });
  return (reach === 'every' ? allOf : anyOf)(answers);
}

/** The conditions of a match on where a fault is, and what it is about. */
export function matchesSubject(match: RouteMatch, cluster: NamedCluster, subject: Case, reach: Reach): Answer {
  return (
    matchesAny(match.repair, subject.repair) &&
    matchesCluster(match, cluster) &&
    matchesAny(match.name, subject.target.name) &&
    (match.namespaceGuessed === undefined || match.namespaceGuessed === Boolean(subject.namespaceGuessed)) &&
    matchesNamespaces(match, subject, reach)
  );
}

export const isAboutGrants = ({ verbs, resources, scope }: RouteMatch): boolean => Boolean(verbs || resources || scope);

/** As kubectl writes a resource: deployments, or deployments.apps, and then any subresource. */
function namesOf({ resource, apiGroup, subresource, nonResourceURL = '' }: Right): string[] {
  if (!resource) return [nonResourceURL];
  return [resource, ...(apiGroup ? [`${resource}.${apiGroup}`] : [])].map((name) =>
    subresource ? `${name}/${subresource}` : name,
  );
}

/** A role's rule may say `*`, which includes what a match names and more. So only `every` needs the match to say `*` too. */
function matchesPart(globs: string | string[] | undefined, names: string[], reach: Reach): boolean {
  const isIncluded = (name: string): boolean =>
    reach === 'some' && [globs ?? []].flat().some((glob) => matchesGlob(name, glob));
  return names.some((name) => matchesAny(globs, name) || isIncluded(name));
}

/** The conditions of a match on a grant, for one of its rights. */
export function matchesRight(match: RouteMatch, subject: Case, right: Right | undefined, reach: Reach): Answer {
  if (!isAboutGrants(match)) return true;
  if (!right) return subject.repair === 'rbac' && !subject.rights && 'unknown';
  return (
    matchesPart(match.verbs, [right.verb], reach) &&
    matchesPart(match.resources, namesOf(right), reach) &&
    (!match.scope || match.scope === (right.namespace ? 'namespace' : 'cluster'))
  );
}

export const isInWindow = ({ during }: RouteMatch, now: number): boolean =>
  during?.some((window) => isOpenAt(window, now)) ?? true;

/** Each right of a case. If it has none, the list holds one `undefined`. */
export const rightsOrNone = ({ rights }: Case): (Right | undefined)[] => (rights?.length ? rights : [undefined]);

/** For a Slack route, a sink or a repository: one namespace and one right are enough. */
export const matches = (match: RouteMatch, cluster: NamedCluster, subject: Case): boolean =>
  matchesSubject(match, cluster, subject, 'some') === true &&
  rightsOrNone(subject).some((right) => matchesRight(match, subject, right, 'some') === true);
