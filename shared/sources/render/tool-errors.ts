import { isFields } from '../../graph/paths';
import { cut } from '../../util/text';

const MAX_LENGTH = 400;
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

/** A chart writes its own complaints, and may put a value in one without quotes. */
function withoutValues(text: string, entries: [string, unknown][]): string {
  return entries
    .flatMap(([key, value]) => (SENSITIVE_KEY.test(key) && typeof value === 'string' && value.length > 3 ? value : []))
    .reduce((rest, value) => rest.replaceAll(value, '...'), text);
}

/**
 * A tool's complaint on one line. Whatever it quotes or dumps is left out, because that may be a Secret's value.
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
    .replace(
      /(literal sources?|illegally repeats|not a valid key name|invalid utf8 bytes|invalid map key)\b.*/,
      '$1 ...',
    )
    .replace(/(?:map\[|&?\{|\[\]byte|apiVersion: ).*/, '...')
    .replace(/"([^"]*)"|(?<!\w)'([^']*)'|`([^`]*)`|\[([^\]]*)\]/g, (whole, ...parts: (string | undefined)[]) =>
      isHarmless(parts.slice(0, 4).join('')) ? whole : '...',
    );
  return cut(text, MAX_LENGTH).replace(/[.!\s]+$/, '');
}
