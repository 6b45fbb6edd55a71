import { isUnfinished } from '../../../engine/steps/run';
import { cut } from '../../../util/text';
import { DAY, HOUR } from '../../../util/time';
import { descriptionOf } from '../../incident/description';
import type { Incident } from '../../incident/incident';
import { queueOf } from '../../incident/parts/consent';
import { STATUSES, USUAL_STATUS } from '../../incident/statuses';
import { isSnoozed } from '../../incident/transitions/on-snooze';
import type { Sink } from '../../policy/sinks';
import { describeReason, type Reason } from '../../timeline/reasons';
import { type Change, isClosed, type State } from '../../timeline/timeline';
import { describeClusters, headingOf } from '../headings';
import { typeOf } from './send';
import type { Page } from './sink-type';

/** An alarm that nothing will call off, such as a retirement that failed, stands for this long. */
const ALARM_LASTS = DAY;
/** A sink that is told of repairs hears of one fault's only once in this time. */
const ENDING_LASTS = HOUR;
const MAX_TEXT = 2000;

const titled = (...states: State[]): [string, string][] =>
  states.map((state) => [state, STATUSES[USUAL_STATUS[state]][0]]);

/** Most urgent first. */
const TITLES: [condition: string, title: string][] = [
  ['secret-absent', 'A Secret is absent'],
  ...titled('failed', 'needs-human'),
  ['stalled', 'Repair held up'],
  ['alarm', 'Needs attention'],
  ...titled('awaiting-approval', 'repairing', 'open', 'observed', 'undone', 'rejected', 'repaired', 'resolved'),
];

/** Why a sink should have a page for an incident. */
export interface Cause {
  incident: Incident;
  /** A state, or a kind of alarm. */
  condition: string;
  reason: Reason;
  since: number;
}

const statesOf = (sink: Sink): State[] => sink.states ?? typeOf(sink).paging?.states ?? [];
const isAlarm = ({ from, to, notifyLevel }: Change): boolean => from === to && notifyLevel === 'alarm';
/** Nothing is asked of anyone for these. A cluster that was removed in the middle of a run may lack a Secret, though. */
const isQuiet = (incident: Incident): boolean =>
  Boolean(incident.ignored || isSnoozed(incident) || (incident.abandoned && !incident.runs.some(isUnfinished)));

/** What holds now. */
export function causeOf(sink: Sink, incident: Incident, now: number): Cause | undefined {
  const { state, since, activeRun, reason, history, notified } = incident;
  if (isQuiet(incident)) return undefined;
  if (activeRun.alarm) return { incident, condition: activeRun.alarm, reason, since };
  const alarm = history.findLast((change) => isAlarm(change) && change.at >= Math.max(since, now - ALARM_LASTS));
  if (alarm && alarm.to === state && state !== 'repairing')
    return { incident, condition: 'alarm', reason: alarm.reason, since: alarm.at };
  const isCurrent = isClosed(incident) ? notified && since > now - ENDING_LASTS : !queueOf(incident);
  return statesOf(sink).includes(state) && isCurrent ? { incident, condition: state, reason, since } : undefined;
}

/** What held after a change, and may have passed since. */
export function causeIn(sink: Sink, incident: Incident, change: Change): Cause | undefined {
  const { from, to, reason, at: since } = change;
  if (isQuiet(incident)) return undefined;
  const alarm = to === 'repairing' ? (incident.activeRun.alarm ?? 'stalled') : 'alarm';
  if (isAlarm(change)) return { incident, condition: alarm, reason, since };
  const isNews = from !== to && statesOf(sink).includes(to) && (to !== 'resolved' || incident.notified);
  return isNews ? { incident, condition: to, reason, since } : undefined;
}

/** One page for all the causes of one fault. `causes` is never empty. */
export function pageOf(sink: Sink, causes: Cause[], since: number): Page {
  const rank = ({ condition }: Cause): number => TITLES.findIndex(([each]) => each === condition);
  const ordered = causes.toSorted((a, b) => rank(a) - rank(b));
  const lead = ordered[0] as Cause;
  const { fingerprint, repair, target } = lead.incident;
  const { summary, advice } = descriptionOf(lead.incident);
  const alike = ordered.filter(({ condition }) => condition === lead.condition).map(({ incident }) => incident);
  return {
    action: 'trigger',
    key: `fleetmend/${sink.name}/${fingerprint}`,
    ...{ fingerprint, repair, namespace: target.namespace, severity: sink.severity ?? 'critical', since },
    title: `${headingOf(lead.incident, alike)}: ${TITLES[rank(lead)]?.[1]}`,
    summary: cut(summary, MAX_TEXT),
    reason: cut(describeReason(lead.reason), MAX_TEXT),
    advice: advice && !isClosed(lead.incident) ? cut(advice, MAX_TEXT) : undefined,
    clusters: describeClusters(ordered.map(({ incident }) => incident)),
    command: `fleetmend incident show ${fingerprint}`,
  };
}
