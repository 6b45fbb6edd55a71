import { LeaseLost } from '../../engine/errors';
import type { Kube } from '../../engine/kube';
import { fenced, LEASE } from '../../engine/kube/fence';
import { randomId } from '../../util/text';
import type { Incident } from '../incident/incident';
import { incidents } from '../incident/stored';
import { type IncidentEvent, transition } from '../incident/transitions/transition';
import type { CorePorts } from '../ports';

/** One worker's sole hold on an incident. */
export interface Lease {
  /** As of the last write or refresh. */
  readonly incident: Incident;
  /** When the last news came before it was taken. A read that began earlier may not show what the news was about. */
  newsAt: number;
  /** Stores events in one write and extends the lease, or throws `LeaseLost`. */
  commit(...events: IncidentEvent[]): Promise<void>;
  /** Reads what people have decided since, or throws `LeaseLost`. */
  refresh(): Promise<void>;
  /** A client that checks the lease before each write, so that a worker that has stalled stops. */
  guard(kube: Kube): Kube;
}

function leaseOf(ports: CorePorts, claimed: Incident, newsAt: number): Lease {
  let incident = claimed;
  let turn: Promise<unknown> = Promise.resolve();
  /** One at a time, so that a renewal never puts an older record in place of a newer. */
  function change(to: (current: Incident) => Incident): Promise<void> {
    const changing = turn.then(async () => {
      incident = await incidents.update(ports, claimed.id, (current) => {
        if (!current || current.lease?.owner !== claimed.lease?.owner) throw new LeaseLost();
        return to(current);
      });
    });
    turn = changing.catch(() => {});
    return changing;
  }
  const renewed: IncidentEvent = { type: 'renewed', owner: claimed.lease?.owner ?? '' };
  const commit = (...events: IncidentEvent[]): Promise<void> =>
    change((current) => [renewed, ...events].reduce((state, event) => transition(state, event, ports.now()), current));

  return {
    get incident() {
      return incident;
    },
    newsAt,
    commit,
    refresh: () => change((current) => current),
    guard: (kube) => fenced(kube, { timeLeft: () => (incident.lease?.until ?? 0) - ports.now(), renew: commit }),
  };
}

/**
 * Does `work` under a lease that is renewed for as long as it takes. It does nothing if the incident is not due, which is
 * also the case while another worker holds it.
 */
export async function withLease(ports: CorePorts, id: string, work: (lease: Lease) => Promise<void>): Promise<void> {
  const owner = randomId();
  let newsAt = 0;
  const claimed = await incidents.update(ports, id, (current) => {
    newsAt = Math.max(current?.lastSeen ?? 0, current?.recheckRequestedAt ?? ports.now());
    return current && transition(current, { type: 'claimed', owner }, ports.now());
  });
  if (claimed?.lease?.owner !== owner) return;
  const lease = leaseOf(ports, claimed, newsAt);
  // A renewal that fails shows at the work's next write.
  const renewing = setInterval(() => lease.commit().catch(() => {}), LEASE / 4).unref();
  try {
    await work(lease);
  } catch (error) {
    if (!(error instanceof LeaseLost)) throw error;
    ports.log.info('Another worker took over', { incident: id, cluster: claimed.cluster });
  } finally {
    clearInterval(renewing);
  }
}
