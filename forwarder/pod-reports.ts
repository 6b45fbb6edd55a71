import { posix } from 'node:path';
import { isBare403, withoutRepeated403 } from '../shared/findings/messages';
import { isSymptom } from '../shared/findings/namespaces';
import { FILE_UPDATE } from '../shared/findings/pods';
import type { Fact, Origin } from '../shared/findings/schema';
import { MINUTE, SECOND } from '../shared/util/time';
import type { Outbox } from './outbox';
import { type KnownPod, type PodProfile, workloadKey } from './pod-profile';
import type { SecretWrites } from './secret-writes';

const FIRST_PAUSE = 30 * SECOND;
/** Well under the time after which the back end takes silence for the end of a complaint. */
const MAX_PAUSE = 10 * MINUTE;
const MAX_REMEMBERED = 5000;
const MAX_SYMPTOMS_PER_CONTAINER = 5;

/** The container that some text came from. */
export interface Speaker {
  source: 'logs' | 'pods';
  pod: KnownPod;
  container: string;
}

interface Sighting {
  fact: Fact;
  phrase?: string;
}

/** How one symptom of one workload was last sent. */
interface Sent {
  at: number;
  pause: number;
  newestPodAt: number;
  lastSecretChange: number;
}

/** Whether a Secret or a binding could be behind a symptom. Each one that is sent costs the back end an inspection. */
function couldBeOurs(fact: Fact, { secrets, secretFolders, hasToken }: PodProfile): boolean {
  if (fact.kind === 'workload-failing' && fact.file) return secretFolders.includes(posix.dirname(fact.file));
  if (fact.kind === 'key-pair-mismatch' && fact.name) return true;
  return secrets.length > 0 || (hasToken && isBare403(fact));
}

/** Sets a key, and forgets the one that was set longest ago if there are too many. */
function remember<V>(map: Map<string, V>, key: string, value: V): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_REMEMBERED) map.delete(map.keys().next().value ?? '');
}

const keyOf = ({ pod, container }: Speaker): string => `${pod.profile.namespace}/${pod.name}/${container}`;

/** Reports what pods say. A fact goes to the outbox each time, and a symptom only when it is worth an inspection. */
export class PodReports {
  readonly #sent = new Map<string, Sent>();
  /** What each container last showed. */
  readonly #shown = new Map<string, { at: number; symptoms: Sighting[] }>();

  constructor(
    private readonly outbox: Outbox,
    private readonly secretWrites: SecretWrites,
    private readonly now: () => number,
  ) {}

  /** Returns the facts that count, even if one was held back as a repeat. */
  report(speaker: Speaker, found: Sighting[]): Fact[] {
    const counted = withoutRepeated403(found).filter(
      ({ fact }) => !isSymptom(fact) || couldBeOurs(fact, speaker.pod.profile),
    );
    if (counted.length === 0) return [];
    for (const sighting of counted) this.#send(speaker, sighting);
    const symptoms = counted.filter(({ fact }) => isSymptom(fact)).slice(-MAX_SYMPTOMS_PER_CONTAINER);
    remember(this.#shown, keyOf(speaker), { at: this.now(), symptoms });
    return counted.map(({ fact }) => fact);
  }

  /** For a container that fails and has said nothing new. The symptoms that it has shown since that time still stand. */
  reportFailing(speaker: Speaker, since: number): void {
    const shown = this.#shown.get(keyOf(speaker));
    const symptoms: Sighting[] = shown && shown.at >= since ? shown.symptoms : [{ fact: { kind: 'workload-failing' } }];
    for (const symptom of symptoms) if (couldBeOurs(symptom.fact, speaker.pod.profile)) this.#send(speaker, symptom);
  }

  #send(speaker: Speaker, { fact, phrase }: Sighting): void {
    if (isSymptom(fact) && !this.#takeTurn(speaker, fact)) return;
    const { source, pod, container } = speaker;
    const { namespace, workload, serviceAccount, secrets } = pod.profile;
    const origin: Origin = { source, namespace, kind: 'Pod', name: pod.name, serviceAccount, workload, container };
    const relabelled = isSymptom(fact) ? this.secretWrites.relabelledAmong(namespace, secrets) : [];
    this.outbox.add(fact, relabelled.length > 0 ? { ...origin, relabelled } : origin, phrase);
  }

  /** Whether to send a symptom now. One that merely repeats is sent at growing pauses. */
  #takeTurn({ pod: { profile, createdAt }, container }: Speaker, fact: Fact): boolean {
    const key = `${workloadKey(profile)}/${container}/${JSON.stringify(fact)}`;
    const [now, last] = [this.now(), this.#sent.get(key)];
    const lastSecretChange = this.secretWrites.lastChangeAmong(profile.namespace, profile.secrets);
    const isRepeat = last && createdAt <= last.newestPodAt && lastSecretChange <= last.lastSecretChange;
    // Only a complaint from after this time shows that a program has not read its changed file again.
    const filesUpdatedAt = lastSecretChange + FILE_UPDATE;
    const isFirstSinceUpdate = last && last.at <= filesUpdatedAt && now > filesUpdatedAt;
    if (isRepeat && !isFirstSinceUpdate && now < last.at + last.pause) return false;
    remember(this.#sent, key, {
      at: now,
      pause: isRepeat ? Math.min(MAX_PAUSE, last.pause * 2) : FIRST_PAUSE,
      newestPodAt: Math.max(createdAt, last?.newestPodAt ?? 0),
      lastSecretChange: Math.max(lastSecretChange, last?.lastSecretChange ?? 0),
    });
    return true;
  }
}
