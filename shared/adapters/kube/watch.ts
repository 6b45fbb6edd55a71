import { setTimeout as sleep } from 'node:timers/promises';
import { errorOfNetwork, errorOfStatus, type KubeError } from './errors';
import {
  AS_METADATA,
  AS_METADATA_LIST,
  AS_TABLE,
  type Connection,
  type ListPage,
  open,
  pages,
  parseJson,
} from './http';

const PAGE_TIMEOUT_MS = 60_000;
/** Lists again this often, so that lasting faults are reported afresh. */
const RESYNC_MS = 24 * 3600 * 1000;
const MAX_BACKOFF_MS = 15_000;
/** Failures in a row that are an outage, and no longer a blip. */
const TOLERATED_FAILURES = 6;

const ACCEPT = {
  object: { list: undefined, watch: undefined },
  metadata: { list: AS_METADATA_LIST, watch: AS_METADATA },
  table: { list: AS_TABLE, watch: AS_TABLE },
};

export interface Watch<T> {
  path: string;
  /** With `table`, each item is a row. */
  form: keyof typeof ACCEPT;
  fieldSelector?: string;
  labelSelector?: string;
  /** A listed item comes as `ADDED`. */
  onItem(item: T, type: 'ADDED' | 'MODIFIED' | 'DELETED'): void;
  /** Called at the start and end of a full list, so that the caller can drop objects that are gone. */
  onList?(phase: 'begins' | 'ends'): void;
  /** With no argument, the watch is in step with the cluster. */
  onHealth(problem?: KubeError): void;
  /** A watch that is silent for this long is taken for dead. */
  idleMs: number;
  signal: AbortSignal;
}

/** Sleeps for up to twice as long after each failure, at random so that a fleet does not retry in step. */
export async function backOff(failures: number, signal: AbortSignal): Promise<void> {
  const ceiling = Math.min(MAX_BACKOFF_MS, 250 * 2 ** failures);
  await sleep(ceiling * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
}

async function list<T>(connection: Connection, watch: Watch<T>): Promise<string> {
  const { path, form, fieldSelector, labelSelector, signal } = watch;
  const request = {
    path,
    accept: ACCEPT[form].list,
    query: { fieldSelector, labelSelector },
    timeoutMs: PAGE_TIMEOUT_MS,
    signal,
  };
  let version = '';
  watch.onList?.('begins');
  for await (const page of pages<T>(connection, request)) {
    for (const item of page.items ?? page.rows ?? []) watch.onItem(item, 'ADDED');
    version = page.metadata.resourceVersion;
  }
  watch.onList?.('ends');
  return version;
}

/** Yields each resourceVersion as it is reached, until the server ends the watch. */
async function* follow<T>(connection: Connection, watch: Watch<T>, resourceVersion: string): AsyncGenerator<string> {
  const { path, form, fieldSelector, labelSelector, idleMs, signal } = watch;
  // The server ends a healthy watch before the idle deadline, so the deadline does not depend on bookmarks.
  const timeoutSeconds = Math.ceil((idleMs / 1000) * (0.5 + Math.random() / 4));
  const query = {
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion,
    timeoutSeconds,
    fieldSelector,
    labelSelector,
  };
  const response = await open(connection, { path, accept: ACCEPT[form].watch, query, timeoutMs: idleMs, signal });
  watch.onHealth();
  let pending = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = (chunk as string).split('\n');
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? '';
    for (const line of lines.filter(Boolean)) {
      const { type, object } = parseJson<{ type: string; object: ListPage<T> & { code?: number } }>(line);
      if (type === 'ERROR') throw errorOfStatus(object.code ?? 500, JSON.stringify(object), `a watch of ${path}`);
      if (type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED') {
        for (const item of form === 'table' ? (object.rows ?? []) : [object as T]) watch.onItem(item, type);
      }
      yield object.metadata.resourceVersion;
    }
  }
}

/** Lists, then watches, until the signal aborts. It keeps only its resourceVersion, and survives any error. */
export async function listAndWatch<T>(connection: Connection, watch: Watch<T>): Promise<void> {
  let version: string | undefined;
  let listedAt = 0;
  let failures = 0;
  while (!watch.signal.aborted) {
    const began = Date.now();
    try {
      if (version === undefined || began - listedAt > RESYNC_MS) {
        version = await list(connection, watch);
        listedAt = began;
      }
      for await (const reached of follow(connection, watch, version)) {
        version = reached || version;
        failures = 0;
      }
      if (Date.now() - began >= 1000) failures = 0;
      else await backOff(++failures, watch.signal);
    } catch (cause) {
      if (watch.signal.aborted) return;
      const error = errorOfNetwork(cause, connection.server);
      // 504 is a version from the future, as after etcd is restored.
      if (error.status === 410 || error.status === 504) version = undefined;
      if (++failures >= TOLERATED_FAILURES || error.status === 403) watch.onHealth(error);
      await backOff(failures, watch.signal);
    }
  }
}
