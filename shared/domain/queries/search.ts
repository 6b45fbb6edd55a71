import { describeRef } from '../../engine/kube';
import { matchesGlob } from '../../util/text';
import type { Pause } from '../fleet/pauses';
import type { Incident } from '../incident/incident';
import { STATUSES } from '../incident/statuses';
import { affectedBy, headlineOf, nameOf } from './headline';
import { statusShown } from './next';
import { repairWords } from './repair-words';

export const wordsIn = (search: string): string[] => search.toLowerCase().split(/\s+/).filter(Boolean);

/** All that a row of a list may show of an incident, in the console or on the command line. */
function rowTextOf(incident: Incident, pause: Pause | undefined): string {
  const { id, cluster, repair, state, target, scope } = incident;
  const { title, cause } = headlineOf(incident);
  const [label] = STATUSES[statusShown(pause, incident)];
  const objects = [describeRef(target), scope, ...affectedBy(incident).map(nameOf)];
  const kind = [repair, repairWords(repair), incident.description.code];
  return [title, cause, label, state, id, cluster, ...kind, ...objects].join(' ').toLowerCase();
}

/** Whether each word of a search is somewhere on an incident's row. In a word, `*` matches anything. */
export function hasWords(search: string, incident: Incident, pause: Pause | undefined): boolean {
  const text = rowTextOf(incident, pause);
  return wordsIn(search).every((word) => matchesGlob(`*${word}*`, text));
}
