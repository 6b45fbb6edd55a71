import type { ScanGaps } from '../../engine/protocol/messages';
import { MINUTE } from '../../util/time';
import type { CorePorts } from '../ports';
import type { Claim } from '../store/claim';
import { collection } from '../store/collection';

export const SHORTEST_GAP = MINUTE;

/** What a scan that finished could not cover. */
export interface ScanReport extends ScanGaps {
  at: number;
  /** `off` if policy has switched the search for faults off. `unknown` if the agent is too old to report its gaps. */
  coverage?: 'off' | 'unknown';
}

/** When a cluster is next scanned, and how its last scans went. */
export interface Scan {
  dueAt: number;
  endedAt?: number;
  /** Set while one is under way. It is `outdated` if another was asked for since it began. */
  running?: 'current' | 'outdated';
  /** Set while a worker has it. */
  claim?: Claim;
  /** From the last scan that finished. */
  report?: ScanReport;
  /** How many have failed since then, and why the last one did. */
  failure?: { count: number; message: string };
}

export const scans = collection<Scan>('scans', { due: ({ dueAt, claim }) => ({ recheck: claim?.until ?? dueAt }) });

export async function requestScan(ports: CorePorts, cluster: string): Promise<void> {
  await scans.update(ports, cluster, (current): Scan => {
    if (current?.running) return { ...current, running: 'outdated' };
    const dueAt = Math.max(ports.now(), (current?.endedAt ?? 0) + SHORTEST_GAP);
    return current && current.dueAt <= dueAt ? current : { ...current, dueAt };
  });
}

/** Has the worker take in an agent's answer now. */
export async function wakeRunningScan(ports: CorePorts, cluster: string): Promise<void> {
  await scans.amend(ports, cluster, ({ running }) => running && { dueAt: ports.now() });
}
