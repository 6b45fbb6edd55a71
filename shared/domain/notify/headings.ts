import { some } from '../../util/text';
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

const describeCluster = (cluster: string): string => (cluster === FLEET ? 'the fleet' : cluster);

/** The first few, and how many more there are. */
export function describeClusters(incidents: Incident[]): string {
  const names = incidents.map(({ cluster }) => describeCluster(cluster));
  return some(names, 12);
}

/** Such as "rbac in 3 clusters". */
export const faultIn = ({ repair, cluster }: Incident, clusters: number): string =>
  `${repair} in ${clusters > 1 ? `${clusters} clusters` : describeCluster(cluster)}`;
