import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { MAX_NAMED, textOf } from '../../util/words';
import { type Ref, WRITTEN_KINDS } from '../kube';

/** The version of the messages between an agent and its back end. */
export const PROTOCOL = 1;

export const text = z.string().max(20_000);
const sentence = z.object({ text, namespaces: z.array(z.string().max(63)).max(MAX_NAMED) });
/** Text that says which namespaces it names. It is no longer than any other text. */
export const markedText = z
  .union([text, z.array(z.union([text, sentence])).max(20)])
  .refine((each) => text.safeParse(textOf(each)).success, 'it is too long');
export const word = z.string().max(1000);
export const words = z.array(word);
export const objectName = z.string().regex(FIELD_FORMS.name);
export const namespaceName = z.string().regex(FIELD_FORMS.namespace);
export const uid = z.string().regex(FIELD_FORMS.uid);

export const recordId = z.string().regex(/^[a-z0-9][a-z0-9-]{0,38}[a-z0-9]$/);
export const time = z
  .number()
  .min(0)
  .max(2 ** 47);

export const writtenRefSchema = z.strictObject({
  kind: z.enum(WRITTEN_KINDS),
  namespace: namespaceName.optional(),
  name: word,
});

export const refTo = <K extends string>(kind: K): z.ZodType<Ref<K>> =>
  z.strictObject({ kind: z.literal(kind), namespace: namespaceName, name: objectName });

export const rightSchema = z.strictObject({
  verb: word,
  apiGroup: word.optional(),
  resource: word.optional(),
  subresource: word.optional(),
  name: word.optional(),
  namespace: namespaceName.optional(),
  nonResourceURL: word.optional(),
});

/** A parsed rule has its fields in this order, which is the one that people write. */
export const ruleSchema = z.looseObject({
  apiGroups: words.optional(),
  resources: words.optional(),
  resourceNames: words.optional(),
  nonResourceURLs: words.optional(),
  verbs: words,
});

/** Any one of some kinds of step, told apart by `op`. */
export const oneOfSteps = <S>(schemas: z.ZodType<S>[]): z.ZodType<S> =>
  z.discriminatedUnion('op', schemas as never) as z.ZodType<S>;

export const progressSchema = z.object({
  phase: z.enum(['applying', 'applied', 'reverting', 'reverted']),
  done: z.int().min(0).max(100),
  stepStates: z.array(z.record(word, z.string().max(60_000).optional())).max(100),
});
