import { canonical } from '../../../util/text';
import type { Reason } from '../../timeline/reasons';
import { move, noted } from '../../timeline/timeline';
import type { Incident } from '../incident';
import { approvalsIn, NO_CONSENT, type Queued } from '../parts/consent';

export type QueueEvent = { rollout: string; reason: Reason } & (
  | { type: 'queued'; planHash?: string; revision: number }
  /** With the `revision` that the rollout named, a member that never had to queue is told too. */
  | { type: 'dequeued'; revision?: number }
  /** Its turn came, and it refused the approval. So does one that has that approval already, and keeps it. */
  | { type: 'turnRefused'; revision?: never }
);

/** If the rollout has given its approval already, and no run has taken that up, it is taken back until the turn comes again. */
function queued(incident: Incident, event: QueueEvent & { type: 'queued' }, now: number): Incident {
  const { rollout, planHash, reason, revision } = event;
  const { consent, state, plan } = incident;
  const place: Queued = { is: 'queued', approvals: approvalsIn(consent), rollout, planHash, reason };
  if (consent.is === 'granted') {
    const next = { ...incident, consent: { ...place, approvals: consent.approvals.slice(0, -1) } };
    return consent.rollout === rollout && planHash === plan?.hash
      ? move(next, 'awaiting-approval', reason, now)
      : incident;
  }
  const isQueued = consent.is === 'queued' && consent.rollout === rollout;
  const isNews = isQueued ? consent.reason.code !== reason.code : revision === incident.revision;
  return isNews && planHash === plan?.hash
    ? move({ ...incident, consent: place }, state, reason, now, { notifyLevel: 'edit' })
    : incident;
}

export function onQueueEvent(incident: Incident, event: QueueEvent, now: number): Incident {
  if (event.type === 'queued') return queued(incident, event, now);
  const { state, consent, history } = incident;
  const { rollout, reason, revision } = event;
  const next = { ...incident, consent: NO_CONSENT };
  if (consent.is === 'granted')
    return consent.rollout === rollout && event.type === 'dequeued'
      ? move(next, 'awaiting-approval', reason, now)
      : incident;
  const isWaiting =
    consent.is === 'queued'
      ? consent.rollout === rollout
      : revision === incident.revision && !history.some((each) => canonical(each.reason) === canonical(reason));
  if (!isWaiting) return incident;
  return state === 'awaiting-approval'
    ? move(next, state, reason, now, { notifyLevel: 'reply' })
    : noted(next, reason, now, { notifyLevel: 'reply' });
}
