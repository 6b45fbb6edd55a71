import * as z from 'zod';
import { LABEL, SUBDOMAIN } from './names';
import { normalise } from './normalise';
import type { Groups, Recogniser } from './patterns';
import { type Fact, factSchema } from './schema';

const ENDS = String.raw`(?![\w/-]|\.\w)`;
/** What each placeholder can match, and a value for trying a wording out. */
const PLACEHOLDERS: Partial<Record<string, [pattern: string, sample: string]>> = {
  name: [SUBDOMAIN, 'web'],
  namespace: [LABEL, 'shop'],
  key: [String.raw`[\w.-]{0,252}[\w-]`, 'url'],
  wantedType: [String.raw`[a-z0-9](?:[\w./-]{0,251}\w)?`, 'Opaque'],
  serviceAccount: [`${LABEL}[/:]${SUBDOMAIN}`, 'shop/app'],
  verb: ['[a-z]{1,63}', 'get'],
  resource: ['[a-z][a-z0-9-]{0,62}', 'pods'],
  apiGroup: [SUBDOMAIN, 'apps'],
  registry: [String.raw`${SUBDOMAIN}(?::\d{1,5})?`, 'registry.example'],
};
const KINDS = [
  'secret-missing',
  'secret-key-missing',
  'secret-type-mismatch',
  'serviceaccount-missing',
  'token-missing',
  'rbac-denied',
  'pull-refused',
  'webhook-untrusted',
  'token-rejected',
  'token-not-mounted',
  'identity-refused',
  'denied-without-detail',
] as const;
const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'];
const SKIP = '{...}';
const HOLE = /(\{(?:\w+|\.\.\.)\})/;
const SHORTEST_TRIGGER = 4;
const MAX_SKIPS = 2;

const entrySchema = z.strictObject({
  text: z.string().min(1).max(500),
  kind: z.enum(KINDS),
  /** Fields that the text does not state. */
  with: z.record(z.string(), z.string()).default({}),
});
type Entry = z.infer<typeof entrySchema>;

/** Literal text and placeholders in turn. The text is made plain just as a log's is. */
const partsOf = (text: string): string[] => normalise(text).trim().split(HOLE);
const placeholdersOf = (text: string): string[] => partsOf(text).filter((_, at) => at % 2 === 1);

const triggerOf = (text: string): string =>
  partsOf(text)
    .flatMap((part, at) => (at % 2 === 0 ? (part.match(/\w+/g) ?? []) : []))
    .reduce((longest, word) => (word.length > longest.length ? word : longest), '');

function factOf(entry: Entry, groups: Groups): Fact | undefined {
  const { gap, serviceAccount, ...placeholders } = groups;
  const account = serviceAccount && { serviceAccount: serviceAccount.replace(':', '/') };
  return factSchema.safeParse({ ...entry.with, ...placeholders, ...account, kind: entry.kind }).data;
}

function patternOf(part: string, at: number): string {
  // By code, so that nothing in the text is taken for a placeholder.
  if (at % 2 === 0) return part.replace(/[^\w ]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const placeholder = part.slice(1, -1);
  return part === SKIP ? '{gap}' : `(?<${placeholder}>${PLACEHOLDERS[placeholder]?.[0]})`;
}

const recogniserOf = (entry: Entry): Recogniser & { trigger: string } => ({
  id: 'user',
  example: entry.text,
  trigger: triggerOf(entry.text),
  // At either end, a placeholder takes a whole name or none.
  wording:
    (/^\{\w/.test(entry.text.trim()) ? String.raw`(?<![\w./-])` : '') +
    partsOf(entry.text).map(patternOf).join('') +
    (/\w\}$/.test(entry.text.trim()) ? ENDS : ''),
  facts: (groups) => [factOf(entry, groups) ?? []].flat(),
});

function flawOf(entry: Entry): string | undefined {
  const [parts, placeholders] = [partsOf(entry.text), placeholdersOf(entry.text)];
  const named = placeholders
    .filter((placeholder) => placeholder !== SKIP)
    .map((placeholder) => placeholder.slice(1, -1));
  const unknown = named.find((placeholder) => !Object.hasOwn(PLACEHOLDERS, placeholder));
  if (unknown)
    return `{${unknown}} is not a placeholder. The placeholders are: ${Object.keys(PLACEHOLDERS)
      .map((placeholder) => `{${placeholder}}`)
      .join(', ')} and ${SKIP}`;
  if (/\.[*+]|\\[dws][*+{]|\(\?/.test(entry.text))
    return `it is not a regular expression. To pass over some text, write ${SKIP}`;
  if (new Set(named).size < named.length) return 'a placeholder may appear only once';
  if (placeholders.length - named.length > MAX_SKIPS) return `${SKIP} may appear at most ${MAX_SKIPS} times`;
  if (parts.slice(1, -1).includes('')) return 'two placeholders need some text between them';
  if (triggerOf(entry.text).length < SHORTEST_TRIGGER)
    return `it needs a word of at least ${SHORTEST_TRIGGER} letters outside its placeholders`;
  if (entry.text.trim().split(/\s+/).length < 2 && placeholders.length === 0)
    return 'one word alone would match too much';
  if (entry.with.verb && !VERBS.includes(entry.with.verb)) return `the verb must be one of: ${VERBS.join(', ')}`;
  const given = {
    ...entry.with,
    ...Object.fromEntries(named.map((placeholder) => [placeholder, PLACEHOLDERS[placeholder]?.[1]])),
  };
  const { data, error } = factSchema.safeParse({ ...given, kind: entry.kind });
  if (error)
    return `${entry.kind} needs a valid ${error.issues[0]?.path[0]?.toString() ?? 'resource'}, as a placeholder or under "with"`;
  const unused = Object.keys(given).find((field) => !(field in data));
  return unused && `${entry.kind} has no field ${unused}`;
}

/** A file of users' own wordings. What they match is only a hint, like any other text. */
export const wordingsSchema = z
  .strictObject({
    version: z.literal(1).default(1),
    wordings: z
      .array(
        entrySchema.superRefine((entry, context) => {
          const message = flawOf(entry);
          if (message) context.addIssue({ code: 'custom', path: ['text'], message });
        }),
      )
      .max(100)
      .default([]),
  })
  .transform(({ wordings }) => wordings.map(recogniserOf));
