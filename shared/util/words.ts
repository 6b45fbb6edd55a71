import { cut } from './text';

/** A sentence that names namespaces. It is shown to a team only if the team owns them all. */
export interface Sentence {
  text: string;
  namespaces: string[];
}

/** Text for people. A plain string names no namespace, except those of the incident that it is about. */
export type Words = string | (string | Sentence)[];

/** Stands for every namespace, in text that fleetmend did not write. */
const ANY_NAMESPACE = '*';
export const WITHHELD = "The details may be about another namespace, so only the fleet's operators are shown them.";

const partsOf = (words: Words | false | undefined): (string | Sentence)[] => [words || []].flat().filter(Boolean);

export const joined = (...parts: (Words | false | undefined)[]): Words => parts.flatMap(partsOf);

export const textOf = (words: Words): string =>
  partsOf(words)
    .map((part) => (typeof part === 'string' ? part : part.text))
    .join(' ');

export function naming(namespaces: (string | undefined)[], text: string): Words {
  const named = [...new Set(namespaces.filter((each) => each !== undefined))];
  return named.length > 0 ? [{ text, namespaces: named }] : text;
}

/** For an error's message, which may name any namespace. */
export const fromOutside = (text: string): Words => naming([ANY_NAMESPACE], text);

export const namespacesIn = (words: Words | undefined): string[] =>
  partsOf(words).flatMap((part) => (typeof part === 'string' ? [] : part.namespaces));

/** Whole sentences are left out, because a blanked name would still tell that something exists. */
export function readableBy(words: Words, isOwn: (namespace: string) => boolean): Words {
  const kept = partsOf(words).filter((part) => typeof part === 'string' || part.namespaces.every(isOwn));
  return kept.length > 0 || partsOf(words).length === 0 ? kept : WITHHELD;
}

/** No more than about `limit` characters of it. */
export function shortened(words: Words, limit: number): Words {
  if (textOf(words).length <= limit) return words;
  let room = limit;
  return partsOf(words).flatMap((part) => {
    const text = room > 3 ? cut(textOf([part]), room) : '';
    room -= text.length + 1;
    return text ? [typeof part === 'string' ? text : { ...part, text }] : [];
  });
}
