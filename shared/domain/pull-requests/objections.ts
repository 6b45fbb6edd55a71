import type { Reached, Site } from '../../editor/certain/site';
import { describeRef, type Right } from '../../engine/kube';
import type { Subject } from '../../engine/repairs/repair';
import { distinct } from '../../util/text';
import { caseOf } from '../incident/case';
import { rejectionsOfGiving } from '../incident/git-fix';
import { type Incident, incidentId, subjectIn } from '../incident/incident';
import { incidents } from '../incident/stored';
import type { NamedCluster } from '../policy/match';
import { ruleFor, ruleSays } from '../policy/rules';
import type { Turn } from './turn';

/** Why a cluster must not get an edit. */
export interface Objection {
  reached: Reached;
  why: string;
  /** Set if a report from that cluster would end the objection. */
  lacksReport?: boolean;
}

export const isAbout = ({ cluster, target }: Reached, member: Incident): boolean =>
  cluster === member.cluster && describeRef(target) === describeRef(member.target);

/** An overlay may put the workload in another namespace, and its rights go there with it. */
const moved = (namespace: string | undefined, member: Incident, { target }: Reached): string | undefined =>
  namespace === member.target.namespace ? target.namespace : namespace;

/** The same fault in another cluster, and then the account's faults in the other scopes that can have the same rights. */
function subjectsIn(reached: Reached, member: Incident): Subject[] {
  const target = { ...member.target, ...reached.target };
  const scopes = [
    moved(member.scope, member, reached),
    ...(member.repair === 'rbac' ? [target.namespace, undefined] : []),
  ];
  return [...new Set(scopes)].map((scope) => ({ ...subjectIn(member), target, scope }));
}

const hasFault = (incident: Incident | undefined): boolean =>
  incident !== undefined && (incident.state !== 'resolved' || incident.patch !== undefined);

/**
 * Which of the clusters that a member's edit reaches have rejected what it gives, have a rule that says never, or seem
 * to work with the reference that it replaces.
 */
export async function objectionsTo(
  { ports, policy }: Turn,
  clusters: Map<string, NamedCluster>,
  { member, rights, site }: { member: Incident; rights: Right[]; site: Site },
): Promise<Objection[]> {
  const reach = site.reach.clusters;
  const idsIn = (reached: Reached): string[] =>
    subjectsIn(reached, member).map((each) => incidentId(reached.cluster, each));
  const found = await incidents.getMany(ports, distinct(reach.flatMap(idsIn)));
  return reach.flatMap((reached): Objection | [] => {
    const given = rights.map((right) => ({ ...right, namespace: moved(right.namespace, member, reached) }));
    const [same, ...others] = idsIn(reached).map((id) => found.get(id)?.record);
    const rejections = [
      ...(same ? rejectionsOfGiving(same, given) : []),
      ...others.flatMap((each) => (each ? rejectionsOfGiving(each, given).filter((one) => one.rights) : [])),
    ];
    if (rejections.length > 0) return { reached, why: 'That fix was rejected there.' };
    // With no incident there, its namespace is taken to have the labels that it has here.
    const { namespaceLabels } = caseOf(same?.grounds ? same : member);
    const labels = namespaceLabels?.map((each) => ({ ...each, name: moved(each.name, member, reached) ?? each.name }));
    const subject = { ...member, ...subjectsIn(reached, member)[0], rights: given, namespaceLabels: labels };
    const rule = ruleFor(
      policy,
      clusters.get(reached.cluster) ?? { name: reached.cluster, labels: {} },
      subject,
      ports.now(),
    );
    if (rule?.action === 'never') return { reached, why: ruleSays(rule) };
    const mayBreak = site.need && !reached.isShownRight && !hasFault(same);
    const why = 'That cluster has not reported this fault, so the file may be right for it as it is.';
    return mayBreak ? { reached, why, lacksReport: true } : [];
  });
}
