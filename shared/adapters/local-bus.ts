import { messageOf } from '../domain/errors';
import type { Bus, Log, StateChanged, WakeUp } from '../domain/ports';

/** Each lane's first job has a place of its own, up to this many, so that clusters that hang leave room for the rest. */
const MAX_LANES = 1024;
/** Places for the jobs beyond those. */
const MAX_SHARED = 64;
const MAX_PER_LANE = 4;
/** A job that has run this long is waiting, as on one tenant's webhook, and others in its lane may go past it. */
const SLOW_MS = 2000;
const MAX_SLOW_PER_LANE = 12;

export interface LocalBus extends Bus {
  /** Starts no more work, and waits for what is running. What was queued is still due in the store. */
  drain(): Promise<void>;
}

interface Listeners {
  onWakeUp(wakeUp: WakeUp): Promise<void>;
  onEvent(event: StateChanged): void;
}

const keyOf = ({ worker, collection, id }: WakeUp): string => `${worker}/${collection}/${id}`;

/** One lane for each cluster and each channel. An incident's id ends in its cluster's hash, and a thread's in its channel. */
function laneOf({ worker, collection, id }: WakeUp): string {
  const owners: Partial<Record<string, string>> = {
    incidents: id.slice(id.indexOf('-')),
    threads: id.slice(id.indexOf(':')),
    clusters: id,
    health: id,
  };
  return `${worker}/${collection}/${owners[collection] ?? ''}`;
}

interface Lane {
  queued: Map<string, WakeUp>;
  /** When each job began. */
  running: Map<string, number>;
}

function hasRoom({ running }: Lane): boolean {
  const slow = [...running.values()].filter((began) => began < Date.now() - SLOW_MS).length;
  return running.size < MAX_PER_LANE + Math.min(slow, MAX_SLOW_PER_LANE);
}

/** Delivers in this process. A wake-up for a record that is being worked on waits, and is delivered once. */
export function localBus({ onWakeUp, onEvent }: Listeners, log: Log): LocalBus {
  const lanes = new Map<string, Lane>();
  const work = new Set<Promise<void>>();
  let busyLanes = 0;
  let draining = false;

  function pump(): void {
    for (const [name, lane] of [...lanes]) {
      for (const [key, wakeUp] of lane.queued) {
        const hasPlace =
          lane.running.size === 0 ? busyLanes < MAX_LANES : work.size - busyLanes < MAX_SHARED && hasRoom(lane);
        if (draining || !hasPlace) break;
        if (lane.running.has(key)) continue;
        lane.queued.delete(key);
        if (lane.running.set(key, Date.now()).size === 1) busyLanes++;
        const job = new Promise(setImmediate)
          .then(() => onWakeUp(wakeUp))
          .catch((error) =>
            log.error('A wake-up failed; the sweep will repeat it', { ...wakeUp, error: messageOf(error) }),
          )
          .finally(() => {
            work.delete(job);
            lane.running.delete(key);
            if (lane.running.size === 0) busyLanes--;
            // To the back, so that lanes take turns.
            lanes.delete(name);
            if (lane.queued.size + lane.running.size > 0) lanes.set(name, lane);
            pump();
          });
        work.add(job);
      }
    }
  }

  return {
    async wake(wakeUps) {
      // Wake-ups for later would only hold a place while they wait: here the sweep comes twice a second.
      for (const wakeUp of wakeUps.filter(({ at }) => !at)) {
        const lane = lanes.get(laneOf(wakeUp)) ?? { queued: new Map(), running: new Map() };
        lanes.set(laneOf(wakeUp), lane);
        lane.queued.set(keyOf(wakeUp), wakeUp);
      }
      pump();
    },
    async publish(events) {
      for (const event of events) onEvent(event);
    },
    async drain() {
      draining = true;
      await Promise.all(work);
    },
  };
}
