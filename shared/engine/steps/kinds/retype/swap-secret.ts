import { messageOf } from '../../../../util/errors';
import { canonical, some } from '../../../../util/text';
import { typeOf } from '../../../clues/secrets';
import { Refusal } from '../../../errors';
import { describeRef, hasStatus, isFinal, KubeError, type Live, type Manifest } from '../../../kube';
import { backupNameFor, discardBackup, readBackup, saveBackup } from '../../backup';
import { deleteAlone, waitForCollector } from '../../deletion';
import { dependentsOf, waitForNewKinds } from '../../dependents';
import { addHold, isHeld, otherFinalizers, removeHold, withoutHold } from './hold';
import { absence, completeSwap, copyOf, type Swap, type SwapContext } from './recreate-secret';

// A swap goes in this order, and can be cut off and taken up again anywhere:
//   1. Back the Secret up, and rehearse creating it with each of the two types.
//   2. Put a finalizer on it, and delete it. It stays readable while the garbage collector frees what it owns.
//   3. Remove the finalizer, which makes it vanish, and create the copy with the very next call.

const ATTEMPTS = 4;

type Secret = Live<'Secret'>;

/** From its backup until some Secret is known to have the name, the Secret may be deleted. */
const isOpen = ({ leg }: Swap, { state }: SwapContext): boolean =>
  Boolean(state[`${leg}Backup`] && !state[`${leg}Uid`] && !state[`${leg}Lost`]);

async function rehearse({ kube }: SwapContext, object: Manifest<'Secret'>): Promise<void> {
  await kube.create(object, { dryRun: true }).catch((error) => {
    // The name is checked last, so "already exists" means that validation, quota and webhooks all agreed.
    if (!hasStatus(error, 409) || !error.message.includes('AlreadyExists')) throw error;
  });
}

/** Makes a backup, unless the last one still holds the Secret as it is now. */
async function backUp({ leg, ref }: Swap, context: SwapContext, live: Secret): Promise<void> {
  const last = context.state[`${leg}Backup`];
  const saved = last && (await readBackup(context.kube, ref, last));
  if (saved && canonical(copyOf(saved, typeOf(saved))) === canonical(copyOf(live, typeOf(live)))) return;
  const name = backupNameFor(context.run, live);
  if (last !== name) {
    if (last) await discardBackup(context, ref.namespace, last);
    await context.saveState({ [`${leg}Backup`]: name });
  }
  await saveBackup(context, name, { ...live, metadata: withoutHold(live.metadata) });
}

/** For when the Secret that the swap began with is no longer there. */
async function resumeSwap(swap: Swap, context: SwapContext, live: Live<'Secret'> | undefined): Promise<void> {
  const backup = context.state[`${swap.leg}Backup`];
  // Once the copy has existed, its absence is someone else's decision.
  const deletedSince = !live && context.state[`${swap.leg}Uid`];
  const original = backup && !deletedSince ? await readBackup(context.kube, swap.ref, backup) : undefined;
  if (!original) throw new Refusal(`Someone else ${live ? 'replaced' : 'deleted'} ${describeRef(swap.ref)}.`);
  await completeSwap(swap, context, original, live);
}

/** Steps 1 and 2. Returns false if the Secret has changed since it was read. */
async function markForDeletion(swap: Swap, context: SwapContext, live: Secret): Promise<boolean> {
  const [{ kube }, { ref }] = [context, swap];
  if (otherFinalizers(live.metadata).length > 0) throw new Refusal(`${describeRef(ref)} has finalizers now.`);
  const dependents = context.resumed ? await dependentsOf(kube, live.metadata) : [];
  if (dependents.length > 0) throw new Refusal(`${describeRef(ref)} owns ${some(dependents)} now.`);
  await waitForNewKinds(context, live.metadata);

  await context.checkConsent();
  await backUp(swap, context, live);
  // After the backup, which may have taken the last slot of a quota.
  await Promise.all([swap.to, typeOf(live)].map((type) => rehearse(context, copyOf(live, type))));
  await context.checkConsent();
  try {
    const held = isHeld(live.metadata) ? live.metadata : await addHold(kube, ref, live.metadata);
    // A webhook may have changed the finalizers.
    if (!isHeld(held) || otherFinalizers(held).length > 0) return false;
    // The finalizer can still be taken off again, and the delete cannot be taken back.
    await context.checkConsent();
    await deleteAlone(kube, ref, held);
    return true;
  } catch (error) {
    // Whoever deleted it first is found out by the next read.
    if (hasStatus(error, 409) || hasStatus(error, 404)) return false;
    throw error;
  }
}

