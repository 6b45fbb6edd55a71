import type { Kube } from '../../engine/kube';
import { fenced, LEASE } from '../../engine/kube/fence';
import { isAlertName } from '../alerts/alert';
import { passDueAt } from '../incident/due';
import type { Incident } from '../incident/incident';
import { claimOf, leased } from '../incident/parts/work';
import { incidents } from '../incident/stored';
import { type IncidentEvent, transition } from '../incident/transitions/transition';
import type { CorePorts } from '../ports';
import { type Claiming, whileClaimed } from '../store/claim';

/** One worker's claim on an incident. */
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

const CLAIMING: Claiming<Incident> = {
  records: incidents,
  lastsMs: LEASE,
  take: (incident, now) =>
    (passDueAt(incident) ?? Infinity) <= now && !isAlertName(incident.repair)
      ? transition(incident, { type: 'passBegan' }, now)
      : undefined,
  claimOf: ({ work }) => claimOf(work),
  withClaim: (incident, claim) => ({ ...incident, work: leased(incident.work, claim) }),
};

/** Does nothing if no pass is due, which is also the case while another worker has the incident. */
export function withLease(ports: CorePorts, id: string, work: (lease: Lease) => Promise<void>): Promise<void> {
  return whileClaimed(ports, CLAIMING, id, (held) => {
    const { lastSeen, schedule } = held.before;
    const timeLeft = (): number => (claimOf(held.record.work)?.until ?? 0) - ports.now();
    return work({
      get incident() {
        return held.record;
      },
      newsAt: Math.max(lastSeen, schedule.requestedAt ?? ports.now()),
      commit: (...events) =>
        held.save((current) => events.reduce((each, event) => transition(each, event, ports.now()), current)),
      refresh: held.refresh,
      guard: (kube) => fenced(kube, { timeLeft, renew: held.save }),
    });
  });
}
