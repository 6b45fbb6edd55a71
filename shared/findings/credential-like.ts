import { isFromSpec } from './namespaces';
import type { Finding } from './schema';

// A program can print a value where a wording expects a name, as in "secret 9f86d081884c7d65 not found". Such a word
// may only leave its cluster if something there has it as a name.

export const HIDDEN = '(hidden)';
const WORD = /[\w.+=-]+/g;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
/** How the keys of AWS, GitHub, GitLab, Slack, Stripe, Google, Vault and npm begin, and JSON Web Tokens. */
const KNOWN_PREFIX =
  /^(?:A[KS]IA[A-Z0-9]{12}|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|AIza|ya29\.|hv[sbr]\.|npm_[A-Za-z0-9]{20}|eyJ[\w-]{8})/;

const countOf = (pattern: RegExp, text: string): number => text.match(pattern)?.length ?? 0;

const hasBothCases = (text: string): boolean => /[a-z]/.test(text) && /[A-Z]/.test(text);

/** People choose names with vowels in them, and seldom switch between digits, capitals and small letters. */
function looksRandom(run: string): boolean {
  const digitSwitches = countOf(/\d(?=[A-Za-z])|[A-Za-z](?=\d)/g, run);
  const switches = digitSwitches + countOf(/[a-z](?=[A-Z])/g, run);
  if (run.length < 16) return run.length >= 8 && hasBothCases(run) && switches >= run.length / 2.5;
  const hasFewVowels = countOf(/[aeiouy]/gi, run) < run.length / 4.5;
  const mixesCasesEvenly = [/[A-Z]/g, /[a-z]/g].every((letters) => countOf(letters, run) > run.length / 3);
  return (
    /^[0-9a-f]+$/i.test(run) || mixesCasesEvenly || digitSwitches >= 4 || switches >= run.length / 4.5 || hasFewVowels
  );
}

/** The names of objects are in small letters, with a hash as one part. A key in base64url has both cases, and dashes anywhere. */
const randomPartsOf = (word: string): string[] =>
  word.split(hasBothCases(word) ? /\./ : /[^A-Za-z0-9]/).filter(looksRandom);

/** Many names end in a UID, but a UUID alone is as likely to be a key. */
export const looksLikeCredential = (word: string): boolean =>
  UUID.test(word) || KNOWN_PREFIX.test(word) || randomPartsOf(word).length > 0;

export const wordsIn = (text: string): string[] => text.match(WORD) ?? [];

type Sighting = Pick<Finding, 'fact' | 'phrase'> & Partial<Pick<Finding, 'origin'>>;

/** The API server and its controllers choose these, so they hold no value however they look. */
const API_FIELD = /^(?:uid|verbs?|(?:sub)?resources?|apiGroups?|apiVersion|ownerGroup|\w*[kK]ind)$/;

function textsIn(value: unknown, skipped?: RegExp): string[] {
  if (typeof value === 'string') return [value];
  return Object.entries(value ?? {}).flatMap(([field, part]) => (skipped?.test(field) ? [] : textsIn(part, skipped)));
}

/** The words of a fact that look like credentials, unless the API server has shown that they are names. */
export function suspectWordsIn({ fact, origin }: Sighting): string[] {
  if (origin && isFromSpec(fact, origin)) return [];
  const ownNames = textsIn(origin).join(' ');
  // An operator often names a Secret after its resource, whose name may hold a hash.
  const isOwnName = (word: string): boolean => {
    const randomParts = randomPartsOf(word);
    return (randomParts.length > 0 ? randomParts : [word]).every((part) => ownNames.includes(part));
  };
  return textsIn(fact, API_FIELD)
    .flatMap(wordsIn)
    .filter((word) => looksLikeCredential(word) && !isOwnName(word));
}

/** The text without anything that looks like a credential, but for the words in `names`. */
export const withoutCredentials = (text: string, names: string[] = []): string =>
  text.replace(WORD, (word) => {
    const isName = names.includes(word) || names.includes(word.replace(/\.+$/, ''));
    return !isName && looksLikeCredential(word.replace(/\.+$/, '')) ? HIDDEN : word;
  });

/** The finding as it may be sent and stored, given the words that must not be. Nothing if it cannot do without them. */
export function withoutWords<S extends Sighting>(sighting: S, words: string[]): S | undefined {
  let { fact } = sighting;
  // A denial still means something without the name of its object.
  if (fact.kind === 'rbac-denied' && wordsIn(fact.name ?? '').some((word) => words.includes(word)))
    fact = { ...fact, name: undefined };
  const kept = textsIn(fact).flatMap(wordsIn);
  if (kept.some((word) => words.includes(word))) return undefined;
  const phrase = sighting.phrase && withoutCredentials(sighting.phrase, kept).slice(0, sighting.phrase.length);
  return { ...sighting, fact, phrase };
}
