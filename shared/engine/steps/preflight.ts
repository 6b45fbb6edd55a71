import { TOKEN_TYPE } from '../../findings/names';
import { distinct } from '../../util/text';
import type { Kube, KubeReader, Manifest, Ref } from '../kube';
import { deniedAmong, describeScope, KubeError } from '../kube';
import { HOLD_FINALIZER, settingFinalizers } from './hold';
import type { CreateStep, Plan, Step } from './plan';
import { describeRight } from './plan';
import { kindOf } from './step-kinds';

/** A client whose only writes are dry runs. */
export type Rehearser = KubeReader & Pick<Kube, 'create' | 'patch'>;

const DRY = { dryRun: true };

/** Whether a role grants more than its writer holds shows only in a write. */
const isRehearsedWhole = (step: Step): step is CreateStep => step.op === 'create' && Boolean(step.object.rules);

/** A write that the chart's admission policy judges as it would the step's. It holds no values. */
async function tryLikeness(step: Step, kube: Rehearser): Promise<unknown> {
  if (step.op === 'linkToken') return;
  if (step.op === 'attachPullSecret')
    return kube.patch(step.account, [{ op: 'add', path: '/imagePullSecrets', value: [{ name: step.secret }] }], DRY);
  if (step.op === 'retypeSecret') return kube.patch(step.ref, settingFinalizers([HOLD_FINALIZER]), DRY);
  const { object } = step;
  const { subjects } = object as Manifest & { subjects?: Ref[] };
  // Its role has been rehearsed in that namespace.
  if (subjects?.every(({ namespace }) => namespace === object.metadata.namespace)) return;
  // The other types are not valid without their values.
  return kube.create(object.type === TOKEN_TYPE ? object : { ...object, type: undefined }, DRY);
}

async function rehearse(step: Step, kube: Rehearser, asksChart: boolean): Promise<unknown> {
  if (isRehearsedWhole(step)) return kube.create(step.object, DRY);
  if (!asksChart) return;
  return tryLikeness(step, kube).catch((error) => {
    // Anyone but the chart may object to what the likeness lacks.
    if (!(error instanceof KubeError) || error.refusedBy === 'chart') throw error;
  });
}

async function refusalOf(steps: Step[], kube: Rehearser, asksChart: boolean): Promise<KubeError | undefined> {
  try {
    for (const step of steps) await rehearse(step, kube, asksChart);
  } catch (error) {
    if (!(error instanceof KubeError && error.isFinal)) throw error;
    if (error.status !== 409) return error;
  }
  return undefined;
}

/** Why the cluster would not let the plan through, found without changing anything. */
export async function preflight({ steps }: Plan, kube: Rehearser, asksChart: boolean): Promise<KubeError | undefined> {
  const rights = distinct(steps.flatMap((step) => kindOf(step).rights(step)));
  const [lacking] = await deniedAmong(kube, rights);
  if (lacking)
    return new KubeError(
      403,
      `The repairer may not ${describeRight(lacking)} ${describeScope(lacking.namespace)}.`,
      'rbac',
    );
  return refusalOf(steps, kube, asksChart);
}
