import { scanWithAuditEntries } from './audit-log';
import { FIELD_FORMS, LABEL } from './names';
import { isNamespaceKnown } from './namespaces';
import { unwrapped } from './normalise';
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

/** The lines, counted from 0, that look like failures and are no part of anything that was recognised. */
export function linesNotUnderstood(lines: string[], hasFindings: boolean): number[] {
  const countIn = (from: number, to: number): number =>
    scanEitherWay(lines.slice(Math.max(0, from), to).join('\n')).length;
  const isPartOfOne = (at: number): boolean =>
    countIn(at, at + 1) > 0 ||
    (GOES_WITH_ANOTHER.test(lines[at] ?? '') && countIn(at - 2 * WRAP_REACH, at + 2 * WRAP_REACH + 1) > 0) ||
    countIn(at - WRAP_REACH, at + WRAP_REACH + 1) > countIn(at - WRAP_REACH, at) + countIn(at + 1, at + WRAP_REACH + 1);
  return lines.flatMap((line, at) => (LOOKS_LIKE_A_FAILURE.test(line) && !(hasFindings && isPartOfOne(at)) ? at : []));
}
