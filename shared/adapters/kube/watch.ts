import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorOfNetwork, errorOfStatus, type KubeError } from './errors';
import { AS_METADATA, AS_METADATA_LIST, AS_TABLE, type Connection, type ListPage, open, parseJson } from './http';
import { readList } from './list';
import { type Identity, identityOf, LineSplitter } from './split-json';

const PAGE_TIMEOUT_MS = 60_000;
/** Lists again this often, so that lasting faults are reported afresh. */
const RESYNC_MS = 24 * 3600 * 1000;
const MAX_BACKOFF_MS = 15_000;
const MAX_RETRY_AFTER_MS = 60_000;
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
  /** Called in place of `onItem` for an item that is too large to read. It may be unknown which one that is. */
  onTooLarge(item: Identity | undefined, isDeleted: boolean): void;
  /** Called at the start and end of a full list, so that the caller can drop objects that are gone. */
  onList?(phase: 'begins' | 'ends'): void;
  /** With no argument, the watch is in step with the cluster. */
  onHealth(problem?: KubeError): void;
  /** A watch that is silent for this long is taken for dead. */
  idleMs: number;
  signal: AbortSignal;
}

/**
 * Sleeps for up to twice as long after each failure, at random so that a fleet does not retry in step. It sleeps longer if
 * the server has asked for that.
 */
export async function backOff(failures: number, signal: AbortSignal, askedMs = 0): Promise<void> {
  const ceiling = Math.min(MAX_BACKOFF_MS, 250 * 2 ** failures);
  const pause = Math.max(ceiling * (0.5 + Math.random() / 2), Math.min(askedMs, MAX_RETRY_AFTER_MS));
  await sleep(pause, undefined, { signal }).catch(() => {});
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
  for await (const part of readList<T>(connection, request)) {
    if ('version' in part) version = part.version;
    else if ('tooLarge' in part) watch.onTooLarge(part.tooLarge, false);
    else for (const item of part.items) watch.onItem(item, 'ADDED');
  }
  watch.onList?.('ends');
  return version;
}

function openWatch<T>(connection: Connection, watch: Watch<T>, resourceVersion: string): Promise<IncomingMessage> {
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
  return open(connection, { path, accept: ACCEPT[form].watch, query, timeoutMs: idleMs, signal });
}

/** Yields each resourceVersion as it is reached, until the server ends the watch. */
async function* follow<T>(response: IncomingMessage, watch: Watch<T>): AsyncGenerator<string> {
  const { path, form } = watch;
  const lines = new LineSplitter();
  for await (const chunk of response.setEncoding('utf8')) {
    for (const line of lines.split(chunk)) {
      if (!line.isWhole) {
        watch.onTooLarge(identityOf(line), /^\{\s*"type"\s*:\s*"DELETED"/.test(line.text));
        continue;
      }
      const { type, object } = parseJson<{ type: string; object: ListPage<T> & { code?: number } }>(line.text);
      if (type === 'ERROR') throw errorOfStatus(object.code ?? 500, JSON.stringify(object), `a watch of ${path}`);
      if (type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED') {
        for (const item of form === 'table' ? (object.rows ?? []) : [object as T]) watch.onItem(item, type);
      }
      yield object.metadata.resourceVersion;
    }
  }
}

/**
 * Whether the cluster is at an earlier version than the watch has reached, as it is after etcd has been restored from a
 * snapshot. The API server would accept a watch from that version, and send nothing until it had caught up.
 */
async function hasGoneBack<T>(connection: Connection, watch: Watch<T>, reached: string): Promise<boolean> {
  const { path, form, idleMs, signal } = watch;
  const accept = form === 'table' ? AS_TABLE : AS_METADATA_LIST;
  // With no selector, the server reads just one item.
  for await (const part of readList(connection, { path, accept, timeoutMs: idleMs, signal }, 1))
    if ('version' in part) return /^\d+$/.test(part.version + reached) && BigInt(part.version) < BigInt(reached);
  return false;
}

/**
 * Whether a watch cannot go on from its version after this error. A server that was away may have been restored from a
 * snapshot, and have passed that version again with other changes. A connection that was only reset shows no absence,
 * because load balancers do that to quiet ones.
 */
function needsNewList({ status, cause }: KubeError, wasOpen: boolean): boolean {
  if (status === 0) return !wasOpen || cause === 'ETIMEDOUT';
  // 410 is a version that is too old, and 504 one from the future.
  return [410, 502, 503, 504].includes(status);
}

/** Lists, then watches, until the signal aborts. It keeps only its resourceVersion, and survives any error. */
export async function listAndWatch<T>(connection: Connection, watch: Watch<T>): Promise<void> {
  let version: string | undefined;
  let listedAt = 0;
  let failures = 0;
  while (!watch.signal.aborted) {
    const began = Date.now();
    let response: IncomingMessage | undefined;
    try {
      if (version === undefined || began - listedAt > RESYNC_MS || (await hasGoneBack(connection, watch, version))) {
        // If this list fails, the old version must not be used again.
        version = undefined;
        version = await list(connection, watch);
        listedAt = began;
      }
      response = await openWatch(connection, watch, version);
      watch.onHealth();
      for await (const reached of follow(response, watch)) {
        version = reached || version;
        failures = 0;
      }
      if (Date.now() - began >= 1000) failures = 0;
      else await backOff(++failures, watch.signal);
    } catch (cause) {
      if (watch.signal.aborted) return;
      const error = errorOfNetwork(cause, connection.server);
      if (needsNewList(error, response !== undefined)) version = undefined;
      if (++failures >= TOLERATED_FAILURES || error.status === 403 || error.status === 413) watch.onHealth(error);
      await backOff(failures, watch.signal, error.retryAfterMs);
    }
  }
}
