import { distinct, some } from '../../util/text';
import { iso, SECOND } from '../../util/time';
import { clusterLookup } from '../fleet/clusters';
import { healths, heardForAt } from '../fleet/health';
import { type Incident, isBusy, isPaused, isWaiting } from '../incident/incident';
import { APPROVAL_LIFETIME, grantOf, partialApprovalsAt } from '../incident/parts/consent';
import { recoveryOf, workingSince } from '../incident/parts/recovery';
import { isHeldUp } from '../incident/parts/work';
import { matchesCluster } from '../policy/match';
import type { ClusterSelector } from '../policy/match-schema';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { isUnwatched } from '../reconcile/unwatched';
import { isClosed } from '../timeline/timeline';
import { waitForResume } from './paused-members';
import {
  approvalsUnderWay,
  halting,
  type Member,
  POLL,
  type Rollout,
  recordsOf,
  rollouts,
  slowPoll,
  type Wave,
  waitingIn,
} from './rollouts';

function describeSelector({ cluster = [], clusterLabels = {} }: ClusterSelector): string {
  const labels = Object.entries(clusterLabels).map(([label, globs]) => `${label}=${[globs].flat().join('|')}`);
  return [...[cluster].flat(), ...labels].join(', ') || 'every other cluster';
}

/** The policy's waves, and then one for the clusters that none matches: a cluster with no label may well be production. */
export async function inWaves(
  ports: CorePorts,
  group: Incident[],
): Promise<{ waves?: Wave[]; waveOf(incident: Incident): number }> {
  const { rollout } = await currentPolicy(ports);
  if (!rollout?.waves.length) return { waveOf: () => 0 };
  const names = group.map(({ cluster }) => cluster);
  const lookUp = await clusterLookup(ports, names);
  const waves: typeof rollout.waves = [...rollout.waves, {}];
  return {
    waves: waves.map((wave) => ({
      name: wave.name ?? describeSelector(wave),
      soakMs: (wave.soakSeconds ?? rollout.soakSeconds) * SECOND,
    })),
    waveOf: ({ cluster }) => waves.findIndex((wave) => matchesCluster(wave, lookUp(cluster))),
  };
}

export const nameOfWave = ({ waves }: Rollout, { wave = 0 }: Pick<Member, 'wave'> = {}): string =>
  waves?.[wave]?.name ?? 'all clusters';

export const haltedBecause = (rollout: Rollout, why: string): Partial<Rollout> =>
  halting(rollout, `The group approved at ${iso(rollout.at)} was halted, because ${why}.`);

/** What has gone wrong with an incident's repair since a decision, if anything has. */
export function setbackOf({ cluster, history, hold }: Incident, since: number): string | undefined {
  const changes = history.filter(({ at, from, to }) => at >= since && from !== to);
  if (changes.some(({ to }) => to === 'failed')) return `its repair failed in ${cluster}`;
  if (hold.returns.some((at) => at >= since)) return `its fault came back in ${cluster}`;
  return changes.some(({ to }) => to === 'undone') ? `its repair was taken back in ${cluster}` : undefined;
}

/** The repair is not wrong, but the client does not work yet, so the wave has not shown what it should. */
const furtherFaultOf = ({ cluster, history }: Incident, since: number): string | undefined =>
  history.some(({ at, from, to }) => at >= since && from === 'repaired' && to === 'open')
    ? `it was reported again in ${cluster} after its repair`
    : undefined;

const clustersOf = (records: Incident[]): string => some(records.map(({ cluster }) => cluster));

/** Why a later wave must not follow this incident, however long ago the trouble was. */
export function troubleOf(incident: Incident): string | undefined {
  const { state, cluster, runs, hold } = incident;
  if (state === 'failed' || (runs.at(-1)?.failure && !isClosed(incident))) return `its repair failed in ${cluster}`;
  if (state === 'undone' || hold.rejections.some(({ verb }) => verb === 'undo'))
    return `its repair was taken back in ${cluster}`;
  const isBack =
    isWaiting(incident) &&
    !incident.ignored &&
    !grantOf(incident) &&
    runs.some(({ phase, stranded }) => phase === 'applied' && !stranded);
  return isBack ? `it was reported again in ${cluster} after its repair` : undefined;
}

/** The approvals of the same fault that have yet to finish a wave before this one. */
export const rolloutsAhead = (underWay: Rollout[], wave: number): string[] =>
  underWay.flatMap((other) => {
    const { id, members, setAside = [] } = other;
    // A paused cluster holds up later waves only if no other of its wave has had a turn.
    const untried = setAside.filter((paused) => !members.some((member) => member.wave === paused.wave));
    return [...waitingIn(other).slice(0, 1), ...untried].some((member) => (member.wave ?? 0) < wave) ? id : [];
  });

interface Soak {
  incident: Incident;
  endsAt: number;
  /** Whether its forwarder has been heard since then, and so has sent whatever it saw. */
  isHeard: boolean;
}

