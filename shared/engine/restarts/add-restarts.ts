import { troubleOf, workloadOf } from '../../findings/pods';
import { joined, naming, type Words } from '../../util/words';
import {
  currentPodsOf,
  describeState,
  isSameWorkload,
  type Pod,
  stateOf,
  type WorkloadPods,
  workloadsIn,
} from '../clues/workloads';
import { type KubeReader, unlessForbidden, whyUnreadable } from '../kube';
import type { Diagnosis, Evidence, Inspection, Proposal, StalePods, Target } from '../repairs/repair';
import { MAX_RESTARTED_PODS, mayEvictIn, type RestartStep } from '../steps/kinds/restart';
import { makePlan, type Restart } from '../steps/plan';
import { howToRestartByHand } from './commands';
import { controllerOf, hasEnded, isProtected, isReplaceable, isServing, readController } from './pods';
import { isManagedByReloader } from './reloader';
import { risksOfRestart } from './risks';
import { isStuckOn } from './stuck';

/** A plan is stored in its incident, so it cannot name more than this. */
const MAX_RESTARTED_WORKLOADS = 20;
/** Advice is one text, which an agent's answer holds to 20 sentences. */
const MAX_ADVICE = 6;
const SWITCHED_OFF =
  'fleetmend can replace the pods itself, once the chart has repairer.repairs.restart.enabled=true, with "namespaces" that cover this one.';
const NO_UNDO = 'Replacing pods cannot be undone.';

/** What is said of a plan's restarts. The back end shows one or the other, because policy may forbid them. */
export interface RestartWords {
  risks: Words[];
  byHand: Words[];
}

export interface RestartContext {
  kube: KubeReader;
  target: Target;
  evidence: Evidence[];
  now: number;
  /** The restarts of the plan that people have been shown. */
  shown?: Inspection['shown'];
  /** Why an agent's limits allow no restart in a namespace, if they do not. */
  whyNoRestartIn?(namespace: string): string | undefined;
}

/** The pods of one workload that should be replaced. */
interface Wanted extends StalePods {
  evenIfServing: boolean;
}

const isSameAs = (workload: WorkloadPods) => (other: Restart['workload']) =>
  isSameWorkload(workload, other) && workload.namespace === other.namespace;

/** A workload that has been shown stays, so that a pod which is replaced or comes up for a moment changes no plan. */
async function stuckWorkloads(context: RestartContext): Promise<Wanted[]> {
  const { kube, target, now, shown } = context;
  if (!target.namespace) return [];
  const wereShown = (shown?.restarts ?? []).filter((each) => !each.evenIfServing).map(({ workload }) => workload);
  return (await workloadsIn(kube, target.namespace, () => true))
    .filter((workload) => wereShown.some(isSameAs(workload)) || isStuckOn(context, workload))
    .map((workload) => {
      // A pod that runs and has not crashed may be catching up with its peers.
      const pods = currentPodsOf(workload).filter((pod) => !isServing(pod, now) && troubleOf(pod) !== 'unready');
      return { ...workload, pods, evenIfServing: false };
    })
    .filter((workload) => workload.pods.length > 0 || wereShown.some(isSameAs(workload)));
}

async function wantedBy(outcome: Proposal | Diagnosis, context: RestartContext): Promise<Wanted[]> {
  const named = (outcome.restarts ?? [])
    .map((workload) => ({ ...workload, pods: workload.pods.filter((pod) => !hasEnded(pod)), evenIfServing: true }))
    .filter(({ pods }) => pods.length > 0);
  const stuck = outcome.verdict === 'plan' || outcome.restartsStuckPods ? await stuckWorkloads(context) : [];
  return [...named, ...stuck.filter((workload) => !named.some(isSameAs(workload)))];
}

async function whyNotIn(namespace: string, { kube, whyNoRestartIn }: RestartContext): Promise<string | undefined> {
  if (isProtected(namespace)) return `fleetmend never replaces pods in ${namespace}.`;
  return whyNoRestartIn?.(namespace) ?? ((await kube.allows(mayEvictIn(namespace))) ? undefined : SWITCHED_OFF);
}

function stepOf({ kind, namespace, name, pods, evenIfServing }: Wanted): RestartStep {
  const named = pods.map(({ metadata }) => ({ name: metadata.name, uid: metadata.uid }));
  // A StatefulSet makes a pod again only when those before it are ready.
  named.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  return { op: 'restart', workload: { kind, namespace, name }, evenIfServing, pods: named };
}

const byHand = (workload: Wanted): Words =>
  naming([workload.namespace], howToRestartByHand(workload, workload.evenIfServing));

interface Sorted {
  planned: Wanted[];
  risks: Words[];
  /** What a person must do about the others, and why. */
  advice: Words[];
  /** The same for bare pods and Jobs. A command may end each of these, so no text may follow one. */
  lastWords: Words[];
}

