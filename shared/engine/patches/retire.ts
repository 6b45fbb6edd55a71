import { setTimeout as sleep } from 'node:timers/promises';
import { chunksOf } from '../../util/lists';
import { plain, some } from '../../util/text';
import { textOf } from '../../util/words';
import { roleRefOf } from '../clues/bindings';
import { Refusal } from '../errors';
import { deniedAmong, describeRef, isFinal, type Kube, type Ref, type Right } from '../kube';
import type { ResultOf } from '../protocol/messages';
import { describeRights } from '../repairs/rbac/describe';
import { bindingOf, subjectFor } from '../repairs/rbac/rules';
import { removeUnchanged } from '../steps/deletion';
import { refOfStep } from '../steps/plan';
import { isApplied, isRetiring, type Run, wordsOfError } from '../steps/run';
import type { RunContext } from '../steps/run-plan';
import { INCIDENT_ANNOTATION, isOwn, OWN_LABELS, RUN_ANNOTATION } from '../steps/step';
import { coveringBindings, grantOf, isGrant, readRbacFor, rightsGivenBy, whyNeeded } from './coverage';
import { canBeRetired, retireSteps } from './needless';
import { standingsOf } from './standing';

/** Authorisers answer from caches, which must first have the new bindings, and then have lost the old. */
const CATCH_UP_MS = 1000;
const CHECK_PAUSES_MS = [200, CATCH_UP_MS];
const CHECKS_AT_ONCE = 10;

export type Retirement = ResultOf<'retire'>;

async function check(kube: Kube, account: string, rights: Right[]): Promise<void> {
  for (const pause of CHECK_PAUSES_MS) {
    await sleep(pause);
    for (const batch of chunksOf(rights, CHECKS_AT_ONCE)) {
      const denied = await deniedAmong(kube, batch, account);
      if (denied.length > 0) throw new Refusal(`Without the patch, the account may not ${describeRights(denied)}.`);
    }
  }
}

/** The roles go last, so a binding is all that there is to put back. */
async function restore(run: Run, { kube, incident, journal }: RunContext): Promise<void> {
  const annotations = { [INCIDENT_ANNOTATION]: incident, [RUN_ANNOTATION]: run.id };
  const restored: string[] = [];
  for (const [at, step] of run.plan.steps.entries()) {
    const [ref, account] = [refOfStep(step), run.stepStates[at]?.retiredFrom];
    if (!account || (await kube.get(ref)) || !isOwn((await kube.get(roleRefOf(ref)))?.metadata ?? {})) continue;
    const metadata = { name: ref.name, namespace: ref.namespace, labels: OWN_LABELS, annotations };
    await kube.create(bindingOf(metadata, roleRefOf(ref), [subjectFor(account)]));
    restored.push(describeRef(ref));
  }
  const stepStates = run.stepStates.map(({ retiredFrom, ...rest }) => rest);
  await journal(run.id, { stepStates }, restored.length > 0 ? `Put back ${restored.join(', ')}` : undefined);
}

/**
 * Removes a run's bindings once others give all of its rights, checks those rights, and then removes its roles. If the
 * check fails, the bindings are put back. It may be cut off anywhere, and called again.
 */
async function retireGrant(stored: Run, context: RunContext): Promise<Retirement> {
  const { kube, target, journal } = context;
  if (!isRetiring(stored)) await sleep(CATCH_UP_MS);
  let run: Run = { ...stored, standings: await standingsOf(stored, kube) };
  const grant = grantOf(target, [run]);
  const rbac = await readRbacFor(grant, kube);
  const refusal = whyNeeded(grant, rbac);
  if (refusal && !isRetiring(run)) return { refusal };
  if (!isRetiring(run)) await context.checkConsent(run);

  const isOurs = (ref: Ref): boolean => grant.objects.some((each) => describeRef(each.ref) === describeRef(ref));
  try {
    if (refusal) throw new Refusal(textOf(refusal));
    for (const { ref, metadata, accounts } of rbac.bindings.filter(({ ref }) => isOurs(ref))) {
      if (accounts.join() !== grant.account) throw new Refusal(`${describeRef(ref)} does not name just this account.`);
      const at = run.plan.steps.findIndex((step) => describeRef(refOfStep(step)) === describeRef(ref));
      run = { ...run, stepStates: run.stepStates.with(at, { retiredFrom: grant.account }) };
      await journal(run.id, { stepStates: run.stepStates });
      await removeUnchanged(kube, ref, metadata);
    }
    await check(kube, grant.account, rightsGivenBy(grant, rbac));
    for (const role of rbac.roles.filter((each) => isOurs(roleRefOf(each.metadata))))
      await removeUnchanged(kube, roleRefOf(role.metadata), role.metadata);
  } catch (error) {
    if (!isFinal(error)) throw error;
    await restore(run, context);
    return { refusal: refusal ?? wordsOfError(error, run), hasFailed: true };
  }
  const cover = coveringBindings(grant, rbac).map(({ ref }) => plain(describeRef(ref)));
  const retired = grant.objects.map(({ ref }) => describeRef(ref)).join(', ');
  await journal(run.id, { phase: 'reverted' }, `Retired ${retired}, whose rights now come from ${some(cover, 3)}`);
  return {};
}

/** Removes what a run has left in place, unless that is still needed. */
export async function retire(run: Run, context: RunContext): Promise<Retirement> {
  if (run.phase === 'reverted') return {};
  if (!isApplied(run) || !canBeRetired(run)) return { refusal: 'Its run has left nothing that can be retired.' };
  if (isGrant(run)) return retireGrant(run, context);
  return retireSteps({ ...run, standings: await standingsOf(run, context.kube) }, context);
}
