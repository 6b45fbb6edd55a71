import type { ClusterView } from '../functions/routes/clusters';
import { BY_URGENCY, STATUSES, type Status, type Tone } from '../shared/domain/incident/statuses';
import { isAlert, repairWords } from '../shared/domain/queries/repair-words';
import type { IncidentView } from '../shared/domain/queries/view-schema';
import { DAY, HOUR, MINUTE } from '../shared/util/time';

export { isAlert, repairWords, type Tone };

export type Health = ClusterView['health']['state'];

const withTone = (tone: Tone): Status[] => BY_URGENCY.filter((status) => STATUSES[status][1] === tone);

/** The overview's counts, and the statuses in each. */
export const TILES: Record<string, Status[]> = {
  Failed: withTone('bad'),
  'Needs approval': ['needs-second-approval', 'needs-approval'],
  'Needs a person': ['needs-person'],
  'Under way or waiting': ['paused', 'held-up', ...withTone('busy')],
  Snoozed: ['snoozed'],
  Observed: ['observed'],
  Repaired: ['repaired'],
};

export const HEALTH_WORDS: Record<Health, [label: string, Tone]> = {
  unreachable: ['Unreachable', 'bad'],
  unauthorized: ['Refuses its token', 'bad'],
  replaced: ['Replaced', 'bad'],
  'agent-absent': ['Agent absent', 'bad'],
  silent: ['Silent', 'bad'],
  blind: ['A source is failing', 'warn'],
  expiring: ['Token expiring', 'warn'],
  unheard: ['Not heard from yet', 'quiet'],
  ok: ['Healthy', 'good'],
};

export const targetWords = ({ target: { namespace, name }, scope }: Pick<IncidentView, 'target' | 'scope'>): string =>
  `${namespace ? `${namespace}/` : ''}${name}${scope && scope !== namespace ? ` in ${scope}` : ''}`;

/** What a fault is called, and in smaller type, what kind it is. */
export const headingOf = (fault: Pick<IncidentView, 'repair' | 'target' | 'scope'>): { name: string; about: string } =>
  isAlert(fault.repair)
    ? { name: repairWords(fault.repair), about: 'A problem with fleetmend itself' }
    : { name: targetWords(fault), about: `${fault.target.kind} · ${repairWords(fault.repair)}` };

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;

/** Such as "5 min ago" or "in 2 days". */
export function relative(time: string): string {
  const elapsed = Date.now() - Date.parse(time);
  const size = Math.abs(elapsed);
  if (size < MINUTE) return elapsed >= -5000 ? 'just now' : 'within a minute';
  const amount =
    size < 2 * HOUR
      ? `${Math.floor(size / MINUTE)} min`
      : size < 2 * DAY
        ? `${Math.floor(size / HOUR)} h`
        : `${Math.floor(size / DAY)} days`;
  return elapsed > 0 ? `${amount} ago` : `in ${amount}`;
}

export const localTime = (time: string | number): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });

/** For a day that is known only in UTC, with no time, so that it cannot be put in the reader's own zone. */
export const utcDay = (date: string): string =>
  `${new Date(date).toLocaleDateString(undefined, { dateStyle: 'medium', timeZone: 'UTC' })} (UTC)`;

/** The back end's sentences give times and days in UTC, for logs and terminals. A day in a person's quoted words is left alone. */
export const inLocalTime = (text: string): string =>
  text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, localTime)
    .replace(/"[^"]*"|\bon (\d{4}-\d\d-\d\d)\b/g, (whole, day?: string) => (day ? `on ${utcDay(day)}` : whole));

/** A cause is written in the present tense, so say when it is past. `states` are those of the incidents that have it. */
export function causeWords(cause: string, states: string[]): string {
  const isPast = cause !== '' && states.every((state) => state === 'repaired' || state === 'resolved');
  const opening = states.includes('repaired') ? 'Before the repair: ' : 'Before it cleared: ';
  return (isPast ? opening : '') + inLocalTime(cause);
}

/** One by its name, and more by their number. */
export function clusterWords(those: { cluster: string }[]): string {
  const name = those.length === 1 && those[0]?.cluster;
  return name === '*' ? 'the fleet' : name || counted(those.length, 'cluster');
}

export const FRESH_FOR = 5 * MINUTE;

/** "In place" is good news only while it is fresh. */
export function inPlaceWords(checkedAt: string | undefined): [label: string, Tone] {
  if (!checkedAt) return ['Not checked yet', 'quiet'];
  return Date.now() - Date.parse(checkedAt) < FRESH_FOR ? ['In place', 'good'] : ['Was in place', 'quiet'];
}
