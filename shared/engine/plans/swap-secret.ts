import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../util/errors';
import { some } from '../../util/text';
import { SECOND } from '../../util/time';
import { LeaseLost, Refusal, SecretAbsent } from '../errors';
import { describeRef, hasStatus, KubeError, type Live, type Manifest, pathOf, type Ref } from '../kube';
import { backupNameFor, discardBackup, readBackup, saveBackup } from './backup';
import { dependentsOf, typeOf } from './secrets';
import type { StepContext } from './step';

const ATTEMPTS = 4;
/** After the Secret has been deleted for this long, the pass ends so that people are told. It is longer while the server asks for a wait. */
const PATIENCE = { failing: 5 * SECOND, busy: 30 * SECOND };

/**
 * One replacement of a Secret by a copy of another type. Its journal entries start with `leg`:
 * `Backup` before a backup is made, `Uid` once the copy exists, `Lost` if someone else's Secret took the name.
 */
export interface Swap {
  leg: 'apply' | 'undo';
  ref: Ref<'Secret'>;
  uid: string;
  to: string;
}

/** Marks the copy as this swap's without adding anything to it that lasts. */
const managerOf = ({ leg }: Swap, { run }: StepContext): string => `fleetmend-${run}-${leg}`;

const backupOf = ({ leg, ref }: Swap, { state }: StepContext): string =>
  pathOf({ ...ref, name: state[`${leg}Backup`] ?? '' });

/** From its backup until some Secret is known to have the name, the Secret may be deleted. */
const isOpen = ({ leg }: Swap, { state }: StepContext): boolean =>
  Boolean(state[`${leg}Backup`] && !state[`${leg}Uid`] && !state[`${leg}Lost`]);

const absence = (swap: Swap, context: StepContext, state: string, error: unknown): SecretAbsent =>
  new SecretAbsent(`${describeRef(swap.ref)} ${state}; ${backupOf(swap, context)} holds it. ${messageOf(error)}`);

function copyOf(secret: Live<'Secret'>, type: string): Manifest<'Secret'> {
  const { name, namespace, labels, annotations, ownerReferences } = secret.metadata;
  const metadata = { name, namespace, labels, annotations, ownerReferences };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type, immutable: secret.immutable, data: secret.data };
}

async function rehearse({ kube }: StepContext, object: Manifest<'Secret'>): Promise<void> {
  await kube.create(object, { dryRun: true }).catch((error) => {
    // The name is checked last, so "already exists" means that validation, quota and webhooks all agreed.
    if (!hasStatus(error, 409) || !error.message.includes('AlreadyExists')) throw error;
  });
}

