import type { KubeError } from '../shared/adapters/kube/errors';
import { apiPath, type Connection, call, type ListPage } from '../shared/adapters/kube/http';
import type { Post } from './backend';

/** Has each batch say which cluster it is from, so that a token in the wrong cluster gets nothing repaired. */
export function withClusterUid(post: Post, connection: Connection): Post {
  let clusterUid: string | undefined;
  async function read(): Promise<void> {
    // The chart lets the forwarder list namespaces, and not get them.
    const request = { path: apiPath('v1', 'namespaces'), query: { fieldSelector: 'metadata.name=kube-system' } };
    const { items } = await call<ListPage<{ metadata: { uid: string } }>>(connection, request);
    clusterUid ??= items?.[0]?.metadata.uid;
  }

  return async (batch) => {
    if (!clusterUid) {
      const reading = read().catch(({ status, message }: KubeError) => {
        if (status !== 403) throw new Error(`findings wait until the UID of kube-system has been read. ${message}`);
      });
      // A heartbeat does not wait: it may be the news that the API server is away.
      if (batch.findings.length === 0) reading.catch(() => {});
      else await reading;
    }
    return post({ ...batch, clusterUid });
  };
}
