import { plain, some } from '../../util/text';
import { SAVE_BARE_PODS } from '../clues/advice';
import { Refusal } from '../errors';
import { describeRef, hasStatus, type JsonPatch, type KubeReader, type Live } from '../kube';
import { othersEntries } from './adopted';
import type { AttachStep } from './plan';
import type { StepContext, StepKind } from './step';

export const pullSecretsOf = (holder: { imagePullSecrets?: { name?: string }[] } | undefined): string[] =>
  holder?.imagePullSecrets?.flatMap(({ name }) => name || []) ?? [];

/** The list has one owner as a whole, so whatever applies it would be refused, or would take the addition out again. */
export const appliersOfPullSecrets = ({ metadata }: Live<'ServiceAccount'>): string[] =>
  othersEntries(metadata)
    .filter(({ fieldsV1 }) => fieldsV1?.['f:imagePullSecrets'])
    .filter(({ operation, manager = '' }) => operation === 'Apply' || /helm|argocd|apply|terraform/i.test(manager))
    .map(({ manager }) => plain(manager));

const isListed = async ({ account, secret }: AttachStep, kube: KubeReader): Promise<boolean> =>
  pullSecretsOf(await kube.get(account)).includes(secret);

async function setList(
  { kube }: StepContext,
  step: AttachStep,
  live: Live<'ServiceAccount'>,
  names: string[],
): Promise<void> {
  const patch: JsonPatch = [
    { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
    { op: 'add', path: '/imagePullSecrets', value: names.map((name) => ({ name })) },
  ];
  await kube.patch(step.account, patch).catch((error) => {
    throw hasStatus(error, 409) ? new Error(`${describeRef(step.account)} changed while it was being written.`) : error;
  });
}

export const attachPullSecret: StepKind<AttachStep> = {
  rights: ({ account: { namespace } }) => [{ verb: 'patch', resource: 'serviceaccounts', namespace }],

  async apply(step, context) {
    const live = await context.kube.get(step.account);
    if (!live) throw new Refusal(`${describeRef(step.account)} was deleted.`);
    if (pullSecretsOf(live).includes(step.secret)) return;
    await context.saveState({
      attached: 'true',
      note: `Delete the pods that cannot pull, so that new ones get the Secret. ${SAVE_BARE_PODS}`,
    });
    await context.checkConsent();
    await setList(context, step, live, [...pullSecretsOf(live), step.secret]);
  },

  hasWritten: async (step, { kube, state }) => state.attached !== undefined && isListed(step, kube),

  isInPlace: isListed,

  async revert(step, context) {
    const live = await context.kube.get(step.account);
    if (!context.state.attached || !live || !pullSecretsOf(live).includes(step.secret)) return;
    const appliers = appliersOfPullSecrets(live);
    if (appliers.length > 0)
      throw new Refusal(`${step.secret} stays on ${describeRef(step.account)}: ${some(appliers)} lists it now.`);
    await setList(
      context,
      step,
      live,
      pullSecretsOf(live).filter((name) => name !== step.secret),
    );
  },
};
