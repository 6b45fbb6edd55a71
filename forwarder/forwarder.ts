import { setMaxListeners } from 'node:events';
import manifest from '../package.json' with { type: 'json' };
import { kubeClient } from '../shared/adapters/kube/client';
import type { Connection } from '../shared/adapters/kube/http';
import type { Heartbeat } from '../shared/findings/schema';
import { counted } from '../shared/util/text';
import type { Post } from './backend';
import type { WatchConfig } from './config';
import { FollowUps } from './follow-ups';
import { keepingCredentials } from './keep-credentials';
import { Outbox } from './outbox';
import { PodReports } from './pod-reports';
import { SecretWrites } from './secret-writes';
import { Sender } from './sender';
import { SourceHealth } from './source-health';
import { watchAuditFile } from './sources/audit-file';
import { serveAuditWebhook } from './sources/audit-webhook';
import { ClosedNamespaces } from './sources/closed-namespaces';
import { watchEvents } from './sources/events';
import { watchLogs } from './sources/logs';
import { watchPods } from './sources/pods/index';
import { watchSecrets } from './sources/secrets';
import { watchServiceAccounts } from './sources/service-accounts';
import { watchStatus } from './sources/status';
import { watchWebhooks } from './sources/webhooks';

/** Leaves time for the workload that uses a new Secret to be made too. */
const CERTIFICATE_BEAT_MS = 10_000;

export interface Forwarder {
  outbox: Outbox;
  sender: Sender;
  sourceHealth: SourceHealth;
  /** Why it is not ready, until every source has synced or been refused. */
  unready(): string | undefined;
  /** Stops watching, and sends what is left. */
  stop(): Promise<void>;
}

export function startForwarder(
  connection: Connection,
  post: Post,
  config: WatchConfig,
  log: (message: string) => void,
  now: () => number = Date.now,
): Forwarder {
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);
  const outbox = new Outbox(() => sender.wake());
  const sourceHealth = new SourceHealth(({ name, state, problem }) => {
    if (signal.aborted) return;
    log(`The source "${name}" is ${state}. ${problem ?? ''}`.trim());
    sender.beatSoon();
  });
  let certificatesChangedAt: number | undefined;
  const heartbeat = (): Heartbeat => ({
    version: manifest.version,
    intervalSeconds: config.heartbeatSeconds,
    sources: sourceHealth.statuses(),
    dropped: outbox.dropped,
    certificatesChangedAt,
  });
  let keptFindings = 0;
  const carefulPost = keepingCredentials(post, kubeClient(connection), ({ origin }) => {
    const from = [origin.kind, [origin.namespace, origin.name].filter(Boolean).join('/')].join(' ').trim();
    const note = `${counted(++keptFindings, 'report')} stayed in the cluster, because a name in each looks like a credential. The last came from ${from}.`;
    sourceHealth.set('names that look like credentials', 'ok', note);
    if (keptFindings > 1) return;
    log(note);
    sender.beatSoon();
  });
  const sender = new Sender(outbox, carefulPost, heartbeat, log);
  const secretWrites = new SecretWrites(now);
  const context = {
    connection,
    config,
    outbox,
    sourceHealth,
    secretWrites,
    podReports: new PodReports(outbox, secretWrites, now),
    signal,
    now,
    log,
    onCertificateChanged() {
      certificatesChangedAt = Date.now();
      sender.beatSoon(CERTIFICATE_BEAT_MS);
    },
    followUps: new FollowUps(signal, () => outbox.dropped++),
  };

  watchEvents(context);
  void watchSecrets(context, watchServiceAccounts(context)).then(() => sender.beatSoon());
  const closed = new ClosedNamespaces(context);
  const followed = watchLogs(context, closed);
  if (config.sampleLogs) void watchPods(context, closed, followed);
  watchStatus(context);
  watchWebhooks(context);
  if (config.auditLog) watchAuditFile(context, config.auditLog);
  if (config.auditWebhook) serveAuditWebhook(context, config.auditWebhook);
  const sending = sender.run(signal);

  return {
    outbox,
    sender,
    sourceHealth,
    unready() {
      const awaited = sourceHealth.awaited();
      return awaited.length > 0 ? `Not yet synced: ${awaited.join('; ')}.` : undefined;
    },
    stop() {
      controller.abort();
      return sending;
    },
  };
}
