import { move, noted } from '../../timeline/timeline';
import type { Incident, Queued } from '../incident';

export type QueueEvent =
  | { type: 'queued'; queued: Queued; revision: number }
  /** With the `revision` that the rollout named, a member that never had to queue is told too. */
  | { type: 'dequeued'; rollout: string; reason: string; revision?: number }
  /** Its turn came, and it refused the approval. So does one that has that approval already, and keeps it. */
  | { type: 'turnRefused'; rollout: string; reason: string; revision?: never };

export const queueOf = ({ queued, plan }: Incident): Queued | undefined =>
  queued?.planHash === plan?.hash ? queued : undefined;

export function onQueueEvent(incident: Incident, event: QueueEvent, now: number): Incident {
  const { state, approval, queued } = incident;
  if (event.type === 'queued') {
    const next = { ...incident, queued: event.queued };
    const isNews = event.revision === incident.revision && queueOf(next) && queued?.rollout !== event.queued.rollout;
    return isNews ? move(next, state, event.queued.reason, now, { notifyLevel: 'edit' }) : incident;
  }
  const { rollout, reason, revision } = event;
  if (approval?.rollout === rollout && event.type === 'turnRefused') return incident;
  if (approval?.rollout === rollout)
    return move({ ...incident, approval: undefined, paused: undefined }, 'awaiting-approval', reason, now);
  const isWaiting = queued
    ? queued.rollout === rollout
    : revision === incident.revision && !incident.history.some((each) => each.reason === reason);
  if (!isWaiting) return incident;
  const next = { ...incident, queued: undefined, partialApprovals: undefined };
  return state === 'awaiting-approval'
    ? move(next, state, reason, now, { notifyLevel: 'reply' })
    : noted(next, reason, now, { notifyLevel: 'reply' });
}
