import * as z from 'zod';
import { plain, some } from '../../../util/text';
import { SAVE_BARE_PODS } from '../../clues/advice';
import { inItsRelease } from '../../clues/helm';
import { Refusal } from '../../errors';
import { describeRef, type Kube, type Live, type Metadata, patchUnchanged, retryIfChanged } from '../../kube';
import { objectName, refTo } from '../../protocol/parts';
import { isListedByOwner, othersEntries } from '../adopted';
import { notOurs, type StepKind } from '../step';
import { whyPullSecretNeeded } from '../still-needed';

const schema = z.strictObject({
  op: z.literal('attachPullSecret'),
  account: refTo('ServiceAccount'),
  secret: objectName,
});

type AttachStep = z.infer<typeof schema>;

/** `attached` is set just before the Secret is added to the account. */
type AttachState = { attached?: string };

export const pullSecretsOf = (holder: { imagePullSecrets?: { name?: string }[] } | undefined): string[] =>
  holder?.imagePullSecrets?.flatMap(({ name }) => name || []) ?? [];

/** The list has one owner as a whole, so whatever applies it would be refused, or would take the addition out again. */
export const appliersOfPullSecrets = ({ metadata }: Live<'ServiceAccount'>): string[] =>
  othersEntries(metadata)
    .filter(({ fieldsV1 }) => fieldsV1?.['f:imagePullSecrets'])
    .filter(({ operation, manager = '' }) => operation === 'Apply' || /helm|argocd|apply|terraform/i.test(manager))
    .map(({ manager }) => plain(manager));

const isListed = ({ secret }: AttachStep, live?: Live<'ServiceAccount'>): boolean =>
  pullSecretsOf(live).includes(secret);

async function setList(kube: Kube, { account }: AttachStep, read: Metadata, names: string[]): Promise<void> {
  const change = { op: 'add', path: '/imagePullSecrets', value: names.map((name) => ({ name })) } as const;
  await patchUnchanged(kube, account, read, change).catch(retryIfChanged(account, 'while it was being written'));
}

export const attachPullSecret: StepKind<AttachStep, AttachState, 'ServiceAccount'> = {
  schema,
  ref: ({ account }) => account,
  describe: ({ account, secret }) => `Add ${secret} to the imagePullSecrets of ${describeRef(account)}`,
  difference: ({ secret }) => ({ before: `Does not pull with ${secret}`, after: `New pods pull with ${secret}` }),
  describeLeftover: ({ secret }) => `linked to ${secret}`,
  rights: ({ account: { namespace } }) => [{ verb: 'patch', resource: 'serviceaccounts', namespace }],

  rehearse: ({ account, secret }, kube) =>
    kube.patch(account, [{ op: 'add', path: '/imagePullSecrets', value: [{ name: secret }] }], { dryRun: true }),

  async apply(step, context) {
    const live = await context.kube.get(step.account);
    if (!live) throw new Refusal(`${describeRef(step.account)} was deleted.`);
    if (isListed(step, live)) return;
    const note = `Delete the pods that cannot pull, so that new ones get the Secret. ${SAVE_BARE_PODS}`;
    await context.saveState({ attached: 'true', ...(!context.hasRestarts && { note }) });
    await context.checkConsent();
    await setList(context.kube, step, live.metadata, [...pullSecretsOf(live), step.secret]);
  },

  hasWritten: async (step, { kube, state }) =>
    state.attached !== undefined && isListed(step, await kube.get(step.account)),

  isInPlace: isListed,
  whenNotInPlace: 'deleted',
  async isAdopted(step, live, { kube }) {
    if (!isListed(step, live)) return false;
    if (isListedByOwner(live.metadata, step.secret, (fields) => fields['f:imagePullSecrets'])) return true;
    // Helm 3 writes nothing if the account has the entry already, so only its release shows that the chart has it too.
    return (
      (await inItsRelease(kube, step.account, live.metadata)).deployed?.pullSecrets?.includes(step.secret) ?? false
    );
  },

  canBeRetired: () => true,
  whyStillNeeded: ({ account, secret }, { kube }) => whyPullSecretNeeded(kube, account, secret),

  async revert(step, context) {
    const live = await context.kube.get(step.account);
    if (!context.state.attached || !live || !isListed(step, live)) return;
    const appliers = appliersOfPullSecrets(live);
    if (appliers.length > 0)
      throw new Refusal(`${step.secret} stays on ${describeRef(step.account)}: ${some(appliers)} lists it now.`);
    const others = pullSecretsOf(live).filter((name) => name !== step.secret);
    await setList(context.kube, step, live.metadata, others);
  },

  async prove(step, state, { kube, repair, requireTrust }) {
    if (repair !== 'image-pull') throw notOurs(step.account);
    const isThere = isListed(step, await kube.get(step.account));
    if (!isThere) delete state.attached;
    // An entry in the list has no mark at all.
    if (state.attached) requireTrust(step.account);
    return { isThere };
  },
};
