import { namespacesOf } from '../../engine/inspect/inspect';
import { collect, describeRef } from '../../engine/kube';
import type { Incident } from '../incident/incident';
import type { CorePorts, Page, Range } from '../ports';
import { type Buckets, COUNTERS, sumOf, sumUnder } from '../store/counters';
import { merged, type Source } from '../store/pages';
import {
  GROUP_PREFIX,
  groupBucketsOf,
  groupsOfAudience,
  IGNORED_SUFFIX,
  type Listing,
  TOTAL_PREFIX,
  totalBucketsOf,
} from '../timeline/listing';
import { STATES, type State } from '../timeline/timeline';
import { coverageFor, isInAudience } from './audiences';
import { type Filter, isAmong, narrowestViewer } from './filter';
import { groupsWithWords } from './group-search';
import { allIncidents, incidentPage } from './incidents';
import { fingerprintSearchedFor } from './ranges';
import { wordsIn } from './search';
import { type Viewer, visibleAmong } from './visibility';

/** How many parts of counters, or incidents, are read at a time. */
const BATCH_SIZE = 1000;
/** A page ends after this many batches, or as soon after as its last group is whole. */
const MAX_BATCHES = 3;

export type Counts = Partial<Record<State, number>>;

/** One fault, in however many clusters. */
export interface Group extends Pick<Listing, 'fingerprint' | 'repair' | 'target' | 'scope'> {
  /** When the last cluster to have it first reported it. */
  newestAt: number;
  states: Counts;
  /** The parts of its counter. Each names the last incident to join it, unless an earlier release counted that. */
  parts: { id?: string; counts: Record<string, number> }[];
}

type About = Pick<Listing, 'repair' | 'target' | 'scope' | 'firstSeen'>;
type Part = About & { fingerprint: string; counts: Record<string, number> };
type Wanted = Filter & { search?: string };

/** The conditions that a counter can answer. */
function isWanted(part: Part, { repair = part.repair, namespace, search = '' }: Wanted): boolean {
  const text = [part.fingerprint, part.repair, describeRef(part.target), part.scope].join(' ').toLowerCase();
  return (
    repair === part.repair &&
    isAmong(namespace, namespacesOf(part)) &&
    wordsIn(search).every((word) => text.includes(word))
  );
}

/** Whether a filter asks about something that the counters do not know, so that the incidents must be read. */
const needsRecords = ({ cluster, label, name, code, fingerprint, q, since }: Wanted): boolean =>
  Boolean(cluster || label || name || code || fingerprint || q || since);

export function byState(counts: Buckets, { state: states = [...STATES], ignored }: Wanted): Counts {
  const countOf = (bucket: string): number => counts[bucket] ?? 0;
  const sums = states.map((state) => [state, countOf(state) + (ignored ? countOf(state + IGNORED_SUFFIX) : 0)]);
  return Object.fromEntries(sums.filter(([, count]) => count));
}

const partOf = (incident: Incident, amount = 1): Part => ({
  ...incident,
  counts: Object.fromEntries(groupBucketsOf(incident).map((bucket) => [bucket, amount])),
});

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

/** Reads the next batch of the groups' parts, in order of fingerprint. Its cursors begin with a fingerprint. */
async function partReader(ports: CorePorts, wanted: Wanted): Promise<(after?: string) => Promise<Page<Part>>> {
  const viewer = await narrowestViewer(ports, wanted);
  const coverage = needsRecords(wanted) ? 'none' : await coverageFor(ports, viewer);
  if (coverage === 'none')
    return async (after) => {
      const { items, next } = await incidentPage(ports, wanted, { after, limit: BATCH_SIZE });
      return { items: items.map((incident) => partOf(incident)), next };
    };
  const prefixes = coverage === 'all' ? [GROUP_PREFIX] : coverage.audiences.map(groupsOfAudience);
  const corrections = coverage === 'all' ? [] : await correctionsFor(ports, viewer, coverage.relabelled);
  const counters = merged([...prefixes.map((prefix) => countersUnder(ports, prefix)), correctingParts(corrections)]);
  return async (after) => {
    const { items, next } = await counters(after, BATCH_SIZE);
    return { items: items.flatMap(({ record }) => record ?? []), next };
  };
}

/** Nothing if the filter wants none of it. */
function groupOfParts(parts: Part[], wanted: Wanted): Group | undefined {
  const [newest] = parts.toSorted((a, b) => b.firstSeen - a.firstSeen);
  const states = byState(sumOf(parts), wanted);
  if (!newest || Object.keys(states).length === 0 || !isWanted(newest, wanted)) return undefined;
  const { fingerprint, repair, target, scope, firstSeen: newestAt } = newest;
  return { fingerprint, repair, target, scope, newestAt, states, parts };
}

/**
 * Groups in order of fingerprint. Each counts only the incidents that the filter wants. A page reads a bounded number, so it
 * may be short, but it never has a part of a group. Its cursor is a fingerprint, or an id before which that group had nothing.
 */
async function readGroups(ports: CorePorts, wanted: Wanted, { after, limit }: Range): Promise<Page<Group>> {
  const read = await partReader(ports, wanted);
  const items: Group[] = [];
  let cursor = after && !after.includes('-') ? `${after}~` : after;
  let parts: Part[] = [];
  function endGroup(): void {
    const group = groupOfParts(parts, wanted);
    if (group) items.push(group);
    parts = [];
  }
  for (let batches = 1; ; batches++) {
    const page = await read(cursor);
    for (const part of page.items) {
      const last = parts[0]?.fingerprint;
      if (last && last !== part.fingerprint) {
        endGroup();
        if (items.length >= limit || batches > MAX_BATCHES) return { items, next: last };
      }
      parts.push(part);
    }
    cursor = page.next;
    const open = parts[0]?.fingerprint;
    if (open && cursor?.startsWith(open)) continue;
    endGroup();
    if (!cursor) return { items };
    // A counter's cursor is always inside an open group, so this one is an id.
    if (items.length >= limit || batches >= MAX_BATCHES) return { items, next: cursor };
  }
}

/** Whether a search of groups would have to read more incidents than one page may. It then searches only their rows. */
export async function searchesOnlyRows(ports: CorePorts, wanted: Wanted): Promise<boolean> {
  if (!wanted.q || wanted.namespace || needsRecords({ ...wanted, q: undefined })) return false;
  const viewer = await narrowestViewer(ports, wanted);
  if ((await coverageFor(ports, viewer)) === 'none' || (await fingerprintSearchedFor(ports, wanted))) return false;
  const counts = Object.values(byState(await totalsFor(ports, viewer), wanted));
  return counts.reduce((sum, count) => sum + count, 0) > MAX_BATCHES * BATCH_SIZE;
}

export async function groupPage(ports: CorePorts, wanted: Wanted, { after, limit }: Range): Promise<Page<Group>> {
  const { q = '', ...rest } = wanted;
  if (!(await searchesOnlyRows(ports, wanted))) return readGroups(ports, wanted, { after, limit });
  const { items, next } = await readGroups(ports, rest, { after, limit: Infinity });
  const found = await groupsWithWords(ports, items, q, wanted.viewer);
  return { items: found.slice(0, limit), next: found.length > limit ? found[limit - 1]?.fingerprint : next };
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
