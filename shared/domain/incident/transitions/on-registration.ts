import { isActive, isUnfinished, type Run } from '../../../engine/steps/run';
import { backupsOf } from '../../../engine/steps/step-kinds';
import { some } from '../../../util/text';
import type { ClusterIdentity } from '../../fleet/clusters';
import { move } from '../../timeline/timeline';
import { APPROVAL_LIFETIME, type Incident, isWaiting } from '../incident';

/** Where a UID is not known, it is enough that the name has not changed hands since. */
const isSameCluster = (cluster: ClusterIdentity | undefined, uid: string | undefined, at: number): boolean =>
  cluster !== undefined && (uid && cluster.uid ? uid === cluster.uid : at >= cluster.since);

function stranded(incident: Incident, run: Run, cause: string, now: number): Incident {
  const backups = backupsOf(run).flatMap(({ namespace, name, isSpent }) => (isSpent ? [] : `${namespace}/${name}`));
  const reason = [
    `${cause} A run was left unfinished there, and goes on if that cluster is registered under this name again within an hour. Later, or after a cancel, it is taken back.`,
    ...(backups.length > 0 ? [`Its Secret may be deleted; the backup is ${some(backups)}.`] : []),
  ].join(' ');
  const failed = { ...incident, heldPlan: run.plan.hash, recheckAt: undefined, alarmed: undefined };
  return move(failed, 'failed', reason, now, { notifyLevel: 'alarm' });
}

/** If anyone has decided on the incident in the meantime, or its consent is an hour old, the run is only taken back. */
function resumed(incident: Incident, run: Run, wasLeftAlone: boolean, now: number): Incident {
  const failure =
    'Its run was taken back, because it was stopped or its consent lapsed while its cluster was not registered.';
  const last: Run = wasLeftAlone ? run : { ...run, phase: 'reverting', failure };
  const runs = [...incident.runs.filter((each) => each !== run), last];
  const next = { ...incident, runs, approval: undefined, recheckAt: now };
  return move(next, 'repairing', 'Its cluster is registered again, so its unfinished run goes on.', now);
}

/**
 * Holds an incident and its runs to the cluster that they began in, when the name is removed or given to another.
 * `cluster` is the one that has the name now.
 */
export function onRegistration(before: Incident, cluster: ClusterIdentity | undefined, now: number): Incident {
  const isStranded = (run: Run): boolean => !isSameCluster(cluster, run.clusterUid, run.startedAt);
  const isHome = isSameCluster(cluster, before.clusterUid, before.firstSeen);
  if (isHome && !before.abandoned && before.runs.every((run) => isStranded(run) === Boolean(run.stranded)))
    return before;

  const since = cluster?.since ?? Infinity;
  const isReportedHere = isHome || before.lastSeen >= since;
  const isApprovedHere = isHome || (isReportedHere && (before.approval?.expiresAt ?? 0) - APPROVAL_LIFETIME >= since);
  const incident: Incident = {
    ...before,
    runs: before.runs.map((run) => ({ ...run, stranded: isStranded(run) || undefined })),
    abandoned: !isReportedHere || undefined,
    approval: isApprovedHere ? before.approval : undefined,
    evidenceFrom: isHome || !isReportedHere ? before.evidenceFrom : Math.max(before.evidenceFrom, since),
  };
  const cause = cluster ? `The name ${before.cluster} now belongs to another cluster.` : 'The cluster was removed.';
  const wasActive = (run: Run): boolean => before.runs.some((each) => each.id === run.id && isActive(each));
  const returned = incident.runs.findLast((run) => isActive(run) && !wasActive(run));
  const isLeftAlone = before.state === 'failed' && before.since > now - APPROVAL_LIFETIME;
  if (returned) return resumed(incident, returned, isLeftAlone && returned.id === before.runs.at(-1)?.id, now);
  const left = incident.runs.findLast((run) => isUnfinished(run) && run.stranded && wasActive(run));
  if (left) return stranded(incident, left, cause, now);
  if (isReportedHere || incident.state === 'repairing') return incident;

  const resting = { ...incident, recheckAt: undefined, inPlaceCheckAt: undefined, paused: undefined };
  const reason = `${cause} This fault was not repaired, and fleetmend no longer checks it.`;
  return isWaiting(incident) ? move(resting, 'observed', reason, now) : resting;
}
