import type { Change, Incident, State } from '../incidents/incident';

const KEPT_CHANGES = 30;
const MAX_REASON = 1000;

type Detail = Partial<Pick<Change, 'action' | 'by' | 'planHash' | 'notifyLevel'>>;

/** What opens and clears with nobody told stays silent. */
function notifyLevelOf(incident: Incident, to: State): Change['notifyLevel'] {
  if (to === 'open' || to === 'repairing' || to === 'resolved') {
    if (!incident.notified) return 'silent';
    return to === 'resolved' ? 'reply' : 'edit';
  }
  return to === incident.state ? 'edit' : 'reply';
}

/** Puts an incident in a state, and notes it in the history unless nothing has changed. */
export function move(incident: Incident, to: State, reason: string, now: number, detail: Detail = {}): Incident {
  const { state: from, history, announced } = incident;
  if (from === to && reason === incident.reason && Object.keys(detail).length === 0) return incident;
  const sequence = (history.at(-1)?.sequence ?? 0) + 1;
  const change: Change = {
    sequence,
    at: now,
    from,
    to,
    reason: reason.slice(0, MAX_REASON),
    ...detail,
    notifyLevel: detail.notifyLevel ?? notifyLevelOf(incident, to),
  };
  return {
    ...incident,
    state: to,
    reason: detail.action === 'write' ? incident.reason : reason,
    since: from === to ? incident.since : now,
    revision: incident.revision + (from === to ? 0 : 1),
    notified: incident.notified || change.notifyLevel !== 'silent',
    history: [...history.filter((each) => each.sequence > Math.min(announced, sequence - KEPT_CHANGES)), change],
  };
}
