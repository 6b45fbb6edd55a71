import pMap from 'p-map';
import { FIELD_FORMS } from '../../findings/names';
import { customGroupOf } from '../../graph/table';
import { distinct, plain, some } from '../../util/text';
import { ifReadable } from '../clues/readable';
import { placer } from '../graph/readers';
import { type AnyObject, type Reference, referencesOf } from '../graph/references';
import { tableOf } from '../graph/served';
import { activityOf } from '../graph/workloads';
import { API_VERSIONS, describeRef, type KubeReader, type Ref } from '../kube';
import { explainFact } from '../repairs/registry';
import { absences } from '../scan/absence';
import { expiries, missingKeys, wrongTypes } from '../scan/contents';
import { missingGrants, withoutUnpermitted } from '../scan/grants';
import { Inventory } from '../scan/inventory';
import { outlineOf } from '../scan/outline';
import { malformedValues } from '../scan/values';
import type { Suspicion, World } from '../scan/world';
import { isSameRef, refTo } from './find';
import type { Sighting } from './sightings';
import { linkTo } from './tree';
import type { Stop } from './walk';

// Reads what the objects of a walk name, and puts the scan's checks to just those.

const READS_AT_ONCE = 8;
const CHECKS = [absences, missingKeys, wrongTypes, expiries, malformedValues, missingGrants];
/** These keep a pod from starting. Any other flaw is a workload's cause only if its symptom fits, which the engine judges. */
const STOPS_PODS = ['secret-missing', 'secret-key-missing', 'serviceaccount-missing'];
const GRANTS = { kind: 'ReferenceGrant', apiVersion: 'gateway.networking.k8s.io/v1beta1' };

/** How an object uses what it names, in a few words. */
export function describeUse({ use, how, variable, volume, mounts, keys }: Reference<string>): string {
  const ofKeys = keys && use === 'data' ? `, key${keys.length > 1 ? 's' : ''} ${some(keys.map(plain))}` : '';
  if (use === 'account') return 'its account';
  if (use === 'subject' || use === 'role') return `its ${use}`;
  if (how === 'variable') return variable ? `variable ${plain(variable)}${ofKeys}` : 'variables, by envFrom';
  if (how === 'file')
    return `volume ${plain(volume)}${mounts?.some(({ subPath }) => subPath) ? ', by subPath' : ''}${ofKeys}`;
  if (how === 'pull') return 'pull Secret';
  if (how === 'tls') return 'TLS certificate';
  return how === 'driver' ? "a volume's driver" : `named in its spec${ofKeys}`;
}

/** Nothing if it may not be read. `object` is absent if it does not exist. */
async function readTarget(kube: KubeReader, ref: Reference['to']): Promise<{ object?: AnyObject } | undefined> {
  if (!FIELD_FORMS.objectName.test(ref.name)) return {};
  const read = kube.get(ref).then((live) => live && { ...live, kind: ref.kind, apiVersion: API_VERSIONS[ref.kind] });
  return ifReadable(read.then((object) => ({ object })));
}

/** A Secret that could be in several namespaces is the one that exists, or else is missing from the first. */
async function settled(kube: KubeReader, references: Reference[]): Promise<Reference[]> {
  const kept = references.map(async (reference): Promise<Reference[]> => {
    const { to, unsure } = reference;
    if (!unsure) return [reference];
    const reads = await Promise.all(unsure.namespaces.map((namespace) => readTarget(kube, { ...to, namespace })));
    const existing = unsure.namespaces.filter((_, at) => reads[at]?.object);
    if (existing.length > 1 || (existing.length === 0 && reads.includes(undefined))) return [reference];
    const isMeant = to.namespace === (existing[0] ?? unsure.namespaces[0]);
    return isMeant ? [{ ...reference, unsure: undefined, optional: !unsure.isNeeded }] : [];
  });
  return (await Promise.all(kept)).flat();
}

