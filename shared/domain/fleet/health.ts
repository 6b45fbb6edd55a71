import type { Heartbeat, SourceStatus } from '../../findings/schema';
import { counted, digest, some } from '../../util/text';
import { earliest, HOUR, MINUTE, SECOND } from '../../util/time';
import type { AlertName } from '../alerts/alert';
import { clear, raise } from '../alerts/raise';
import type { CorePorts } from '../ports';
import type { Claim } from '../store/claim';
import { collection } from '../store/collection';
import { partOf } from '../store/counters';
import { type Cluster, isLocal } from './clusters';
import { requestScan } from './scans';

const MISSED_BEATS = 3;
const KEPT_GAPS = 8;
const FIRST_BEAT_WITHIN = 15 * MINUTE;

/** Why the back end cannot work in a cluster. */
export interface ApiProblem {
  state: 'unreachable' | 'unauthorized' | 'replaced' | 'agent-absent';
  message: string;
  since: number;
  /** Set once it has lasted too long to be a blip. */
  isLasting?: boolean;
}

/** Kept apart from the cluster's record, and small, because it is written at every heartbeat. */
export interface Health {
  heardAt?: number;
  /** The last stretches in which its forwarder was not heard, whether that or the back end was away. */
  gaps?: [from: number, until: number][];
  /** The forwarder's version. A forwarder of the first release does not send it. */
  version?: string;
  /** When it will count as silent. Unset once it does. */
  silentAt?: number;
  /** False for the cluster of `fleetmend run`, whose forwarder stops whenever the back end does. */
  alerts: boolean;
  sources: SourceStatus[];
  dropped: number;
  /** From the last heartbeat, or 0. A scan is due whenever it changes. */
  certificatesChangedAt?: number;
  /** Of another cluster, whose forwarder has used this one's token since the last heartbeat. */
  strayUid?: string;
  /** Findings that this back end could not read. */
  skipped: number;
  /** Whether its API server answers, and when that is asked next. */
  api?: { probeAt?: number; problem?: ApiProblem; claim?: Claim };
  /** Why its token could not be renewed. */
  renewalProblem?: string;
  /** A digest of the alert that people were last told of. */
  alerted?: string;
  changedAt?: number;
}

export const HEALTH_STATES = [
  'ok',
  'unheard',
  'unreachable',
  'unauthorized',
  'replaced',
  'agent-absent',
  'expiring',
  'silent',
  'blind',
] as const;

interface HealthProblem {
  state: (typeof HEALTH_STATES)[number];
  alert: AlertName;
  summary: string;
  advice: string;
}

const HEALTH_ALERTS: AlertName[] = ['unreachable-cluster', 'credentials', 'silent-cluster', 'blind-source'];

const API_PROBLEMS: Record<ApiProblem['state'], Omit<HealthProblem, 'state'>> = {
  unreachable: {
    alert: 'unreachable-cluster',
    summary: 'The back end cannot reach the API server, so nothing is confirmed or repaired in this cluster.',
    advice: 'Its incidents wait, and go on by themselves once it answers.',
  },
  unauthorized: {
    alert: 'credentials',
    summary: 'The back end has no working credentials for this cluster, so nothing is confirmed or repaired there.',
    advice: 'Register the cluster again, with "fleetmend cluster add".',
  },
  'agent-absent': {
    alert: 'unreachable-cluster',
    summary: "The cluster's agent is not taking work, so nothing is confirmed or repaired there.",
    advice: 'Its incidents wait, and go on by themselves once it is back.',
  },
  replaced: {
    alert: 'unreachable-cluster',
    summary: 'Another cluster answers at the address of this one, so nothing is confirmed or repaired there.',
    advice: 'If it was rebuilt, register it again. Otherwise correct its address.',
  },
};

export const failingSources = (sources: SourceStatus[] = []): SourceStatus[] =>
  sources.filter(({ state }) => state === 'blind' || state === 'capped');

