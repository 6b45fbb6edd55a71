import { canonical } from '../../../util/text';
import type { ClusterIdentity } from '../../fleet/clusters';
import type { Audience } from '../../timeline/listing';
import { move } from '../../timeline/timeline';
import type { Assessment, Clearance } from '../assessment';
import type { Incident } from '../incident';
import { onAssessment } from './on-assessment';
import { type Decision, onDecision } from './on-decision';
import { onFinding, type Report } from './on-finding';
import * as patch from './on-patch';
import { onPullRequestEvent, type PullRequestEvent, withMergeChecked } from './on-pull-request';
import { onQueueEvent, type QueueEvent } from './on-queue';
import { type RecoveryEvent, workloadsSeen } from './on-recovery';
import { onRegistration } from './on-registration';
import * as run from './on-run';
import { onSnoozeEvent, type SnoozeEvent, withoutOutdatedSnooze } from './on-snooze';
import { onWorkEvent, type WorkEvent } from './on-work';

export type IncidentEvent =
  | ({ type: 'reported' } & Report)
  | { type: 'rerouted' }
  | { type: 'assigned'; audience?: Audience; readAt: number }
  | ({ type: 'decided' } & Decision)
  | { type: 'pinned'; cluster?: ClusterIdentity }
  | { type: 'assessed'; assessment: Assessment; clearance?: Clearance }
  | SnoozeEvent
  | QueueEvent
  | run.RunEvent
  | RecoveryEvent
  | patch.PatchEvent
  | PullRequestEvent
  | WorkEvent;

/** `readAt` is when the policy and the cluster were read, so that a slow worker does not put back what is outdated. */
function withAudience(incident: Incident, audience: Audience | undefined, readAt: number): Incident {
  const isNews = canonical(audience) !== canonical(incident.audience) && readAt >= (incident.audienceAt ?? 0);
  return isNews ? { ...incident, audience, audienceAt: readAt } : incident;
}

function afterEvent(incident: Incident, event: IncidentEvent, now: number): Incident {
  switch (event.type) {
    case 'reported':
      return onFinding(incident, event, now);
    case 'rerouted':
      return incident.notified
        ? move(incident, incident.state, incident.reason, now, { notifyLevel: 'edit' })
        : incident;
    case 'assigned':
      return withAudience(incident, event.audience, event.readAt);
    case 'decided':
      return onDecision(incident, event, now);
    case 'snoozeAsked':
    case 'snoozeDue':
      return onSnoozeEvent(incident, event, now);
    case 'pinned':
      return onRegistration(incident, event.cluster, now);
    case 'assessed':
      return withMergeChecked(onAssessment(incident, event.assessment, event.clearance, now), now);
    case 'queued':
    case 'dequeued':
    case 'turnRefused':
      return onQueueEvent(incident, event, now);
    case 'journalled':
      return run.journalled(incident, event, now);
    case 'mirrored':
      return run.mirrored(incident, event.run, event.entries, now);
    case 'runWithdrawn':
      return run.runWithdrawn(incident, event.run, now);
    case 'finished':
      return run.finished(incident, now);
    case 'workloadsSeen':
      return workloadsSeen(incident, event, now);
    case 'reviewed':
      return withMergeChecked(patch.reviewed(incident, event.review, now), now);
    case 'reviewRequested':
      return patch.reviewRequested(incident, now);
    case 'retirementRequested':
      return patch.retirementRequested(incident, event.by, now);
    case 'retirementEnded':
      return withMergeChecked(patch.retirementEnded(incident, event, now), now);
    case 'renewalEnded':
      return patch.renewalEnded(incident, event, now);
    case 'pullRequestAsked':
    case 'pullRequestRefused':
    case 'pullRequestChanged':
      return onPullRequestEvent(incident, event, now);
    default:
      return onWorkEvent(incident, event, now);
  }
}

/** What an event makes of an incident. It is pure, and returns its argument when an event changes nothing. */
export const transition = (incident: Incident, event: IncidentEvent, now: number): Incident =>
  withoutOutdatedSnooze(incident, afterEvent(incident, event, now), now);
