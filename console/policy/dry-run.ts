import type { PolicyChange } from '../../shared/domain/jobs/policy-preview';
import type { Policy } from '../../shared/domain/policy/schema';
import type { Mistake } from '../../shared/util/yaml-settings';
import { call, type Listing, withQuery } from '../api';
import type { Draft } from './draft';

interface Preview extends Listing<PolicyChange> {
  notes?: string[];
  /** Empty if the draft is the same as the policy in force. */
  diff?: string;
}

export interface DryRun extends Preview {
  draft: Draft;
  policy: Policy;
  at: string;
}

export const check = (text: string): Promise<{ policy?: Policy; mistakes: Mistake[] }> =>
  call('POST', '/v1/policy/check', { text });

export async function dryRunOf(draft: Draft): Promise<DryRun> {
  const { policy } = await check(draft.text);
  if (!policy) throw new Error('Nothing was tried, because the draft has a mistake. Mend that first.');
  const whole = await call<Preview>('POST', '/v1/policy/dry-run', policy);
  for (let after = whole.next; after; ) {
    const { items, next } = await call<Preview>('POST', withQuery('/v1/policy/dry-run', { after }), policy);
    whole.items.push(...items);
    after = next;
  }
  return { ...whole, draft, policy, at: new Date().toISOString() };
}

/** Whether a later dry run would do something to an incident that the one on screen did not show. */
export function doesMore(later: DryRun, shown: DryRun): boolean {
  const keyOf = ({ id, after }: PolicyChange): string => `${id} ${after.action} ${after.approvals}`;
  const seen = new Set(shown.items.map(keyOf));
  return later.items.some((item) => !seen.has(keyOf(item)));
}
