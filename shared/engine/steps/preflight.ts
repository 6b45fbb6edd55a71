import { distinct } from '../../util/text';
import { deniedAmong, describeScope, KubeError } from '../kube';
import { describeRight, kindOf, type Plan, type Step } from './plan';
import type { Rehearser } from './step';

async function rehearse(step: Step, kube: Rehearser, asksChart: boolean): Promise<void> {
  const kind = kindOf(step);
  const isWhole = kind.isRehearsedWhole?.(step);
  if (!isWhole && !asksChart) return;
  await kind.rehearse?.(step, kube).catch((error) => {
    // Anyone but the chart may object only to what the dry run lacks.
    if (isWhole || !(error instanceof KubeError) || error.refusedBy === 'chart') throw error;
  });
}

/** Why the cluster would not let the plan through, found without changing anything. */
export async function preflight({ steps }: Plan, kube: Rehearser, asksChart: boolean): Promise<KubeError | undefined> {
  const rights = distinct(steps.flatMap((step) => kindOf(step).rights(step)));
  const [lacking] = await deniedAmong(kube, rights);
  if (lacking) {
    const message = `The repairer may not ${describeRight(lacking)} ${describeScope(lacking.namespace)}.`;
    return new KubeError(403, message, 'rbac');
  }
  try {
    for (const step of steps) await rehearse(step, kube, asksChart);
  } catch (error) {
    if (!(error instanceof KubeError && error.isFinal)) throw error;
    if (error.status !== 409) return error;
  }
  return undefined;
}