/** A repair shows that it holds only while its forwarder is heard, so any other time does not count. */
async function soaksOf(
  ports: CorePorts,
  repaired: Incident[],
  soakMsOf: (incident: Incident) => number,
): Promise<Soak[]> {
  const soaking = repaired.filter((each) => soakMsOf(each) > 0);
  const names = soaking.map(({ cluster }) => cluster);
  const known = await healths.getMany(ports, names);
  return soaking.flatMap((incident) => {
    const health = known.get(incident.cluster)?.record;
    if (!health) return [];
    const endsAt = heardForAt(health, workingSince(incident) ?? incident.since, soakMsOf(incident));
    const isHeard = (health.heardAt ?? 0) >= endsAt && !isUnwatched(health, incident, ports.now());
    return { incident, endsAt, isHeard };
  });
}

/** Lets the next wave begin once every earlier one has been repaired, and has held for its soak time. */
export async function soak(ports: CorePorts, rollout: Rollout): Promise<Partial<Rollout>> {
  const { id, at, turnAt = at, members, cursor, watched = [], behind = [], waves = [], force } = rollout;
  const [now, next] = [ports.now(), members[cursor]?.wave ?? 0];
  const wait = (what: string): Partial<Rollout> => ({
    reason: `The wave ${nameOfWave(rollout, members[cursor])} waits ${what}.`,
    dueAt: now + POLL,
  });
  // In this order, so that no other rollout can end unseen between the reads.
  const ahead = force
    ? []
    : rolloutsAhead(await approvalsUnderWay(ports, id.slice(0, id.indexOf('-'))), next).filter((other) => other !== id);
  const followed = [...(await rollouts.getMany(ports, behind)).values()].flatMap(({ record }) => record ?? []);
  const earlier = [
    ...members.slice(0, cursor).map((each) => ({ ...each, isApproved: true })),
    ...watched.filter(({ wave = 0 }) => wave < next),
  ];
  const records = await recordsOf(ports, earlier);
  const [setback] = records.flatMap((each) => setbackOf(each, at) ?? furtherFaultOf(each, at) ?? []);
  if (setback) return haltedBecause(rollout, setback);
  const halted = followed.find(({ phase }) => phase === 'halting' || phase === 'halted');
  const ending = halted?.stoppedBy ? 'stopped' : 'halted';
  if (halted) return haltedBecause(rollout, `the rollout ${halted.id}, of an earlier wave, was ${ending}`);
  if (ahead[0])
    return {
      ...wait(`for the rollout ${ahead[0]}, which is at an earlier wave`),
      behind: distinct([...behind, ...ahead]),
      turnAt: now,
    };
  const halfApproved = records.filter((each) => partialApprovalsAt(each, now).length > 0);
  if (halfApproved.length > 0)
    return { ...wait(`for another person's approval in ${clustersOf(halfApproved)}`), needsPerson: true, turnAt: now };

  const waveOf = new Map(earlier.map((each) => [each.id, each.wave ?? 0]));
  const proven = new Set(records.filter(isClosed).map((each) => waveOf.get(each.id)));
  // Once another of its wave has been repaired, a cluster that is paused or does not answer holds up nobody.
  const isPassedOver = (each: Incident): boolean =>
    proven.has(waveOf.get(each.id)) && (isHeldUp(each.work) || isPaused(each));
  const unfinished = records.filter((each) => each.state === 'repairing' || (grantOf(each) && !isPassedOver(each)));
  const where = clustersOf(unfinished);
  if (where)
    return now > turnAt + APPROVAL_LIFETIME
      ? haltedBecause(rollout, `its repair in ${where} did not end within an hour`)
      : wait(`for the repair in ${where}`);
  const paused = rollout.setAside?.filter(({ wave = 0 }) => wave < next && !proven.has(wave)) ?? [];
  if (paused.length > 0) return waitForResume(ports, rollout, paused);
  const unproven = earlier.find(({ wave = 0, isApproved }) => isApproved && wave < next && !proven.has(wave));
  if (unproven) return haltedBecause(rollout, `nothing was repaired in the wave ${nameOfWave(rollout, unproven)}`);

  const repaired = records.filter(({ id, state }) => state === 'repaired' && (waveOf.get(id) ?? 0) < next);
  const [failing, recovering] = ['overdue', 'awaited'].map((is) =>
    clustersOf(repaired.filter((each) => recoveryOf(each)?.is === is)),
  );
  if (failing) return haltedBecause(rollout, `its workloads still fail in ${failing} after the repair`);
  if (recovering) return wait(`for the workloads in ${recovering} to work again`);
  const soaks = await soaksOf(ports, repaired, (each) => waves[waveOf.get(each.id) ?? 0]?.soakMs ?? 0);
  const soakEndsAt = Math.max(0, ...soaks.map(({ endsAt }) => endsAt));
  if (soakEndsAt > now) {
    const dueAt = Math.min(soakEndsAt, slowPoll(rollout, now));
    return { ...wait(`until ${iso(soakEndsAt)}, to see whether the earlier repairs hold`), soakEndsAt, dueAt };
  }
  const unheard = soaks.flatMap(({ incident, isHeard }) => (isHeard ? [] : incident));
  if (unheard.length > 0)
    return {
      ...wait(`to hear from the forwarder in ${clustersOf(unheard)}, which would report it if the fault were back`),
      soakEndsAt,
      dueAt: slowPoll({ ...rollout, turnAt: soakEndsAt }, now),
    };
  if (repaired.some(isBusy)) return wait('while a new report from an earlier wave is looked into');
  return { phase: 'canary', turnAt: now, soakEndsAt: undefined };
}
