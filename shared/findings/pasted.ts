import { scanWithAuditEntries } from './audit-log';
import { FIELD_FORMS, LABEL } from './names';
import { isNamespaceKnown } from './namespaces';
import { normalise, unwrapped } from './normalise';
import type { Recognised } from './recognise';

// Text as people paste it, which no source has told the origin of.

/** A row of "kubectl get events --all-namespaces". */
const EVENT_ROW = new RegExp(
  String.raw`^(?<namespace>${LABEL}) +(?:\d[\dsmhdy]{1,10}|<unknown>)(?: \(x\d+ over \w+\))? +Warning +\w+ +(?<kind>\w+)/\S+ .*$`,
  'gm',
);
const INVOLVED = /["\s]involvedObject"?:/;
const KINDS = ['Pod', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob', 'Ingress', 'Issuer', 'Certificate'];
const LOOKS_LIKE_A_FAILURE =
  /\b(?:error|fail(?:ed|ure)?|fatal|panic|denied|forbidden|unauthorized|warning|unable|cannot|refused|x509)\b|(?:Error|Exception|BackOff)\b|^[EF]\d{4} /i;
/** Lines that only go with a message that is close by. */
const GOES_WITH_ANOTHER =
  /^(?:Reason|Code|URL): |^\s*(?:at |\* )|Error making API request|ErrImagePull|ImagePullBackOff|CreateContainerConfigError/;
/** How many lines each side a wrapped message may reach. */
const WRAP_REACH = 3;

/** A terminal's wrapping is undone only if more is understood for it. */
function scanEitherWay(text: string): Recognised[] {
  const [found, joined] = [scanWithAuditEntries(text), unwrapped(text)];
  const again = joined === text ? [] : scanWithAuditEntries(joined);
  return again.length > found.length || (again.length === found.length && text.includes('│')) ? again : found;
}

/** Gives facts their Event's namespace, where its reporter can only mean that one. */
function inEvent(text: string, kind = '', namespace?: string): Recognised[] {
  const origin = {
    source: 'events',
    namespace,
    kind: KINDS.find((each) => each.toLowerCase() === kind.toLowerCase()),
  } as const;
  return scanEitherWay(text).map(({ fact, phrase }) => {
    const isLocal = !isNamespaceKnown(fact, { source: 'logs' }) && isNamespaceKnown(fact, origin);
    return { fact: isLocal ? { ...fact, namespace } : fact, phrase };
  });
}

/** Events as JSON or YAML. On one line, the fields may be in any order; kubectl puts the object before the message. */
function inEventObjects(text: string): Recognised[] {
  const lines = text.split('\n');
  const isOnePerLine = lines.some((line) => INVOLVED.test(line) && line.includes('"message"'));
  const hasSeveral = (line: string): boolean => line.split(INVOLVED).length > 2;
  const apart = (whole: string): string[] => whole.split(new RegExp(`(?=${INVOLVED.source})`));
  const events = isOnePerLine ? lines.flatMap((line) => (hasSeveral(line) ? apart(line) : line)) : apart(text);
  return events.flatMap((event) => {
    const object =
      event
        .split(INVOLVED)[1]
        ?.slice(0, 800)
        .split(/\}|\bmessage"?:/)[0] ?? '';
    const field = (name: string): string | undefined => new RegExp(`\\b${name}"?: ?"?([\\w-]{1,63})`).exec(object)?.[1];
    const namespace = field('namespace');
    return inEvent(event, field('kind'), namespace && FIELD_FORMS.namespace.test(namespace) ? namespace : undefined);
  });
}

export function scanPasted(block: string): Recognised[] {
  if (INVOLVED.test(block)) return inEventObjects(block);
  const rows = block.includes(' Warning ') ? [...block.matchAll(EVENT_ROW)] : [];
  if (rows.length === 0) return scanEitherWay(block);
  // With the lines up to the next row, in case it was wrapped.
  const ends = [...rows.slice(1).map(({ index }) => index), block.length];
  return [
    ...scanEitherWay(block.slice(0, rows[0]?.index)),
    ...rows.flatMap(({ index, 0: row, groups }, at) => {
      const rest = block.slice(index + row.length, ends[at]);
      const own = inEvent(row, groups?.kind, groups?.namespace);
      return own.length > 0 ? [...own, ...scanEitherWay(rest)] : scanEitherWay(row + rest);
    }),
  ];
}

/** What is left of a text whichever way it was quoted or wrapped. */
const lettersOf = (text: string): string => text.replace(/[^A-Za-z0-9]+/g, '');

/** The first and last line of a phrase that was recognised. */
interface Span {
  phrase: string;
  first: number;
  last: number;
}

/** For each line, the phrase that has some of its words there. Looking for a known phrase is far cheaper than a scan. */
function spansByLine(lines: string[], found: Recognised[]): (Span | undefined)[] {
  const letters = lines.map((line) => lettersOf(normalise(line)));
  const text = letters.join('');
  let [line, lineEnd, searchFrom] = [-1, 0, 0];
  // The phrases come in the order of the text, so this only has to move forward.
  function lineAt(offset: number): number {
    while (lineEnd <= offset) lineEnd += letters[++line]?.length ?? Infinity;
    return line;
  }
  const spans: (Span | undefined)[] = Array(lines.length);
  for (const [at, { phrase, fact }] of found.entries()) {
    const before = found[at - 1];
    // One message can state several facts.
    if (before?.phrase === phrase && JSON.stringify(before.fact) !== JSON.stringify(fact)) continue;
    let span: Span | undefined;
    for (const piece of phrase.split(' ... ').map(lettersOf).filter(Boolean)) {
      const start = text.indexOf(piece, searchFrom);
      if (start < 0) break;
      searchFrom = start + piece.length;
      const from = span?.last ?? lineAt(start);
      span ??= { phrase, first: from, last: from };
      span.last = lineAt(searchFrom - 1);
      spans.fill(span, from, span.last + 1);
    }
  }
  return spans;
}

/** The lines, counted from 0, that look like failures and are no part of anything that was `found` in them. */
export function linesNotUnderstood(lines: string[], found: Recognised[]): number[] {
  const failures = lines.flatMap((line, at) => (LOOKS_LIKE_A_FAILURE.test(line) ? at : []));
  if (found.length === 0 || failures.length === 0) return failures;
  const spans = spansByLine(lines, found);
  const spansNear = (at: number, reach: number): Span[] =>
    spans.slice(Math.max(0, at - reach), at + reach + 1).filter((span) => span !== undefined);
  const countIn = (from: number, to: number): number =>
    scanEitherWay(lines.slice(Math.max(0, from), to).join('\n')).length;

  // Some phrases count only beside a clue, which may be on another line. Each phrase is tried once for that.
  const needsClue = new Map<string, boolean>();
  function needsAnotherLine({ phrase, first, last }: Span): boolean {
    if (!needsClue.has(phrase)) needsClue.set(phrase, countIn(first, last + 1) === 0);
    return needsClue.get(phrase) === true;
  }
  const isClue = (at: number): boolean =>
    spansNear(at, WRAP_REACH).some(needsAnotherLine) &&
    countIn(at - WRAP_REACH, at + WRAP_REACH + 1) > countIn(at - WRAP_REACH, at) + countIn(at + 1, at + WRAP_REACH + 1);

  const isUnderstood = (at: number): boolean =>
    spans[at] !== undefined ||
    (GOES_WITH_ANOTHER.test(lines[at] ?? '') && spansNear(at, 2 * WRAP_REACH).length > 0) ||
    // The phrase for an audit entry is ours, so it is not in the text.
    countIn(at, at + 1) > 0 ||
    isClue(at);
  return failures.filter((at) => !isUnderstood(at));
}
