import { describeTooLarge, type PassedOver } from '../../shared/adapters/kube/errors';
import type { Connection } from '../../shared/adapters/kube/http';
import { listAndWatch, type Watch } from '../../shared/adapters/kube/watch';
import { factsInMessage, MAX_MESSAGE } from '../../shared/findings/messages';
import type { Recognised } from '../../shared/findings/recognise';
import { triggersIn } from '../../shared/findings/triggers';
import type { WatchConfig } from '../config';
import type { FollowUps } from '../follow-ups';
import type { Outbox } from '../outbox';
import type { PodReports } from '../pod-reports';
import type { SecretWrites } from '../secret-writes';
import type { SourceHealth } from '../source-health';
import { type Metadata, Tracked } from '../tracked';

/** How many of an object's Secrets or containers are kept track of. */
const MAX_PARTS = 100;
/** How many objects that are too large to read are remembered. That is enough to keep a source's health saying so. */
const MAX_OVERSIZED = 1000;
const TICK_MS = 500;

/** What every source is given. */
export interface SourceContext {
  connection: Connection;
  config: WatchConfig;
  outbox: Outbox;
  sourceHealth: SourceHealth;
  followUps: FollowUps;
  podReports: PodReports;
  secretWrites: SecretWrites;
  signal: AbortSignal;
  now(): number;
  log(message: string): void;
  onCertificateChanged(): void;
}

/** The facts at the start of a message. If the rest of it may hold more, that counts as a dropped sighting. */
export function scanMessage({ outbox }: SourceContext, message: string, isAboutPod = false): Recognised[] {
  for (let at = MAX_MESSAGE; at < message.length; at += MAX_MESSAGE) {
    if (triggersIn(message.slice(at, at + MAX_MESSAGE), false).length === 0) continue;
    outbox.dropped++;
    break;
  }
  return factsInMessage(message, isAboutPod);
}

/** Calls `work` twice a second until the signal aborts, for a source that acts when something is due. */
export function everyTick({ signal }: SourceContext, work: () => void): void {
  if (signal.aborted) return;
  const timer = setInterval(work, TICK_MS).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
}

/** The first entries of a list in an object. If it has more, that counts as a dropped sighting. */
export function firstParts<T>({ outbox }: SourceContext, parts: T[]): T[] {
  if (parts.length > MAX_PARTS) outbox.dropped++;
  return parts.slice(0, MAX_PARTS);
}

type Spec<T> = Omit<Watch<T>, 'onHealth' | 'onTooLarge' | 'idleMs' | 'signal'>;

/** Starts a watch whose health is reported under `name`. Resolves when it has first synced, or failed to. */
export function watch<T>(
  { connection, config, sourceHealth, signal }: SourceContext,
  name: string,
  spec: Spec<T>,
): Promise<void> {
  sourceHealth.expect(name);
  /** By UID. One that could not be identified stays until the next full list. */
  const oversized = new Map<string | undefined, PassedOver>();
  let isInStep = false;
  function reportIfInStep(): void {
    const problem = oversized.size > 0 ? describeTooLarge('objects', [...oversized.values()]) : undefined;
    if (isInStep) sourceHealth.set(name, problem ? 'capped' : 'ok', problem);
  }
  function onItem(item: T, type: 'ADDED' | 'MODIFIED' | 'DELETED'): void {
    const uid = (item as { metadata?: Metadata }).metadata?.uid;
    if (uid !== undefined && oversized.delete(uid)) reportIfInStep();
    spec.onItem(item, type);
  }
  return new Promise((settled) => {
    void listAndWatch<T>(connection, {
      ...spec,
      idleMs: config.idleSeconds * 1000,
      signal,
      onItem,
      onTooLarge(identity, isDeleted) {
        // Its metadata is all that a source needs to forget an object.
        if (isDeleted && identity && spec.form !== 'table') return onItem({ metadata: identity } as T, 'DELETED');
        const { uid, namespace, name } = identity ?? {};
        if (oversized.size < MAX_OVERSIZED) oversized.set(uid, { namespace, name });
        reportIfInStep();
      },
      onList(phase) {
        if (phase === 'begins') oversized.clear();
        spec.onList?.(phase);
      },
      onHealth(problem) {
        isInStep = !problem;
        if (problem) sourceHealth.set(name, 'blind', problem.message, problem.isFinal);
        reportIfInStep();
        settled();
      },
    });
  });
}

/** Runs `start` for each object of a watch, and again when its spec changes. Each start's signal aborts at its end. */
export function watchEach(
  context: SourceContext,
  name: string,
  spec: Pick<Spec<unknown>, 'path' | 'labelSelector'>,
  start: (object: string, context: SourceContext) => void,
): Promise<void> {
  const running = new Tracked<{ controller: AbortController; spec: string }>(({ controller }) => controller.abort());
  context.signal.addEventListener('abort', () => {
    for (const { controller } of running.values.values()) controller.abort();
  });
  return watch<{ metadata: Metadata }>(context, name, {
    ...spec,
    form: 'metadata',
    onList: running.onList,
    onItem({ metadata }, type) {
      const spec = `${metadata.uid}/${metadata.generation}`;
      if (type === 'DELETED' || running.values.get(metadata.name)?.spec !== spec) running.end(metadata.name);
      if (type === 'DELETED') return;
      const known = running.values.get(metadata.name);
      const controller = known?.controller ?? new AbortController();
      running.keep(metadata.name, { controller, spec });
      if (!known) start(metadata.name, { ...context, signal: controller.signal });
    },
  });
}
