import escapeStringRegexp from 'escape-string-regexp';
import { isFields } from '../../graph/paths';
import { cut } from '../../util/text';

const MAX_LENGTH = 400;
/** A longer value is not in a message by chance. */
const MAX_WORD = 30;
/** Each says only that the step inside it failed. */
const WRAPPERS =
  /^.*(?:accumulating (?:resources|components)|recursed accumulation of path '[^']*'|must resolve to a file): /;
const NOISE = /^(?:# )?(?:warning|level=warn|use --debug|walk\.go|coalesce\.go)/i;
/** Such as Deployment.v1.apps/web.shop, a file, or a place in a chart's values. */
const HARMLESS = /^(?:[\w./-]+\.(?:ya?ml|tpl|json|txt)|\/[\w/]*|\.Values[\w.]*|noNs|noGrp|ERROR)$/;

const SENSITIVE_KEY = /pass|token|secret|key|credential|auth|url|uri|dsn/i;

function entriesOf(value: unknown): [string, unknown][] {
  return isFields(value) ? Object.entries(value).flatMap((entry) => [entry, ...entriesOf(entry[1])]) : [];
}

/** Where a value stands by itself, and is not a part of a word or a path. */
const standingAlone = (value: string): RegExp =>
  new RegExp(`(?<![\\w./-])${escapeStringRegexp(value)}(?![\\w/-]|\\.\\w)`, 'g');

/** A chart writes its own complaints, and may put a value in one without quotes. Any key may hold a secret. */
function withoutValues(text: string, entries: [string, unknown][]): string {
  return entries
    .filter(([, value]) => ['string', 'number'].includes(typeof value) && String(value).length > 3)
    .flatMap(([key, value]) =>
      [String(value), Buffer.from(String(value)).toString('base64')].map((form) => ({ key, form })),
    )
    .filter(({ form }) => text.includes(form))
    .sort((a, b) => b.form.length - a.form.length)
    .reduce((rest, { key, form }) => {
      const isCutAnywhere = SENSITIVE_KEY.test(key) || form.length > MAX_WORD;
      return rest.replaceAll(isCutAnywhere ? form : standingAlone(form), '...');
    }, text);
}

/**
 * A tool's complaint as one sentence. Whatever it quotes or dumps is left out, because that may be a Secret's value.
 * Of a chart's `values` the keys are kept, since they say what to set.
 */
export function causeIn(stderr: string, values: unknown[] = []): string {
  const entries = entriesOf(values);
  const keys = new Set(entries.map(([key]) => key));
  const isHarmless = (quoted: string): boolean =>
    HARMLESS.test(quoted) || quoted.split('.').every((key) => keys.has(key) && /\D/.test(key));
  const lines = withoutValues(stderr, entries)
    .split('\n')
    .filter((line) => line.trim() && !NOISE.test(line));
  const text = lines
    .slice(
      Math.max(
        0,
        lines.findIndex((line) => /^error/i.test(line)),
      ),
    )
    .map((line) => line.trim())
    .join(' ')
    .slice(0, 20_000)
    .replace(/^error: /i, '')
    .replace(WRAPPERS, '')
    .replace(/(failed parsing --set data)\b.*/, '$1. Write key=value, and put a backslash before a comma in a value')
    .replace(
      /(literal sources?|illegally repeats|not a valid key name|invalid utf8 bytes|invalid map key|can't iterate over)\b.*/,
      '$1 ...',
    )
    .replace(/(?:map\[|&?\{|\[\]byte|apiVersion: ).*/, '...')
    .replace(/"([^"]*)"|(?<!\w)'([^']*)'|`([^`]*)`|\[([^\]]*)\]/g, (whole, ...parts: (string | undefined)[]) =>
      isHarmless(parts.slice(0, 4).join('')) ? whole : '...',
    );
  const cause = cut(text, MAX_LENGTH).trim();
  return cause.endsWith('...') ? cause : cause.replace(/[.!\s]+$/, '').replace(/.$/, '$&.');
}
