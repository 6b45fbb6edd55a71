import { isPullType, TOKEN_TYPE } from '../../findings/names';
import type { Path } from '../../graph/secret-uses';
import { plain, some } from '../../util/text';
import { areNearNames, isTypo, withoutKind } from './near-names';
import { differByRealWord } from './spelling';

// Which object was meant, when a reference names one that does not exist. The scan and the repairs both ask here.

/** What a Secret's name is often given at its end, and kustomize's hash. */
const SECRET_SUFFIX = /-(?:secrets?|[bcdfghkmt2456789]{10})$/;
/** Two shorter names that are both in use, as mysql and mssql may be, are no sign of a slip. */
const SHORTEST_USED_TYPO = 7;
const MAX_NAME = 253;
export const MAX_ALIKE = 20;
const LETTERS = [...'abcdefghijklmnopqrstuvwxyz0123456789-.'];
/** Words that tell one credential for a service from another: by its stage, its rights or its age. */
const QUALIFIER =
  /^(?:prod(?:uction)?|prd|live|stag(?:e|ing)|stg|dev(?:elopment)?|test(?:ing)?|qa|uat|sandbox|preview|canary|admin|root|super(?:user)?|master|owner|read(?:er|only)?|ro|rw|writer?|replica(?:tion)?|old|new|previous|next|legacy|backup|bak)$/;

/** Short forms of a word in a key, and the word that each stands for. */
const SHORT_FORMS: [RegExp, string][] = [
  [/(?:pass|passwd|pwd)$/, 'password'],
  [/user$/, 'username'],
  [/postgres(?!ql)/, 'postgresql'],
  [/mongo(?!db)/, 'mongodb'],
  [/^db/, 'database'],
];

/** An object of the same kind as the missing one, in the same namespace. */
export interface Candidate {
  name: string;
  isUsed: boolean;
  /** For a Secret, if they are known. */
  keys?: string[];
  type?: string;
}

/** What the references to a missing object want of it. */
export interface Wanted {
  name: string;
  /** Every key that is read. */
  keys?: string[];
  isForPulls?: boolean;
}

/** The first two go by the name alone, and are the stronger. */
export type Likeness = 'typo' | 'near-name' | 'part-of-name' | 'only-one-that-fits';

export interface Guess<T extends Candidate = Candidate> {
  meant: T;
  likeness: Likeness;
  /** Whether it is the only one with so near a name, and has what the references want of it. */
  isSure: boolean;
}

export const isByName = (likeness: Likeness): boolean => likeness === 'typo' || likeness === 'near-name';

/** Whether the names are of two credentials on purpose, as orders and orders-readonly are, or s3-eu and s3-us. */
export function areSiblings(first: string, second: string, likeness: Likeness): boolean {
  const [a = [], b = []] = [first, second].map((name) => name.split(/[.-]/));
  const differing = [...a, ...b].filter((word) => !a.includes(word) || !b.includes(word));
  if (differByRealWord([first, second], () => false)) return true;
  if (likeness === 'typo') return differing.length > 0 && differing.every((word) => QUALIFIER.test(word));
  const shareWord = a.some((word) => b.includes(word));
  return differing.some((word) => QUALIFIER.test(word)) || (likeness === 'only-one-that-fits' && shareWord);
}

/** Looking each up takes the same time however many names there are. */
function typosOf(name: string): string[] {
  return [...name, ''].flatMap((letter, at) => {
    const [head, tail] = [name.slice(0, at), name.slice(at + 1)];
    const swapped = head + tail.slice(0, 1) + letter + tail.slice(1);
    return [head + tail, swapped, ...LETTERS.flatMap((each) => [head + each + tail, head + each + letter + tail])];
  });
}

export const squeezed = (name: string): string => name.toLowerCase().replace(/[._-]/g, '');

/** A name, and what is left of it without each prefix. */
const endingsOf = (name: string): string[] => name.split('-').map((_, at, words) => squeezed(words.slice(at).join('')));

/** What is left of a name without its last or its first words, longest first. A number marks a sibling, so it stays. */
function partsOf(name: string): string[] {
  const words = name.slice(0, MAX_NAME).split('-');
  const splits = words.slice(1).map((_, at) => [words.slice(0, at + 1).join('-'), words.slice(at + 1).join('-')]);
  return splits
    .flatMap(([head = '', tail = '']) => (/^v?\d+$/.test(tail) ? [] : [head, tail]))
    .sort((a, b) => b.length - a.length);
}

function indexBy<T>(items: T[], keysOf: (item: T) => string[]): (key: string) => T[] {
  const lists = new Map<string, T[]>();
  for (const item of items)
    for (const key of keysOf(item)) {
      const list = lists.get(key);
      if (list) list.push(item);
      else lists.set(key, [item]);
    }
  return (key) => lists.get(key) ?? [];
}

/** An account's token and fleetmend's own backups are not there for workloads to read. */
const isForWorkloads = ({ name, type }: Candidate): boolean => type !== TOKEN_TYPE && !name.startsWith('fleetmend-');

