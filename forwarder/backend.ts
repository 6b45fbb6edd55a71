import { backendClient } from '../shared/adapters/http/backend-client';
import type { Batch, Receipt } from '../shared/findings/schema';

export type Post = (batch: Batch) => Promise<Receipt>;

export function backendAt(base: string, token: string): Post {
  const call = backendClient(base);
  return async (body) => {
    const receipt = (await call({ path: '/v1/findings', token, body })) as Receipt | undefined;
    if (!Array.isArray(receipt?.deferred)) throw new Error('it answered 200, but not as fleetmend does.');
    return receipt;
  };
}
