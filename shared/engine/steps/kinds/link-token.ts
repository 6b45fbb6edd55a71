import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { Refusal } from '../../errors';
import { describeRef, hasStatus, type JsonPatch, type Live, patchUnchanged, secretRef } from '../../kube';
import { objectName, refTo } from '../../protocol/parts';
import { isListedByOwner } from '../adopted';
import { isOwn, notOurs, type StepContext, type StepKind } from '../step';
import { isListedToken, whyTokenNeeded } from '../still-needed';

const schema = z.strictObject({ op: z.literal('linkToken'), account: refTo('ServiceAccount'), secret: objectName });

type LinkStep = z.infer<typeof schema>;

/** `linked` is where the token was among its account's secrets before it was listed first, or `new`. */
type LinkState = { linked?: string };

const FILL_POLLS = 40;
const ATTEMPTS = 5;

const positionOf = ({ secret }: LinkStep, live?: Live<'ServiceAccount'>): number =>
  live?.secrets?.findIndex(({ name }) => name === secret) ?? -1;

/** Some clients fail for good if they see a linked Secret that is still empty. */
async function untilFilled(step: LinkStep, { kube }: StepContext<LinkState>): Promise<void> {
  const ref = secretRef(step.account.namespace, step.secret);
  for (let poll = 1; poll <= FILL_POLLS; poll++) {
    const live = await kube.get(ref);
    if (!live) throw new Refusal(`${describeRef(ref)} was deleted before it was filled.`);
    if (!isOwn(live.metadata) && positionOf(step, await kube.get(step.account)) < 0)
      throw new Refusal(
        `${describeRef(ref)} is someone else's, and Kubernetes would treat it as generated once it is listed.`,
      );
    if (live.data?.token && live.data['ca.crt']) return;
    await sleep(15 * poll);
  }
  throw new Refusal(`${describeRef(ref)} was not given a token and ca.crt. Is kube-controller-manager running?`);
}

/** Puts the link at `position`, or takes it out. A JSON patch, because a merge patch would erase the other entries. */
async function moveLink(
  step: LinkStep,
  context: StepContext<LinkState>,
  position: number | undefined,
  isUndo = false,
): Promise<void> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const account = await context.kube.get(step.account);
    const links = account?.secrets ?? [];
    const at = positionOf(step, account);
    if (at === position || (isUndo && at < 0)) return;
    if (!account) throw new Refusal(`${describeRef(step.account)} was deleted.`);
    if (context.state.linked === undefined) await context.saveState({ linked: at < 0 ? 'new' : String(at) });
    const patch: JsonPatch = [];
    if (!account.secrets) patch.push({ op: 'add', path: '/secrets', value: [] });
    if (at >= 0) patch.push({ op: 'remove', path: `/secrets/${at}` });
    if (position !== undefined) {
      const to = Math.min(position, links.length - (at < 0 ? 0 : 1));
      patch.push({ op: 'add', path: `/secrets/${to}`, value: links[at] ?? { name: step.secret } });
    }
    await context.checkConsent();
    try {
      await patchUnchanged(context.kube, step.account, account.metadata, ...patch);
      return;
    } catch (error) {
      // 422 is an index that the list no longer has.
      if (!hasStatus(error, 409) && !hasStatus(error, 422)) throw error;
    }
  }
  throw new Error(`${describeRef(step.account)} keeps changing.`);
}

export const linkToken: StepKind<LinkStep, LinkState, 'ServiceAccount'> = {
  schema,
  ref: ({ account }) => account,
  describe: ({ account, secret }) => `List ${secret} first among the secrets of ${describeRef(account)}`,
  difference: ({ secret }) => ({
    before: `Does not list ${secret} first`,
    after: `Lists ${secret} as its first Secret`,
  }),
  describeLeftover: ({ secret }) => `linked to ${secret}`,
  rights: ({ account: { namespace } }) => [{ verb: 'patch', resource: 'serviceaccounts', namespace }],

  async apply(step, context) {
    await untilFilled(step, context);
    await moveLink(step, context, 0);
  },

  hasWritten: async (step, { kube, state }) =>
    state.linked !== undefined && positionOf(step, await kube.get(step.account)) === 0,

  isInPlace: (step, live) => positionOf(step, live) >= 0,
  whenNotInPlace: 'deleted',
  isAdopted: (step, live) =>
    positionOf(step, live) >= 0 &&
    isListedByOwner(live.metadata, step.secret, (fields) => fields['f:secrets']?.[`k:{"name":"${step.secret}"}`]),

  canBeRetired: ({ secret }) => isListedToken(secret),
  whyStillNeeded: ({ account, secret }, { kube }) => whyTokenNeeded(kube, account, secret),

  async revert(step, context) {
    const { linked } = context.state;
    if (linked) await moveLink(step, context, linked === 'new' ? undefined : Number(linked), true);
  },

  async prove(step, state, { kube, repair, requireTrust }) {
    if (repair !== 'token') throw notOurs(step.account);
    const isThere = positionOf(step, await kube.get(step.account)) >= 0;
    if (!isThere) delete state.linked;
    if (state.linked && !isOwn((await kube.get(secretRef(step.account.namespace, step.secret)))?.metadata ?? {}))
      requireTrust(step.account);
    return { isThere };
  },
};
