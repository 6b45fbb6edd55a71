import type { Stored } from '../store/definition';

/** From format 1 to 2. A claim was only a time, and now has an owner too. No living worker owns an old one. */
export const withOwnedClaim = ({ claimedUntil, ...record }: Stored): Stored =>
  claimedUntil ? { ...record, claim: { owner: '', until: claimedUntil } } : record;
