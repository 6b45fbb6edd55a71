import { type Caller, decidesOnlyForTeams } from '../../shared/domain/access/authorize';
import { Problem } from '../../shared/domain/errors';
import type { Incident } from '../../shared/domain/incident/incident';
import type { CorePorts } from '../../shared/domain/ports';
import { findIncident } from '../../shared/domain/queries/incidents';
import type { Circumstances } from '../../shared/domain/queries/next-circumstances';
import { viewOf } from '../../shared/domain/queries/view';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { type Access, accessTo, demand, noSuchIncident } from '../../shared/domain/queries/visibility';
import { expectApprovalAfterLook } from '../../shared/domain/reconcile/approval-pace';
import { TooNew } from '../../shared/domain/store/definition';
import { circumstancesFor } from './circumstances';

/** A team is offered no action that it would be refused. */
function viewFor(caller: Caller, access: Access, incident: Incident, circumstances: Circumstances): IncidentView {
  const view = viewOf(access.shown(incident), circumstances);
  const { mayDecide, mayLiftRejections } = circumstances.caller ?? {};
  if (caller.teams.length === 0 || !decidesOnlyForTeams(caller)) return { ...view, mayDecide };
  return {
    ...view,
    mayDecide,
    actions: view.actions.filter((verb) => mayDecide && (verb !== 'approve' || mayLiftRejections)),
  };
}

/** A page of incidents as the caller may read them. */
export async function viewsFor(ports: CorePorts, caller: Caller, all: Incident[]): Promise<IncidentView[]> {
  const access = await accessTo(ports, caller, all);
  const around = await circumstancesFor(ports, caller, access, all);
  return all.map((incident) => viewFor(caller, access, incident, around(incident)));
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
    const around = await circumstancesFor(ports, caller, access, [incident]);
    const view = viewFor(caller, access, incident, around(incident));
    return { ...view, mayOpenPullRequest: [view.next.main, ...view.next.others].includes('pull-request') };
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.status, access.readable(found, error.words)) : error;
  }
}
