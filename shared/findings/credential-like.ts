import { isFromSpec } from './namespaces';
import type { Finding } from './schema';

// A program can print a value where a wording expects a name, as in "secret 9f86d081884c7d65 not found". Such a word
// may only leave its cluster if something there has it as a name.

export const HIDDEN = '(hidden)';
const WORD = /[\w.+=-]+/g;
const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
/** How the keys of AWS, GitHub, GitLab, Slack, Stripe, Google, Vault and npm begin, and JSON Web Tokens. */
const KNOWN_PREFIX =
  /^(?:A[KS]IA[A-Z0-9]{12}|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|AIza|ya29\.|hv[sbr]\.|npm_[A-Za-z0-9]{20}|eyJ[\w-]{8})/;

/** For each letter, those that often follow it in English and in the names that programmers choose. */
const USUAL_PAIRS = new Set(
  `a:bcdgiklmnprstuvwyz b:aceilorsuy c:acehiklorstu d:abdeimnorsuy e:abcdefglmnprstuvwxy f:aefilortu g:aceghimnorstu h:aeiotu
   i:abcdefglmnoprstvxz j:aeosu k:aeisu l:acdeilostuy m:abegimopqstuy n:acdefgiknostuvy o:abcdfgiklmnoprstuvwx p:acehiloprstu
   q:lu r:abcdefgikmnorstuvy s:acehiklmopqstuy t:acefghiloprstuwy u:abcdeilmnprst v:aceio w:aehiors x:aeipty y:cemnops z:aeou`
    .split(/\s+/)
    .flatMap((row) => [...row.slice(2)].map((next) => row.slice(0, 1) + next)),
);

/** The share of neighbouring characters that could stand together in a word. It is about 0.8 in a name, and 0.2 in a key. */
function shareOfUsualPairs(text: string): number {
  let usual = 0;
  for (let at = 1; at < text.length; at++) {
    const pair = text.slice(at - 1, at + 1);
    if (USUAL_PAIRS.has(pair.toLowerCase()) && !/[a-z][A-Z]/.test(pair)) usual++;
  }
  return usual / (text.length - 1);
}

const hasBothCases = (text: string): boolean => /[a-z]/.test(text) && /[A-Z]/.test(text);

/** A run has only letters and digits. The hashes that Kubernetes and kustomize put in names have ten, and dates fourteen. */
function looksRandom(run: string): boolean {
  if (/^\d+$/.test(run)) return run.length >= 16;
  if (run.length >= 12) return shareOfUsualPairs(run) < (hasBothCases(run) ? 0.55 : 0.6);
  return run.length >= 8 && hasBothCases(run) && /\d/.test(run) && shareOfUsualPairs(run) < 0.3;
}

/** The parts of a word that look random. A key in base64url may have dashes and underscores anywhere. */
function randomPartsOf(word: string): string[] {
  const runs = word.split(/[^A-Za-z0-9]+/);
  const isRandomAsAWhole = word.length >= 20 && hasBothCases(word) && shareOfUsualPairs(runs.join('')) < 0.35;
  return isRandomAsAWhole ? [word] : [...runs.filter(looksRandom), ...(UUID.exec(word) ?? [])];
}

export const looksLikeCredential = (word: string): boolean => KNOWN_PREFIX.test(word) || randomPartsOf(word).length > 0;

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
  // A client may ask for a Secret by a value that it took for a name. Any other denied call is about a real object.
  const isRealObject = fact.kind === 'rbac-denied' && !(fact.verb === 'get' && fact.resource === 'secrets');
  return textsIn(isRealObject ? { ...fact, name: undefined } : fact, API_FIELD)
    .flatMap(wordsIn)
    .filter((word) => looksLikeCredential(word) && !isOwnName(word));
}

/** The text without anything that looks like a credential, but for the words in `names`. */
export const withoutCredentials = (text: string, names: string[] = []): string =>
  text.replace(WORD, (word) => {
    const isName = names.includes(word) || names.includes(word.replace(/\.+$/, ''));
    return !isName && looksLikeCredential(word.replace(/\.+$/, '')) ? HIDDEN : word;
  });

/** The finding as it may be sent and stored. Nothing if its fact has any of these words. */
export function withoutWords<S extends Sighting>(sighting: S, words: string[]): S | undefined {
  const names = textsIn(sighting.fact).flatMap(wordsIn);
  if (names.some((word) => words.includes(word))) return undefined;
  const { phrase } = sighting;
  return { ...sighting, phrase: phrase && withoutCredentials(phrase, names).slice(0, phrase.length) };
}
