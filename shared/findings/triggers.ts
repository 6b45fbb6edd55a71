import { WordSearch } from './word-search';

// Text is looked at only around these words, which is what makes ordinary text cheap.

const wordsOf = (list: string): string[] => list.split('|');

/**
 * Each wording that can raise an incident from a pod's log holds one of these. The search is fastest if a word's first six
 * letters are rare in ordinary text, which is why some are cut short. A word of under six letters slows the whole search.
 */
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
  'own (get',
  'rce (get',
  ':8080 was',
  // A refused password.
  ...wordsOf(
    'passwor|Passwor|authenticat|Authenticat|WRONGPASS|NOAUTH|denied for user|ogin failed|ACCESS_REF|ACCESS-REF',
  ),
  // A value that a client cannot use.
  ...wordsOf('header field|header val|header cont|HeaderValue|char 0x|l: (43)|l: (3)|URL can|haracter'),
  ...wordsOf('base64|Base-64|padding|PEM data|PEM block|PEM routines|PEM file|public key|mismatch|MISMATCH'),
  // A variable with no value.
  ...wordsOf('quired|not set|be set|not be empty|is empty|is missing|not defined|variable|env var|KeyError'),
  // Signs. A bare 401 or 403 would be found in many a timestamp.
  ...wordsOf('de |de: |de=|ode":|us |us: |TP |or |or: ').flatMap((before) => [`${before}401`, `${before}403`]),
  ...wordsOf(
    '(401) |(403) |valid token|valid_|API key|API Key|pi key|pi-key|pi_key|API token|ccess token|xpired token',
  ),
  ...wordsOf(
    'AccessKey|ClientToken|xpiredToken|DoesNotMatch|UNAUTH|tificate|PKIX path|l: (35)|l: (60)|such file|NoSuchFile',
  ),
]);

/** For Events, statuses and pasted text, where speed matters less. */
const OUTSIDE_LOGS =
  /pull|x\.?509|SSL|\(get|marshaling|setenv|\bnull?\b|bearer|access token|ID Token|attribute condition|owner|unseal|Error updating|\b40[13]\b|acme|order(?: resource|: | is in)|issuer|challenge|solver|retried|cert-?manager|re-queuing|Provider ?(?:client|config)|store reference|certification|ReferenceGrant|DENIED:|file does|does not allow access/gi;

export const addTrigger = (word: string): void => IN_ANY_TEXT.add(word);

/** The place of each trigger word in the text, in order. */
export function triggersIn(text: string, isLog: boolean): number[] {
  const found = IN_ANY_TEXT.placesIn(text);
  if (!isLog) for (const { index } of text.matchAll(OUTSIDE_LOGS)) found.push(index);
  return found.sort((a, b) => a - b);
}
