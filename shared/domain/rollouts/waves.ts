import { isApplied } from '../../engine/steps/run';
import { distinct, some } from '../../util/text';
import { iso, MINUTE, SECOND } from '../../util/time';
import { clusterLookup } from '../fleet/clusters';
import { partialApprovalsAt } from '../incident/approvals';
import type { Incident } from '../incident/incident';
import { APPROVAL_LIFETIME, isBusy, isRetired, isWaiting } from '../incident/incident';
import { incidents } from '../incident/stored';
import { matchesCluster } from '../policy/match';
import type { ClusterSelector } from '../policy/match-schema';
import { currentPolicy } from '../policy/stored';
import type { CorePorts } from '../ports';
import { isClosed } from '../timeline/timeline';
import type { Member, Rollout, Wave } from './rollouts';
import { approvalsUnderWay, halting, rollouts, waitingIn } from './rollouts';

export const POLL = 5 * SECOND;
const LONGEST_POLL = 5 * MINUTE;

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
  const lookUp = await clusterLookup(
    ports,
    group.map(({ cluster }) => cluster),
  );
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

export const haltedBecause = ({ at }: Rollout, why: string): Partial<Rollout> =>
  halting(`The group approved at ${iso(at)} was halted, because ${why}.`);

/** What has gone wrong with an incident's repair since a decision, if anything has. */
export function setbackOf({ cluster, history, returns }: Incident, since: number): string | undefined {
  const changes = history.filter(({ at, from, to }) => at >= since && from !== to);
  if (changes.some(({ to }) => to === 'failed')) return `its repair failed in ${cluster}`;
  if (returns.some((at) => at >= since)) return `its fault came back in ${cluster}`;
  return changes.some(({ to }) => to === 'undone') ? `its repair was taken back in ${cluster}` : undefined;
}

/** The repair is not wrong, but the client does not work yet, so the wave has not shown what it should. */
const furtherFaultOf = ({ cluster, history }: Incident, since: number): string | undefined =>
  history.some(({ at, from, to }) => at >= since && from === 'repaired' && to === 'open')
    ? `it was reported again in ${cluster} after its repair`
    : undefined;

const clustersOf = (records: Incident[]): string => some(records.map(({ cluster }) => cluster));

export async function recordsOf(ports: CorePorts, members: Pick<Member, 'id'>[]): Promise<Incident[]> {
  const loaded = await incidents.getMany(
    ports,
    members.map(({ id }) => id),
  );
  return members.flatMap(({ id }) => loaded.get(id)?.record ?? []);
}

/** What stands against going on from an incident, whenever it happened. */
export function troubleOf(incident: Incident): string | undefined {
  const { state, cluster, runs } = incident;
  if (state === 'failed') return `its repair failed in ${cluster}`;
  if (state === 'undone' && !isRetired(incident)) return `its repair was taken back in ${cluster}`;
  const isBack = isWaiting(incident) && !incident.ignored && !incident.approval && runs.some(isApplied);
  return isBack ? `it was reported again in ${cluster} after its repair` : undefined;
}

/** The approvals of the same fault that have yet to finish a wave before this one. */
export const rolloutsAhead = (underWay: Rollout[], wave: number): string[] =>
  underWay.flatMap((other) =>
    waitingIn(other)
      .slice(0, 1)
      .some((member) => (member.wave ?? 0) < wave)
      ? other.id
      : [],
  );

/** Lets the next wave begin once every earlier one has been repaired, and has held for its soak time. */
export async function soak(ports: CorePorts, rollout: Rollout): Promise<Partial<Rollout>> {
  const { id, at, turnAt = at, members, cursor, watched = [], behind = [], waves = [], force } = rollout;
  const [now, next] = [ports.now(), members[cursor]?.wave ?? 0];
  const wait = (what: string): Partial<Rollout> => ({
    reason: `The wave ${nameOfWave(rollout, members[cursor])} waits ${what}.`,
    dueAt: now + POLL,
  });
  // In this order, so that no other rollout can end unseen between the reads.
  const ahead = force ? [] : rolloutsAhead(await approvalsUnderWay(ports, id.slice(0, id.indexOf('-'))), next);
  const followed = [...(await rollouts.getMany(ports, behind)).values()].flatMap(({ record }) => record ?? []);
  const earlier = [
    ...members.slice(0, cursor).map((each) => ({ ...each, isApproved: true })),
    ...watched.filter(({ wave = 0 }) => wave < next),
  ];
  const records = await recordsOf(ports, earlier);
  const [setback] = records.flatMap((each) => setbackOf(each, at) ?? furtherFaultOf(each, at) ?? []);
  if (setback) return haltedBecause(rollout, setback);
  const halted = followed.find(({ phase }) => phase === 'halting' || phase === 'halted');
  if (halted)
    return haltedBecause(
      rollout,
      `the rollout ${halted.id}, of an earlier wave, was ${halted.stoppedBy ? 'stopped' : 'halted'}`,
    );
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
  const isPassedOver = ({ id, errors, postponed, paused }: Incident): boolean =>
    proven.has(waveOf.get(id)) && Boolean(errors || postponed || paused);
  const where = clustersOf(
    records.filter((each) => each.state === 'repairing' || (each.approval && !isPassedOver(each))),
  );
  if (where)
    return now > turnAt + APPROVAL_LIFETIME
      ? haltedBecause(rollout, `its repair in ${where} did not end within an hour`)
      : wait(`for the repair in ${where}`);
  const unproven = earlier.find(({ wave = 0, isApproved }) => isApproved && !proven.has(wave));
  if (unproven) return haltedBecause(rollout, `nothing was repaired in the wave ${nameOfWave(rollout, unproven)}`);

  const repaired = records.filter(({ state }) => state === 'repaired');
  const soakEndsAt = Math.max(
    0,
    ...repaired.map((each) => each.since + (waves[waveOf.get(each.id) ?? 0]?.soakMs ?? 0)),
  );
  if (soakEndsAt > now) {
    const poll = Math.min(LONGEST_POLL, Math.max(POLL, Math.round((now - turnAt) / 10)));
    return {
      ...wait(`until ${iso(soakEndsAt)}, to see whether the earlier repairs hold`),
      soakEndsAt,
      dueAt: Math.min(soakEndsAt, now + poll),
    };
  }
  if (repaired.some(isBusy)) return wait('while a new report from an earlier wave is looked into');
  return { phase: 'canary', turnAt: now, soakEndsAt: undefined };
}
