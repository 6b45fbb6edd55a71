import { type Caller, decidesOnlyForTeams } from '../../shared/domain/access/authorize';
import { FLEET } from '../../shared/domain/alerts/alert';
import { clusters } from '../../shared/domain/fleet/clusters';
import { type Pause, pauses } from '../../shared/domain/fleet/pauses';
import { rejectionsAgainstFix } from '../../shared/domain/incident/git-fix';
import type { Incident } from '../../shared/domain/incident/incident';
import { queueOf } from '../../shared/domain/incident/parts/consent';
import { isLiftableByTeam, rejectionsAgainst } from '../../shared/domain/incident/rejections';
import { currentPolicy } from '../../shared/domain/policy/stored';
import type { CorePorts } from '../../shared/domain/ports';
import { type Circumstances, pauseShownTo, type Standing } from '../../shared/domain/queries/next-circumstances';
import type { Access, Viewer } from '../../shared/domain/queries/visibility';
import { rollouts } from '../../shared/domain/rollouts/rollouts';

/** Reads the pauses of some clusters at once, and gives the one that holds in each, as the viewer may read it. */
export async function pausesFor(
  ports: CorePorts,
  viewer: Viewer,
  about: { cluster: string }[],
): Promise<(cluster: string) => Pause | null> {
  const known = await pauses.getMany(ports, [FLEET, ...about.map(({ cluster }) => cluster)]);
  return (cluster) => {
    const pause = known.get(FLEET)?.record ?? known.get(cluster)?.record;
    return pause ? pauseShownTo(viewer, pause) : null;
  };
}

const standingOf = (caller: Caller, access: Access, incident: Incident): Standing => ({
  actor: caller,
  mayDecide: access.verdict(incident, 'approve') === 'allowed',
  mayLiftRejections: !decidesOnlyForTeams(caller) || rejectionsAgainst(incident).every(isLiftableByTeam),
  mayAskForFix: access.verdictOnFix(incident) === 'allowed',
  mayLiftRejectionsOfFix: !decidesOnlyForTeams(caller) || rejectionsAgainstFix(incident).every(isLiftableByTeam),
});

/** Reads what bears on the next steps of some incidents. It makes at most four calls, however many they are. */
export async function circumstancesFor(
  ports: CorePorts,
  caller: Caller,
  access: Access,
  all: Incident[],
): Promise<(incident: Incident) => Circumstances> {
  const names = all.map(({ cluster }) => cluster);
  const rolloutIds = all.flatMap((each) => queueOf(each)?.rollout ?? []);
  const [pauseIn, policy, known, underWay] = await Promise.all([
    pausesFor(ports, caller, all),
    currentPolicy(ports),
    clusters.getMany(ports, names),
    rollouts.getMany(ports, rolloutIds),
  ]);
  return (incident) => ({
    now: ports.now(),
    policy,
    pause: pauseIn(incident.cluster),
    cluster: known.get(incident.cluster)?.record ?? null,
    soakEndsAt: underWay.get(queueOf(incident)?.rollout ?? '')?.record?.soakEndsAt,
    caller: standingOf(caller, access, incident),
  });
}