/** A create drops managedFields, and without them the owner's next server-side apply conflicts. */
async function restoreManagers(
  swap: Swap,
  context: StepContext,
  original: Live<'Secret'>,
  copy: Live<'Secret'>,
): Promise<void> {
  const { managedFields: now = [], resourceVersion } = copy.metadata;
  const others = now.filter(({ manager }) => manager !== managerOf(swap, context));
  if (others.length === now.length) return;
  const earlier = (original.metadata.managedFields ?? []).filter(
    (entry) => !others.some(({ manager, operation }) => manager === entry.manager && operation === entry.operation),
  );
  const managers = [...earlier, ...others];
  try {
    await context.kube.patch(swap.ref, [
      { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
      // An empty list would leave the field as it is.
      { op: 'replace', path: '/metadata/managedFields', value: managers.length > 0 ? managers : [{}] },
    ]);
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const fresh = await context.kube.get(swap.ref);
    if (fresh?.metadata.uid === copy.metadata.uid) await restoreManagers(swap, context, original, fresh);
  }
}

/** Recreates the Secret, unless someone else has. Its errors are never final, so the run is retried until a Secret is there. */
async function recreateSecret(
  swap: Swap,
  context: StepContext,
  original: Live<'Secret'>,
): Promise<[Live<'Secret'>, string?]> {
  let type = swap.to;
  let refused: string | undefined;
  const began = Date.now();
  try {
    for (let attempt = 1; ; attempt++) {
      try {
        return [await context.kube.create(copyOf(original, type), { fieldManager: managerOf(swap, context) }), refused];
      } catch (error) {
        if (!(error instanceof KubeError)) throw error;
        const live = hasStatus(error, 409) ? await context.kube.get(swap.ref) : undefined;
        if (live) return [live, refused];
        const { retryAfterMs, isFinal, status, refusedBy } = error;
        const pause = Math.max(retryAfterMs ?? 0, 50 * attempt);
        const elapsed = Date.now() - began + pause;
        const isSpent =
          retryAfterMs === undefined ? attempt >= ATTEMPTS || elapsed > PATIENCE.failing : elapsed > PATIENCE.busy;
        // A broken webhook answers 500, and may well let the old type through. A busy server says nothing of the type.
        const isRefused = isFinal ? status !== 409 : refusedBy === 'admission' && isSpent;
        if (type === swap.to && type !== typeOf(original) && isRefused)
          [type, refused] = [typeOf(original), messageOf(error)];
        else if (isSpent) throw error;
        else await sleep(pause);
      }
    }
  } catch (error) {
    throw error instanceof LeaseLost ? error : absence(swap, context, 'is deleted and not yet recreated', error);
  }
}

async function complete(
  swap: Swap,
  context: StepContext,
  original: Live<'Secret'>,
  found?: Live<'Secret'>,
): Promise<void> {
  const { leg, ref } = swap;
  const [live, refused] = found ? [found] : await recreateSecret(swap, context, original);
  const { uid, managedFields = [] } = live.metadata;
  // A finalizer that a webhook added holds the old Secret for now. The backup stays, and the run comes back.
  if (uid === swap.uid) throw new Error(`${describeRef(ref)} is still being deleted.`);
  if (
    uid !== context.state[`${leg}Uid`] &&
    !managedFields.some(({ manager }) => manager === managerOf(swap, context))
  ) {
    const note = `Someone else created ${describeRef(ref)} while it was being replaced. Theirs is kept, and the earlier one stays in the backup ${backupOf(swap, context)} until you delete it.`;
    await context.saveState({ [`${leg}Lost`]: 'true', note });
    throw new Refusal(note);
  }
  if (uid !== context.state[`${leg}Uid`]) await context.saveState({ [`${leg}Uid`]: uid });
  await restoreManagers(swap, context, original, live);
  if (typeOf(live) !== swap.to) {
    throw new Refusal(
      `${describeRef(ref)} was put back as it was, because the new type was refused. ${refused ?? ''}`.trim(),
    );
  }
}

/** For when the Secret that the swap began with is no longer there. */
async function resumeSwap(swap: Swap, context: StepContext, live: Live<'Secret'> | undefined): Promise<void> {
  const backup = context.state[`${swap.leg}Backup`];
  // Once the copy has existed, its absence is someone else's decision.
  const deletedSince = !live && context.state[`${swap.leg}Uid`];
  const original = backup && !deletedSince ? await readBackup(context.kube, swap.ref, backup) : undefined;
  if (!original) throw new Refusal(`Someone else ${live ? 'replaced' : 'deleted'} ${describeRef(swap.ref)}.`);
  await complete(swap, context, original, live);
}

export async function swapSecret(swap: Swap, context: StepContext): Promise<void> {
  const { kube } = context;
  const { leg, ref, uid } = swap;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const live = await kube.get(ref);
    if (live?.metadata.uid !== uid) return resumeSwap(swap, context, live);
    const { finalizers, deletionTimestamp, resourceVersion } = live.metadata;
    if (deletionTimestamp && context.state[`${leg}Backup`])
      throw new Error(`${describeRef(ref)} is still being deleted.`);
    if (finalizers?.length) throw new Refusal(`${describeRef(ref)} has finalizers now.`);
    const dependents = context.resumed ? await dependentsOf(kube, live) : [];
    if (dependents.length > 0) throw new Refusal(`${describeRef(ref)} owns ${some(dependents)} now.`);

    await context.checkConsent();
    const backup = backupNameFor(context.run, live);
    const outdated = context.state[`${leg}Backup`];
    if (outdated !== backup) {
      if (outdated) await discardBackup(context, ref.namespace, outdated);
      await context.saveState({ [`${leg}Backup`]: backup });
    }
    await saveBackup(context, backup, live);
    // After the backup, which may have taken the last slot of a quota.
    await Promise.all([swap.to, typeOf(live)].map((type) => rehearse(context, copyOf(live, type))));
    await context.checkConsent();
    try {
      await kube.delete(ref, { preconditions: { uid, resourceVersion } });
    } catch (error) {
      if (hasStatus(error, 409)) continue;
      if (!(error instanceof KubeError) || error.isFinal) throw error;
      // After a timeout or a server error, the delete may have happened all the same.
      const after = await kube.get(ref).catch(() => {
        throw absence(swap, context, 'may be deleted', error);
      });
      if (after) throw error;
    }
    return complete(swap, context, live);
  }
  throw new Refusal(`${describeRef(ref)} kept changing while it was being backed up.`);
}

/** Recreates the Secret if the swap was cut off just after deleting it, and otherwise writes nothing. */
export async function restoreIfDeleted(swap: Swap, context: StepContext): Promise<void> {
  if (isOpen(swap, context) && !(await context.kube.get(swap.ref))) await resumeSwap(swap, context, undefined);
}

/** Gives a swap up. It returns only once the Secret is known to exist, or cannot be restored. */
export async function abandonSwap(swap: Swap, context: StepContext): Promise<void> {
  if (!isOpen(swap, context)) return;
  const { leg, ref, uid } = swap;
  try {
    const live = await context.kube.get(ref);
    if (live?.metadata.uid !== uid) return await resumeSwap(swap, context, live);
    if (live.metadata.deletionTimestamp) throw new Error(`${describeRef(ref)} is still being deleted.`);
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
