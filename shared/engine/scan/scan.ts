import pMap from 'p-map';
import type { Finding, Origin } from '../../findings/schema';
import { TABLE, type Table } from '../../graph/table';
import { some } from '../../util/text';
import { textOf } from '../../util/words';
import { type CredentialList, credentialsIn } from '../credentials/list';
import { Notes } from '../credentials/notes';
import { validEdits } from '../edits/edit';
import { noteOn } from '../edits/notes';
import { tableOf } from '../graph/served';
import { inspect } from '../inspect/inspect';
import { describeRef, type KubeReader, type Ref } from '../kube';
import type { ScanGaps } from '../protocol/messages';
import { explainFact, repairNamed, subjectOf } from '../repairs/registry';
import { type Description, type Fix, mapTexts } from '../repairs/repair';
import { absences } from './absence';
import { expiries, failingProducers, missingKeys, wrongTypes } from './contents';
import { changedImmutables, changedTypes, helmConflicts } from './deploy';
import { missingGrants, withoutUnpermitted } from './grants';
import { Inventory, keyOf } from './inventory';
import { OPERATOR_CHECKS } from './operators';
import { IGNORE_ANNOTATION, type Location, type Manifested } from './outline';
import { outlineManifests } from './outline-manifests';
import { overlay } from './overlay';
import { collectedSecrets, foreignOwners } from './owners';
import { isMadeOnMount, missingProviderClasses } from './provider-classes';
import { type ReadOptions, readCluster } from './read-cluster';
import { missingTokens, upgradeTo } from './tokens';
import { absentEverywhere } from './unsure';
import { malformedValues } from './values';
import { webhooks } from './webhooks';
import { find, isAtLeast, mostSevereFirst, type Severity, type Snapshot, type Suspicion, type World } from './world';

const CHECKS = [
  ...[absences, missingKeys, wrongTypes, changedTypes, changedImmutables, expiries, failingProducers],
  ...[absentEverywhere, missingGrants, missingProviderClasses, malformedValues],
  ...[missingTokens, foreignOwners, collectedSecrets, webhooks, ...OPERATOR_CHECKS],
];
/** An inspection takes a dozen calls, so past this many a problem is described from what the check saw. */
const MAX_INSPECTED = 500;
const INSPECTED_AT_ONCE = 8;
const MAX_HAND_OVERS = 3;
const MAX_USERS = 20;
/** Each problem's words and fix take a few kilobytes. */
const MAX_PROBLEMS = 20_000;

/** Those that no repair has. */
export const SCAN_CODES = {
  'certificate-unissued': 'A CertificateSigningRequest has no certificate.',
  'immutable-changed': "The manifests change a binding's role, or the data of an immutable Secret.",
  'token-cleanup': 'Kubernetes 1.29 and later will invalidate a token that goes unused for a year.',
};

export interface Problem {
  code: string;
  severity: Severity;
  target: Ref<string>;
  detail?: string;
  summary: string;
  advice: string;
  location?: Location;
  fix?: Fix<string>;
  /** The first few objects that show it. */
  seenIn: (Ref<string> & { location?: Location })[];
  /** What a forwarder would send, once a client had failed. */
  finding?: Pick<Finding, 'fact' | 'origin'>;
}

export interface ScanOptions extends ReadOptions {
  /** By default the one that `kube` has. */
  table?: Table;
  manifests?: Manifested[];
  kube?: KubeReader;
  /** A minor version. */
  upgradeTo?: number;
  /** The Helm release that the manifests are for. */
  release?: string;
  /** Is given what was read, for a caller that asks more of it. */
  onRead?(world: World): void;
}

export interface ScanResult {
  problems: Problem[];
  /** How many of the mildest problems were left out, because there are too many. */
  omitted: number;
  objects: number;
  /** By annotations. */
  silenced: number;
  unread: string[];
  /** See `Snapshot.outOfScope`. */
  outOfScope: string[];
}

function isSilenced(world: World, { code, seenIn, target }: Suspicion): boolean {
  const codes = [seenIn, find(world, target)].flatMap(
    (each) => each?.metadata.annotations?.[IGNORE_ANNOTATION]?.split(/[\s,]+/) ?? [],
  );
  return codes.some((each) => [code, '*', 'true'].includes(each));
}

const originOf = ({ seenIn: { ref, apiGroup } }: Suspicion): Origin => ({ source: 'scan', ...ref, apiGroup });

