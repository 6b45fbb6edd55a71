/** Like `Promise.all`, but it rejects only once every promise has ended, so that nothing is left under way. */
export async function allEnded(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}
