import { type Caller, decidesOnlyForTeams } from '../../shared/domain/access/authorize';
import { Problem } from '../../shared/domain/errors';
import { clusters } from '../../shared/domain/fleet/clusters';
import { isInGit, placeOf, whyNoPullRequest } from '../../shared/domain/incident/git-fix';
import type { Incident } from '../../shared/domain/incident/incident';
import { isLiftableByTeam, rejectionsAgainst } from '../../shared/domain/incident/rejections';
import { currentPolicy } from '../../shared/domain/policy/stored';
import type { CorePorts } from '../../shared/domain/ports';
import { findIncident } from '../../shared/domain/queries/incidents';
import { type IncidentView, viewOf } from '../../shared/domain/queries/view';
import { type Access, accessTo, demand, noSuchIncident } from '../../shared/domain/queries/visibility';
import { expectApprovalAfterLook } from '../../shared/domain/reconcile/approval-pace';
import { TooNew } from '../../shared/domain/store/definition';

/** A team is offered no action that it would be refused. */
export function viewFor(caller: Caller, access: Access, incident: Incident): IncidentView {
  const view = viewOf(access.shown(incident));
  const mayDecide = access.verdict(incident, 'approve') === 'allowed';
  if (caller.teams.length === 0 || !decidesOnlyForTeams(caller)) return { ...view, mayDecide };
  const mayApprove = rejectionsAgainst(incident).every(isLiftableByTeam);
  return {
    ...view,
    mayDecide,
    actions: view.actions.filter((verb) => mayDecide && (verb !== 'approve' || mayApprove)),
  };
}

async function mayOpenPullRequest(ports: CorePorts, access: Access, incident: Incident): Promise<boolean> {
  if (access.verdictOnFix(incident) !== 'allowed' || isInGit(incident) || whyNoPullRequest(incident)) return false;
  const [policy, cluster] = await Promise.all([currentPolicy(ports), clusters.get(ports, incident.cluster)]);
  return cluster !== undefined && 'id' in placeOf(policy, cluster, incident);
}

interface Asking {
  ports: CorePorts;
  caller: Caller;
  params: { id: string };
}

/** Does a route's work on one incident if the caller may, and answers, or fails, in words that the caller may read. */
export async function onIncident(
  { ports, caller, params: { id } }: Asking,
  need: 'read' | 'approve' | 'pull-request',
  work: (incident: Incident, guard: (incident: Incident) => void) => Promise<Incident>,
): Promise<IncidentView> {
  const found = await findIncident(ports, id).catch((error) => {
    // There is no telling whose it is.
    if (!(error instanceof TooNew) || caller.scopes.length > 0) throw error;
  });
  if (!found) throw noSuchIncident(id);
  const access = await accessTo(ports, caller, [found]);
  const guard = (incident: Incident): void =>
    demand(need === 'pull-request' ? access.verdictOnFix(incident) : access.verdict(incident, need), id);
  guard(found);
  try {
    const incident = await work(found, guard);
    if (need === 'read' && access.verdict(incident, 'approve') === 'allowed')
      await expectApprovalAfterLook(ports, incident);
    return {
      ...viewFor(caller, access, incident),
      mayOpenPullRequest: await mayOpenPullRequest(ports, access, incident),
    };
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.status, access.readable(found, error.words)) : error;
  }
}
