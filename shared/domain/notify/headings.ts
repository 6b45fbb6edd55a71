import { FLEET } from '../alerts/alert';
import type { Incident } from '../incident/incident';
import type { State } from '../timeline/timeline';

/** How messages name each state, most urgent first. */
export const HEADINGS: [State, string][] = [
  ['failed', 'Repair failed'],
  ['needs-human', 'Needs a person'],
  ['awaiting-approval', 'Approval needed'],
  ['repairing', 'Repairing'],
  ['open', 'Waiting'],
  ['observed', 'Observed'],
  ['undone', 'Undone'],
  ['rejected', 'Rejected'],
  ['repaired', 'Repaired'],
  ['resolved', 'Cleared'],
];

export const describeCluster = (cluster: string): string => (cluster === FLEET ? 'the fleet' : cluster);

/** Such as "rbac in 3 clusters". */
export function faultIn({ repair, cluster }: Incident, clusters: number): string {
  if (clusters > 1) return `${repair} in ${clusters} clusters`;
  return `${repair} in ${describeCluster(cluster)}`;
}

export const linkTo = (publicUrl: string | undefined, fingerprint: string): string | undefined =>
  publicUrl && `${publicUrl}/faults/${fingerprint}`;
