import type { Kind, KubeReader, Live } from '../kube';

export const typeOf = (secret: Live<'Secret'>): string => secret.type || 'Opaque';

export const decodedValue = (secret: Live<'Secret'> | undefined, key: string): string =>
  Buffer.from(secret?.data?.[key] ?? '', 'base64').toString();

export const encoded = (value: string): string => Buffer.from(value).toString('base64');

/** Whether the garbage collector is about to delete it, because all of its owners are known to be elsewhere. */
export function isBeingCollected({ metadata }: Live<Kind>, doomedOwners: string[] = []): boolean {
  const owners = metadata.ownerReferences ?? [];
  return owners.length > 0 && owners.every(({ uid }) => doomedOwners.includes(uid));
}

/** How many more Secrets the namespace's quotas admit. */
export async function secretHeadroom(kube: KubeReader, namespace: string | undefined): Promise<number> {
  const multipliers: Partial<Record<string, number>> = {
    k: 1e3,
    M: 1e6,
    G: 1e9,
    Ki: 2 ** 10,
    Mi: 2 ** 20,
    Gi: 2 ** 30,
  };
  const count = (quantity = '0'): number =>
    Number.parseFloat(quantity) * (multipliers[quantity.replace(/^[\d.]+/, '')] ?? 1);
  const quotas = await kube.list('ResourceQuota', { namespace });
  const left = quotas.flatMap(({ spec, status }) =>
    ['secrets', 'count/secrets'].map((resource) =>
      spec?.hard?.[resource] === undefined ? Infinity : count(spec.hard[resource]) - count(status?.used?.[resource]),
    ),
  );
  return Math.min(...left);
}
