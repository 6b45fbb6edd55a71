import { describeRef } from '../../engine/kube';
import type { Retirement } from '../../engine/patches/retire';
import { isApplied, isRetiring } from '../../engine/steps/run';
import { HOUR, iso } from '../../util/time';
import { joined, textOf } from '../../util/words';
import { clear, raise } from '../alerts/raise';
import type { Incident } from '../incident/incident';
import { isRenewalDue, patchRunsOf, renewAt } from '../incident/patch';
import type { CorePorts } from '../ports';
import { whyNoUpkeep } from './conditions';
import type { Pass } from './executor';

/** A renewal that is this far into the last third of a lifetime is an alert, whatever holds it up. */
const LATE_SHARE = 1 / 10;

async function retirePatch({ lease, conditions, executor }: Pass): Promise<Retirement> {
  // One that was cut off is checked, and put back if need be, even during a pause.
  const isBegun = lease.incident.runs.some(isRetiring) && conditions.cluster.mode === 'enforce';
  const why = isBegun ? undefined : whyNoUpkeep(lease.incident, conditions);
  if (why) return { refusal: joined('It is no longer needed, but it cannot be retired for now.', why) };
  for (const run of patchRunsOf(lease.incident).reverse()) {
    const result = await executor.retire(run);
    if (result.refusal) return result;
  }
  return {};
}

/** Reviews an incident's patch if that is due, and retires or renews it. Each stage goes by what is stored, so a pass can be repeated. */
export async function tendPatch(pass: Pass): Promise<void> {
  const { ports, lease, conditions, executor } = pass;
  const { state, runs, schedule } = lease.incident;
  if (state === 'repairing') return;
  if ((schedule.reviewAt ?? Infinity) <= ports.now() && runs.some(isApplied))
    await lease.commit({ type: 'reviewed', review: await executor.review(runs.filter(isApplied)) });

  const { patch } = lease.incident;
  if ((patch?.isCovered && !patch.hasFailed) || runs.some(isRetiring))
    await lease.commit({ type: 'retirementEnded', ...(await retirePatch(pass)) });
  const run = runs.find((each) => isApplied(each) && each.id === patch?.secret?.run);
  if (run && isRenewalDue(patch, ports.now())) {
    const refusal = whyNoUpkeep(lease.incident, conditions);
    await lease.commit({ type: 'renewalEnded', ...(refusal ? { refusal } : await executor.renew(run)) });
  }
}

function whyNotRenewed({ patch, cluster }: Incident, now: number): string | undefined {
  if (!isRenewalDue(patch, now)) return undefined;
  const due = renewAt(patch) ?? now;
  const isLate = now - due > Math.min(HOUR, ((patch?.secret?.lifetime?.until ?? Infinity) - due) * LATE_SHARE);
  return (
    (patch?.problem && textOf(patch.problem)) ??
    (isLate ? `Its cluster or its agent does not answer. Run "fleetmend cluster check ${cluster}".` : undefined)
  );
}

/** Raises or clears the alert of a Secret that is not renewed, after a pass that may have ended in any way. */
export async function alertOnRenewal(ports: CorePorts, before: Incident, after: Incident): Promise<void> {
  const key = { name: 'renewal', cluster: after.cluster, variant: after.id } as const;
  const advice = whyNotRenewed(after, ports.now());
  if (advice) {
    const { upkeep, lifetime } = after.patch?.secret ?? {};
    const what =
      upkeep === 'renew' && lifetime
        ? `could not be renewed, and expires at ${iso(lifetime.until)}`
        : 'could not be kept like its original';
    return raise(ports, key, { summary: `${describeRef(after.target)} ${what}.`, advice });
  }
  if (isRenewalDue(before.patch, ports.now()) && !isRenewalDue(after.patch, ports.now()))
    await clear(ports, key, 'The Secret no longer waits for a renewal.');
}