export const describeStray = (uid: string): string =>
  `Its forwarder token was used in another cluster, whose kube-system has the UID ${uid}, and was turned away. Run "fleetmend cluster add" for each of the two, with its own name and context.`;

/** All that is wrong with a cluster. The first is its state. */
export function problemsOf({ api, renewalProblem, alerts, silentAt, sources, strayUid }: Health): HealthProblem[] {
  const problems: HealthProblem[] = [];
  if (api?.problem && api.problem.state in API_PROBLEMS) {
    const { state, message } = api.problem;
    problems.push({ ...API_PROBLEMS[state], state, advice: `${message} ${API_PROBLEMS[state].advice}` });
  }
  if (renewalProblem)
    problems.push({
      state: 'expiring',
      alert: 'credentials',
      summary: "The repairer's token could not be renewed.",
      advice: renewalProblem,
    });
  if (alerts && silentAt === undefined) {
    problems.push({
      state: 'silent',
      alert: 'silent-cluster',
      summary: 'The forwarder is not reporting, so faults in this cluster go unseen.',
      advice: strayUid
        ? describeStray(strayUid)
        : 'Check that its pod runs, that it can reach FLEETMEND_URL, and that its token is current.',
    });
  }
  const trouble = failingSources(sources);
  if (trouble.length > 0) {
    problems.push({
      state: 'blind',
      alert: 'blind-source',
      summary: `The forwarder cannot read all of its sources: ${some(trouble.map(({ name }) => name))}.`,
      advice: some(trouble.map(({ name, problem }) => `${name}: ${problem}`)),
    });
  }
  return problems;
}

/** A cluster has one alert, for its worst problem. It names the others too. */
function alertOf(health: Health): HealthProblem | undefined {
  const isBlip = health.api?.problem && !health.api.problem.isLasting;
  const [worst, ...others] = problemsOf(health).slice(isBlip ? 1 : 0);
  return worst && { ...worst, advice: [worst.advice, ...others.map(({ summary }) => summary)].join(' ') };
}

const digestOfAlert = (health: Health): string => digest(alertOf(health) ?? 'none', 12);

export const stateOf = (health: Health | undefined): HealthProblem['state'] =>
  (health && problemsOf(health)[0]?.state) ?? (health?.heardAt ? 'ok' : 'unheard');

export const HEALTH_COUNTS = 'health/';

export const healths = collection<Health>('health', {
  tallies: (health, id) => [{ id: HEALTH_COUNTS + partOf(id, 8), buckets: [stateOf(health)] }],
  due(health) {
    const { silentAt, api: { probeAt, problem } = {}, alerted, changedAt } = health;
    const alertAt = alerted === digestOfAlert(health) ? undefined : changedAt;
    // Looking after a cluster that was well is routine. After a restart, a whole fleet is due at once.
    return {
      remediate: earliest(alertAt, problem && probeAt),
      recheck: earliest(silentAt, problem ? undefined : probeAt),
    };
  },
});

/** Does nothing for a cluster that has been removed. If the alert is out of date afterwards, the record is due. */
export const changeHealth = (
  ports: CorePorts,
  cluster: string,
  change: (health: Health) => Partial<Health> | false | undefined,
): Promise<Health | undefined> =>
  healths.amend(ports, cluster, (health) => {
    const changes = change(health);
    return changes && { ...changes, changedAt: ports.now() };
  });

/** For a cluster that has just been registered. `probeAt` is set if its API server has just answered. */
export async function startHealth(ports: CorePorts, cluster: Cluster, probeAt: number | undefined): Promise<void> {
  const fresh = {
    silentAt: isLocal(cluster) ? undefined : ports.now() + FIRST_BEAT_WITHIN,
    alerts: !isLocal(cluster),
    sources: [],
    dropped: 0,
    skipped: 0,
  };
  await healths.update(ports, cluster.name, (current) => {
    if (!current) return { ...fresh, api: { probeAt }, alerted: digestOfAlert(fresh) };
    return probeAt ? { ...current, api: { probeAt }, renewalProblem: undefined, changedAt: ports.now() } : current;
  });
}

