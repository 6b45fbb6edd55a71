import { describeState } from '../../engine/clues/workloads';
import { describeRef } from '../../engine/kube';
import { matchesGlob } from '../../util/text';
import { descriptionOf } from '../incident/description';
import type { Incident } from '../incident/incident';
import { repairWords } from './repair-words';

export const wordsIn = (search: string): string[] => search.toLowerCase().split(/\s+/).filter(Boolean);

/** All that a row of a list may show of an incident, in the console or on the command line. */
function rowTextOf(incident: Incident): string {
  const { id, cluster, repair, state, target, scope } = incident;
  const { code, summary, workloads = [] } = descriptionOf(incident);
  const about = [describeRef(target), scope, code, summary, ...workloads.map(describeState)];
  return [id, cluster, repair, repairWords(repair), state, ...about].join(' ').toLowerCase();
}

/** Whether each word of a search is somewhere on an incident's row. In a word, `*` matches anything. */
export function hasWords(search: string, incident: Incident): boolean {
  const text = rowTextOf(incident);
  return wordsIn(search).every((word) => matchesGlob(`*${word}*`, text));
}