/** Nothing if its repair finds no fault. What could not be looked into is added to `unread`. */
async function inspected(
  suspicion: Suspicion,
  kube: KubeReader,
  now: number,
  unread: Set<string>,
  handOvers = 0,
): Promise<Partial<Description<string>> | undefined> {
  const { fact, isQuestion } = suspicion;
  const origin = originOf(suspicion);
  const { subject } = (fact && subjectOf(fact, origin)) ?? {};
  const repair = subject && repairNamed(subject.repair);
  if (!fact || !subject || !repair) return {};
  const evidence = [{ fact, origin, trusted: true, firstSeen: now, lastSeen: now }];
  const outcome = await inspect(repair, subject, evidence, { kube, now, isJustScanned: true });
  if (outcome.verdict === 'healthy') {
    // A fault whose cause is another object is described by that cause.
    const cause = outcome.handOvers.find(({ namespace }) => !namespace)?.evidence.fact;
    const isFollowed = cause && handOvers < MAX_HAND_OVERS;
    return isFollowed ? inspected({ ...suspicion, fact: cause }, kube, now, unread, handOvers + 1) : undefined;
  }
  if (outcome.verdict === 'plan' || !['inspection-forbidden', 'inspection-too-large'].includes(outcome.code))
    return mapTexts(outcome, textOf);
  if (isQuestion || outcome.code === 'inspection-too-large')
    unread.add(`It could not look into ${describeRef(subject.target)}. ${textOf(outcome.advice)}`);
  return isQuestion ? undefined : explainFact(fact);
}

/** A check's own edits replace the repair's. They must correct the fault in every object that shows it. */
function fixOf(fault: Suspicion[], described: Fix<string> | undefined): Fix<string> | undefined {
  const all = fault.flatMap(({ edits = [] }) => edits);
  // One edit of a Secret's type serves all of its users.
  const isWhole = fault.every(({ edits }) => edits) || all[0]?.change === 'secret-type';
  const edits = isWhole ? validEdits(all) : undefined;
  if (!edits) return described;
  // An account is added once, however many workloads run as it.
  const needed = edits[0]?.change === 'add-object' ? edits.slice(0, 1) : edits;
  return { note: noteOn(needed), manifests: described?.manifests ?? [], edits: needed };
}

function problemOf([first, ...others]: [Suspicion, ...Suspicion[]], described: Partial<Description<string>>): Problem {
  const { target, detail, fact, because } = first;
  const seenIn = [first, ...others]
    .slice(0, MAX_USERS)
    .map(({ seenIn, path }) => ({ ...seenIn.ref, location: seenIn.manifest?.locate(path) }));
  const code = described.code ?? first.code;
  const users = [...new Set([first, ...others].map(({ seenIn: { ref } }) => `${ref.kind} ${ref.name}`))];
  const isUnsaid =
    !first.summary &&
    !code.startsWith('supplier-') &&
    /^(?:secret|serviceaccount)-missing$/.test(first.code) &&
    first.path.length > 0;
  return {
    ...{
      code,
      severity: code === 'producer-pending' && !first.code.endsWith('-expired') ? 'warning' : first.severity,
      target,
      detail,
    },
    summary: [first.summary ?? described.summary, isUnsaid && `It is named by ${some(users, 3)}.`]
      .filter(Boolean)
      .join(' '),
    advice: [because, first.advice ?? described.advice ?? described.fix?.note].filter(Boolean).join(' '),
    ...{ location: seenIn[0]?.location, fix: fixOf([first, ...others], described.fix), seenIn },
    finding: fact && { fact, origin: originOf(first) },
  };
}

/** Faults with one cause have the same words by now, so the first stands for them all. */
function oneForEachCause(problems: Problem[]): Problem[] {
  const said = new Set<string>();
  return problems.filter(({ code, summary }) => {
    const isRepeat = /^(?:supplier|producer|webhook)-/.test(code) && said.has(summary);
    said.add(summary);
    return !isRepeat;
  });
}

/** One list for each fault, with its most severe sighting first. The most severe faults come first too. */
function byFault(suspicions: Suspicion[]): [Suspicion, ...Suspicion[]][] {
  const faults = new Map<string, [Suspicion, ...Suspicion[]]>();
  for (const each of mostSevereFirst(suspicions)) {
    const key = `${each.code} ${keyOf(each.target)} ${each.detail}`;
    const fault = faults.get(key);
    if (fault) fault.push(each);
    else faults.set(key, [each]);
  }
  return [...faults.values()];
}

