import { KMSClient } from '@aws-sdk/client-kms';
import { kmsSealer } from '../../shared/adapters/aws/kms';
import { clientSettings } from '../../shared/adapters/aws/settings';
import { connector } from '../../shared/adapters/kube/registered';
import type { ClusterPorts } from '../../shared/domain/ports';

/** The function "tryout" shares the API's code, but has no KEY and never seals anything. */
export const clusterPorts = (): Pick<ClusterPorts, 'sealer' | 'connect' | 'publicUrl'> => ({
  sealer: kmsSealer(process.env.KEY ?? '', new KMSClient(clientSettings())),
  connect: connector(),
  publicUrl: process.env.FLEETMEND_PUBLIC_URL,
});
