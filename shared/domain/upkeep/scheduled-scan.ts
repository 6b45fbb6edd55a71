import { survey } from '../../engine/patches/survey';
import type { ResultOf } from '../../engine/protocol/messages';
import type { Severity } from '../../engine/scan/world';
import { MAX_FINDINGS_PER_BATCH } from '../../findings/limits';
import { messageOf } from '../../util/errors';
import { chunksOf } from '../../util/lists';
import { randomId } from '../../util/text';
import { DAY, HOUR, MINUTE, SECOND } from '../../util/time';
import { recordFoundRun } from '../fixes/found-by-labels';
import { knownRunsIn } from '../fixes/inventory';
import { askAndWait } from '../fleet/agent-tasks';
import { type Cluster, clusters, hasAgent } from '../fleet/clusters';
import { ClusterDown, reach, reachAgent } from '../fleet/reach';
import { type Scan, SHORTEST_GAP, scans } from '../fleet/scans';
import { recordFindings } from '../incidents/intake';
import { scanSettingsOf } from '../policy/schema';
import { currentPolicy } from '../policy/stored';
import type { ClusterPorts } from '../ports';

/** Long enough that no second worker begins the same scan. */
const CLAIM = 5 * MINUTE;
const AGENT_WAIT = 5 * SECOND;

/** Nothing if the cluster's agent has yet to answer. */
async function look(ports: ClusterPorts, cluster: Cluster, severity?: Severity): Promise<ResultOf<'scan'> | undefined> {
  const question = { op: 'scan', severity, knownRuns: await knownRunsIn(ports, cluster.name) } as const;
  if (hasAgent(cluster)) {
    await reachAgent(ports, cluster);
    return askAndWait(ports, cluster, question, 0, 'scan');
  }
  return survey((await reach(ports, cluster)).kube, question, ports.now());
}

/** Records what a scan finds, as if a forwarder had sent it. With no severity, it looks only for patches. */
async function report(
  ports: ClusterPorts,
  cluster: Cluster,
  severity?: Severity,
): Promise<'done' | 'waiting' | 'failed'> {
  try {
    const found = await look(ports, cluster, severity);
    const findings = (found?.findings ?? []).map(({ fact, origin }) => ({
      series: randomId(),
      total: 1,
      fact,
      origin: { ...origin, source: 'scan' },
    }));
    for (const batch of chunksOf(findings, MAX_FINDINGS_PER_BATCH))
      await recordFindings(ports, cluster.name, batch, ports.now() + MINUTE);
    for (const run of found?.unrecorded ?? []) await recordFoundRun(ports, cluster, run);
    return found ? 'done' : 'waiting';
  } catch (error) {
    const details = { cluster: cluster.name, error: messageOf(error) };
    if (!(error instanceof ClusterDown)) ports.log.error('A scan failed, and will be tried again', details);
    return 'failed';
  }
}

export async function makeScan(ports: ClusterPorts, name: string): Promise<void> {
  const cluster = await clusters.get(ports, name);
  let isOurs = false;
  await scans.update(ports, name, (current): Scan | undefined => {
    isOurs = current !== undefined && current.dueAt <= ports.now();
    return cluster && (current && isOurs ? { running: 'current', ...current, dueAt: ports.now() + CLAIM } : current);
  });
  if (!cluster || !isOurs) return;
  const { intervalSeconds, severity } = scanSettingsOf(await currentPolicy(ports));
  const interval = intervalSeconds * SECOND || DAY;
  const result = await report(ports, cluster, intervalSeconds > 0 ? severity : undefined);
  await scans.update(ports, name, (current) => {
    const now = ports.now();
    if (!current || result === 'waiting') return current && { ...current, dueAt: now + AGENT_WAIT };
    const wait =
      current.running === 'outdated' ? SHORTEST_GAP : result === 'done' ? interval : Math.min(HOUR, interval);
    return { dueAt: now + wait, endedAt: now };
  });
}
