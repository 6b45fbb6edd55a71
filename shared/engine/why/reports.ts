import { factsInMessage, messagesIn, originOf } from '../../findings/messages';
import { WANTS_TOKEN_ANNOTATION } from '../../findings/names';
import { isNamespaceKnown } from '../../findings/namespaces';
import { containerStatusesOf } from '../../findings/pods';
import type { Origin } from '../../findings/schema';
import { placesAt, textAt, textIn } from '../../graph/paths';
import { factOfProducer } from '../../graph/producer-facts';
import { PRODUCERS, type Producer } from '../../graph/producers';
import { canonical, plain } from '../../util/text';
import { timeOf } from '../../util/time';
import { listCustom } from '../clues/custom-kinds';
import { SUPPLIED_KINDS } from '../clues/producer';
import { ifReadable } from '../clues/readable';
import { type AnyObject, as } from '../graph/references';
import type { KubeReader, Live } from '../kube';
import { RECENT, type Sources } from './logs';
import type { Sighting } from './sightings';
import type { Stop } from './walk';

// Reads what Kubernetes and its controllers report about the objects of a walk, in Events and in their status.

type Event = Live<'Event'>;

const CONFIG_MAP_FIELDS = [
  'initContainers|containers[].envFrom[].configMapRef.name',
  'initContainers|containers[].env[].valueFrom.configMapKeyRef.name',
  'volumes[].configMap.name',
];
const MAX_SOUGHT = 3;

export const lastSeenOf = ({ series, lastTimestamp, eventTime, metadata }: Event): number =>
  timeOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp);

/** The Events of a cluster-scoped object are stored in "default". */
export const readWarnings = async (kube: KubeReader, namespace = 'default'): Promise<Event[]> =>
  (await ifReadable(kube.list('Event', { namespace, fieldSelector: 'type=Warning' }))) ?? [];

/** A pod's Events, and those about making pods, are history once it works. */
export function warningsAbout({ object, isFailing, makers }: Stop, warnings: Event[], now: number): Event[] {
  const objects = [{ ...object.metadata, kind: object.kind }, ...(isFailing ? makers : [])];
  return warnings.filter((event) => {
    const { kind, name, uid } = event.involvedObject;
    const isAboutIt = objects.some((each) => each.kind === kind && each.name === name && (!uid || each.uid === uid));
    const isCurrent = kind !== 'Pod' && event.reason !== 'FailedCreate' && lastSeenOf(event) > now - RECENT;
    return isAboutIt && (isFailing || isCurrent);
  });
}

function sightingsInEvent(event: Event, more: Partial<Origin> = {}): Sighting[] {
  const { involvedObject: about, message = '', firstTimestamp, metadata } = event;
  const namespace = metadata.namespace === 'default' && !about.namespace ? undefined : metadata.namespace;
  const origin = { ...originOf('events', namespace, about.kind, about.name, about.apiVersion), ...more };
  const times = { firstSeen: timeOf(firstTimestamp) || lastSeenOf(event), lastSeen: lastSeenOf(event) };
  const where = `An Event on ${plain(`${about.kind} ${about.name}`)}`;
  return factsInMessage(message, about.kind === 'Pod').map((found) => ({ ...found, origin, ...times, where }));
}

/** The facts that an object's own fields state. */
function statedBy(object: AnyObject, isFailing: boolean): Pick<Sighting, 'fact' | 'phrase'>[] {
  const { kind, apiVersion, metadata } = object;
  const { namespace, name, annotations } = metadata;
  if (kind === 'Pod') {
    // Only the kubelet's words are taken here. A termination message is the program's, and counts as its log.
    const waiting = containerStatusesOf(as('Pod', object)).flatMap(({ state }) => state?.waiting?.message ?? []);
    return waiting.flatMap((message) => factsInMessage(message, true));
  }
  if (kind === 'ServiceAccount' && annotations?.[WANTS_TOKEN_ANNOTATION] === 'true')
    return [{ fact: { kind: 'token-missing', namespace, name, cause: 'annotated' } }];
  if (SUPPLIED_KINDS[kind] && isFailing)
    return [{ fact: { kind: 'supplier-failed', supplier: kind, namespace, name } }];
  const fact = factOfProducer(apiVersion, kind, object as Producer);
  const found = [...new Set(messagesIn(object.status))].flatMap((message) => factsInMessage(message, false));
  return fact ? [{ fact }, ...found] : found;
}

