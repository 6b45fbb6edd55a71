import { collect } from '../../engine/kube';
import { FLEET } from '../alerts/alert';
import { requestRecheck } from '../policy/recheck-requests';
import type { CorePorts } from '../ports';
import { collection } from '../store/collection';
import { audit } from '../timeline/audit';
import { describeReason, type Reason } from '../timeline/reasons';
import { clusterNamed } from './clusters';

export interface Pause {
  cluster: string;
  by: string;
  at: number;
  reason?: string;
}

export const pauses = collection<Pause>('pauses');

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

/** The pause that holds in a cluster, if there is one. */
export const pauseIn = async (ports: CorePorts, cluster: string): Promise<Pause | undefined> =>
  (await Promise.all([FLEET, cluster].map((id) => pauses.get(ports, id)))).find(Boolean);

export const reasonOfPause = ({ by, reason: comment }: Pause): Reason => ({ code: 'paused', by, comment });

/** Teams read this text, so it leaves out the reason for pausing the whole fleet. */
export const describePause = (pause: Pause): string =>
  describeReason(reasonOfPause(pause.cluster === FLEET ? { ...pause, reason: undefined } : pause));

/** Reads the pauses once, and returns a look-up of the one that holds in a cluster. */
export async function pauseLookup(ports: CorePorts): Promise<(cluster: string) => Pause | undefined> {
  const all = new Map((await collect(pauses.all(ports))).map((pause) => [pause.cluster, pause]));
  return (cluster) => all.get(FLEET) ?? all.get(cluster);
}

/** Reads the pauses once, and returns a test of whether a cluster is paused. */
export async function readPauses(ports: CorePorts): Promise<(about: { cluster: string }) => boolean> {
  const pauseOf = await pauseLookup(ports);
  return ({ cluster }) => pauseOf(cluster) !== undefined;
}
