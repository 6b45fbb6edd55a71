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
/** A sentence that names more than this many is taken to name every namespace, so that its mark stays small. */
export const MAX_NAMED = 100;
export const WITHHELD = "The details may be about another namespace, so only the fleet's operators are shown them.";

const partsOf = (words: Words | false | undefined): (string | Sentence)[] => [words || []].flat().filter(Boolean);

/** It is a plain string unless some part is marked. */
export function joined(...words: (Words | false | undefined)[]): Words {
  const parts = words.flatMap(partsOf);
  return parts.every((part) => typeof part === 'string') ? parts.join(' ') : parts;
}

export const textOf = (words: Words): string =>
  partsOf(words)
    .map((part) => (typeof part === 'string' ? part : part.text))
    .join(' ');

export function naming(namespaces: (string | undefined)[], text: string): Words {
  const named = [...new Set(namespaces.flatMap((each) => each || []))];
  // A subject or an annotation can give any text as a namespace.
  const isTooMuch = named.length > MAX_NAMED || named.some(({ length }) => length > 63);
  return named.length > 0 ? [{ text, namespaces: isTooMuch ? [ANY_NAMESPACE] : named }] : text;
}

/** For an error's message, which may name any namespace. */
export const fromOutside = (text: string): Words => naming([ANY_NAMESPACE], text);

export const namespacesIn = (words: Words | undefined): string[] =>
  partsOf(words).flatMap((part) => (typeof part === 'string' ? [] : part.namespaces));

/** Takes the incident's own namespaces out of the marks, because whoever may see the incident owns those. */
export const withoutMarksFor = (own: string[], words: Words): Words =>
  joined(
    ...partsOf(words).map((part) =>
      naming(
        namespacesIn([part]).filter((each) => !own.includes(each)),
        textOf([part]),
      ),
    ),
  );

/** Whole sentences are left out, because a blanked name would still tell that something exists. */
export function readableBy(words: Words, isOwn: (namespace: string) => boolean): Words {
  const kept = partsOf(words).filter((part) => typeof part === 'string' || part.namespaces.every(isOwn));
  return kept.length > 0 || partsOf(words).length === 0 ? joined(kept) : WITHHELD;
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
