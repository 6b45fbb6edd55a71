import { survey } from '../../engine/patches/survey';
import type { ResultOf } from '../../engine/protocol/messages';
import type { QuestionOf } from '../../engine/protocol/questions';
import { MAX_FINDINGS, type Severity } from '../../engine/scan/world';
import { MAX_FINDINGS_PER_BATCH } from '../../findings/limits';
import { messageOf } from '../../util/errors';
import { chunksOf } from '../../util/lists';
import { cut, randomId } from '../../util/text';
import { DAY, HOUR, MINUTE, SECOND } from '../../util/time';
import { ask, dropTask } from '../fleet/agent-tasks';
import { type Cluster, clusters, hasAgent } from '../fleet/clusters';
import { ClusterDown, reach, reachAgent } from '../fleet/reach';
import { forgetScans, updateScanAlert } from '../fleet/scan-status';
import { type Scan, type ScanReport, SHORTEST_GAP, scans } from '../fleet/scans';
import { recordFindings } from '../incident/intake';
import { recordFoundRun } from '../patches/found-by-labels';
import { knownRunsIn } from '../patches/inventory';
import { scanSettingsOf } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';

/** For this long no second worker begins the same scan. It is also how often an agent's scan is looked in on. */
const CLAIM = 5 * MINUTE;
/** An agent that has not answered by then is probably being killed by the scan, each time that it takes it up. */
const AGENT_DEADLINE = HOUR;
const RETRY = { first: 5 * MINUTE, longest: HOUR };
const MAX_MESSAGE = 1000;
const TOPIC = 'scan';

const CUT_OFF =
  'Its worker stopped before it had finished. On AWS a worker has five minutes, so a cluster that takes longer needs an agent.';
const UNANSWERED = "The cluster's agent did not finish it within an hour. Check whether its pod runs out of memory.";

/** With neither a report nor a failure, the cluster is down, and has an alert of its own. */
interface Ending {
  report?: ScanReport;
  failure?: string;
  /** Set if findings were put off, which an early scan can make up for. */
  hasDeferred?: boolean;
}

/** Nothing if the agent has yet to answer. The question stands meanwhile, and the answer makes the scan due. */
async function lookThroughAgent(
  ports: ClusterPorts,
  cluster: Cluster,
  question: QuestionOf<'scan'>,
  isUnderWay: boolean,
): Promise<ResultOf<'scan'> | undefined> {
  await reachAgent(ports, cluster);
  const task = await ask(ports, cluster, { topic: TOPIC, question, isRoutine: true }, () => isUnderWay);
  const { answer, touchedAt } = task;
  if (!answer && touchedAt > ports.now() - AGENT_DEADLINE) return undefined;
  await dropTask(ports, cluster.name, TOPIC, task.nonce);
  if (!answer || answer.failure) throw new Error(answer?.failure?.message ?? UNANSWERED);
  return answer.result as ResultOf<'scan'>;
}

/** Keeps the claim for as long as the scan takes, so one that is found under way has lost its worker. */
async function lookDirectly(
  ports: ClusterPorts,
  cluster: Cluster,
  question: QuestionOf<'scan'>,
  isUnderWay: boolean,
): Promise<ResultOf<'scan'>> {
  if (isUnderWay) throw new Error(CUT_OFF);
  const renew = (): Promise<unknown> =>
    scans.update(ports, cluster.name, (scan) => (scan?.running ? { ...scan, dueAt: ports.now() + CLAIM } : scan));
  const renewing = setInterval(() => renew().catch(() => {}), CLAIM / 4).unref();
  try {
    return await survey((await reach(ports, cluster)).kube, question, ports.now());
  } finally {
    clearInterval(renewing);
  }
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
  return { report: { ...gaps, leftOut, coverage, at: ports.now() }, hasDeferred };
}

/** Nothing while the cluster's agent is at work on it. With no severity, it looks only for patches. */
async function attempt(
  ports: ClusterPorts,
  cluster: Cluster,
  severity: Severity | undefined,
  isUnderWay: boolean,
): Promise<Ending | undefined> {
  try {
    const question = { op: 'scan', severity, knownRuns: await knownRunsIn(ports, cluster.name) } as const;
    const found = await (hasAgent(cluster) ? lookThroughAgent : lookDirectly)(ports, cluster, question, isUnderWay);
    return found && (await record(ports, cluster, found, !severity));
  } catch (error) {
    if (error instanceof ClusterDown) return {};
    ports.log.error('A scan failed, and will be tried again', { cluster: cluster.name, error: messageOf(error) });
    return { failure: cut(messageOf(error), MAX_MESSAGE) };
  }
}

function ended(scan: Scan, { report, failure: message, hasDeferred }: Ending, interval: number, now: number): Scan {
  const count = (scan.failure?.count ?? 0) + 1;
  const failure = message === undefined ? (report ? undefined : scan.failure) : { count, message };
  const retry = message === undefined ? RETRY.longest : Math.min(RETRY.first * 2 ** (count - 1), RETRY.longest);
  const usual = report && !hasDeferred ? interval : Math.min(retry, interval);
  const wait = scan.running === 'outdated' ? SHORTEST_GAP : usual;
  return { dueAt: now + wait, endedAt: now, report: report ?? scan.report, failure };
}

export async function makeScan(ports: ClusterPorts, name: string): Promise<void> {
  const cluster = await clusters.get(ports, name);
  if (!cluster) return forgetScans(ports, name);
  let due: Scan | undefined;
  await scans.update(ports, name, (current): Scan | undefined => {
    due = current && current.dueAt <= ports.now() ? current : undefined;
    return due ? { running: 'current', ...due, dueAt: ports.now() + CLAIM } : current;
  });
  if (!due) return;
  const { intervalSeconds, severity } = scanSettingsOf(await currentPolicy(ports));
  const interval = intervalSeconds * SECOND || DAY;
  const ending = await attempt(ports, cluster, intervalSeconds > 0 ? severity : undefined, due.running !== undefined);
  if (!ending) return;
  // The alert comes first. If the worker stops between the two writes, the scan is still due.
  await updateScanAlert(ports, name, ended(due, ending, interval, ports.now()));
  const stored = await scans.update(ports, name, (current) => current && ended(current, ending, interval, ports.now()));
  if (!stored) await forgetScans(ports, name);
}
