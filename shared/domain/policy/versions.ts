import { Problem } from '../errors';
import type { CorePorts, Page, Range } from '../ports';
import { collection } from '../store/collection';
import { type AppliedPolicy, CURRENT, policies } from './stored';

export type PolicyVersion = Required<AppliedPolicy>;

const LAST_NUMBER = 999_999_999;

/** The policies that have been replaced, newest first. */
const earlierPolicies = collection<PolicyVersion>('policy-versions');
const idOf = (number: number): string => String(LAST_NUMBER - number).padStart(9, '0');

/** The first release stores a policy with no number, before an upgrade or after a rollback. */
export async function numbered(ports: CorePorts, applied: AppliedPolicy): Promise<PolicyVersion> {
  if (applied.number) return { ...applied, number: applied.number };
  const [last] = (await earlierPolicies.page(ports, { limit: 1 })).items;
  return { ...applied, number: (last?.number ?? 0) + (last?.at === applied.at ? 0 : 1) };
}

/** Call before it is replaced. A repeat changes nothing. */
export async function keepVersion(ports: CorePorts, version: PolicyVersion): Promise<void> {
  await earlierPolicies.create(ports, idOf(version.number), version);
}

export async function currentVersion(ports: CorePorts): Promise<PolicyVersion | undefined> {
  const applied = await policies.get(ports, CURRENT);
  return applied && numbered(ports, applied);
}

/** Newest first, beginning with the one in force. */
export async function versionPage(ports: CorePorts, range: Range): Promise<Page<PolicyVersion>> {
  const current = await currentVersion(ports);
  const { items, next } = await earlierPolicies.page(ports, range);
  const earlier = items.filter(({ number }) => number !== current?.number);
  return { items: current && !range.after ? [current, ...earlier] : earlier, next };
}

export async function versionNumbered(ports: CorePorts, number: number): Promise<PolicyVersion> {
  const current = await currentVersion(ports);
  const version = current?.number === number ? current : await earlierPolicies.get(ports, idOf(number));
  if (!version) throw new Problem(404, `There is no policy version ${number}. "fleetmend policy history" lists them.`);
  return version;
}
