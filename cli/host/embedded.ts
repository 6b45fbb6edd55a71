import { createServer, type RequestListener, type Server } from 'node:http';
import type { SQSEvent } from 'aws-lambda';
import { listen } from '../../forwarder/process';
import { createHandlers } from '../../functions/handlers';
import type { HttpHandler } from '../../functions/http';
import { localBus } from '../../shared/adapters/embedded/local-bus';
import { localSealer } from '../../shared/adapters/envelope';
import { connectForge } from '../../shared/adapters/forges/connect';
import { oidcSettingsOf, publicUrlOf } from '../../shared/adapters/http/oidc-settings';
import { httpsServer, type TlsFiles } from '../../shared/adapters/http/serving';
import { sinkPoster } from '../../shared/adapters/http/sinks';
import { slackChat } from '../../shared/adapters/http/slack';
import { connector } from '../../shared/adapters/kube/registered';
import type { ApiPorts, Log, NotifyPorts, StateChanged, WakeUp } from '../../shared/domain/ports';
import { messageOf } from '../../shared/util/errors';
import { HOUR, MINUTE, SECOND } from '../../shared/util/time';
import { addressIn } from './address';
import { watchedStore } from './disk';
import { openFolder } from './folder';
import { gateway, NO_CONTEXT } from './gateway';

const SWEEP_MS = 500;
/** How soon commands find this back end once another one on the same folder has stopped. */
const ADDRESS_MS = 200;
const TIMEOUTS = { requestTimeout: 30 * SECOND, headersTimeout: 10 * SECOND, connectionsCheckingInterval: 5 * SECOND };

interface HostSettings extends Partial<TlsFiles> {
  dataDir: string;
  /** Whether no other back end may use the folder at the same time. */
  isExclusive: boolean;
  host: string;
  port: number;
  env: NodeJS.ProcessEnv;
  log: Log;
  onEvent(event: StateChanged): void;
}

export interface Host {
  url: string;
  ports: ApiPorts;
  ingest: HttpHandler;
  /** Whether the sealing key had to be made at this start. */
  isKeyNew: boolean;
  /** Starts the work. Until then the caller may set the mode and policy, with no repair racing it. */
  start(): void;
  /** Lets running repairs finish. */
  stop(): Promise<void>;
}

function apiServer({ tlsCert, tlsKey, log }: HostSettings): Server {
  if (!tlsCert && !tlsKey) return createServer(TIMEOUTS);
  if (!tlsCert || !tlsKey) throw new Error('To serve HTTPS, give both --tls-cert and --tls-key.');
  return httpsServer({ tlsCert, tlsKey }, log.error, TIMEOUTS);
}

/** The same handlers as on AWS, in one process over SQLite. */
export async function openHost(settings: HostSettings): Promise<Host> {
  const { dataDir, isExclusive, host, port, env, log, onEvent } = settings;
  const server = apiServer(settings);
  const chat = env.SLACK_BOT_TOKEN ? slackChat(env.SLACK_BOT_TOKEN.trim(), env.SLACK_API_URL) : undefined;
  const oidc = oidcSettingsOf(env);
  const givenUrl = publicUrlOf(env);
  const folder = openFolder(dataDir, isExclusive, env.FLEETMEND_TOKEN);
  const { key, isKeyNew, adminToken } = folder;
  const { store, problem } = watchedStore(folder.store, dataDir);
  // The port opens before the handlers exist, because they need its number. Requests wait here until the start.
  let beginAnswering: (listener: RequestListener) => void;
  const answering = new Promise<RequestListener>((resolve) => {
    beginAnswering = resolve;
  });
  server.on('request', (request, response) => answering.then((answer) => answer(request, response)));
  if (folder.oldLogIn)
    log.info(
      `Another database was copied over this back end's, so it is taken as a restore. The old database's log is kept in ${folder.oldLogIn}.`,
    );
  const url = (await listen(server, host, port)).replace(/^http/, settings.tlsCert ? 'https' : 'http');
  const publicUrl = givenUrl ?? (host === '127.0.0.1' ? url : undefined);
  const provider = oidc && (await import('../../shared/adapters/http/oidc')).oidcProvider({ ...oidc, publicUrl }, env);

  let [isStarted, isStopping] = [false, false];
  async function onWakeUp(wakeUp: WakeUp): Promise<void> {
    const event = { Records: [{ messageId: wakeUp.id, body: JSON.stringify({ detail: wakeUp }) }] } as SQSEvent;
    if (isStarted) await handlers[wakeUp.worker](event, NO_CONTEXT);
  }
  const bus = localBus({ onWakeUp, onEvent }, log);
  const ports: ApiPorts & NotifyPorts = {
    ...{ store, bus, log, now: Date.now },
    sealer: localSealer(key),
    connect: connector(),
    probeIntervalMs: MINUTE,
    routinePerSweep: 400,
    longPoll: { ms: 20 * SECOND, isEnding: () => isStopping },
    unready: problem,
    slack: async () => ({ chat, signingSecret: env.SLACK_SIGNING_SECRET?.trim() }),
    forge: async (repository) => connectForge(repository, env),
    sinkCredential: async (variable) => env[variable],
    postToSink: sinkPoster(env),
    adminToken: async () => adminToken,
    publicUrl,
    consoleFiles: async () => (await import('virtual:console')).default,
    identityProvider: async () => provider,
  };
  const handlers = createHandlers(ports);
  const address = addressIn(dataDir, url);
  const timers: NodeJS.Timeout[] = [];
  const logFailure = (error: unknown): void => log.error('The store is failing', { error: messageOf(error) });
  const every = (interval: number, work: () => Promise<unknown>): number =>
    timers.push(setInterval(() => work().catch(logFailure), interval));

  return {
    url,
    ports,
    ingest: handlers.ingest,
    isKeyNew,
    start() {
      isStarted = true;
      beginAnswering(gateway(handlers));
      address.publish();
      every(ADDRESS_MS, async () => address.publish());
      every(SWEEP_MS, () => handlers.sweep({}, NO_CONTEXT));
      every(HOUR, async () => folder.store.purge());
    },
    async stop() {
      isStopping = true;
      for (const timer of timers) clearInterval(timer);
      address.withdraw();
      // An agent's connection falls idle only when its poll ends.
      setInterval(() => server.closeIdleConnections(), 100).unref();
      await Promise.all([bus.drain(), new Promise((closed) => server.close(closed))]);
      folder.close();
    },
  };
}
