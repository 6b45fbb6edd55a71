import { isSymptom } from '../../../shared/findings/namespaces';
import { MINUTE, SECOND } from '../../../shared/util/time';
import type { Urgency } from '../../read-budget';
import type { WatchedPod } from './pod-state';
import { lowest, type Tools, type WatchedWorkload } from './workload';

/** The pause before each sample, counted from a start or a change. The last one repeats. The fifth sample falls just after FILE_UPDATE. */
const PAUSES = [10, 30, 30, 45, 80, 120, 240, 480, 960, 1200].map((seconds) => seconds * SECOND);
/** So many of those samples go before routine ones. */
const URGENT_SAMPLES = 5;
/** However often its pods start or its Secrets change, a workload is not sampled more often than this. */
const SHORTEST_PAUSE = 20 * SECOND;
const NEW_POD_AGE = 3 * MINUTE;
/** For this long after a change, a pod that may hold the old value is preferred. */
const CHANGE_MATTERS = 30 * MINUTE;
/** For this long after a sample has shown something, the same pod is sampled, at short pauses. */
const FINDING_MATTERS = 30 * MINUTE;
const PAUSE_AFTER = { fault: MINUTE, symptom: 4 * MINUTE };

const lastReadAt = ({ read }: WatchedPod): number => Math.max(0, ...[...(read?.values() ?? [])].map(({ at }) => at));

/** Samples the log of one running pod of a workload: often after a start or a change, and then at growing pauses. */
export class Samples {
  /** The index in PAUSES of the pause before the next sample. */
  #step = URGENT_SAMPLES;
  #sampledAt = 0;
  #changedAt = 0;
  #finding?: { pod: WatchedPod; at: number; pause: number };

  constructor(
    private readonly tools: Tools,
    private readonly workload: WatchedWorkload,
  ) {}

  /** For a pod that has started a container, or that runs and is seen for the first time. */
  onRunning({ startedAt }: WatchedPod): void {
    const now = this.tools.now();
    if (now - startedAt < NEW_POD_AGE) this.#hurry();
    else this.#schedule('routine', now + 5 * SECOND);
  }

  /** For a change to a Secret or a binding that the workload uses. */
  onChange(): void {
    this.#changedAt = this.tools.now();
    this.#hurry();
  }

  stop(): void {
    this.tools.budget.cancel(`sample/${this.workload.key}`);
  }

  #hurry(): void {
    this.#step = 0;
    this.#schedule('soon', Math.max(this.tools.now() + (PAUSES[0] ?? 0), this.#sampledAt + SHORTEST_PAUSE));
  }

  #schedule(urgency: Urgency, dueAt: number): void {
    const { key, namespace, pods } = this.workload;
    // Its last pod may have gone during a sample.
    if (pods.size === 0) return;
    this.tools.budget.schedule(`sample/${key}`, { namespace, urgency, dueAt, run: () => this.#sample() });
  }

  /** One pod, or two if a new one has started while an older one is of interest. */
  #choose(running: WatchedPod[], now: number): Set<WatchedPod> {
    const pods = running.filter((pod) => !this.tools.reader.isFollowed(pod));
    const newPods = pods.filter(({ startedAt }) => now - startedAt < NEW_POD_AGE);
    const newest = lowest(newPods, ({ startedAt }) => -startedAt);
    const holders =
      now - this.#changedAt < CHANGE_MATTERS ? pods.filter(({ startedAt }) => startedAt < this.#changedAt) : [];
    const suspect = pods.find((pod) => pod === this.#finding?.pod);
    const older =
      suspect && (holders.length === 0 || holders.includes(suspect)) ? suspect : lowest(holders, lastReadAt);
    // Replicas take turns, because only the leader among them may be doing any work.
    const chosen = newest || older ? [newest, older] : [lowest(pods, lastReadAt)];
    return new Set(chosen.filter((pod) => pod !== undefined));
  }

  async #sample(): Promise<void> {
    const { now, reader } = this.tools;
    const running = [...this.workload.pods].filter((pod) => pod.running.length > 0);
    // Sampling goes on when a container starts.
    if (running.length === 0) return;
    this.#sampledAt = now();
    this.#step = Math.min(this.#step + 1, PAUSES.length - 1);
    if (this.#finding && now() - this.#finding.at > FINDING_MATTERS) this.#finding = undefined;
    for (const pod of this.#choose(running, now())) {
      const facts = [];
      for (const container of pod.running) facts.push(...(await reader.readNew(pod, container)));
      if (facts.length > 0)
        this.#finding = { pod, at: now(), pause: PAUSE_AFTER[facts.every(isSymptom) ? 'symptom' : 'fault'] };
    }
    const pause = Math.min(PAUSES[this.#step] ?? 0, this.#finding?.pause ?? Infinity);
    this.#schedule(this.#finding || this.#step < URGENT_SAMPLES ? 'soon' : 'routine', now() + pause);
  }
}
