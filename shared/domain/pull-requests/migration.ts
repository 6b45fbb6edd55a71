/** From format 1 to 2. A claim was only a time, and now has an owner too. No living worker owns an old one. */
export function withOwnedClaim<T extends object>({ claimedUntil, ...record }: T & { claimedUntil?: number }): T {
  return (claimedUntil ? { ...record, claim: { owner: '', until: claimedUntil } } : record) as T;
}