/** An ExternalSecret can make a ConfigMap too. A pod that waits for it then waits for the store. */
async function storesBehindConfigMaps({ reader, now }: Sources, { spec, metadata }: AnyObject): Promise<Sighting[]> {
  const names = CONFIG_MAP_FIELDS.flatMap((path) => placesAt({ value: spec }, path).map(textIn));
  if (names.length === 0) return [];
  const [kind, { namespace }] = ['ExternalSecret', metadata];
  const { apiVersions = [] } = PRODUCERS[kind] ?? {};
  const makesOne = (each: Producer): boolean =>
    textAt({ value: each }, 'spec.target.manifest.kind') === 'ConfigMap' &&
    names.includes(each.spec?.target?.name ?? each.metadata.name);
  const producers = await ifReadable(listCustom<Producer>(reader.kube, { kind, apiVersions }, { namespace }, makesOne));
  const affected = { kind: 'Pod', namespace, name: metadata.name };
  return (producers ?? []).flatMap((producer) => {
    const fact = factOfProducer(apiVersions[0] ?? '', kind, producer);
    const origin = originOf('status', namespace, kind, producer.metadata.name);
    const where = `${kind} ${producer.metadata.name} cannot make the ConfigMap that Pod ${metadata.name} needs.`;
    return fact ? { fact, origin, firstSeen: now, lastSeen: now, where, affected } : [];
  });
}

export async function reportedAbout(sources: Sources, stop: Stop, warnings: Event[]): Promise<Sighting[]> {
  const { now } = sources;
  const { object, isFailing } = stop;
  const { kind, apiVersion, metadata } = object;
  const pod = kind === 'Pod' ? as('Pod', object) : undefined;
  const ofPod = pod ? { serviceAccount: pod.spec?.serviceAccountName || 'default' } : {};
  const inEvents = warningsAbout(stop, warnings, now).flatMap((event) => sightingsInEvent(event, ofPod));
  // The engine trusts the kubelet's words in the same way, whether they are in an Event or in the pod's status.
  const origin = {
    ...originOf(pod ? 'events' : 'status', metadata.namespace, kind, metadata.name, apiVersion),
    ...ofPod,
  };
  const where = `The status of ${kind} ${metadata.name}`;
  // A status has no times, so an Event with the same fact is the better witness.
  const inStatus = statedBy(object, isFailing)
    .filter(({ fact }) => !inEvents.some((each) => canonical(each.fact) === canonical(fact)))
    .map((found) => ({
      ...found,
      origin,
      firstSeen: now,
      lastSeen: now,
      where: found.phrase ? where : `${where} shows it.`,
    }));
  const stores = pod?.status?.phase === 'Pending' ? await storesBehindConfigMaps(sources, object) : [];
  return [...inEvents, ...inStatus, ...stores];
}

/**
 * A log seldom says in which namespace it misses a Secret. If the garbage collector has reported a Secret of that name,
 * its report takes the place of the complaint, because it has both the namespace and the cause.
 */
export async function withCollectedSecrets(kube: KubeReader, sightings: Sighting[]): Promise<Sighting[]> {
  let sought = 0;
  const replaced = sightings.map(async (sighting): Promise<Sighting[]> => {
    const { fact, origin } = sighting;
    if (fact.kind !== 'secret-missing' || origin.source !== 'pods' || sought++ >= MAX_SOUGHT) return [sighting];
    const namespace = isNamespaceKnown(fact, origin) ? fact.namespace : undefined;
    const fieldSelector = `reason=OwnerRefInvalidNamespace,involvedObject.kind=Secret,involvedObject.name=${fact.name}`;
    const events = (await ifReadable(kube.list('Event', { namespace, fieldSelector }))) ?? [];
    const recent = events.filter((event) => lastSeenOf(event) > sighting.lastSeen - RECENT);
    const collected = recent.flatMap((event) => sightingsInEvent(event));
    return collected.length > 0 ? collected.map((each) => ({ ...each, affected: origin })) : [sighting];
  });
  return (await Promise.all(replaced)).flat();
}
