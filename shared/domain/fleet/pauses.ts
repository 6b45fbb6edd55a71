import { quoted } from '../../util/text';
import { FLEET } from '../alerts/alert';
import { requestRecheck } from '../policy/recheck-requests';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { audit } from '../timeline/audit';
import { clusterNamed } from './clusters';

export const pauses = collection<{ cluster: string; by: string; at: number; reason?: string }>('pauses');

/** Returns whether a pause still applies: a cluster's own can end while the fleet's goes on. */
export async function setPaused(
  ports: CorePorts,
  cluster: string,
  paused: boolean,
  by: string,
  reason?: string,
): Promise<boolean> {
  if (cluster !== FLEET) await clusterNamed(ports, cluster);
  await pauses.update(ports, cluster, (current) =>
    paused ? (current ?? { cluster, by, at: ports.now(), reason }) : undefined,
  );
  await audit(ports, { action: paused ? 'pause' : 'resume', by, cluster, reason });
  if (!paused) await requestRecheck(ports, cluster === FLEET ? undefined : cluster);
  return paused || (await pauses.get(ports, FLEET)) !== undefined;
}

/** Why repairs are paused in a cluster, if they are. */
export async function pauseIn(ports: CorePorts, cluster: string): Promise<string | undefined> {
  const pause = (await Promise.all([FLEET, cluster].map((id) => pauses.get(ports, id)))).find(Boolean);
  return pause && `Repairs were paused by ${pause.by}.${quoted(pause.reason)}`;
}