function gapsAfter(health: Health | undefined, { intervalSeconds }: Heartbeat, now: number): Health['gaps'] {
  const { heardAt, gaps = [] } = health ?? {};
  if (heardAt === undefined || now - heardAt <= intervalSeconds * SECOND + MINUTE) return health?.gaps;
  const all: Health['gaps'] = [...gaps, [heardAt, now]];
  const [oldest, next, ...rest] = all;
  // The two oldest become one, so that no silence is forgotten.
  return oldest && next && all.length > KEPT_GAPS ? [[oldest[0], next[1]], ...rest] : all;
}

/** When the forwarder has been heard for `ms` in all since some time, if it goes on being heard. */
export const heardForAt = ({ gaps = [] }: Health, since: number, ms: number): number =>
  gaps.reduce(
    (end, [from, until]) => (from < end && until > since ? end + until - Math.max(from, since) : end),
    since + ms,
  );

export async function recordHeartbeat(ports: CorePorts, cluster: Cluster, beat: Heartbeat): Promise<void> {
  const { name } = cluster;
  // Before the record, so that the next heartbeat makes up for a failure between the two.
  const loaded = await healths.load(ports, name);
  const { certificatesChangedAt = 0 } = beat;
  if (certificatesChangedAt !== loaded.record?.certificatesChangedAt) await requestScan(ports, name);
  if (beat.dropped > 0 && beat.dropped !== loaded.record?.dropped) {
    const advice = `It has dropped ${counted(beat.dropped, 'sighting')} since it started. Faults that persist are reported again.`;
    const description = {
      summary: 'The forwarder dropped some findings, because its outbox was full or they were too large to read.',
      advice,
    };
    await raise(ports, { name: 'dropped-findings', cluster: name }, description, HOUR);
  }
  await healths.update(
    ports,
    name,
    (current) => ({
      skipped: 0,
      api: { probeAt: ports.now() },
      ...current,
      gaps: gapsAfter(current, beat, ports.now()),
      heardAt: ports.now(),
      silentAt: isLocal(cluster) ? undefined : ports.now() + MISSED_BEATS * beat.intervalSeconds * SECOND,
      alerts: !isLocal(cluster),
      strayUid: undefined,
      version: beat.version,
      sources: beat.sources,
      dropped: beat.dropped,
      certificatesChangedAt,
      changedAt: ports.now(),
    }),
    loaded,
  );
}

export async function recordSkipped(ports: CorePorts, cluster: string, skipped: number): Promise<void> {
  await changeHealth(ports, cluster, (current) => ({ skipped: current.skipped + skipped }));
}

export async function clearHealthAlerts(
  ports: CorePorts,
  cluster: string,
  reason: string,
  except?: AlertName,
): Promise<void> {
  for (const name of HEALTH_ALERTS) if (name !== except) await clear(ports, { name, cluster }, reason);
}

/** Notices silence, and brings the cluster's alert up to date with its health. */
export async function updateHealthAlert(ports: CorePorts, cluster: string): Promise<void> {
  const health = await changeHealth(ports, cluster, ({ silentAt = Infinity }) =>
    silentAt <= ports.now() ? { silentAt: undefined } : undefined,
  );
  if (!health || health.alerted === digestOfAlert(health)) return;
  const { alert, summary = '', advice } = alertOf(health) ?? {};
  if (alert) await raise(ports, { name: alert, cluster }, { summary, advice });
  const reason = alert ? `The cluster's alert is now "${alert}".` : 'The cluster is healthy again.';
  await clearHealthAlerts(ports, cluster, reason, alert);
  const after = await changeHealth(ports, cluster, () => ({ alerted: digestOfAlert(health) }));
  if (!after) await clearHealthAlerts(ports, cluster, 'The cluster was removed.');
}
