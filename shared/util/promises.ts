/** Like `Promise.all`, but it rejects only once every promise has ended, so that nothing is left under way. */
export async function allEnded(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}

/** Gives the same value until its time is up, and then obtains a new one. */
export function reusing<T>(obtain: () => Promise<{ value: T; until: number }>): () => Promise<T> {
  let latest: { value: T; until: number } | undefined;
  return async () => {
    if (!latest || latest.until < Date.now()) latest = await obtain();
    return latest.value;
  };
}
