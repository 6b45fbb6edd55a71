import { iso } from '../../util/time';
import type { Manifest, Ref } from '../kube';

/** The chart's admission policy refuses a longer one. */
export const MAX_EVENT_MESSAGE = 1000;

interface OwnEvent {
  /** The end of its name. A second Event with the same key is refused with 409. */
  key: string;
  about: Ref<string> & { apiVersion: string; uid?: string };
  /** The chart's admission policy lists these too. */
  reason: 'Repaired' | 'RepairUndone' | 'Diagnosed';
  message: string;
  at: number;
}

/**
 * It is never a Warning. Forwarders of every version, and "why", read only Warnings, so none of them can take fleetmend's
 * own words for a new report.
 */
export const ownEvent = ({ key, about, reason, message, at }: OwnEvent): Manifest<'Event'> => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { namespace: about.namespace ?? 'default', name: `fleetmend.${key}` },
  involvedObject: about,
  type: 'Normal',
  reason,
  message: message.slice(0, MAX_EVENT_MESSAGE),
  source: { component: 'fleetmend' },
  firstTimestamp: iso(at),
  lastTimestamp: iso(at),
  count: 1,
});
