import { randomUUID } from 'node:crypto';
import { MAX_FINDINGS_BYTES, MAX_FINDINGS_PER_BATCH } from '../shared/findings/limits';
import { reporterKey } from '../shared/findings/namespaces';
import type { Fact, Finding, Origin } from '../shared/findings/schema';
import { inTurns } from './turns';

export const MAX_ENTRIES = 5000;
export const MAX_PER_NAMESPACE = 500;
export const MAX_PER_OBJECT = 100;
const FIRST_GAP_MS = 1000;
const MAX_GAP_MS = 60_000;
const DEFERRAL_MS = 60_000;

interface Entry {
  finding: Finding;
  /** The total that the back end has confirmed. */
  sent: number;
  notBefore: number;
  /** The wait between two sends, which doubles for as long as the fault keeps repeating. */
  gap: number;
}

type Entries = Map<string, Entry>;

const isSent = ({ finding, sent }: Entry): boolean => sent >= finding.total;

/** Coalesces sightings into running totals, in bounded memory. No namespace or pod can crowd out another. */
export class Outbox {
  /** Sightings that were dropped because the outbox was full, and follow-ups that were given up. */
  dropped = 0;
  sightings = 0;
  size = 0;
  readonly #namespaces = new Map<string, Entries>();

  constructor(
    private readonly onNews: () => void,
    private readonly now: () => number = Date.now,
  ) {}

  add(fact: Fact, origin: Origin, phrase?: string, times = 1): void {
    this.sightings += times;
    // A thousand pods with one fault are one entry. Only the collector's Event is about its own object.
    const subject = fact.kind === 'owner-ref-invalid' ? [origin.kind, origin.name] : [];
    const key = JSON.stringify([fact, origin.source, origin.serviceAccount, subject, reporterKey(fact, origin)]);
    const entries: Entries = this.#namespaces.get(origin.namespace ?? '') ?? new Map();
    const entry = entries.get(key);
    if (entry) {
      const wasSent = isSent(entry);
      entry.finding = { ...entry.finding, origin, total: entry.finding.total + times };
      if (wasSent) this.onNews();
    } else if (this.#makeRoom(entries, origin)) {
      entries.set(key, {
        finding: { series: randomUUID(), total: times, fact, origin, phrase },
        sent: 0,
        notBefore: 0,
        gap: 0,
      });
      this.#namespaces.set(origin.namespace ?? '', entries);
      this.size++;
      this.onNews();
    } else this.dropped += times;
  }

  #evict(entries: Entries, chosen: (entry: Entry) => boolean): boolean {
    for (const [key, entry] of entries) {
      if (!chosen(entry)) continue;
      this.dropped += entry.finding.total - entry.sent;
      this.size--;
      return entries.delete(key);
    }
    return false;
  }

  #makeRoom(entries: Entries, origin: Origin): boolean {
    let own = 0;
    for (const entry of entries.values()) if (entry.finding.origin.name === origin.name && !isSent(entry)) own++;
    if (own >= MAX_PER_OBJECT) return false;
    if (entries.size >= MAX_PER_NAMESPACE) return this.#evict(entries, isSent);
    if (this.size < MAX_ENTRIES) return true;
    let largest = entries;
    for (const [namespace, each] of this.#namespaces) {
      if (each.size === 0) this.#namespaces.delete(namespace);
      if (this.#evict(each, isSent)) return true;
      if (each.size > largest.size) largest = each;
    }
    return largest.size > entries.size + 1 && this.#evict(largest, () => true);
  }

  *#unsent(): Generator<Entry> {
    for (const entries of this.#namespaces.values())
      for (const entry of entries.values()) if (!isSent(entry)) yield entry;
  }

  /** When the next finding may go, if any is waiting. */
  nextAt(): number {
    let next = Infinity;
    for (const { notBefore } of this.#unsent()) next = Math.min(next, notBefore);
    return next;
  }

  /** The next batch, with namespaces taking turns. Call `settle` with the series that the back end deferred. */
  take(everything = false): { findings: Finding[]; settle(deferred: string[]): void } {
    const ready = [...this.#unsent()].filter(({ notBefore }) => everything || notBefore <= this.now());
    let bytes = 0;
    const chosen = inTurns(ready, ({ finding }) => finding.origin.namespace)
      .slice(0, MAX_FINDINGS_PER_BATCH)
      .filter(({ finding }) => {
        bytes += JSON.stringify(finding).length;
        return bytes <= MAX_FINDINGS_BYTES;
      })
      .map((entry) => ({ entry, finding: entry.finding }));
    const settle = (deferred: string[]): void => {
      const now = this.now();
      for (const { entry, finding } of chosen) {
        const isHot = now < entry.notBefore + entry.gap;
        entry.gap = isHot ? Math.min(MAX_GAP_MS, entry.gap * 2) : FIRST_GAP_MS;
        entry.notBefore = now + (deferred.includes(finding.series) ? DEFERRAL_MS : entry.gap);
        if (!deferred.includes(finding.series)) entry.sent = finding.total;
      }
    };
    return { findings: chosen.map(({ finding }) => finding), settle };
  }
}
