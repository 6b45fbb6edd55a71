import { QUIET_PERIOD } from '../../../engine/clues/present';
import { repairNamed } from '../../../engine/repairs/registry';
import type { Evidence } from '../../../engine/repairs/repair';
import { reporterKey } from '../../../findings/namespaces';
import type { Finding } from '../../../findings/schema';
import { canonical } from '../../../util/text';
import { DAY, earliest, SECOND } from '../../../util/time';
import { isClosed } from '../../timeline/timeline';
import { type Incident, isHeld, type StoredEvidence } from '../incident';
import { grantOf } from '../parts/consent';
import { PAUSE_AFTER_REPORT, scheduled } from '../parts/schedule';
import { isSnoozed } from './on-snooze';

/** For each of trusted and other evidence, so that neither can crowd out the other. */
const MAX_EVIDENCE = 60;
const MAX_EVIDENCE_BYTES = 40 * 1024;
/** However many reports keep coming, they are looked at after this long. */
const LONGEST_SETTLE = 10 * SECOND;
const MAX_PAST_EVIDENCE = 8;
const MAX_TALLIES = 100;
const EVIDENCE_LIFETIME = 7 * DAY;

export interface Report {
  finding: Finding;
  trusted: boolean;
  isUnverified?: boolean;
}

export const currentEvidence = (incident: Incident, now: number): StoredEvidence[] =>
  incident.evidence.filter(({ lastSeen }) => lastSeen >= Math.max(incident.evidenceFrom, now - EVIDENCE_LIFETIME));

/** When to look at news. Each new kind of report puts that off a little, if its repair waits for reports to settle. */
function lookAt(incident: Incident, isNewKind: boolean, now: number): number {
  const { requestedAt, inspectedAt } = incident.schedule;
  const settle = grantOf(incident) ? 0 : (repairNamed(incident.repair)?.settleFor?.(incident) ?? 0);
  if (requestedAt === undefined) return now + settle;
  if (!isNewKind || requestedAt <= now) return requestedAt;
  const unseen = incident.evidence.map(({ firstSeen }) => firstSeen).filter((at) => at > inspectedAt);
  const waitingSince = Math.min(now, ...unseen);
  return Math.min(now + settle, waitingSince + LONGEST_SETTLE);
}

/** Counts a finding once however often it is sent, and asks for a recheck if the finding is news. */
export function onFinding(incident: Incident, { finding, trusted, isUnverified }: Report, now: number): Incident {
  const { series, total, fact, origin, phrase } = finding;
  const counted = incident.tallies.find(([each]) => each === series)?.[1] ?? 0;
  if (total <= counted) return incident;

  const current = currentEvidence(incident, now);
  const isSame = (each: Evidence): boolean =>
    each.trusted === trusted &&
    canonical(each.fact) === canonical(fact) &&
    reporterKey(each.fact, each.origin) === reporterKey(fact, origin);
  const known = current.find(isSame);
  const alike = current.filter((each) => each.trusted === trusted);
  const hasRoom = alike.length < MAX_EVIDENCE && JSON.stringify(alike).length < MAX_EVIDENCE_BYTES;
  // A complaint that goes on after its incident has closed is still the same complaint.
  const earlier = known ?? incident.evidence.find((each) => isSame(each) && each.lastSeen > now - QUIET_PERIOD);
  const entry = { fact, origin, phrase, trusted, isUnverified, firstSeen: earlier?.firstSeen ?? now, lastSeen: now };
  // Evidence that has been dealt with stays for people to read, while there is room.
  const past = incident.evidence.filter((each) => !current.includes(each) && !isSame(each)).slice(-MAX_PAST_EVIDENCE);
  const added = !known && hasRoom ? [entry] : [];
  const evidence = [...current.map((each) => (each === known ? entry : each)), ...added];

  const { state, abandoned, work, schedule } = incident;
  const mayHaveReturned = isClosed(incident) || abandoned || state === 'repairing' || work.is === 'leased';
  const isNews = added.length > 0 || mayHaveReturned;
  const isQuietened = isHeld(incident) || isSnoozed(incident);
  // If its Event was left to expire because the reports had stopped, this report brings it back.
  const { renewAt = 0 } = schedule.event ?? {};
  const renewal = schedule.recheckAt && renewAt > incident.lastSeen ? Math.max(renewAt, now) : undefined;
  const recheckAt = earliest(schedule.recheckAt, renewal, isQuietened ? now + PAUSE_AFTER_REPORT : undefined);
  return {
    ...scheduled(incident, isNews ? { requestedAt: lookAt(incident, !known, now) } : { recheckAt }),
    count: incident.count + total - counted,
    lastSeen: now,
    evidence: [...past, ...evidence],
    tallies: [...incident.tallies.filter(([each]) => each !== series).slice(1 - MAX_TALLIES), [series, total]],
  };
}
