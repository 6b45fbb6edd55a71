import { SECOND } from '../../util/time';
import { type Kube, WRITE_TIMEOUT_MS } from './index';

/** How long a worker holds a run without renewing. Short, because it is how long a Secret can stay deleted after a crash. */
export const LEASE = 20 * SECOND;

/** A worker sends no write in the second half of its lease. So after this time, none of its writes can still arrive. */
export const writesSettleAfter = (leaseEnd: number): number => leaseEnd - LEASE / 2 + WRITE_TIMEOUT_MS;

/** A client that renews a lease before a write if half of it has gone, so that a worker that has stalled stops. */
export function fenced(kube: Kube, lease: { timeLeft(): number; renew(): Promise<void> }): Kube {
  const guarded =
    <A extends unknown[], R>(write: (...args: A) => Promise<R>) =>
    async (...args: A): Promise<R> => {
      if (lease.timeLeft() < LEASE / 2) await lease.renew();
      return write(...args);
    };
  return {
    ...kube,
    create: guarded(kube.create),
    patch: guarded(kube.patch),
    delete: guarded(kube.delete),
    evict: guarded(kube.evict),
    requestToken: guarded(kube.requestToken),
  };
}
