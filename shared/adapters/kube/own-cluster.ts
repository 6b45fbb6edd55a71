import type { Connection } from './http';
import { inCluster } from './in-cluster';

/** The pod's own cluster, or else a kubeconfig's. */
export async function ownCluster(file?: string, context?: string): Promise<Connection> {
  const { KUBECONFIG: path, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (host && !file && !path && !context) return inCluster(host, port);
  // A pod must not load this. It imports @kubernetes/client-node, which with its generated API classes costs about 7 MiB.
  const { fromKubeconfig } = await import('./kubeconfig');
  return fromKubeconfig({ file, path, context }).connection;
}
