import type { IncomingMessage } from 'node:http';
import { bodyOf, httpsServer } from '../../shared/adapters/http/serving';
import { messageOf } from '../../shared/util/errors';
import { MIB } from '../../shared/util/sizes';
import { jsonIn, sameSecret } from '../../shared/util/text';
import type { AuditWebhook } from '../config';
import { listen } from '../process';
import { expectEntries, reportAuditEntry } from './audit';
import type { SourceContext } from './source';

const NAME = 'audit webhook';
/** A batch of 400 entries at the level Metadata is under 1 MiB. */
const MAX_BATCH_MIB = 8;

type Answer = [status: number, message: string];

function entriesOf(body: Buffer): unknown[] | undefined {
  const { kind, items }: { kind?: unknown; items?: unknown } = jsonIn(body.toString()) ?? {};
  const entries = items ?? [];
  return kind === 'EventList' && Array.isArray(entries) ? entries : undefined;
}

async function receive(context: SourceContext, { token }: AuditWebhook, request: IncomingMessage): Promise<Answer> {
  if (!sameSecret(request.headers.authorization ?? '', `Bearer ${token}`))
    return [
      401,
      "The token is wrong or missing. Put the forwarder's audit token in the webhook's kubeconfig, under user.token.",
    ];
  if (request.method !== 'POST') return [405, 'Send an audit.k8s.io EventList with POST.'];
  const body = await bodyOf(request, MAX_BATCH_MIB * MIB);
  if (!body)
    return [
      413,
      `The batch is larger than ${MAX_BATCH_MIB} MiB. Audit at the level Metadata, or lower --audit-webhook-batch-max-size.`,
    ];
  const entries = entriesOf(body);
  if (!entries) return [400, 'The body is not an audit.k8s.io EventList in JSON.'];
  for (const entry of entries) reportAuditEntry(context, entry);
  return [200, `Took ${entries.length} entries.`];
}

/** Takes the batches of the API server's --audit-webhook-config-file. */
export function serveAuditWebhook(context: SourceContext, webhook: AuditWebhook): void {
  const { sourceHealth, signal, log } = context;
  let lastRefusal: string | undefined;
  const heard = expectEntries(context, NAME, () =>
    lastRefusal
      ? `The last request was refused: ${lastRefusal}`
      : "Check the API server's --audit-webhook-config-file, and that it trusts this certificate.",
  );
  const server = httpsServer(webhook, log).on('request', async (request, response) => {
    const [code, message] = await receive(context, webhook, request).catch(
      (): Answer => [400, 'The batch was cut short.'],
    );
    if (code === 200) heard();
    // Only a caller with the token is the API server, whose entries are being lost.
    else if (code !== 401) sourceHealth.set(NAME, 'blind', message, true);
    lastRefusal = code === 200 ? undefined : message;
    // As a Status, so that the API server's own log repeats the reason.
    const status = { apiVersion: 'v1', kind: 'Status', status: code === 200 ? 'Success' : 'Failure', code, message };
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(status));
  });
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  sourceHealth.expect(NAME);
  listen(server, webhook.host, webhook.port, 'FLEETMEND_AUDIT_PORT').then(
    (url) => {
      log(`The audit webhook takes batches at ${url.replace('http', 'https')}`);
      sourceHealth.set(NAME, 'ok');
    },
    (error) => sourceHealth.set(NAME, 'blind', messageOf(error)),
  );
}
