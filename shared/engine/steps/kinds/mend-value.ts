import * as z from 'zod';
import { FIELD_FORMS } from '../../../findings/names';
import { some } from '../../../util/text';
import { MENDS, type Mend, mendedValue } from '../../clues/mends';
import { commandToStrip } from '../../clues/secret-commands';
import { Refusal } from '../../errors';
import { describeRef, type JsonPatch, type Live, patchUnchanged, retryIfChanged } from '../../kube';
import { refTo } from '../../protocol/parts';
import { othersEntries } from '../adopted';
import {
  backupsOfOverwrite,
  type OverwriteContext,
  type OverwriteState,
  originalOf,
  overwrite,
  rightsToOverwrite,
} from '../overwrite';
import type { StepKind } from '../step';

const schema = z.strictObject({
  op: z.literal('mendValue'),
  ref: refTo('Secret'),
  changes: z
    .array(z.strictObject({ key: z.string().regex(FIELD_FORMS.key), mend: z.enum(Object.keys(MENDS) as Mend[]) }))
    .min(1)
    .max(20),
});

type MendStep = z.infer<typeof schema>;
type Secret = Live<'Secret'>;
type Values = [key: string, value: string | undefined][];

const mendedIn = ({ changes }: MendStep, secret: Secret): Values =>
  changes.map(({ key, mend }) => [key, mendedValue(secret, key, mend)]);

const holds = (secret: Secret | undefined, values: Values): boolean =>
  values.every(([key, value]) => value !== undefined && secret?.data?.[key] === value);

const setting = (values: Values): JsonPatch =>
  values.map(([key, value]) => ({ op: 'replace', path: `/data/${key}`, value }));

const keysOf = ({ changes }: MendStep): string => some(changes.map(({ key }) => key));

async function hasLanded(step: MendStep, context: OverwriteContext): Promise<boolean> {
  if (context.state.written) return true;
  const original = await originalOf(step.ref, context);
  return original !== undefined && holds(await context.kube.get(step.ref), mendedIn(step, original));
}

async function write(step: MendStep, context: OverwriteContext): Promise<void> {
  const live = await context.kube.get(step.ref);
  if (!live) throw new Refusal(`${describeRef(step.ref)} was deleted.`);
  const values = mendedIn(step, live);
  if (values.some(([, value]) => value === undefined))
    throw new Refusal(`Someone has changed ${keysOf(step)} in ${describeRef(step.ref)} since. Their value is kept.`);
  await overwrite(context, live, setting(values));
}

export const mendValue: StepKind<MendStep, OverwriteState, 'Secret'> = {
  schema,
  ref: ({ ref }) => ref,
  describe: ({ ref, changes }) =>
    `Back up ${describeRef(ref)}, then ${changes.map(({ key, mend }) => `${MENDS[mend]} ${key}`).join(', and ')}`,
  describeLeftover: (step) => `with ${keysOf(step)} mended`,
  byHand: ({ ref, changes }) =>
    changes.every(({ mend }) => mend === 'strip-newline')
      ? commandToStrip(
          ref,
          changes.map(({ key }) => key),
        )
      : undefined,
  rights: rightsToOverwrite,

  // The values go only to the API server that they came from.
  async rehearse(step, kube) {
    const live = await kube.get(step.ref);
    const values = live ? mendedIn(step, live).filter(([, value]) => value !== undefined) : [];
    if (values.length > 0) await kube.patch(step.ref, setting(values), { dryRun: true });
  },

  async apply(step, context) {
    if (!(await hasLanded(step, context))) await write(step, context);
    await context.saveState({ written: 'true' });
  },

  hasWritten: hasLanded,

  isInPlace: ({ changes }, live) =>
    changes.every(({ key, mend }) => live.data?.[key] !== undefined && !mendedValue(live, key, mend)),

  // Whoever has written a sound value since has taken the key over.
  isAdopted: (step, live) =>
    mendValue.isInPlace(step, live) &&
    step.changes.every(({ key }) =>
      othersEntries(live.metadata).some(({ fieldsV1 }) => fieldsV1?.['f:data']?.[`f:${key}`]),
    ),

  async revert(step, context) {
    const { ref } = step;
    const [original, live] = [await originalOf(step.ref, context), await context.kube.get(ref)];
    if (!original && context.state.written)
      throw new Refusal(`${describeRef(ref)} is left as it is: its backup has expired or been deleted.`);
    if (!original || !live) return;
    const before: Values = step.changes.map(({ key }) => [key, original.data?.[key]]);
    if (holds(live, before)) return;
    if (!holds(live, mendedIn(step, original))) {
      if (!context.state.written) return;
      throw new Refusal(`${describeRef(ref)} is left as it is: someone has changed ${keysOf(step)} since.`);
    }
    await patchUnchanged(context.kube, ref, live.metadata, ...setting(before)).catch(
      retryIfChanged(ref, 'while it was being put back'),
    );
  },

  backups: backupsOfOverwrite,
};
