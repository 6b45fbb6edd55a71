import { WordSearch } from './word-search';

// Text is looked at only around these words, which is what makes ordinary text cheap.

/** Each wording that can raise an incident from a pod's log holds one. One of under six letters should start with a rare one. */
const IN_ANY_TEXT = new WordSearch([
  'secret',
  'Secret',
  'ccount',
  'dentia',
  'dentit',
  'uthoriz',
  'orbidden',
  'owners',
  'AADSTS',
  'BadStatus',
  '/v1/au',
  'Kubernetes API',
  'token file',
  'X.509',
  'x509',
  'SSL',
  '(get',
]);

/** For Events, statuses and pasted text, where speed matters less. */
const OUTSIDE_LOGS =
  /pull|bearer|access token|ID Token|attribute condition|owner|unseal|Error updating|\b40[13]\b|acme|order(?: resource|: | is in)|issuer|challenge|solver|retried|cert-?manager|re-queuing|Provider ?(?:client|config)|store reference|certification|file does|does not allow access/gi;

export const addTrigger = (word: string): void => IN_ANY_TEXT.add(word);

/** Where they are, in order. */
export function triggersIn(text: string, isLog: boolean): number[] {
  const found = IN_ANY_TEXT.placesIn(text);
  if (!isLog) for (const { index } of text.matchAll(OUTSIDE_LOGS)) found.push(index);
  return found.sort((a, b) => a - b);
}
