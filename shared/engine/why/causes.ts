import { canonical, distinct } from '../../util/text';
import type { Pod } from '../clues/workloads';
import { type Inspected, inspect, namespacesOf } from '../inspect/inspect';
import { type Ref, secretRef } from '../kube';
import { explainFact, repairNamed, subjectOf } from '../repairs/registry';
import type { Evidence, Subject } from '../repairs/repair';
import type { FoundCause } from './answer';
import { RECENT } from './logs';
import type { NearReader } from './reader';
import { remedyOf, remedyOfReport } from './remedy';
import { describeSighting, type Sighting } from './sightings';
import { assumingNamespaces, withVisibleRbac } from './tenant';

// Gives sightings to the engine, and follows each one that it hands on, as a back end would.

const MAX_HAND_OVERS = 4;
const MAX_SUBJECTS = 30;
const MAX_EVIDENCE = 2;
/** These can name their fault without seeing every binding. Any other repair would think that a binding which it cannot see does not exist. */
const CAN_DO_WITHOUT_RBAC = ['rbac', 'service-account', 'workload'];
const UNCONFIRMED_CODES = ['inspection-forbidden', 'inspection-too-large', 'namespace-unknown'];

/** A sighting on its way to its cause. */
interface Lead {
  report: Omit<Evidence, 'trusted'>;
  /** The namespace that the engine has worked out for it. */
  namespace?: string;
  sighting: Sighting;
  /** The objects that it has been handed on from. */
  trail: Ref<string>[];
}

export interface Traced {
  cause: FoundCause;
  /** The sightings that it explains. */
  sightings: Sighting[];
  /** The objects from the first that was reported to the cause's own. */
  trail: Ref<string>[];
}

export interface Search {
  reader: NearReader;
  now: number;
  /** The pods that were seen to fail. */
  failingPods: Pod[];
  onProgress?(text: string): void;
}

type Group = { subject: Subject; leads: Lead[]; evidence: Evidence[] };

function bySubject(leads: Lead[]): Map<string, Group> {
  const groups = new Map<string, Group>();
  for (const lead of leads) {
    const claimed = subjectOf(lead.report.fact, lead.report.origin, lead.namespace);
    if (!claimed) continue;
    const key = canonical(claimed.subject);
    const group = groups.get(key) ?? { subject: claimed.subject, leads: [], evidence: [] };
    group.leads.push(lead);
    group.evidence.push({ ...lead.report, trusted: claimed.trusted });
    groups.set(key, group);
  }
  return groups;
}

async function inspectGroup({ subject, evidence }: Group, search: Search): Promise<Inspected | undefined> {
  const { reader, failingPods } = search;
  const repair = repairNamed(subject.repair);
  if (!repair) return undefined;
  for (const namespace of namespacesOf(subject)) reader.near.add(namespace);
  const kube = assumingNamespaces(reader.kube);
  // A pod that failed yesterday has said nothing since, and that does not mean that its fault is over.
  const hasEnded = ({ origin }: Evidence): boolean =>
    failingPods.some(({ metadata, status }) => metadata.name === origin.name && status?.phase === 'Failed');
  const lastSeen = Math.max(...evidence.map((each) => each.lastSeen));
  return inspect(repair, subject, evidence, {
    kube: CAN_DO_WITHOUT_RBAC.includes(repair.name) ? withVisibleRbac(kube) : kube,
    now: evidence.every(hasEnded) ? Math.min(search.now, lastSeen + RECENT / 2) : search.now,
    isJustScanned: evidence.every(({ origin }) => origin.source === 'scan'),
    isForPerson: true,
  });
}

function causeOf({ subject, leads, evidence }: Group, outcome: Inspected, search: Search): FoundCause | undefined {
  if (outcome.verdict === 'healthy') return undefined;
  const { kind, namespace, name } = subject.target;
  const target = { kind, namespace, name };
  const witnesses = distinct(leads.map(({ sighting }) => sighting)).sort(
    (a, b) => Number(!a.phrase) - Number(!b.phrase),
  );
  const seen = distinct(witnesses.map(describeSighting)).slice(0, MAX_EVIDENCE);
  if (!UNCONFIRMED_CODES.includes(outcome.code))
    return { code: outcome.code, target, isConfirmed: true, evidence: seen, ...remedyOf(outcome, evidence, search) };
  const [reported] = evidence.flatMap(({ fact }) => {
    const explained = explainFact(fact);
    return explained ? { code: fact.kind, explained } : [];
  });
  return (
    reported && {
      code: reported.code,
      target,
      isConfirmed: false,
      evidence: seen,
      ...remedyOfReport(reported.explained),
    }
  );
}

/** A refused token is filed under its account, but the object to mend is its Secret. */
function refusedSecretOf({ code, target }: FoundCause, { evidence }: Group): Ref<string>[] {
  const names = evidence.flatMap(({ fact }) => (fact.kind === 'token-missing' && fact.secret) || []);
  return code === 'token-refused' ? names.slice(0, 1).map((name) => secretRef(target.namespace, name)) : [];
}

export async function traceCauses(sightings: Sighting[], search: Search): Promise<Traced[]> {
  const traced = new Map<string, Traced>();
  let leads = sightings.map((sighting): Lead => {
    const { where, affected, ...report } = sighting;
    return { report, sighting, trail: [] };
  });
  for (let round = 0; round <= MAX_HAND_OVERS && leads.length > 0; round++) {
    const groups = [...bySubject(leads)];
    if (groups.length > MAX_SUBJECTS)
      search.reader.note(`${groups.length} objects were reported, and only ${MAX_SUBJECTS} were looked into.`);
    leads = [];
    for (const [key, group] of groups.slice(0, MAX_SUBJECTS)) {
      const { kind, namespace, name } = group.subject.target;
      const own = group.leads.map(({ sighting }) => sighting);
      const known = traced.get(key);
      known?.sightings.push(...own);
      if (known) continue;
      search.onProgress?.(`Looking into ${kind} ${name}`);
      const outcome = await inspectGroup(group, search);
      const [first] = group.leads;
      if (!outcome || !first) continue;
      const trail = [...first.trail, { kind, namespace, name }];
      const cause = causeOf(group, outcome, search);
      if (cause) traced.set(key, { cause, sightings: own, trail: [...trail, ...refusedSecretOf(cause, group)] });
      const isOnTrail = !repairNamed(group.subject.repair)?.isHidden && kind !== 'Namespace';
      for (const { evidence: report, namespace: place } of outcome.handOvers) {
        const isSource = ({ report: each }: Lead): boolean =>
          each.phrase === report.phrase && each.origin.name === report.origin.name;
        const { sighting } = group.leads.find(isSource) ?? first;
        leads.push({ report, namespace: place, sighting, trail: isOnTrail && !place ? trail : first.trail });
      }
    }
  }
  return [...traced.values()];
}