/** Lets a Secret go that is marked for deletion. Returns false if it is still there, or has changed since it was read. */
async function letGo(swap: Swap, context: SwapContext, live: Secret): Promise<boolean> {
  const [{ kube }, { ref, uid }] = [context, swap];
  try {
    await removeHold(kube, ref, live.metadata);
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    if (!(error instanceof KubeError)) throw error;
    // After a timeout or a server error, the call may have worked all the same.
    const after = await kube.get(ref).catch(() => {
      throw absence(swap, context, 'may be deleted', error);
    });
    if (after?.metadata.uid === uid) throw stillThere(swap, error);
    return true;
  }
}

/** It is never final, because a deletion cannot be taken back. The run is tried again until the Secret is replaced. */
const stillThere = ({ ref }: Swap, error: unknown): Error =>
  new Error(`${describeRef(ref)} is marked for deletion, and stays readable until it is replaced. ${messageOf(error)}`);

/** A namespace that is being deleted takes no new Secret, and would wait for the finalizer for ever. */
async function giveWayToNamespace({ ref }: Swap, { kube }: SwapContext, live: Secret): Promise<void> {
  const namespace = await kube.get({ kind: 'Namespace', name: ref.namespace ?? '' });
  if (!namespace?.metadata.deletionTimestamp) return;
  await removeHold(kube, ref, live.metadata);
  throw new Refusal(`The namespace ${ref.namespace} is being deleted.`);
}

/** Step 3, for a Secret that is marked for deletion. */
async function replaceMarked(swap: Swap, context: SwapContext): Promise<void> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const live = await waitForCollector(context.kube, swap.ref).catch((error) => {
      throw isFinal(error) ? stillThere(swap, error) : error;
    });
    if (live?.metadata.uid !== swap.uid) return resumeSwap(swap, context, live);
    try {
      // It can still be written to, and a key that was added just now must not be lost.
      await backUp(swap, context, live);
    } catch (error) {
      if (!isFinal(error)) throw error;
      await giveWayToNamespace(swap, context, live);
      throw stillThere(swap, error);
    }
    const finalizers = otherFinalizers(live.metadata);
    if (finalizers.length > 0) throw stillThere(swap, new Error('It waits for a finalizer of someone else.'));
    if (await letGo(swap, context, live)) return completeSwap(swap, context, live);
  }
  throw stillThere(swap, new Error('It keeps changing.'));
}

export async function swapSecret(swap: Swap, context: SwapContext): Promise<void> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const live = await context.kube.get(swap.ref);
    if (live?.metadata.uid !== swap.uid) return resumeSwap(swap, context, live);
    const isMarked = live.metadata.deletionTimestamp && isOpen(swap, context);
    if (isMarked || (await markForDeletion(swap, context, live))) return replaceMarked(swap, context);
  }
  throw new Refusal(`${describeRef(swap.ref)} kept changing while it was being backed up.`);
}

/**
 * Leaves a whole Secret behind a swap that was cut off. It replaces one that is deleted or marked for deletion, and
 * otherwise only removes the finalizer. Returns whether the old Secret is still there.
 */
async function leaveWhole(swap: Swap, context: SwapContext, live: Secret | undefined): Promise<boolean> {
  if (live?.metadata.uid !== swap.uid) await resumeSwap(swap, context, live);
  else if (live.metadata.deletionTimestamp) await replaceMarked(swap, context);
  else {
    if (isHeld(live.metadata))
      await removeHold(context.kube, swap.ref, live.metadata).catch((error) => {
        throw new Error(`${describeRef(swap.ref)} still has fleetmend's finalizer. ${messageOf(error)}`);
      });
    return true;
  }
  return false;
}

/** Restores the Secret if the swap was cut off half way, and otherwise writes nothing. */
export async function restoreIfDeleted(swap: Swap, context: SwapContext): Promise<void> {
  if (!isOpen(swap, context)) return;
  const live = await context.kube.get(swap.ref);
  if (!live || live.metadata.uid === swap.uid) await leaveWhole(swap, context, live);
}

/** Gives a swap up. It returns only once the Secret is known to exist, or cannot be restored. */
export async function abandonSwap(swap: Swap, context: SwapContext): Promise<void> {
  if (!isOpen(swap, context)) return;
  const { leg, ref } = swap;
  try {
    if (!(await leaveWhole(swap, context, await context.kube.get(ref)))) return;
  } catch (error) {
    if (error instanceof Refusal) return;
    if (!(error instanceof KubeError)) throw error;
    // A refused read must not end the run, as it would anywhere else: the Secret may be waiting to be put back.
    const namespace = await context.kube.get({ kind: 'Namespace', name: ref.namespace ?? '' }).catch(() => 'unknown');
    if (!namespace) return;
    throw absence(swap, context, 'may be deleted', error);
  }
  await discardBackup(context, ref.namespace, context.state[`${leg}Backup`] ?? '');
  await context.saveState({ [`${leg}Backup`]: undefined });
}