/** They go below the first pod, so that the tree reads from the workload through its pod to the Secret. */
function addLinks({ link }: Stop, references: Reference[], stateOf: (ref: Ref<string>) => string | undefined): void {
  const pod = link.kind === 'ServiceAccount' ? undefined : link.children.find(({ kind }) => kind === 'Pod');
  for (const to of distinct(references.map((each) => each.to))) {
    const uses = references.filter((each) => isSameRef(each.to, to));
    const via =
      some(distinct(uses.map(describeUse)), 2, '; ') + (uses.every((each) => each.optional) ? ', optional' : '');
    (pod ?? link).children.push(linkTo(to, { via, state: stateOf(to) }));
  }
}

export interface Checked {
  sightings: Sighting[];
  /** Flaws that need not be the cause of anything. */
  remarks: string[];
}

export async function checkReferences(kube: KubeReader, stops: Stop[], now: number): Promise<Checked> {
  const [table, place] = [tableOf(kube), placer(kube)];
  const [checked, inventory] = [new Inventory(table), new Inventory(table)];
  const users = stops.filter(({ isCopy }) => !isCopy);
  const references = await Promise.all(
    users.map(async ({ object }) => settled(kube, await place(referencesOf(object, table), object.metadata.namespace))),
  );
  const targets = distinct(references.flat().map(({ to }) => to));
  const reads = await pMap(targets, (ref) => readTarget(kube, ref), { concurrency: READS_AT_ONCE });
  const unread: Omit<Ref<string>, 'name'>[] = targets.filter((_, at) => !reads[at]);
  const found = reads.flatMap((read) => read?.object ?? []);
  for (const namespace of distinct(
    references.flat().flatMap(({ to, needsGrant }) => (needsGrant && to.namespace) || []),
  )) {
    const grants = await ifReadable(kube.list(GRANTS, { namespace }));
    if (!grants) unread.push({ ...GRANTS, namespace });
    found.push(...(grants ?? []).map((grant) => ({ ...grant, ...GRANTS })));
  }
  for (const object of found) inventory.add(outlineOf(object, { table, now }));

  function stateOf(ref: Ref<string>): string | undefined {
    const read = reads[targets.findIndex((each) => isSameRef(each, ref))];
    return read ? (read.object ? undefined : 'does not exist') : 'could not be read';
  }
  for (const [at, stop] of users.entries()) {
    const own = references[at] ?? [];
    addLinks(stop, own, stateOf);
    const isAtRest = !stop.isFailing && ['idle', 'ended'].includes(activityOf(stop.object));
    checked.add({ ...outlineOf(stop.object, { table, now }), references: own, activity: isAtRest ? 'idle' : 'active' });
  }

  const knows = (kind: string, namespace?: string): boolean =>
    !unread.some((each) => each.kind === kind && each.namespace === namespace);
  const cluster = { inventory, knows, unread: [], unreadKinds: [], outOfScope: [], ownerWith: () => undefined };
  const world: World = { checked, cluster, now };
  const suspicions = withoutUnpermitted(CHECKS.flatMap((check) => check(world)));
  const isCause = ({ severity, code, seenIn, fact }: Suspicion): boolean =>
    fact !== undefined &&
    severity === 'error' &&
    (STOPS_PODS.includes(code) || !seenIn.references.some(({ use }) => use === 'account'));

  const sightings = suspicions.filter(isCause).flatMap(({ fact, seenIn }): Sighting | [] => {
    const user = users.find(({ object }) => isSameRef(refTo(object), seenIn.ref));
    const origin = { source: 'scan', ...seenIn.ref, apiGroup: customGroupOf(user?.object.apiVersion) } as const;
    const isForPods = seenIn.references.some(({ use }) => use === 'account');
    const where = `${describeRef(seenIn.ref)} ${isForPods ? 'cannot start a pod without it' : 'names it'}.`;
    return fact ? { fact, origin, firstSeen: now, lastSeen: now, where } : [];
  });
  const remarks = suspicions
    .filter((each) => !isCause(each))
    .flatMap(({ summary, fact }) => summary ?? (fact && explainFact(fact)?.summary) ?? []);
  return { sightings, remarks };
}
