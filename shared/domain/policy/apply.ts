import { canonical, digest, randomId } from '../../util/text';
import { Problem } from '../errors';
import type { CorePorts } from '../ports';
import { audit } from '../timeline/audit';
import { recheckRequests } from './recheck-requests';
import type { Policy } from './schema';
import { CURRENT, currentPolicy, policies } from './stored';
import { boundariesOf } from './teams';
import { changedKeys, policyDiff } from './text';
import { keepVersion, numbered } from './versions';

export async function applyPolicy(ports: CorePorts, policy: Policy, by: string, replaces?: number): Promise<Policy> {
  const [stored, before] = [await policies.get(ports, CURRENT), await currentPolicy(ports)];
  if (canonical(policy) === canonical(before)) return policy;
  const replaced = stored && (await numbered(ports, stored));
  if (replaces !== undefined && replaces !== (replaced?.number ?? 0))
    throw new Problem(
      409,
      `Nothing was applied, because the policy has changed since version ${replaces}. Make your change again in the one that is in force.`,
    );
  if (replaced) await keepVersion(ports, replaced);
  const number = (replaced?.number ?? 0) + 1;
  await policies.update(ports, CURRENT, (current) => {
    if (current?.at !== stored?.at || current?.number !== stored?.number)
      throw new Problem(
        409,
        `${current?.by} applied another policy at the same moment. Look at "fleetmend policy show", and apply again.`,
      );
    return { policy, by, at: ports.now(), number };
  });
  const ifChanged = (partOf: (policy: Policy) => unknown): true | undefined =>
    canonical(partOf(policy)) !== canonical(partOf(before)) || undefined;
  await recheckRequests.create(ports, randomId(), {
    withScans: ifChanged(({ scan }) => scan),
    withTeams: ifChanged(boundariesOf),
    changedTeams: policy.teams
      ?.map(({ name }) => name)
      .filter((name) => ifChanged((each) => boundariesOf(each).find((team) => team.name === name))),
    withSinks: ifChanged(({ sinks }) => sinks),
    dueAt: ports.now(),
  });
  await audit(ports, {
    action: 'apply-policy',
    by,
    detail: `Version ${number} changed ${changedKeys(before, policy).join(', ')}. Its digest is ${digest(policy, 12)}.`,
    diff: policyDiff(before, policy),
  });
  return policy;
}
