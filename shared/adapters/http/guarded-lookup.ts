import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { isForbiddenAddress } from '../../domain/addresses';

/** Checks the addresses that are really dialled, since a name can change after it was registered. */
export function guarded(resolve: typeof lookup = lookup): LookupFunction {
  return (hostname, options, callback) =>
    resolve(hostname, options, (error, found, family) => {
      const addresses = typeof found === 'string' ? [found] : (found?.map(({ address }) => address) ?? []);
      const refusal =
        addresses.some(isForbiddenAddress) && Object.assign(new Error('forbidden address'), { code: 'EFORBIDDEN' });
      callback(error ?? (refusal || null), found, family);
    });
}
