import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../../util/errors';
import { SECOND } from '../../../../util/time';
import { typeOf } from '../../../clues/secrets';
import { LeaseLost, Refusal, SecretAbsent } from '../../../errors';
import {
  describeRef,
  hasStatus,
  KubeError,
  type Live,
  type Manifest,
  type Metadata,
  patchUnchanged,
  pathOf,
  type Ref,
} from '../../../kube';
import type { StepContext } from '../../step';
import { withoutHold } from './hold';

// The second half of a swap: the old Secret is gone, and its copy must take its place.

const ATTEMPTS = 4;
/** After the Secret has been deleted for this long, the pass ends so that people are told. It is longer while the server asks for a wait. */
const PATIENCE = { failing: 5 * SECOND, busy: 30 * SECOND };

/** Each leg records the name of its backup, the UID of its copy, and whether someone else's Secret took the name. */
export type SwapState = Partial<Record<`${Swap['leg']}${'Backup' | 'Uid' | 'Lost'}`, string>> & {
  /** Set once the Secret's appliers no longer own its type. One that owns it again has applied the new type. */
  typeDisowned?: string;
};

export type SwapContext = StepContext<SwapState>;

/** One replacement of a Secret by a copy of another type. */
export interface Swap {
  leg: 'apply' | 'undo';
  ref: Ref<'Secret'>;
  uid: string;
  to: string;
}

/** Marks the copy as this swap's without adding anything to it that lasts. */
const managerOf = ({ leg }: Swap, { run }: SwapContext): string => `fleetmend-${run}-${leg}`;

const backupOf = ({ leg, ref }: Swap, { state }: SwapContext): string =>
  pathOf({ ...ref, name: state[`${leg}Backup`] ?? '' });

export const absence = (swap: Swap, context: SwapContext, state: string, error: unknown): SecretAbsent =>
  new SecretAbsent(`${describeRef(swap.ref)} ${state}; ${backupOf(swap, context)} holds it. ${messageOf(error)}`);

export function copyOf(secret: Live<'Secret'>, type: string): Manifest<'Secret'> {
  const { name, namespace, labels, annotations, ownerReferences } = secret.metadata;
  const metadata = { name, namespace, labels, annotations, ownerReferences };
  return { apiVersion: 'v1', kind: 'Secret', metadata, type, immutable: secret.immutable, data: secret.data };
}

type Managers = NonNullable<Metadata['managedFields']>;

/** An apply that changes no value leaves no trace, unless it gains a field. This lets the next apply gain the type. */
const withoutType = (managers: Managers): Managers =>
  managers.map((entry) =>
    entry.operation === 'Apply' ? { ...entry, fieldsV1: { ...entry.fieldsV1, 'f:type': undefined } } : entry,
  );

/** A create drops managedFields, and without them the owner's next server-side apply conflicts. */
async function restoreManagers(
  swap: Swap,
  context: SwapContext,
  original: Live<'Secret'>,
  copy: Live<'Secret'>,
): Promise<void> {
  const { kube } = context;
  const { managedFields: now = [] } = copy.metadata;
  const others = now.filter(({ manager }) => manager !== managerOf(swap, context));
  if (others.length === now.length) return;
  const earlier = (withoutHold(original.metadata).managedFields ?? []).filter(
    (entry) => !others.some(({ manager, operation }) => manager === entry.manager && operation === entry.operation),
  );
  const managers = [
    ...(swap.leg === 'apply' && typeOf(copy) !== typeOf(original) ? withoutType(earlier) : earlier),
    ...others,
  ];
  // An empty list would leave the field as it is.
  const value = managers.length > 0 ? managers : [{}];
  try {
    await patchUnchanged(kube, swap.ref, copy.metadata, { op: 'replace', path: '/metadata/managedFields', value });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const fresh = await kube.get(swap.ref);
    if (fresh?.metadata.uid === copy.metadata.uid) await restoreManagers(swap, context, original, fresh);
  }
}

/** Recreates the Secret, unless someone else has. Its errors are never final, so the run is retried until a Secret is there. */
async function recreateSecret(
  swap: Swap,
  context: SwapContext,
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

export async function completeSwap(
  swap: Swap,
  context: SwapContext,
  original: Live<'Secret'>,
  found?: Live<'Secret'>,
): Promise<void> {
  const { leg, ref } = swap;
  const [live, refused] = found ? [found] : await recreateSecret(swap, context, original);
  const { uid, managedFields = [] } = live.metadata;
  // The old Secret is still there. The backup stays, and the run comes back.
  if (uid === swap.uid) throw new Error(`${describeRef(ref)} is still being deleted.`);
  if (
    uid !== context.state[`${leg}Uid`] &&
    !managedFields.some(({ manager }) => manager === managerOf(swap, context))
  ) {
    const note = `Someone else created ${describeRef(ref)} while it was being replaced. Theirs is kept, and the earlier one stays in the backup ${backupOf(swap, context)} until you delete it.`;
    await context.saveState({ [`${leg}Lost`]: 'true', note });
    throw new Refusal(note);
  }
  if (uid !== context.state[`${leg}Uid`]) await context.saveState({ [`${leg}Uid`]: uid, typeDisowned: 'true' });
  await restoreManagers(swap, context, original, live);
  if (typeOf(live) !== swap.to) {
    throw new Refusal(
      `${describeRef(ref)} was put back as it was, because the new type was refused. ${refused ?? ''}`.trim(),
    );
  }
}
