import { Agent, createServer, request as forward } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { writeKubeconfig } from './control-plane';
import { listening, scratchFolder } from './processes';

const REVIEWS = /accessreviews|tokenreviews/;
/** An agent's journals stand where the back end's store does, so they are neither recorded nor spoilt. */
const JOURNALS = /\/namespaces\/fleetmend[\w-]*\/configmaps/;

/** Whether a request is a forwarder's look at which cluster it is in. */
export const asksForUid = ({ query }) => query.get('fieldSelector') === 'metadata.name=kube-system';

const setsFinalizers = ({ method, body, isDryRun }, count) =>
  method === 'PATCH' &&
  !isDryRun &&
  JSON.parse(body).some?.(({ path, value }) => path === '/metadata/finalizers' && value.length === count);

/** A retype first puts its finalizer on the Secret. The Secret vanishes when that is taken off again. */
export const [isHold, isRelease] = [1, 0].map((count) => (request) => setsFinalizers(request, count));

/**
 * Stands between a client and the real API server. `intercept` sees each request first. It may wait, and may return
 * `{ status, message or body, headers }` to refuse it, `{ stream }` to answer a watch itself, `'hang'` to leave it unanswered,
 * `{ after }` to run something between the server's answer and the client's, or `{ without }` to hide a query parameter from the server.
 */
export async function startFaultProxy(plane) {
  const agent = new Agent({ ca: plane.ca, keepAlive: true, timeout: 2000 });
  const streams = new Set();
  const proxy = {
    ...plane,
    requests: [],
    /** Of the answers that it has passed on. */
    bytes: 0,
    intercept: async () => undefined,
    writes: () => proxy.requests.filter(({ method, path }) => method !== 'GET' && !REVIEWS.test(path)),
    /** The writes that were not dry runs. */
    changes: () => proxy.writes().filter(({ isDryRun }) => !isDryRun),
    /** Leaves every open watch connected, and for ever silent. */
    silenceWatches() {
      for (const upstream of streams) upstream.unpipe().resume();
    },
    endWatches() {
      for (const upstream of streams) upstream.destroy();
    },
  };

  const server = createServer(plane.tls, async (request, response) => {
    const { pathname: path, searchParams: query } = new URL(request.url, 'https://proxy');
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    const seen = {
      method: request.method,
      path,
      query,
      accept: request.headers.accept,
      authorization: request.headers.authorization,
      body: body.toString(),
      isWatch: query.has('watch'),
      isDryRun: query.has('dryRun'),
    };
    const isJournal = JOURNALS.test(path);
    if (!isJournal) proxy.requests.push(seen);
    const fault = isJournal ? undefined : await proxy.intercept(seen);
    if (fault === 'hang') return;
    if (fault?.status)
      return void response
        .writeHead(fault.status, fault.headers)
        .end(fault.body ?? JSON.stringify({ kind: 'Status', code: fault.status, message: fault.message }));
    if (fault?.stream) return void response.end(`${JSON.stringify(fault.stream)}\n`);
    const url = new URL(plane.server + request.url);
    if (fault?.without) url.searchParams.delete(fault.without);
    const sending = forward(url, { method: request.method, headers: request.headers, agent }, async (upstream) => {
      upstream.on('error', () => {});
      if ((await fault?.after?.()) === 'drop') return void response.destroy();
      response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
      upstream.pipe(response);
      if (!seen.isWatch) upstream.on('data', ({ length }) => Object.assign(proxy, { bytes: proxy.bytes + length }));
      if (seen.isWatch) streams.add(upstream);
      upstream.on('close', () => {
        streams.delete(upstream);
        if (!upstream.complete) response.destroy();
      });
    });
    response.on('close', () => response.writableFinished || sending.destroy());
    sending.on('error', () => response.destroy()).end(body);
  });
  proxy.server = `https://127.0.0.1:${await listening(server)}`;
  proxy.kubeconfig = writeKubeconfig(join(scratchFolder(), 'kubeconfig'), proxy);
  return proxy;
}
