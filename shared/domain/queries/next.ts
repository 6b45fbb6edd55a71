import * as z from 'zod';
import { describeState } from '../../engine/clues/workloads';
import { joined, textOf } from '../../util/words';
import type { Incident } from '../incident/incident';
import { grantOf, queueOf } from '../incident/parts/consent';
import { statusIfAwake } from '../incident/status';
import type { Status } from '../incident/statuses';
import { describeWithoutCommands, type Reason } from '../timeline/reasons';
import { actionsOf, actionsSchema } from './next-actions';
import type { Circumstances } from './next-circumstances';
import { describeStatus, summarySchema } from './next-status';
import { type Wait, waitSchema, waitsOf } from './next-waits';

export const nextSchema = summarySchema.omit({ counts: true }).extend({
  sentence: z.string().describe('Why it has this status. It names no command, and may repeat one of the waits'),
  waitsFor: z.array(waitSchema),
  ...actionsSchema.shape,
});

export type Next = z.infer<typeof nextSchema>;

export const STARTS_BY_ITSELF: Status[] = ['approved', 'waits-for-wave', 'waits-for-budget'];

/** A record learns of a pause, or of its end, only at its next pass. People are told at once. */
export function statusDuring(pause: Circumstances['pause'], incident: Incident): Status {
  const status = statusIfAwake(incident);
  if (pause && STARTS_BY_ITSELF.includes(status)) return 'paused';
  if (pause !== null || status !== 'paused') return status;
  if (queueOf(incident)) return 'waits-for-wave';
  return grantOf(incident) ? 'approved' : 'confirming';
}

/** The status that people are shown. */
export const statusShown = (pause: Circumstances['pause'], incident: Incident): Status =>
  incident.hold.snooze ? 'snoozed' : statusDuring(pause, incident);

/** The wait whose sentence explains a status. The others are explained by the reason of their state. */
const EXPLAINED_BY: Partial<Record<Status, Wait['code']>> = {
  snoozed: 'snooze',
  paused: 'pause',
  'needs-approval': 'approval',
  'waits-for-wave': 'wave',
  'waits-for-budget': 'budget',
  'waits-for-pods': 'pods',
};

/** Two reasons begin by saying that it is repaired, which its label says already. */
function explanationOf(reason: Reason): string {
  if (reason.code === 'repaired') return textOf(joined('Its checks passed.', reason.words));
  if (reason.code === 'recovered' && reason.workloads.length > 0)
    return textOf(joined(...reason.workloads.map(describeState), reason.words));
  return describeWithoutCommands(reason);
}

function sentenceOf(incident: Incident, status: Status, waits: Wait[]): string {
  const wait = waits.find(({ code }) => code === EXPLAINED_BY[status]);
  if (wait) return wait.sentence;
  const hasResumed = statusIfAwake(incident) === 'paused';
  return hasResumed ? 'Repairs have been resumed, so it is about to go on.' : explanationOf(incident.reason);
}

/** What an incident is waiting for, and what can be done next. The console, Slack and the command line all show this. */
export function nextOf(incident: Incident, circumstances: Circumstances): Next {
  const awake = statusDuring(circumstances.pause, incident);
  const status = statusShown(circumstances.pause, incident);
  const waitsFor = waitsOf(incident, awake, circumstances);
  return {
    ...describeStatus(status),
    sentence: sentenceOf(incident, status, waitsFor),
    waitsFor,
    ...actionsOf(incident, awake, circumstances),
  };
}
