import {
  binaryTag,
  boolYaml11Tag,
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  type Event,
  mapTag,
  mergeTag,
  parseEvents,
  seqTag,
  YAMLException,
} from 'js-yaml';

// kubectl and Helm take some YAML that the standard does not, and so a scan must.

export const MAX_DEPTH = 100;
/** Each repair parses the document again, so together they may read only this much. */
const MAX_REPARSED = 32 * 2 ** 20;
const ANY_TAG = { matchByTagPrefix: true, identify: () => false };

/** yes and no are booleans, as in YAML 1.1, and a tag such as !Ref is passed over. */
export const SCHEMA = CORE_SCHEMA.withTags(
  ...[mergeTag, boolYaml11Tag, binaryTag],
  defineScalarTag('!', { ...ANY_TAG, resolve: (source) => source }),
  defineSequenceTag('!', { ...seqTag, ...ANY_TAG }),
  defineMappingTag('!', { ...mapTag, ...ANY_TAG }),
);

/** The reason of a parser's error, up to where it may quote a value. */
export const withoutQuotation = (reason: string): string => reason.replace(/\s*(?:["'`]|!<|:\s).*/s, '');

/** With spaces put where the parser stopped, if that is all that it lacks. They change no value and no line number. */
function repaired(text: string, error: unknown): string | undefined {
  const { reason = '', mark } = error instanceof YAMLException ? error : {};
  if (!mark) return undefined;
  const { position } = mark;
  const isLacking = /deficient indentation/.test(reason)
    ? position < text.length
    : text[position] === '#' && /\S/.test(text[position - 1] ?? '');
  return isLacking ? `${text.slice(0, position)}${' '.repeat(16)}${text.slice(position)}` : undefined;
}

/** Also gives the text that the events' offsets are in. If it cannot be repaired, the first error is thrown. */
export function parseLeniently(original: string): { events: Event[]; text: string } {
  let first: unknown;
  for (let [text, read]: [string | undefined, number] = [original, 0]; text !== undefined && read <= MAX_REPARSED; ) {
    try {
      return { events: parseEvents(text, { maxDepth: MAX_DEPTH }), text };
    } catch (error) {
      first ??= error;
      [text, read] = [repaired(text, error), read + text.length + 1000];
    }
  }
  throw first;
}
