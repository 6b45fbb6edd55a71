import pMap from 'p-map';
import type { fromKubeconfig } from '../../shared/adapters/kube/kubeconfig';
import type { KubeReader } from '../../shared/engine/kube';
import type { ScanResult } from '../../shared/engine/scan/scan';
import { messageOf } from '../../shared/util/errors';
import { counted } from '../../shared/util/text';
import type { ClusterResult } from './report';
import type { ScanSettings } from './settings';

const CLUSTERS_AT_ONCE = 4;

export interface Cluster {
  kube: KubeReader;
  /** The context's namespace. */
  home: string;
  onProgress(kind: string, objects: number): void;
}

async function contextsOf(settings: ScanSettings): Promise<ReturnType<typeof fromKubeconfig>[]> {
  const { contextNames, fromKubeconfig } = await import('../../shared/adapters/kube/kubeconfig');
  const [file, path] = [settings.kubeconfig, process.env.KUBECONFIG];
  const names = settings.allContexts ? contextNames(file, path) : [...new Set(settings.context)];
  return (names.length > 0 ? names : [undefined]).map((context) => fromKubeconfig({ file, path, context }));
}

/** Helm installs a chart in the context's namespace. A chart is rendered once, so several contexts must agree on it. */
export async function namespaceOfContexts(settings: ScanSettings): Promise<string | undefined> {
  const namespaces = new Set((await contextsOf(settings)).map(({ namespace }) => namespace));
  return namespaces.size === 1 ? [...namespaces][0] : undefined;
}

/** Scans each context that the settings name. One that fails does not stop the others. */
export async function inEachCluster(
  settings: ScanSettings,
  scanOne: (cluster: Cluster) => Promise<ScanResult>,
): Promise<ClusterResult[]> {
  const { kubeClient } = await import('../../shared/adapters/kube/client');
  return pMap(
    await contextsOf(settings),
    async ({ name, connection, namespace: home = 'default' }): Promise<ClusterResult> => {
      const onProgress: Cluster['onProgress'] = (kind, objects) =>
        settings.onProgress?.(`Reading each ${kind} in ${name}, with ${counted(objects, 'object')} so far`);
      try {
        return { cluster: name, ...(await scanOne({ kube: kubeClient(connection), home, onProgress })) };
      } catch (error) {
        return { cluster: name, failure: messageOf(error) };
      }
    },
    { concurrency: CLUSTERS_AT_ONCE },
  );
}
