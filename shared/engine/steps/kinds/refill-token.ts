import * as z from 'zod';
import { isRefusedToken } from '../../clues/refused-tokens';
import { commandToRefill } from '../../clues/secret-commands';
import { Refusal } from '../../errors';
import { describeRef, type JsonPatch } from '../../kube';
import { refTo } from '../../protocol/parts';
import {
  backupsOfOverwrite,
  type OverwriteContext,
  type OverwriteState,
  originalOf,
  overwrite,
  rightsToOverwrite,
} from '../overwrite';
import type { StepKind } from '../step';

const schema = z.strictObject({ op: z.literal('refillToken'), ref: refTo('Secret') });

type RefillStep = z.infer<typeof schema>;

/** The control plane signs a new token for any token Secret that has none. */
const WITHOUT_TOKEN: JsonPatch = [{ op: 'remove', path: '/data/token' }];

async function hasLanded({ ref }: RefillStep, context: OverwriteContext): Promise<boolean> {
  if (context.state.written) return true;
  const original = await originalOf(ref, context);
  return original !== undefined && original.data?.token !== (await context.kube.get(ref))?.data?.token;
}

export const refillToken: StepKind<RefillStep, OverwriteState, 'Secret'> = {
  schema,
  ref: ({ ref }) => ref,
  describe: ({ ref }) => `Back up ${describeRef(ref)}, then take its token out, so that Kubernetes signs a new one`,
  byHand: ({ ref }) => commandToRefill(ref),
  rights: rightsToOverwrite,
  // The switch for tokens lets fleetmend write only its own Secrets. This one belongs to someone else.
  alsoNeedsRepairs: () => ['secret-value'],
  rehearse: ({ ref }, kube) => kube.patch(ref, WITHOUT_TOKEN, { dryRun: true }),

  async apply(step, context) {
    if (!(await hasLanded(step, context))) {
      const live = await context.kube.get(step.ref);
      if (!live || !(await isRefusedToken(context.kube, live)))
        throw new Refusal(`Someone has changed or deleted ${describeRef(step.ref)} since. It is left as it is.`);
      await overwrite(context, live, WITHOUT_TOKEN);
    }
    await context.saveState({ written: 'true' });
  },

  hasWritten: hasLanded,
  isInPlace: () => true,
  whyNoUndo: () => 'The old token did not work, so there is nothing to undo.',

  // Only a run that has failed gets here.
  async revert(step, context) {
    if (await hasLanded(step, context))
      throw new Refusal(`The old token of ${describeRef(step.ref)} is not put back. It is in ${context.state.backup}.`);
  },

  backups: backupsOfOverwrite,
};
