import { hash, randomBytes, timingSafeEqual } from 'node:crypto';

export const sha256 = (text: string): string => hash('sha256', text);

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, part: unknown) =>
    part && typeof part === 'object' && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part,
  );
}

/** Nothing if the text is not JSON. The parser's own error would quote the text, which may hold a secret. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Without repeats, by value. */
export const distinct = <T>(items: T[]): T[] => [...new Map(items.map((item) => [canonical(item), item])).values()];

/** A hash of a value in lower-case letters and digits, at about five bits a character. */
export const digest = (value: unknown, length: number): string =>
  BigInt(`0x${sha256(canonical(value))}`)
    .toString(36)
    .slice(-length);

export const randomId = (): string => randomBytes(6).toString('hex');

export const sameSecret = (a: string, b: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(a)), Buffer.from(sha256(b)));

/** For free text that a cluster chose, such as an RBAC object's name: short, printable and on one line. */
export const plain = (text: string | undefined): string => (text ?? '').slice(0, 253).replace(/[^ -~]/g, '?');

/** The first few items, and how many more there are. */
export function some(items: string[], most = 5, separator = ', '): string {
  const more = items.length - most;
  return items.slice(0, most).join(separator) + (more > 0 ? ` and ${more} more` : '');
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** A person's reason, to go after the sentence that says what they decided. */
export const quoted = (reason: string | undefined): string =>
  reason ? ` Reason: "${reason.replaceAll('"', "'")}".` : '';

/** `*` matches any run of characters. */
export function matchesGlob(glob: string, text: string): boolean {
  const [head = '', ...parts] = glob.split('*');
  const tail = parts.pop();
  if (tail === undefined) return text === head;
  let from = head.length;
  for (const part of parts) {
    const at = text.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return text.startsWith(head) && text.endsWith(tail) && from <= text.length - tail.length;
}

/** Whether every wanted label is there, with a value that one of its globs matches. */
export const matchesLabels = (wanted: Record<string, string | string[]>, labels: Record<string, string>): boolean =>
  Object.entries(wanted).every(
    ([label, globs]) =>
      Object.hasOwn(labels, label) && [globs].flat().some((glob) => matchesGlob(glob, labels[label] ?? '')),
  );

export function cut(text: string, limit: number, ending = '...'): string {
  // Half of a character that takes two code units is not valid text.
  return text.length <= limit ? text : text.slice(0, limit - ending.length).replace(/[\ud800-\udbff]$/, '') + ending;
}
