import { move } from '../store/timeline';
import type { Incident } from './incident';

/** An incident's place in a later wave of a rollout. It holds for one plan, and until the state changes. */
export interface Queued {
  rollout: string;
  planHash?: string;
  revision: number;
  reason: string;
}

export type QueueEvent =
  | { type: 'queued'; queued: Queued }
  /** With the `revision` that the rollout named, a member that never had to queue is told too. */
  | { type: 'dequeued'; rollout: string; reason: string; revision?: number };

export const queueOf = ({ queued, plan, revision }: Incident): Queued | undefined =>
  queued?.revision === revision && queued.planHash === plan?.hash ? queued : undefined;

export function onQueueEvent(incident: Incident, event: QueueEvent, now: number): Incident {
  const { state, approval } = incident;
  if (event.type === 'queued') {
    const next = { ...incident, queued: event.queued };
    const isNews = queueOf(next) && queueOf(incident)?.rollout !== event.queued.rollout;
    return isNews ? move(next, state, event.queued.reason, now, { notifyLevel: 'edit' }) : incident;
  }
  const { rollout, reason, revision } = event;
  if (approval?.rollout === rollout)
    return move({ ...incident, approval: undefined, paused: undefined }, 'awaiting-approval', reason, now);
  const isWaiting = (queueOf(incident)?.rollout ?? (revision === incident.revision && rollout)) === rollout;
  return isWaiting && incident.reason !== reason
    ? move({ ...incident, queued: undefined }, state, reason, now, { notifyLevel: 'reply' })
    : incident;
}