/** Gives a function that finds the candidate which was most likely meant. It stays fast with many names and many questions. */
export function guessAmong<T extends Candidate>(
  kind: string,
  candidates: T[],
): (wanted: Wanted) => Guess<T> | undefined {
  const stemOf = (name: string): string => (kind === 'Secret' ? name.replace(SECRET_SUFFIX, '') : withoutKind(name));
  const byName = new Map(candidates.map((each) => [each.name, each]));
  const unused = candidates.filter(({ isUsed }) => !isUsed);
  const byEnding = indexBy(unused, ({ name }) =>
    endingsOf(stemOf(name)).map((each, at) => (at > 0 ? `-${each}` : each)),
  );
  const byKey = indexBy(unused.filter(isForWorkloads), ({ keys = [] }) => keys);
  const logins = unused.filter((each) => isPullType(each.type) && isForWorkloads(each));

  const hasKeys = ({ keys: held = [] }: T, { keys = [] }: Wanted): boolean =>
    keys.length > 0 && keys.every((key) => held.includes(key));

  const oneLetterFrom = (name: string): T[] =>
    [name.toLowerCase(), ...typosOf(name.slice(0, MAX_NAME))].flatMap((each) => byName.get(each) ?? []);
  const nearTo = (name: string): T[] =>
    [`-${squeezed(stemOf(name))}`, ...endingsOf(stemOf(name))]
      .flatMap((ending) => byEnding(ending).slice(0, MAX_ALIKE))
      .filter((each) => areNearNames(stemOf(each.name), stemOf(name)));

  function isSure(meant: T, likeness: Likeness, wanted: Wanted): boolean {
    const { name, keys = [], isForPulls } = wanted;
    if (!isByName(likeness) || !isForWorkloads(meant) || areSiblings(meant.name, name, likeness)) return false;
    // "redis-auth" may well be another thing than "auth", whereas "auth" often lacks a release's prefix.
    if (stemOf(name).endsWith(`-${stemOf(meant.name)}`)) return false;
    if (meant.keys && keys.length > 0 && !hasKeys(meant, wanted)) return false;
    if (meant.keys && isForPulls && !isPullType(meant.type)) return false;
    return [...oneLetterFrom(name), ...nearTo(name)].every((each) => each.name === meant.name);
  }

  const finders: Record<Likeness, (wanted: Wanted) => T | undefined> = {
    typo: ({ name }) =>
      oneLetterFrom(name)
        .filter(({ isUsed }) => !isUsed || name.length >= SHORTEST_USED_TYPO)
        .find((each) => areNearNames(each.name, name.toLowerCase(), each.isUsed ? undefined : 3)),
    'near-name': ({ name }) => nearTo(name)[0],
    'part-of-name': (wanted) =>
      partsOf(wanted.name)
        .flatMap((part) => byName.get(part) ?? [])
        .find((each) => hasKeys(each, wanted)),
    'only-one-that-fits'(wanted) {
      const [key = ''] = wanted.keys ?? [];
      const fitting = wanted.isForPulls ? logins : byKey(key).filter((each) => hasKeys(each, wanted));
      return fitting.length === 1 ? fitting[0] : undefined;
    },
  };
  return (wanted) => {
    for (const likeness of Object.keys(finders) as Likeness[]) {
      const meant = finders[likeness](wanted);
      if (meant) return { meant, likeness, isSure: isSure(meant, likeness, wanted) };
    }
    return undefined;
  };
}

interface Reading {
  use: string;
  keys?: string[];
  optional?: boolean;
}

/** Every TLS Secret has the same two keys, so only those that a pod reads tell Secrets apart. */
export const wantedBy = (name: string, references: Reading[]): Wanted => ({
  name,
  keys: [...new Set(references.flatMap(({ use, keys = [], optional }) => (use === 'data' && !optional ? keys : [])))],
  isForPulls: references.length > 0 && references.every(({ use }) => use === 'pull'),
});

/** `meant` is how the sentence names the object that was found. */
export function describeGuess(meant: string, likeness: Likeness, { keys = [], isForPulls }: Wanted): string {
  if (isByName(likeness)) return `${meant} is probably the one that was meant.`;
  const read = `the key${keys.length > 1 ? 's' : ''} ${some(keys.map(plain))}`;
  if (likeness === 'part-of-name') return `${meant} has ${read}, and is probably the one that was meant.`;
  const only = isForPulls ? 'pull Secret' : `Secret with ${read}`;
  return `${meant} is the only unused ${only}, so it may be the one that was meant.`;
}

const inFull = (key: string): string =>
  SHORT_FORMS.reduce((text, [short, word]) => text.replace(short, word), squeezed(key));

/** The keys that differ only in case, in dashes and underscores, by a short form or by a typo. The nearest come first. */
export function nearKeys(key: string, keys: string[]): string[] {
  const same = keys.filter((each) => squeezed(each) === squeezed(key));
  const near = keys.filter((each) => inFull(each) === inFull(key) || areNearNames(squeezed(each), squeezed(key)));
  return [...new Set([...same, ...near])];
}

export const nearKey = (key: string, keys: string[]): string | undefined => nearKeys(key, keys)[0];

/** The key that a reference can be corrected to, if there is no doubt about it. */
export function onlyNearKey(key: string, keys: string[]): string | undefined {
  const [near, ...others] = nearKeys(key, keys);
  if (!near || others.length > 0 || differByRealWord([key, near], () => false)) return undefined;
  // A chart that renames postgresql-password may mean the superuser by postgres-password, and the user by password.
  const isRenamed = !isTypo(squeezed(key), squeezed(near));
  const hasRival = keys.some((each) => each !== near && squeezed(key).endsWith(squeezed(each)));
  return isRenamed && hasRival ? undefined : near;
}

/** As a person would write it: `spec.volumes[0].secret.secretName`. */
export const describeField = (path: Path): string =>
  plain(path.map((step, at) => (typeof step === 'number' ? `[${step}]` : at > 0 ? `.${step}` : step)).join(''));
