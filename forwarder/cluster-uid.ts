import type { KubeError } from '../shared/adapters/kube/errors';
import { apiPath, type Connection, call, type ListPage } from '../shared/adapters/kube/http';
import type { Post } from './backend';
import { exitWith } from './process';

const HEARTBEAT_WAIT_MS = 2000;

/** Nothing if the forwarder may not read it. */
async function readUid(connection: Connection, timeoutMs?: number): Promise<string | undefined> {
  // The chart lets the forwarder list namespaces, and not get them.
  const request = { path: apiPath('v1', 'namespaces'), query: { fieldSelector: 'metadata.name=kube-system' } };
  try {
    const { items } = await call<ListPage<{ metadata: { uid: string } }>>(connection, { ...request, timeoutMs });
    return items?.[0]?.metadata.uid;
  } catch (error) {
    if ((error as KubeError).status === 403) return undefined;
    throw error;
  }
}

/**
 * Has each batch say which cluster it is from, so that a token in the wrong cluster gets nothing repaired. The UID is
 * read each time, because another cluster can take over the address.
 */
export function withClusterUid(post: Post, connection: Connection): Post {
  let clusterUid: string | undefined;
  return async (batch) => {
    const hasFindings = batch.findings.length > 0;
    let uid: string | undefined;
    try {
      uid = await readUid(connection, hasFindings ? undefined : HEARTBEAT_WAIT_MS);
    } catch (error) {
      // A heartbeat goes anyway: it may be the news that the API server is away.
      const receipt = batch.heartbeat && (await post({ ...batch, findings: [], clusterUid }));
      if (receipt && !hasFindings) return receipt;
      throw new Error(`findings wait until the UID of kube-system has been read. ${(error as Error).message}`);
    }
    clusterUid ??= uid;
    if (uid && uid !== clusterUid)
      exitWith(
        `Another cluster now answers at ${connection.server}: its kube-system has the UID ${uid}, and not ${clusterUid}. The forwarder stops, so that it does not mix their findings. Start it again to watch the new one.`,
      );
    return post({ ...batch, clusterUid });
  };
}
