import { some } from '../../util/text';
import { FLEET } from '../alerts/alert';
import type { Incident } from '../incident/incident';
import { hasEnded, headlineOf } from '../queries/headline';

const describeCluster = (cluster: string): string => (cluster === FLEET ? 'the fleet' : cluster);

/** The first few, and how many more there are. */
export function describeClusters(incidents: Incident[]): string {
  const names = incidents.map(({ cluster }) => describeCluster(cluster));
  return some(names, 12);
}

/** Such as "Deployment shop/api keeps crashing, in 3 clusters". `lead` is one of `members`, and speaks for them. */
export function headingOf(lead: Incident, members: Incident[]): string {
  const where = members.length > 1 ? `${members.length} clusters` : describeCluster(lead.cluster);
  return `${headlineOf(lead, members.every(hasEnded)).title}, in ${where}`;
}
