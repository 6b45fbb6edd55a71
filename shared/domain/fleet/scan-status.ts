import { MAX_FINDINGS } from '../../engine/scan/world';
import { counted } from '../../util/text';
import type { AlertKey } from '../alerts/alert';
import { clear, raise } from '../alerts/raise';
import type { CorePorts } from '../ports';
import { type Scan, type ScanReport, scans } from './scans';

/** Fewer failures in a row are shown, but are no alert. */
const FAILURES_BEFORE_ALERT = 3;

/** `limited` is for what was left out on purpose, or cannot be known. It raises no alert, and `incomplete` does. */
export const SCAN_STATES = ['pending', 'off', 'ok', 'limited', 'incomplete', 'failing'] as const;

type History = Pick<Scan, 'report' | 'failure'>;

/** What could leave a person believing that all is well. */
function gapsIn({ unread, leftOut, coverage }: ScanReport): string[] {
  if (leftOut === 0) return unread;
  const problems = coverage === 'unknown' ? 'problems that it may have found' : counted(leftOut, 'problem');
  const limit = `One scan raises at most ${MAX_FINDINGS}, within each namespace's hourly limit.`;
  return [...unread, `It left out ${problems}. ${limit}`];
}

function limitsOf({ outOfScope, withoutRepair, coverage }: ScanReport): string[] {
  const limits = [...outOfScope];
  if (withoutRepair > 0)
    limits.push(`It found ${counted(withoutRepair, 'problem')} of a kind that only "fleetmend scan" shows.`);
  if (coverage === 'unknown')
    limits.push("The cluster's agent is too old to say what it could not read. Upgrade its chart.");
  return limits;
}

const describeFailure = ({ count, message }: NonNullable<Scan['failure']>): string =>
  `${count === 1 ? 'The last scan' : `The last ${count} scans`} failed. ${message}`;

/** How a cluster's scheduled scans are going, with a sentence for each thing that they missed. */
export function scanStatusOf({ report, failure }: History = {}): {
  state: (typeof SCAN_STATES)[number];
  problems: string[];
} {
  const [gaps, limits] = report ? [gapsIn(report), limitsOf(report)] : [[], []];
  const problems = [...(failure ? [describeFailure(failure)] : []), ...gaps, ...limits];
  if (failure) return { state: 'failing', problems };
  if (!report || report.coverage === 'off') return { state: report ? 'off' : 'pending', problems };
  return { state: gaps.length > 0 ? 'incomplete' : limits.length > 0 ? 'limited' : 'ok', problems };
}

const alertFor = (cluster: string): AlertKey => ({ name: 'incomplete-scan', cluster });

export function updateScanAlert(ports: CorePorts, cluster: string, { report, failure }: History): Promise<void> {
  if (failure && failure.count >= FAILURES_BEFORE_ALERT) {
    const summary = 'The scheduled scan keeps failing, so faults that no client has reported go unseen.';
    return raise(ports, alertFor(cluster), { summary, advice: failure.message });
  }
  const gaps = report ? gapsIn(report) : [];
  if (gaps.length === 0) return clear(ports, alertFor(cluster), 'The scheduled scan needs no attention any longer.');
  return raise(ports, alertFor(cluster), {
    summary: 'The scheduled scan is incomplete, so this cluster may have faults that are not listed.',
    advice: `${gaps.join(' ')} Run "fleetmend scan" against the cluster to see the rest.`,
  });
}

/** For a cluster that has been removed. */
export async function forgetScans(ports: CorePorts, cluster: string): Promise<void> {
  await scans.update(ports, cluster, () => undefined);
  await clear(ports, alertFor(cluster), 'The cluster was removed.');
}
