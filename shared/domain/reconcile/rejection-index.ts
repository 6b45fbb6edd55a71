import { pathOf } from '../../engine/kube';
import type { Inspection } from '../../engine/repairs/repair';
import type { Incident } from '../incident/incident';
import { rejectedRightsOf } from '../incident/rejections';
import { incidents } from '../incident/stored';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';

const MAX_INCIDENTS = 500;

/**
 * An account has one incident for each scope, and a cluster-wide grant would include what was rejected in any of them.
 * This lists those to look in. The incidents themselves hold the truth, so an entry too many does no harm.
 */
const rejectionIndex = collection<{ incidents: string[] }>('rejection-index');

const keyOf = ({ cluster, target }: Incident): string => `${cluster}/${pathOf(target)}`;

/** Call before the rejection is stored. */
export async function indexRejection(ports: CorePorts, incident: Incident): Promise<void> {
  if (rejectedRightsOf(incident).length === 0) return;
  await rejectionIndex.update(ports, keyOf(incident), (current) =>
    current?.incidents.includes(incident.id)
      ? current
      : { incidents: [...(current?.incidents ?? []), incident.id].slice(-MAX_INCIDENTS) },
  );
}

export async function rejectedElsewhere(
  ports: CorePorts,
  incident: Incident,
): Promise<Inspection['rejectedElsewhere']> {
  if (incident.target.kind !== 'ServiceAccount') return [];
  const ids = (await rejectionIndex.get(ports, keyOf(incident)))?.incidents.filter((id) => id !== incident.id) ?? [];
  const others = await Promise.all(ids.map((id) => incidents.get(ports, id)));
  return others.flatMap(
    (other) =>
      other?.hold.rejections.flatMap(({ by, rights }) => (rights ? { incident: other.id, by, rights } : [])) ?? [],
  );
}