/** Separates the workloads that fleetmend can restart from those that it must leave to a person. */
async function sorted(wanted: Wanted[], context: RestartContext): Promise<Sorted> {
  const { kube, now, shown } = context;
  const result: Sorted = { planned: [], risks: [], advice: [], lastWords: [] };
  let room = MAX_RESTARTED_PODS;
  for (const namespace of new Set(wanted.map((each) => each.namespace))) {
    const here = wanted.filter((each) => each.namespace === namespace).slice(0, 2 * MAX_RESTARTED_WORKLOADS);
    const whyNot = here.some(({ pods }) => pods.every(isReplaceable)) ? await whyNotIn(namespace, context) : undefined;
    if (whyNot) result.advice.push(naming([namespace], whyNot));
    const budgets = whyNot ? [] : await unlessForbidden(kube.list('PodDisruptionBudget', { namespace }), []);
    for (const workload of here) {
      const [pod] = workload.pods;
      if (pod && workload.secret && (await isManagedByReloader(kube, pod, workload.secret))) {
        const why = `${workload.kind} ${workload.name} has Reloader's annotation for Secret ${workload.secret}, so fleetmend leaves the restart to Reloader. If the pods are not replaced soon, check that Reloader is running.`;
        result.advice.push(joined(naming([namespace], why), byHand(workload)));
        continue;
      }
      const controller = pod && !whyNot ? await readController(kube, namespace, controllerOf(pod)) : undefined;
      const hasRoom = workload.pods.length <= room && result.planned.length < MAX_RESTARTED_WORKLOADS;
      // An approval covers only what was shown.
      const isCovered = !shown?.isApproved || shown.restarts?.some((each) => isSameAs(workload)(each.workload));
      if (whyNot || !hasRoom || !isCovered || (pod && !controller)) {
        if (pod) result[isReplaceable(pod) ? 'advice' : 'lastWords'].push(byHand(workload));
        continue;
      }
      room -= workload.pods.length;
      result.planned.push(workload);
      const risks = controller ? risksOfRestart(workload, { controller, budgets, now }) : [];
      result.risks.push(...risks.map((risk) => naming([namespace], risk)));
    }
  }
  return result;
}

/** After a failed restart the fault itself is gone, but the incident is not over while the new pods do not work. */
export async function stillDown({
  kube,
  shown,
}: Pick<RestartContext, 'kube' | 'shown'>): Promise<Diagnosis | undefined> {
  for (const { workload } of (shown?.hasFailed && shown.restarts) || []) {
    const isOwn = (pod: Pod): boolean => isSameWorkload(workloadOf(pod.metadata), workload);
    const [state] = (await workloadsIn(kube, workload.namespace, isOwn)).map(stateOf);
    if (!state?.trouble) continue;
    const summary = naming([workload.namespace], describeState(state));
    return { verdict: 'diagnosis', code: 'restart-failed', summary, advice: "Look at the new pod's log and Events." };
  }
  return undefined;
}

/**
 * Ends a plan with the restarts that it needs. A diagnosis that needs nothing else becomes a plan. For pods that fleetmend
 * may not replace, it adds the command that a person can run.
 */
export async function withRestarts(
  given: Proposal | Diagnosis,
  context: RestartContext,
): Promise<(Proposal & { restartWords?: RestartWords }) | Diagnosis> {
  // The pods themselves go no further, because their specs can hold values.
  const { restarts, ...outcome } = given;
  let found: Sorted;
  try {
    found = await sorted(await wantedBy(given, context), context);
  } catch (error) {
    // The repair stands without its restarts.
    if (whyUnreadable(error)) return outcome;
    throw error;
  }
  const { planned, advice, lastWords } = found;
  if (planned.length + advice.length + lastWords.length === 0) return outcome;
  const risks = [...(outcome.risks ?? []), ...advice, ...lastWords];
  if (planned.length === 0)
    return outcome.verdict === 'plan'
      ? { ...outcome, risks }
      : { ...outcome, advice: joined(outcome.advice, ...advice.slice(0, MAX_ADVICE), lastWords[0]) };

  const steps = planned.map(stepOf);
  const commands = planned.filter(({ pods }) => pods.length > 0).map(byHand);
  if (outcome.verdict === 'plan') {
    const { steps: repair, checks, premises } = outcome.plan;
    const restartWords = { risks: [`${NO_UNDO} An undo takes back the rest.`, ...found.risks], byHand: commands };
    return { ...outcome, risks, restartWords, plan: makePlan([...repair, ...steps], checks, premises) };
  }
  const { advice: replaced, restartsStuckPods, ...described } = outcome;
  return {
    ...{ ...described, verdict: 'plan', risks, plan: makePlan(steps, []) },
    restartWords: { risks: [NO_UNDO, ...found.risks], byHand: commands },
    askBecause: 'A restart needs approval by default.',
  };
}
