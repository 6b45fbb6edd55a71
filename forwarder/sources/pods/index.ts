import { isDeepStrictEqual } from 'node:util';
import { originOf } from '../../../shared/findings/messages';
import { counted } from '../../../shared/util/text';
import { forbidsReading, knownPodOf, type Pod, type PodProfile, workloadKey } from '../../pod-profile';
import { ReadBudget } from '../../read-budget';
import { Tracked } from '../../tracked';
import type { ClosedNamespaces } from '../closed-namespaces';
import type { FollowedLogs } from '../logs';
import { everyTick, type SourceContext, watch } from '../source';
import { watchBindings } from './bindings';
import { Failures } from './failures';
import { PodReader } from './pod-reader';
import { stateOf, type WatchedPod } from './pod-state';
import { Samples } from './samples';
import type { Tools, WatchedWorkload } from './workload';

const OWN_NAMES = ['fleetmend', 'fleetmend-backend'];
const READS = 'pods whose logs are sampled';

interface Workload extends WatchedWorkload {
  /** That of its newest pod. */
  profile: PodProfile;
  samples: Samples;
  /** Made when a pod first fails. */
  failures?: Failures;
}

/** A pod that is being deleted ends badly for no fault of its own, and fleetmend's logs quote other pods' faults. */
const isOfInterest = (pod: Pod): boolean =>
  !forbidsReading(pod) &&
  !pod.metadata.deletionTimestamp &&
  !OWN_NAMES.includes(pod.metadata.labels?.['app.kubernetes.io/name'] ?? '');

/** The pods that can be looked at, by workload. */
class Workloads {
  readonly pods = new Tracked<WatchedPod>((pod) => this.#remove(pod));
  readonly #byNamespace = new Map<string, Map<string, Workload>>();

  constructor(private readonly tools: Tools) {}

  onPod(object: Pod): void {
    const { uid } = object.metadata;
    const known = knownPodOf(object);
    const before = this.pods.values.get(uid);
    const state = stateOf(object, before, this.tools.now());
    // A pod that has been adopted or orphaned moves to another workload.
    if (before && workloadKey(before.profile) !== workloadKey(known.profile)) this.pods.end(uid);
    const workload = this.#workloadOf(known.profile);
    const isKnown = before !== undefined && workload.pods.has(before);
    const hasStarted = !isKnown || state.startedAt > before.startedAt || state.running.length > before.running.length;
    if (!isKnown && !isDeepStrictEqual(workload.profile, known.profile)) workload.profile = known.profile;
    const pod = isKnown ? Object.assign(before, state) : { uid, ...known, profile: workload.profile, ...state };
    this.pods.keep(uid, pod);
    workload.pods.add(pod);
    if (hasStarted && pod.running.length > 0) workload.samples.onRunning(pod);
    if (!pod.unready && !pod.crashes?.some(({ pending }) => pending)) return;
    workload.failures ??= new Failures(this.tools, workload);
    workload.failures.onPod(pod);
  }

  /** Something has changed that the pods with such a profile use. */
  onChange(namespace: string, uses: (profile: PodProfile) => boolean): void {
    for (const { pods, samples, failures } of this.#byNamespace.get(namespace)?.values() ?? []) {
      if (![...pods].some(({ profile }) => uses(profile))) continue;
      samples.onChange();
      failures?.onChange();
    }
  }

  /** Whether a running pod goes on with the old value when this Secret changes. */
  holdsValueOf(namespace: string, secret: string): boolean {
    const holds = ({ running, profile }: WatchedPod): boolean =>
      running.length > 0 && profile.fixedSecrets.includes(secret);
    return [...(this.#byNamespace.get(namespace)?.values() ?? [])].some(({ pods }) => [...pods].some(holds));
  }

  #workloadOf(profile: PodProfile): Workload {
    const [key, { namespace }] = [workloadKey(profile), profile];
    const workloads = this.#byNamespace.get(namespace) ?? new Map<string, Workload>();
    const known = workloads.get(key);
    if (known) return known;
    const watched = { key, namespace, pods: new Set<WatchedPod>() };
    const workload = { ...watched, profile, samples: new Samples(this.tools, watched) };
    this.#byNamespace.set(namespace, workloads.set(key, workload));
    return workload;
  }

  #remove(pod: WatchedPod): void {
    const workloads = this.#byNamespace.get(pod.profile.namespace);
    const workload = workloads?.get(workloadKey(pod.profile));
    workload?.pods.delete(pod);
    if (!workloads || !workload || workload.pods.size > 0) return;
    workload.samples.stop();
    workload.failures?.stop();
    workloads.delete(workload.key);
    if (workloads.size === 0) this.#byNamespace.delete(workload.namespace);
  }
}

function startDueReads({ sourceHealth }: SourceContext, { budget, reader }: Tools): void {
  const { urgent, routine } = budget.startDue();
  const problem = reader.problem();
  const behind = `The forwarder is behind, because it limits how fast it reads logs. Overdue: ${counted(urgent, 'look')} at workloads that fail or have changed, and ${counted(routine, 'routine sample')}.`;
  if (problem) sourceHealth.set(READS, 'blind', problem, true);
  // A very large cluster is always behind with its routine samples, and that is no reason to alert anyone.
  else sourceHealth.set(READS, urgent > 0 ? 'capped' : 'ok', urgent + routine > 0 ? behind : undefined);
}

/** Looks at every pod that fails, and samples the logs of those that run. No label is needed. */
export async function watchPods(
  context: SourceContext,
  closed: ClosedNamespaces,
  followed: FollowedLogs,
): Promise<void> {
  const { now, podReports, secretWrites } = context;
  const budget = new ReadBudget(now);
  const reader = new PodReader(context, budget, closed, ({ uid }) => followed.has(uid));
  const tools = { now, podReports, budget, reader };
  const workloads = new Workloads(tools);
  secretWrites.onChange = (namespace, name) => {
    workloads.onChange(namespace, ({ secrets }) => secrets.includes(name));
    // The back end drops this unless a policy rule asks for restarts.
    if (workloads.holdsValueOf(namespace, name))
      context.outbox.add(
        { kind: 'secret-value-outdated', namespace, name },
        originOf('secrets', namespace, 'Secret', name),
      );
  };
  watchBindings(context, (namespace, account) =>
    workloads.onChange(namespace, ({ serviceAccount }) => account === '*' || account === serviceAccount),
  );
  void watch<Pod>(context, 'pods', {
    path: '/api/v1/pods',
    form: 'object',
    fieldSelector: 'status.phase!=Succeeded',
    onList: workloads.pods.onList,
    onItem(pod, type) {
      if (type !== 'DELETED' && isOfInterest(pod)) workloads.onPod(pod);
      else workloads.pods.end(pod.metadata.uid);
    },
  });
  await Promise.all([closed.settled, followed.settled]);
  everyTick(context, () => startDueReads(context, tools));
}
