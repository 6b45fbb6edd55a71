import * as z from 'zod';
import { FIELD_FORMS, LAST_APPLIED } from '../../../../findings/names';
import { timeOf } from '../../../../util/time';
import { inItsRelease } from '../../../clues/helm';
import { typeOf } from '../../../clues/secrets';
import { describeRef, isFinal, type KubeReader, type Metadata } from '../../../kube';
import { refTo, uid } from '../../../protocol/parts';
import { Adopted, othersEntries } from '../../adopted';
import { BACKUP_LABEL, backupRefs, readBackup } from '../../backup';
import { notOurs, RUN_ANNOTATION, type StepKind } from '../../step';
import { HOLD_FINALIZER, isHeld, settingFinalizers } from './hold';
import type { Swap, SwapContext, SwapState } from './recreate-secret';
import { abandonSwap, restoreIfDeleted, swapSecret } from './swap-secret';

const type = z.string().regex(FIELD_FORMS.secretType);
const schema = z.strictObject({ op: z.literal('retypeSecret'), ref: refTo('Secret'), uid, from: type, to: type });

type RetypeStep = z.infer<typeof schema>;

const forward = ({ ref, uid, to }: RetypeStep): Swap => ({ leg: 'apply', ref, uid, to });
const back = ({ ref, from }: RetypeStep, { applyUid = '' }: SwapState): Swap => ({
  leg: 'undo',
  ref,
  uid: applyUid,
  to: from,
});

/** Whether the manifest or chart that a retyped Secret comes from now gives the new type. */
async function declaresNewType(
  kube: KubeReader,
  { ref, to }: RetypeStep,
  { typeDisowned }: SwapState,
  metadata: Metadata,
): Promise<boolean> {
  if (metadata.annotations?.[LAST_APPLIED]?.includes(`"type":"${to}"`)) return true;
  const appliesType = othersEntries(metadata).some(
    ({ operation, fieldsV1 = {} }) => operation === 'Apply' && 'f:type' in fieldsV1,
  );
  if (typeDisowned && appliesType) return true;
  return (await inItsRelease(kube, ref, metadata)).deployed?.type === to;
}

/** A write with the old type would be refused, so whoever has written the Secret since works with the new one. */
function isWrittenSinceRetype(metadata: Metadata): boolean {
  const createdAt = timeOf(metadata.creationTimestamp);
  return othersEntries(metadata).some(({ time, fieldsV1 = {} }) => timeOf(time) > createdAt && 'f:type' in fieldsV1);
}

/** With the old type back, the owner's next deploy would be refused. */
async function leaveIfAdopted(step: RetypeStep, { kube, state }: SwapContext, metadata: Metadata): Promise<void> {
  if (await declaresNewType(kube, step, state, metadata))
    throw new Adopted(`${describeRef(step.ref)} is left as it is: its own manifest gives the type ${step.to} now.`);
}

export const retypeSecret: StepKind<RetypeStep, SwapState, 'Secret'> = {
  schema,
  ref: ({ ref }) => ref,
  unhashed: ['uid'],
  deletes: true,
  describe: ({ ref, to }) => `Back up ${describeRef(ref)}, then recreate it as ${to} with the same data and metadata`,
  difference: ({ from, to }) => ({
    before: `Type ${from}`,
    after: `Type ${to}. It is backed up, deleted, and made again with the same data`,
  }),
  describeLeftover: ({ to }) => `recreated as ${to}`,
  rights: ({ ref: { namespace } }) =>
    ['create', 'delete', 'patch'].map((verb) => ({ verb, resource: 'secrets', namespace })),

  rehearse: ({ ref }, kube) => kube.patch(ref, settingFinalizers([HOLD_FINALIZER]), { dryRun: true }),

  apply: (step, context) => swapSecret(forward(step), context),

  /** Keeps the data that the Secret has now: its owner may have rotated a key since. */
  async revert(step, context) {
    await abandonSwap({ ...forward(step), to: step.from }, context);
    if (!context.state.applyUid) return;
    const undo = back(step, context.state);
    try {
      const live = await context.kube.get(step.ref);
      if (context.isUndo && !context.state.undoBackup && live && typeOf(live) === step.to)
        await leaveIfAdopted(step, context, live.metadata);
      if (context.state.undoBackup || (live && typeOf(live) !== step.from)) await swapSecret(undo, context);
    } catch (error) {
      if (isFinal(error)) await abandonSwap(undo, context);
      throw error;
    }
  },

  // A backup alone does not count.
  async hasWritten({ ref, uid }, { kube, state }) {
    if (!state.applyBackup) return false;
    const live = await kube.get(ref);
    return live?.metadata.uid !== uid || live.metadata.deletionTimestamp !== undefined || isHeld(live.metadata);
  },

  isInPlace: ({ to }, live) => typeOf(live) === to,

  async isAdopted(step, live, { kube, state }) {
    if (typeOf(live) !== step.to) return false;
    const isMadeAnew = state.applyUid !== undefined && state.applyUid !== live.metadata.uid;
    return isMadeAnew || isWrittenSinceRetype(live.metadata) || declaresNewType(kube, step, state, live.metadata);
  },

  hasLostRace: ({ applyLost, undoLost }) => Boolean(applyLost || undoLost),

  async restoreDeletedSecret(step, context) {
    for (const swap of [forward(step), back(step, context.state)]) await restoreIfDeleted(swap, context);
  },

  // Only a Secret that fleetmend itself has recreated makes its backup needless.
  backups: ({ ref: { namespace } }, state) =>
    (['apply', 'undo'] as const).flatMap((leg) => {
      const name = state[`${leg}Backup`];
      return name ? { namespace, name, isSpent: state[`${leg}Uid`] !== undefined } : [];
    }),

  // A backup that is not there is struck from the state, so that the journal cannot come to mean another run's.
  async prove({ ref, from, to }, state, { kube, run, repair, requireTrust }) {
    if (repair !== 'secret-type') throw notOurs(ref);
    let backupMadeAt = 0;
    for (const key of ['applyBackup', 'undoBackup'] as const) {
      const name = state[key];
      if (name === undefined) continue;
      state[key] = undefined;
      for (const half of backupRefs(ref.namespace, name)) {
        if (!/^fleetmend-backup-[a-z0-9]{1,40}$/.test(name)) throw notOurs(half);
        const { annotations, creationTimestamp } = (await kube.get(half))?.metadata ?? {};
        if (!creationTimestamp) continue;
        if (annotations?.[RUN_ANNOTATION] !== run || annotations[BACKUP_LABEL] !== ref.name) throw notOurs(half);
        [state[key], backupMadeAt] = [name, Math.max(backupMadeAt, timeOf(creationTimestamp))];
      }
    }
    if ([from, to].some((type) => /token$/.test(type))) throw notOurs(ref);
    const original = state.applyBackup ? await readBackup(kube, ref, state.applyBackup) : undefined;
    if (original && typeOf(original) !== from) throw notOurs(ref);
    if (!original && state.applyUid) requireTrust(ref);
    return { isThere: backupMadeAt > 0 || state.applyUid !== undefined, backupMadeAt };
  },
};
