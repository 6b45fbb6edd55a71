import type { Kube } from '../engine/kube';
import type { Forge, Repository } from './forge';
import type { IdentityProvider } from './identity';

/** `recheck` does the same work as `remediate`, but only what is routine, and gives way to the other two. */
export const WORKERS = ['remediate', 'notify', 'recheck'] as const;
export type Worker = (typeof WORKERS)[number];
/** When each worker must next look at a record, in epoch milliseconds. */
export type Due = Partial<Record<Worker, number>>;

/** Due work is indexed in these sets. `unsorted` holds what the first release wrote, which knew no difference. */
export type DueSet = 'urgent' | 'routine' | 'unsorted';

export const dueSetOf = ({ remediate, notify }: Due): DueSet =>
  (remediate ?? notify) === undefined ? 'routine' : 'urgent';

export interface Key {
  collection: string;
  id: string;
}

export interface Row {
  id: string;
  /** Opaque, and never used twice. */
  version: string;
  value: unknown;
  due: Due;
  /** Only for a counter. */
  counts?: Record<string, number>;
}

export interface Write extends Key {
  value: unknown;
  due?: Due;
  /** From this moment the record counts as absent. */
  expiresAt?: number;
}

/** Stored along with a write, all or nothing, whatever is there already. A counter keeps its value unless given one. */
export type Effect =
  | { put: Write }
  | { remove: Key }
  | { count: Key & Pick<Write, 'expiresAt'>; amounts: Record<string, number>; value?: unknown };

export interface Range {
  prefix?: string;
  after?: string;
  limit: number;
  /** From the last id to the first. */
  isReversed?: boolean;
}

export interface Page<T> {
  items: T[];
  /** Pass as `after` for the next page. A page may be short, or empty, and still have one. */
  next?: string;
}

export interface Store {
  get(key: Key): Promise<Row | undefined>;
  /** Those that exist, in any order. */
  getMany(collection: string, ids: string[]): Promise<Row[]>;
  /** Writes only if the stored version is `version`, or if there is no record when that is undefined. */
  put(write: Write, version: string | undefined, effects?: Effect[]): Promise<boolean>;
  remove(key: Key, version: string, effects?: Effect[]): Promise<boolean>;
  /** In order of id. */
  list(collection: string, range: Range): Promise<Page<Row>>;
  /** Wipes what is left of earlier versions of records, where the store can. */
  scrub?(): void;
  /** Up to about `limit` of the records in one set that are due, oldest first. May lag behind writes. */
  due(set: DueSet, now: number, limit: number): Promise<(Key & { due: Due })[]>;
}

/** The furthest ahead that a wake-up is sent. */
export const WAKE_AHEAD_MS = 4500;

/** Tells a worker to look at a record. It may be lost or repeated. */
export interface WakeUp extends Key {
  version: 1;
  worker: Worker;
  /** Set when the record is due only in a moment, which a sweep that comes once a minute would miss by far. */
  at?: number;
}

/** Published for users' own rules, at least once and in any order. */
export interface StateChanged {
  version: 1;
  incident: string;
  /** Rises with each entry in the incident's history. */
  sequence: number;
  at: string;
  cluster: string;
  fingerprint: string;
  repair: string;
  target: { kind: string; namespace?: string; name: string };
  from?: string;
  to: string;
  reason: string;
  summary: string;
  by?: string;
  planHash?: string;
}

/** Both reject unless every message was taken. */
export interface Bus {
  wake(wakeUps: WakeUp[]): Promise<void>;
  publish(events: StateChanged[]): Promise<void>;
}

/** What is sealed for one cluster opens for no other. */
export interface Sealer {
  seal(cluster: string, plaintext: string): Promise<string>;
  open(cluster: string, sealed: string): Promise<string>;
}

type Metric =
  | 'FindingsAccepted'
  | 'FindingsSkipped'
  | 'FindingsDeferred'
  | 'Repaired'
  | 'Failed'
  | 'SlackErrors'
  | 'OverdueSeconds';

export interface Log {
  info(message: string, fields?: Record<string, unknown>): void;
  /** For logs that are searched by field, and too much for a terminal. */
  trace(message: string, fields?: Record<string, unknown>): void;
  error(message: string, fields?: Record<string, unknown>): void;
  count(metric: Metric, value: number): void;
}

export interface EksCredentials {
  clusterName: string;
  region: string;
  roleArn: string;
  externalId?: string;
}

export interface ClusterAccess {
  server: string;
  caCertificate?: string;
  proxyUrl?: string;
  /** The name in its certificate, if that is not the server's. */
  tlsServerName?: string;
  credentials: { token: string } | { eks: EksCredentials };
}

export interface ChatMessage {
  text: string;
  blocks?: object[];
}

export interface Posted {
  channel: string;
  ts: string;
}

/** Each call is tried once, and rejects with a `DeliveryError`. */
export interface Chat {
  post(channel: string, message: ChatMessage, thread?: { ts: string; broadcast: boolean }): Promise<Posted>;
  update(posted: Posted, message: ChatMessage): Promise<void>;
  postEphemeral(channel: string, user: string, message: ChatMessage): Promise<void>;
}

export interface CorePorts {
  store: Store;
  bus: Bus;
  log: Log;
  now(): number;
  /** The most routine work that one sweep wakes, if it does not come once a minute. */
  routinePerSweep?: number;
}

export interface ClusterPorts extends CorePorts {
  sealer: Sealer;
  connect(access: ClusterAccess): Kube;
  /** The kubeconfig's cluster under `fleetmend run`. Its credentials are never stored. */
  local?: { name: string; kube: Kube };
  /** Set for a process that treats every cluster as observed, whatever its record says. */
  observeOnly?: boolean;
  /** How often a quiet cluster is asked whether it still answers, if not hourly. */
  probeIntervalMs?: number;
  /** Where people reach the console, for the link in an Event. */
  publicUrl?: string;
}

export interface SlackPorts extends CorePorts {
  /** Either part is absent until it is set up. */
  slack(): Promise<{ chat?: Chat; signingSecret?: string }>;
}

export interface SinkRequest {
  url: string;
  headers?: Record<string, string>;
  body: object;
}

export interface SinkPorts extends CorePorts {
  sinkCredential(variable: string): Promise<string | undefined>;
  /** It follows no redirect. It rejects if there is no answer, and says why without the URL, which may be a credential. */
  postToSink(request: SinkRequest): Promise<{ status: number; retryAfterMs?: number }>;
  /** Where people reach the console, for links in messages. */
  publicUrl?: string;
}

export interface NotifyPorts extends SlackPorts, SinkPorts {
  forge(repository: Repository): Promise<Forge>;
}

export interface AgentPorts extends CorePorts, Pick<ClusterPorts, 'observeOnly'> {
  /** Set where it costs nothing to hold an agent's poll open until there is work. */
  longPoll?: { ms: number; isEnding(): boolean };
}

export interface ApiPorts extends ClusterPorts, SlackPorts, SinkPorts, AgentPorts {
  adminToken(): Promise<string>;
  /** The console's files, by name. */
  consoleFiles(): Promise<Partial<Record<string, string>>>;
  /** Nothing until single sign-on is set up. */
  identityProvider(): Promise<IdentityProvider | undefined>;
  /** Why the host is not ready yet, if it is not. */
  unready?(): Promise<string | undefined>;
}
