import { distinct } from '../util/text';
import type { Kube, KubeReader } from './kube';
import { deniedAmong, describeScope, KubeError } from './kube';
import type { Plan } from './plans/plan';
import { describeRight } from './plans/plan';
import { isAdoptable } from './plans/step';
import { kindOf } from './plans/step-kinds';

/** A client whose only write is a dry run. */
export type Rehearser = KubeReader & Pick<Kube, 'create'>;

/** Why the cluster would not let the plan through, found without changing anything. */
export async function preflight(plan: Plan, kube: Rehearser): Promise<KubeError | undefined> {
  const [lacking] = await deniedAmong(kube, distinct(plan.steps.flatMap((step) => kindOf(step).rights(step))));
  if (lacking)
    return new KubeError(
      403,
      `The repairer may not ${describeRight(lacking)} ${describeScope(lacking.namespace)}.`,
      'rbac',
    );
  try {
    for (const step of plan.steps) {
      // Whether a role grants more than its writer holds, or the chart allows Helm's marks, shows only in a write.
      if (step.op === 'create' && (step.object.rules || (isAdoptable(step.object.metadata) && !step.data)))
        await kube.create(step.object, { dryRun: true });
    }
  } catch (error) {
    if (!(error instanceof KubeError && error.isFinal)) throw error;
    if (error.status !== 409) return error;
  }
  return undefined;
}
