import type { ResultOf } from '../../engine/protocol/messages';
import type { QuestionOf } from '../../engine/protocol/questions';
import { MAX_FINDINGS } from '../../engine/scan/world';
import { MAX_FINDINGS_PER_BATCH } from '../../findings/limits';
import { messageOf } from '../../util/errors';
import { chunksOf } from '../../util/lists';
import { cut, randomId } from '../../util/text';
import { DAY, HOUR, MINUTE, SECOND } from '../../util/time';
import { forgetCredentials, noteGap, takeCredentials } from '../credentials/update';
import { type Cluster, clusters } from '../fleet/clusters';
import { engineOf } from '../fleet/engines';
import { inventories } from '../fleet/inventories';
import { ClusterDown } from '../fleet/reach';
import { forgetScans, updateScanAlert } from '../fleet/scan-status';
import { type Scan, type ScanReport, SHORTEST_GAP, scans } from '../fleet/scans';
import { recordFindings } from '../incident/intake';
import { recordFoundRun } from '../patches/found-by-labels';
import { knownRunsIn } from '../patches/inventory';
import { ownKindsOf, scanSettingsOf } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';
import { type Claiming, claimField, whileClaimed } from '../store/claim';

/** For this long no second worker begins the same scan. It is also how often an agent's scan is looked in on. */
const CLAIM = 5 * MINUTE;
const RETRY = { first: 5 * MINUTE, longest: HOUR };
const MAX_MESSAGE = 1000;

/** With neither a report nor a failure, the cluster is down, and has an alert of its own. */
interface Ending {
  report?: ScanReport;
  failure?: string;
  /** Set if findings were put off, which an early scan can make up for. */
  hasDeferred?: boolean;
  /** Set if not all of the credentials that have changed are stored yet. */
  hasMoreCredentials?: boolean;
}

/** Records what a scan has found, as if a forwarder had sent it. */
async function record(ports: ClusterPorts, cluster: Cluster, found: ResultOf<'scan'>, isOff: boolean): Promise<Ending> {
  const findings = found.findings.map(({ fact, origin }) => ({
    series: randomId(),
    total: 1,
    fact,
    origin: { ...origin, source: 'scan' },
  }));
  // An agent that does not report its gaps may have stopped at the limit.
  const { gaps = { unread: [], outOfScope: [], withoutRepair: 0, leftOut: Number(findings.length >= MAX_FINDINGS) } } =
    found;
  let [leftOut, hasDeferred] = [gaps.leftOut, false];
  for (const batch of chunksOf(findings, MAX_FINDINGS_PER_BATCH)) {
    const { accepted, deferred } = await recordFindings(ports, cluster.name, batch, ports.now() + MINUTE);
    leftOut += batch.length - accepted;
    hasDeferred ||= deferred.length > 0;
  }
  for (const run of found.unrecorded) await recordFoundRun(ports, cluster, run);
  const coverage = isOff ? 'off' : found.gaps ? undefined : 'unknown';
  if (!found.credentials) await noteGap(ports, cluster.name, { code: isOff ? 'scans-off' : 'old-agent' });
  const hasMoreCredentials = found.credentials && (await takeCredentials(ports, cluster.name, found.credentials));
  return { report: { ...gaps, leftOut, coverage, at: ports.now() }, hasDeferred, hasMoreCredentials };
}

/** Nothing while the cluster's agent is at work on it. With no severity, it looks only for patches. */
async function attempt(
  ports: ClusterPorts,
  cluster: Cluster,
  { severity, kinds }: Pick<QuestionOf<'scan'>, 'severity' | 'kinds'>,
  isUnderWay: boolean,
): Promise<Ending | undefined> {
  try {
    const question = { op: 'scan', severity, kinds, knownRuns: await knownRunsIn(ports, cluster.name) } as const;
    const known = severity && ((await inventories.get(ports, cluster.name))?.versions ?? []);
    const found = await engineOf(ports, cluster).scan(question, isUnderWay, known);
    return found && (await record(ports, cluster, found, !severity));
  } catch (error) {
    if (error instanceof ClusterDown) return {};
    ports.log.error('A scan failed, and will be tried again', { cluster: cluster.name, error: messageOf(error) });
    return { failure: cut(messageOf(error), MAX_MESSAGE) };
  }
}

function ended(scan: Scan, ending: Ending, interval: number, now: number): Scan {
  const { report, failure: message, hasDeferred, hasMoreCredentials } = ending;
  const count = (scan.failure?.count ?? 0) + 1;
  const failure = message === undefined ? (report ? undefined : scan.failure) : { count, message };
  const retry = message === undefined ? RETRY.longest : Math.min(RETRY.first * 2 ** (count - 1), RETRY.longest);
  const usual = report && !hasDeferred ? interval : Math.min(retry, interval);
  const wait = scan.running === 'outdated' || hasMoreCredentials ? SHORTEST_GAP : usual;
  return { dueAt: now + wait, endedAt: now, report: report ?? scan.report, failure };
}

const SCANNING: Claiming<Scan> = {
  records: scans,
  lastsMs: CLAIM,
  take: (scan, now) => (scan.dueAt <= now ? { running: 'current', ...scan, dueAt: now + CLAIM } : undefined),
  ...claimField<Scan>(),
};

export async function makeScan(ports: ClusterPorts, name: string): Promise<void> {
  const cluster = await clusters.get(ports, name);
  if (!cluster) return forgetScans(ports, name);
  await whileClaimed(ports, SCANNING, name, async ({ before, save, refresh }) => {
    const policy = await currentPolicy(ports);
    const { intervalSeconds, severity } = scanSettingsOf(policy);
    const interval = intervalSeconds * SECOND || DAY;
    const wanted = intervalSeconds > 0 ? { severity, kinds: ownKindsOf(policy) } : {};
    const ending = await attempt(ports, cluster, wanted, before.running !== undefined);
    // The agent's answer makes the scan due again.
    if (!ending) return save((scan) => ({ ...scan, claim: undefined }));
    await refresh();
    if (!ending.report && before.report) await noteGap(ports, name, { code: 'outdated', scannedAt: before.report.at });
    // The alert comes first. If the worker stops between the two writes, the scan is still due.
    await updateScanAlert(ports, name, ended(before, ending, interval, ports.now()));
    await save((scan) => ended(scan, ending, interval, ports.now()));
  });
  if (await clusters.get(ports, name)) return;
  await forgetScans(ports, name);
  await forgetCredentials(ports, name);
}
