import { typeOf } from '../clues/secrets';
import { describeRef, isFinal, type Metadata } from '../kube';
import { Adopted, declaresNewType } from './adopted';
import { isHeld } from './hold';
import type { RetypeStep } from './plan';
import type { Swap } from './recreate-secret';
import type { StepContext, StepKind, StepState } from './step';
import { abandonSwap, restoreIfDeleted, swapSecret } from './swap-secret';

const forward = ({ ref, uid, to }: RetypeStep): Swap => ({ leg: 'apply', ref, uid, to });
const back = ({ ref, from }: RetypeStep, { applyUid = '' }: StepState): Swap => ({
  leg: 'undo',
  ref,
  uid: applyUid,
  to: from,
});

/** With the old type back, the owner's next deploy would be refused. */
async function leaveIfAdopted(step: RetypeStep, { kube, state }: StepContext, metadata: Metadata): Promise<void> {
  if (await declaresNewType(kube, step, state, metadata))
    throw new Adopted(`${describeRef(step.ref)} is left as it is: its own manifest gives the type ${step.to} now.`);
}

export const retypeSecret: StepKind<RetypeStep> = {
  rights: ({ ref: { namespace } }) =>
    ['create', 'delete', 'patch'].map((verb) => ({ verb, resource: 'secrets', namespace })),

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

  async isInPlace({ ref, to }, kube) {
    const live = await kube.get(ref);
    return live !== undefined && typeOf(live) === to;
  },

  async restoreDeletedSecret(step, context) {
    for (const swap of [forward(step), back(step, context.state)]) await restoreIfDeleted(swap, context);
  },

  // Only a Secret that fleetmend itself has recreated makes its backup needless.
  backups: ({ ref: { namespace } }, state) =>
    (['apply', 'undo'] as const).flatMap((leg) => {
      const name = state[`${leg}Backup`];
      return name ? { namespace, name, isSpent: state[`${leg}Uid`] !== undefined } : [];
    }),
};
