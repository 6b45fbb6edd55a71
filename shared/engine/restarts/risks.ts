import { isReady } from '../../findings/pods';
import { some } from '../../util/text';
import type { Pod, WorkloadPods } from '../clues/workloads';
import type { Live } from '../kube';
import { selects } from '../kube/label-selector';
import { type Controller, isServing } from './pods';

type Budget = Live<'PodDisruptionBudget'>;

/** As the API server decides. A budget never holds a pending pod, and holds an unready one while too few are ready. */
function forbidsEviction({ spec, status }: Budget, pod: Pod): boolean {
  if (!status || status.disruptionsAllowed > 0 || pod.status?.phase === 'Pending') return false;
  if (isReady(pod)) return true;
  const isMet = status.currentHealthy >= status.desiredHealthy && status.desiredHealthy > 0;
  return !isMet && spec?.unhealthyPodEvictionPolicy !== 'AlwaysAllow';
}

interface Surroundings {
  controller: Controller;
  budgets: Budget[];
  now: number;
}

/** What it costs to replace these pods. */
export function risksOfRestart(
  { kind, name, pods }: WorkloadPods,
  { controller, budgets, now }: Surroundings,
): string[] {
  const workload = `${kind} ${name}`;
  const started = pods.filter(({ status }) => status?.phase === 'Running');
  const volumes = started.flatMap(({ spec }) => spec?.volumes ?? []);
  const scratch = [...new Set(volumes.filter((each) => each.emptyDir ?? each.ephemeral).map((each) => each.name))];
  const forbidding = budgets.filter((budget) =>
    pods.some(
      (pod) =>
        budget.spec?.selector && selects(budget.spec.selector, pod.metadata.labels) && forbidsEviction(budget, pod),
    ),
  );
  const isAlone = controller.wanted === 1 || kind === 'DaemonSet';
  return [
    isAlone &&
      pods.some((pod) => isServing(pod, now)) &&
      `${workload} has one pod${kind === 'DaemonSet' ? ' on each node' : ''}, so it is down until the new one is ready.`,
    scratch.length > 0 && `The pods of ${workload} lose what is in the emptyDir or ephemeral volume ${some(scratch)}.`,
    controller.updatesOnDelete && `${workload} updates on delete, so its new pods get its newest template.`,
    ...forbidding.map(
      ({ metadata }) =>
        `PodDisruptionBudget ${metadata.name} allows no eviction from ${workload} at the moment. fleetmend waits two minutes for it, and then leaves the pods as they are.`,
    ),
  ].filter((risk) => risk !== false);
}
