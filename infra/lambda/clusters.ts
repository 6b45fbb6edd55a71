import { connector } from '../../shared/adapters/kube/registered';
import type { ClusterPorts } from '../../shared/domain/ports';
import { setting } from './core';
import { once } from './once';

export function clusterPorts(): Pick<ClusterPorts, 'sealer' | 'connect'> {
  const kms = once(async () => (await import('../../shared/adapters/aws/kms')).kmsSealer(setting('KEY')));
  return {
    sealer: {
      seal: async (cluster, plaintext) => (await kms()).seal(cluster, plaintext),
      open: async (cluster, sealed) => (await kms()).open(cluster, sealed),
    },
    connect: connector(),
  };
}
