import { isActive, isUnfinished, type Run } from '../../../engine/steps/run';
import { backupsOf } from '../../../engine/steps/step-kinds';
import type { ClusterIdentity } from '../../fleet/clusters';
import { move } from '../../timeline/timeline';
import { type Incident, isWaiting } from '../incident';
import type { ActiveRun } from '../parts/active-run';
import { APPROVAL_LIFETIME, approvalsIn, NO_CONSENT } from '../parts/consent';
import { scheduled } from '../parts/schedule';

/** Where a UID is not known, it is enough that the name has not changed hands since. */
const isSameCluster = (cluster: ClusterIdentity | undefined, uid: string | undefined, at: number): boolean =>
  cluster !== undefined && (uid && cluster.uid ? uid === cluster.uid : at >= cluster.since);

function stranded(incident: Incident, run: Run, isReplaced: boolean, now: number): Incident {
  const backups = backupsOf(run).flatMap(({ namespace, name, isSpent }) => (isSpent ? [] : `${namespace}/${name}`));
  const failed = {
    ...scheduled(incident, { recheckAt: undefined }),
    hold: { ...incident.hold, planHash: run.plan.hash },
    activeRun: { ...incident.activeRun, alarm: undefined },
  };
  return move(failed, 'failed', { code: 'stranded', isReplaced, backups }, now, { notifyLevel: 'alarm' });
}

/** If anyone has decided on the incident in the meantime, or its consent is an hour old, the run is only taken back. */
function resumed(incident: Incident, run: Run, wasLeftAlone: boolean, now: number): Incident {
  const failure =
    'Its run was taken back, because it was stopped or its consent lapsed while its cluster was not registered.';
  const last: Run = wasLeftAlone ? run : { ...run, phase: 'reverting', failure };
  const runs = [...incident.runs.filter((each) => each !== run), last];
  const activeRun: ActiveRun = incident.activeRun.is === 'none' ? { is: 'apply' } : incident.activeRun;
  const next = scheduled({ ...incident, runs, activeRun, consent: NO_CONSENT }, { recheckAt: now });
  return move(next, 'repairing', { code: 'run-resumed' }, now);
}

/**
 * Keeps an incident and its runs tied to the cluster that they began in, when the name is removed or given to another.
 * `cluster` is the one that has the name now.
 */
export function onRegistration(before: Incident, cluster: ClusterIdentity | undefined, now: number): Incident {
  const isStranded = (run: Run): boolean => !isSameCluster(cluster, run.clusterUid, run.startedAt);
  const isHome = isSameCluster(cluster, before.clusterUid, before.firstSeen);
  if (isHome && !before.abandoned && before.runs.every((run) => isStranded(run) === Boolean(run.stranded)))
    return before;

  const since = cluster?.since ?? Infinity;
  const isReportedHere = isHome || before.lastSeen >= since;
  const { consent } = before;
  const isApprovedHere =
    isHome || (isReportedHere && consent.is !== 'queued' && approvalsIn(consent).every(({ at }) => at >= since));
  const incident: Incident = {
    ...before,
    runs: before.runs.map((run) => ({ ...run, stranded: isStranded(run) || undefined })),
    abandoned: !isReportedHere || undefined,
    consent: isApprovedHere ? consent : NO_CONSENT,
    evidenceFrom: isHome || !isReportedHere ? before.evidenceFrom : Math.max(before.evidenceFrom, since),
  };
  const isReplaced = cluster !== undefined;
  const wasActive = (run: Run): boolean => before.runs.some((each) => each.id === run.id && isActive(each));
  const returned = incident.runs.findLast((run) => isActive(run) && !wasActive(run));
  const isLeftAlone = before.state === 'failed' && before.since > now - APPROVAL_LIFETIME;
  if (returned) return resumed(incident, returned, isLeftAlone && returned.id === before.runs.at(-1)?.id, now);
  const left = incident.runs.findLast((run) => isUnfinished(run) && run.stranded && wasActive(run));
  if (left) return stranded(incident, left, isReplaced, now);
  if (isReportedHere || incident.state === 'repairing') return incident;

  const resting = scheduled(incident, { recheckAt: undefined, reviewAt: undefined });
  return isWaiting(incident) ? move(resting, 'observed', { code: 'abandoned', isReplaced }, now) : resting;
}
