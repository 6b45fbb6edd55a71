import { cut } from '../../util/text';

const MAX_LENGTH = 400;
/** Each says only that the step inside it failed. */
const WRAPPERS =
  /^.*(?:accumulating (?:resources|components)|recursed accumulation of path '[^']*'|must resolve to a file): /;
const NOISE = /^(?:# )?(?:warning|level=warn|use --debug|walk\.go|coalesce\.go)/i;
/** Such as Deployment.v1.apps/web.shop, a file, or a place in a chart's values. */
const HARMLESS = /^(?:[\w./-]+\.(?:ya?ml|tpl|json|txt)|\/[\w/]*|\.Values[\w.]*|noNs|noGrp)$/;

/** A tool's complaint on one line. Whatever it quotes or dumps is left out, because that may be a Secret's value. */
export function causeIn(stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line.trim() && !NOISE.test(line));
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
      HARMLESS.test(parts.slice(0, 4).join('')) ? whole : '...',
    );
  return cut(text, MAX_LENGTH).replace(/[.\s]+$/, '');
}
