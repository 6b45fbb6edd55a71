import { namespacesOf } from '../../engine/inspect/inspect';
import { collect, describeRef } from '../../engine/kube';
import type { Incident } from '../incident/incident';
import type { CorePorts, Page, Range } from '../ports';
import { type Buckets, COUNTERS, sumOf, sumUnder } from '../store/counters';
import { merged, type Source } from '../store/pages';
import {
  bucketOf,
  GROUP_PREFIX,
  groupsOfAudience,
  IGNORED_SUFFIX,
  type Listing,
  TOTAL_PREFIX,
  totalBucketsOf,
} from '../timeline/listing';
import { STATES, type State } from '../timeline/timeline';
import { coverageFor, isInAudience } from './audiences';
import { allIncidents, type Filter, incidentPage } from './incidents';
import { type Viewer, visibleAmong } from './visibility';

/** Counter parts, or incidents while they are not indexed, that are read at a time. */
const STRIDE = 1000;

export type Counts = Partial<Record<State, number>>;

/** One fault, in however many clusters. */
export interface Group extends Pick<Listing, 'fingerprint' | 'repair' | 'target' | 'scope'> {
  /** When the last cluster to have it first reported it. */
  newestAt: number;
  states: Counts;
}

type About = Pick<Listing, 'repair' | 'target' | 'scope' | 'firstSeen'>;
type Part = About & { fingerprint: string; counts: Record<string, number> };
type Wanted = Pick<Filter, 'repair' | 'state' | 'ignored' | 'viewer' | 'cluster' | 'namespace'> & { search?: string };

function isWanted(part: Part, { repair = part.repair, namespace, search = '' }: Wanted): boolean {
  const text = [part.fingerprint, part.repair, describeRef(part.target), part.scope].join(' ').toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return (
    repair === part.repair &&
    (!namespace || namespacesOf(part).includes(namespace)) &&
    words.every((word) => text.includes(word))
  );
}

function byState(counts: Buckets, { state: states = [...STATES], ignored }: Wanted): Counts {
  const countOf = (bucket: string): number => counts[bucket] ?? 0;
  const sums = states.map((state) => [state, countOf(state) + (ignored ? countOf(state + IGNORED_SUFFIX) : 0)]);
  return Object.fromEntries(sums.filter(([, count]) => count));
}

const partOf = (incident: Incident, amount = 1): Part => ({ ...incident, counts: { [bucketOf(incident)]: amount } });

/** An incident that a team's counters lack (1), or that they still hold though the team no longer sees it (-1). */
type Correction = [incident: Incident, amount: number];

/** Finds what a team's counters have wrong, by reading the incidents of the clusters whose labels have just changed. */
async function correctionsFor(ports: CorePorts, viewer: Viewer | undefined, clusters: string[]): Promise<Correction[]> {
  const corrections: Correction[] = [];
  if (!viewer) return corrections;
  for (const cluster of clusters) {
    const all = await collect(allIncidents(ports, { cluster }));
    const visible = new Set(await visibleAmong(ports, viewer, all));
    for (const incident of all) {
      const amount = Number(visible.has(incident)) - Number(isInAudience(viewer, incident.audience));
      if (amount !== 0) corrections.push([incident, amount]);
    }
  }
  return corrections;
}

/** Corrections as further parts of their groups' counters. */
const correctingParts =
  (corrections: Correction[]): Source<Part> =>
  async (after = '') => ({
    items: corrections
      .map(([incident, amount]) => ({
        cursor: `${incident.fingerprint}/${incident.id}`,
        record: partOf(incident, amount),
      }))
      .filter(({ cursor }) => cursor > after),
  });

const countersUnder =
  (ports: CorePorts, prefix: string): Source<Part> =>
  async (after, limit) => {
    const { items, next } = await ports.store.list(COUNTERS, { prefix, after: after && prefix + after, limit });
    const parts = items.map(({ id, value, counts = {} }) => {
      const cursor = id.slice(prefix.length);
      const { record } = value as { record: About };
      return { cursor, record: { ...record, fingerprint: cursor.split('/')[0] ?? '', counts } };
    });
    return { items: parts, next: next?.slice(prefix.length) };
  };

/** The parts of each group that comes after a fingerprint, in order. */
async function* partsAfter(
  ports: CorePorts,
  { viewer, cluster }: Wanted,
  fingerprint: string | undefined,
): AsyncGenerator<Part> {
  // Counters know no clusters, and one cluster's incidents are few.
  const coverage = cluster ? 'none' : await coverageFor(ports, viewer);
  const prefixes = typeof coverage === 'string' ? [GROUP_PREFIX] : coverage.audiences.map(groupsOfAudience);
  const corrections = typeof coverage === 'string' ? [] : await correctionsFor(ports, viewer, coverage.relabelled);
  const counters = merged([...prefixes.map((prefix) => countersUnder(ports, prefix)), correctingParts(corrections)]);
  let after = fingerprint && `${fingerprint}~`;
  do {
    if (coverage === 'none') {
      const { items, next } = await incidentPage(ports, { viewer, cluster, ignored: true }, { after, limit: STRIDE });
      yield* items.map((incident) => partOf(incident));
      after = next;
    } else {
      const { items, next } = await counters(after, STRIDE);
      yield* items.flatMap(({ record }) => record ?? []);
      after = next;
    }
  } while (after);
}

/** Groups in order of fingerprint, which is also the cursor. It reads a bounded number, so a page may be short. */
export async function groupPage(ports: CorePorts, wanted: Wanted, { after, limit }: Range): Promise<Page<Group>> {
  const items: Group[] = [];
  let parts: Part[] = [];
  let read = 0;
  function endGroup(): void {
    const [newest] = parts.toSorted((a, b) => b.firstSeen - a.firstSeen);
    const states = byState(sumOf(parts), wanted);
    parts = [];
    if (!newest || Object.keys(states).length === 0 || !isWanted(newest, wanted)) return;
    const { fingerprint, repair, target, scope, firstSeen: newestAt } = newest;
    items.push({ fingerprint, repair, target, scope, newestAt, states });
  }
  for await (const part of partsAfter(ports, wanted, after)) {
    const last = parts[0]?.fingerprint;
    if (last && last !== part.fingerprint) {
      endGroup();
      if (items.length >= limit || read >= 5 * STRIDE) return { items, next: last };
    }
    parts.push(part);
    read++;
  }
  endGroup();
  return { items };
}

/** How many incidents and alerts are in each bucket of the totals. */
export async function totalsFor(ports: CorePorts, viewer?: Viewer): Promise<Buckets> {
  const coverage = await coverageFor(ports, viewer);
  if (coverage === 'all') return sumUnder(ports, TOTAL_PREFIX);
  const counts: Buckets = coverage === 'none' ? {} : sumOf(coverage.totals);
  function add(incident: Incident, amount: number): void {
    for (const bucket of totalBucketsOf(incident)) counts[bucket] = (counts[bucket] ?? 0) + amount;
  }
  if (coverage === 'none') for await (const incident of allIncidents(ports, { viewer })) add(incident, 1);
  else for (const correction of await correctionsFor(ports, viewer, coverage.relabelled)) add(...correction);
  return counts;
}

export const countsByState = async (ports: CorePorts, ignored: boolean, viewer?: Viewer): Promise<Counts> =>
  byState(await totalsFor(ports, viewer), { ignored });
