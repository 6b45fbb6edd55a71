import { timeOf } from '../../util/time';
import type { KubeReader, Metadata } from '../kube';
import { declaresNewType, isAdopted, LAST_APPLIED, othersEntries } from '../steps/adopted';
import { otherWritersOf } from '../steps/create-object';
import type { AttachStep, LinkStep, Step } from '../steps/plan';
import { refOfStep } from '../steps/plan';
import type { Run } from '../steps/run';
import type { Standing, StepState } from '../steps/step';
import { kindOf } from '../steps/step-kinds';

/** A write with the old type would be refused, so whoever has written the Secret since works with the new one. */
function isWrittenSinceRetype(metadata: Metadata): boolean {
  const createdAt = timeOf(metadata.creationTimestamp);
  return othersEntries(metadata).some(({ time, fieldsV1 = {} }) => timeOf(time) > createdAt && 'f:type' in fieldsV1);
}

function isListedByOwner({ op, secret }: LinkStep | AttachStep, metadata: Metadata): boolean {
  if (metadata.annotations?.[LAST_APPLIED]?.includes(`{"name":"${secret}"}`)) return true;
  return othersEntries(metadata).some(
    ({ operation, fieldsV1 = {} }) =>
      operation === 'Apply' &&
      (op === 'linkToken' ? fieldsV1['f:secrets']?.[`k:{"name":"${secret}"}`] : fieldsV1['f:imagePullSecrets']),
  );
}

async function standingOf(step: Step, state: StepState, kube: KubeReader): Promise<Standing> {
  const ref = refOfStep(step);
  const live = await kube.get(ref);
  if (!live || live.metadata.deletionTimestamp) return 'deleted';
  const { metadata } = live;
  if (step.op === 'create' && (await isAdopted(kube, ref, metadata))) return 'adopted';
  const isInPlace = await kindOf(step).isInPlace(step, { ...kube, get: async () => live as never });
  if (step.op === 'create') return isInPlace && otherWritersOf(live, step.object).length === 0 ? 'in-place' : 'changed';
  if (step.op === 'retypeSecret') {
    if (!isInPlace) return 'changed';
    const isMadeAnew = state.applyUid !== undefined && state.applyUid !== metadata.uid;
    const hasOwner =
      isMadeAnew || isWrittenSinceRetype(metadata) || (await declaresNewType(kube, step, state, metadata));
    return hasOwner ? 'adopted' : 'in-place';
  }
  return !isInPlace ? 'deleted' : isListedByOwner(step, metadata) ? 'adopted' : 'in-place';
}

/** What has become of each step of a run. */
export async function standingsOf({ plan: { steps }, stepStates }: Run, kube: KubeReader): Promise<Standing[]> {
  const standings = await Promise.all(steps.map((step, at) => standingOf(step, stepStates[at] ?? {}, kube)));
  // A token's anchor, and its place on its account, go where the token goes.
  const secret = steps.findLastIndex((step) => refOfStep(step).kind === 'Secret');
  return standings[secret] === 'adopted' ? standings.map(() => 'adopted') : standings;
}
