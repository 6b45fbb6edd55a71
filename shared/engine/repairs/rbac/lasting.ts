import { LAST_APPLIED } from '../../../findings/names';
import { type Binding, isBuiltIn, type Role } from '../../clues/bindings';
import { deployerOf, isEditedByHand } from '../../clues/ownership';
import type { Metadata } from '../../kube';

/** A hook's objects are deleted after the deploy, and janitors delete what is marked with a time to live. */
const SHORT_LIVED_MARK = /^helm\.sh\/hook$|^argocd\.argoproj\.io\/hook$|(?:^|[/-])(?:ttl|expires|expiry|expires-at)$/;

export const isShortLived = ({ labels, annotations }: Metadata): boolean =>
  Object.keys({ ...labels, ...annotations }).some((key) => SHORT_LIVED_MARK.test(key));

const isApplied = ({ annotations = {}, managedFields = [] }: Metadata): boolean =>
  LAST_APPLIED in annotations ||
  managedFields.some(({ manager, operation }) => manager === 'kubectl' && operation === 'Apply');

const allowsEverything = ({ rules = [] }: Role): boolean =>
  rules.some(({ apiGroups, resources, verbs }) => [apiGroups, resources, verbs].every((each) => each?.includes('*')));

const isGeneral = ({ metadata, rules = [] }: Role): boolean =>
  isBuiltIn(metadata) || rules.some(({ resources }) => resources?.includes('*'));

/**
 * Why a binding looks like a stopgap, such as one that someone makes while they debug. Nothing if it looks like the
 * lasting fix for `account`. The answer reads well after "because".
 */
export function whyTemporary(binding: Binding, role: Role, account: string): string | undefined {
  const both = [binding.metadata, role.metadata];
  if (allowsEverything(role)) return 'its role allows everything';
  if (both.some(isShortLived)) return 'it is marked to be deleted again';
  if (both.some((each) => deployerOf(each) && isEditedByHand(each)))
    return 'it was edited by hand, and the next deploy may take that back';
  if (deployerOf(binding.metadata)) return undefined;
  // The account's own role may have a wildcard in another rule than the one that was added.
  if (both.every(isApplied) && binding.accounts.includes(account)) return undefined;
  if (isGeneral(role)) return 'it gives a general role, and no deployment tool has made it';
  return binding.accounts.includes(account) ? undefined : 'it is for a whole group, and no deployment tool has made it';
}