/** Checks manifests, a cluster, or manifests against a cluster. It only reads. */
export async function scan(options: ScanOptions): Promise<ScanResult> {
  const { now, release, table = options.kube ? tableOf(options.kube) : TABLE } = options;
  const kube = options.kube && { ...options.kube, table };
  const manifests = options.manifests && (await outlineManifests(options.manifests, { table, now, kube }));
  const reached = manifests?.all.flatMap(({ ref, references }) => [ref, ...references.map(({ to }) => to)]);
  const namespaces = reached ? [...new Set(reached.flatMap(({ namespace }) => namespace ?? []))] : options.namespaces;
  const cluster = kube && (await readCluster(kube, { ...options, namespaces, isWanted: manifests?.isUsed }));
  const checked = manifests ?? cluster?.inventory ?? new Inventory();
  const world = { manifests, cluster, checked, now };
  options.onRead?.(world);

  const helm = kube && manifests && (await helmConflicts(kube, manifests.all, release));
  const checks = options.upgradeTo ? [...CHECKS, upgradeTo(options.upgradeTo)] : CHECKS;
  // Of what is cluster-wide, a namespace is concerned by its own accounts' bindings, and by what its checks have placed there.
  const isInScope = ({ seenIn: { ref, references, whole } }: Suspicion): boolean =>
    !options.namespaces ||
    Boolean(ref.namespace ?? whole) ||
    references.some(({ to }) => namespaces?.includes(to.namespace ?? ''));
  const suspicions = [...withoutUnpermitted(checks.flatMap((check) => check(world))), ...(helm?.found ?? [])].filter(
    (each) => isInScope(each) && !isMadeOnMount(world, each),
  );
  const faults = byFault(suspicions.filter((each) => !isSilenced(world, each)));

  const reader = overlay(manifests, kube);
  const uninspected = new Set<string>();
  let inspections = options.isScheduled ? MAX_INSPECTED : 0;
  async function describe(fault: [Suspicion, ...Suspicion[]]): Promise<Problem[]> {
    const [first] = fault;
    const isInspected = first.isQuestion || (first.fact && !first.isSettled && inspections++ < MAX_INSPECTED);
    const described = isInspected
      ? await inspected(first, reader, now, uninspected)
      : ((first.fact && explainFact(first.fact)) ?? {});
    return described ? [problemOf(fault, described)] : [];
  }
  const problems = (await pMap(faults.slice(0, MAX_PROBLEMS), describe, { concurrency: INSPECTED_AT_ONCE })).flat();
  const unchecked = helm?.unread.length
    ? [`It may not read ${some(helm.unread)}, so Helm's ownership was not checked there.`]
    : [];
  return {
    problems: oneForEachCause(mostSevereFirst(problems)),
    omitted: Math.max(0, faults.length - MAX_PROBLEMS),
    objects: checked.all.length,
    silenced:
      byFault(suspicions.filter(({ isQuestion }) => !isQuestion)).length -
      faults.filter(([{ isQuestion }]) => !isQuestion).length,
    unread: [...(cluster?.unread ?? []), ...unchecked, ...uninspected],
    outOfScope: cluster?.outOfScope ?? [],
  };
}

interface ScannedFindings extends Omit<ScanGaps, 'leftOut'> {
  /** The most severe come first. */
  findings: Pick<Finding, 'fact' | 'origin'>[];
  credentials?: CredentialList;
}

/** What a back end makes incidents of. An expiry always counts, since it will be an error. */
export async function scanForFindings(
  kube: KubeReader,
  least: Severity,
  now: number,
  withCredentials = false,
): Promise<ScannedFindings> {
  const notes = withCredentials ? new Notes(now) : undefined;
  let cluster: Snapshot | undefined;
  const { problems, unread, outOfScope } = await scan({
    ...{ kube, now, isScheduled: true, onObject: notes?.take },
    onRead(world) {
      cluster = world.cluster;
    },
  });
  const counted = problems.filter(
    ({ severity, finding }) => isAtLeast(severity, least) || finding?.fact.kind === 'credential-expiring',
  );
  const findings = counted.flatMap(({ finding }) => finding ?? []);
  return {
    findings,
    unread: unread.filter((sentence) => !outOfScope.includes(sentence)),
    outOfScope,
    withoutRepair: counted.length - findings.length,
    credentials: notes && cluster && (await credentialsIn(kube, cluster, notes)),
  };
}
