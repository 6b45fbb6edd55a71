import type { Bus, Log, StateChanged, WakeUp } from '../../domain/ports';
import { messageOf } from '../../util/errors';

/** Each lane's first job has a place of its own, up to this many, so that clusters that hang leave room for the rest. */
const MAX_LANES = 1024;
/** Places for the jobs beyond those. */
const MAX_SHARED = 64;
const MAX_PER_LANE = 4;
/** A job that has run this long is waiting, as on one tenant's webhook, and others in its lane may go past it. */
const SLOW_MS = 2000;
const MAX_SLOW_PER_LANE = 12;

/** Routine jobs share one queue. Few run at once, and only one while other work is fresh, so that they never slow it. */
const MAX_ROUTINE = 6;
const MAX_SLOW_ROUTINE = 64;
const FRESH_MS = 300;

interface LocalBus extends Bus {
  /** Starts no more work, and waits for what is running. What was queued is still due in the store. */
  drain(): Promise<void>;
}

interface Listeners {
  onWakeUp(wakeUp: WakeUp): Promise<void>;
  onEvent(event: StateChanged): void;
}

const keyOf = ({ worker, collection, id }: WakeUp): string => `${worker}/${collection}/${id}`;

/** One lane for each cluster and each receiver. An incident's id ends in its cluster's hash, and a message's in its receiver. */
function laneOf({ worker, collection, id }: WakeUp): string {
  const owners: Partial<Record<string, string>> = {
    incidents: id.slice(id.indexOf('-')),
    threads: id.slice(id.indexOf(':')),
    deliveries: id.slice(id.indexOf(':')),
    'slack-lines': id,
    'sink-lines': id,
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

const newLane = (): Lane => ({ queued: new Map(), running: new Map() });

const slowIn = ({ running }: Lane, ms: number): number =>
  [...running.values()].filter((began) => began < Date.now() - ms).length;

/** Delivers in this process. A wake-up for a record that is being worked on waits, and is delivered once. */
export function localBus({ onWakeUp, onEvent }: Listeners, log: Log): LocalBus {
  const lanes = new Map<string, Lane>();
  const routine = newLane();
  /** Lanes that wait for a place which all lanes share, in turn. */
  const crowdedOut = new Set<string>();
  const work = new Set<Promise<void>>();
  let busyLanes = 0;
  let lastUrgentAt = 0;
  let draining = false;

  const urgentJobs = (): number => work.size - routine.running.size;
  const hasSharedPlace = ({ running }: Lane): boolean =>
    running.size === 0 ? busyLanes < MAX_LANES : urgentJobs() - busyLanes < MAX_SHARED;

  /** Starts the first job that is not running already, if there is one. */
  function startNext(lane: Lane, onEnd: () => void): boolean {
    for (const [key, wakeUp] of lane.queued) {
      if (lane.running.has(key)) continue;
      lane.queued.delete(key);
      lane.running.set(key, Date.now());
      const job = new Promise(setImmediate)
        .then(() => onWakeUp(wakeUp))
        .catch((error) =>
          log.error('A wake-up failed; the sweep will repeat it', { ...wakeUp, error: messageOf(error) }),
        )
        .finally(() => {
          work.delete(job);
          lane.running.delete(key);
          onEnd();
        });
      work.add(job);
      return true;
    }
    return false;
  }

  function pumpRoutine(): void {
    const isGivingWay = urgentJobs() > 0 && lastUrgentAt > Date.now() - FRESH_MS;
    const places = (isGivingWay ? 1 : MAX_ROUTINE) + Math.min(slowIn(routine, FRESH_MS), MAX_SLOW_ROUTINE);
    while (!draining && routine.running.size < places && startNext(routine, pumpRoutine));
  }

  function pump(name: string): void {
    const lane = lanes.get(name);
    crowdedOut.delete(name);
    if (!lane) return;
    function onEnd(): void {
      if (lane?.running.size === 0) busyLanes--;
      for (const waiting of [...crowdedOut].slice(0, MAX_PER_LANE)) pump(waiting);
      pump(name);
      pumpRoutine();
    }
    const places = MAX_PER_LANE + Math.min(slowIn(lane, SLOW_MS), MAX_SLOW_PER_LANE);
    while (!draining && lane.queued.size > 0 && lane.running.size < places) {
      if (!hasSharedPlace(lane)) return void crowdedOut.add(name);
      if (!startNext(lane, onEnd)) break;
      if (lane.running.size === 1) busyLanes++;
      lastUrgentAt = Date.now();
    }
    if (lane.queued.size + lane.running.size === 0) lanes.delete(name);
  }

  const bus: LocalBus = {
    async wake(wakeUps) {
      // Wake-ups for later would only hold a place while they wait. The sweep comes twice a second, which is soon
      // enough for all but a receiver's pace.
      for (const { at, ...wakeUp } of wakeUps)
        if (at && wakeUp.worker === 'notify') setTimeout(() => bus.wake([wakeUp]), at - Date.now() + 2).unref();
      for (const wakeUp of wakeUps.filter(({ at }) => !at)) {
        const name = laneOf(wakeUp);
        const lane = wakeUp.worker === 'recheck' ? routine : (lanes.get(name) ?? newLane());
        lane.queued.set(keyOf(wakeUp), wakeUp);
        if (lane === routine) continue;
        lanes.set(name, lane);
        pump(name);
      }
      pumpRoutine();
    },
    async publish(events) {
      for (const event of events) onEvent(event);
    },
    async drain() {
      draining = true;
      await Promise.all(work);
    },
  };
  return bus;
}
