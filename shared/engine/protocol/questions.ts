import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { ownKindsSchema } from '../../graph/own-kinds';
import { MAX_WORKLOADS } from '../clues/workloads';
import { SEVERITIES } from '../scan/world';
import { workloadSchema } from '../steps/kinds/restart';
import { KINDS } from '../steps/plan';
import { namespaceName, oneOfSteps, progressSchema, recordId, rightSchema, text, time, uid, word } from './parts';

// What goes down to an agent. It is strict: a field that an agent passed over might have been a reason not to write.

const subjectSchema = z.strictObject({
  repair: word,
  target: z.strictObject({
    kind: word,
    apiVersion: word.optional(),
    namespace: namespaceName.optional(),
    name: word,
    clusterScoped: z.literal(true).optional(),
  }),
  scope: namespaceName.optional(),
  variant: word.optional(),
});

const rights = z.array(rightSchema).optional();

/** Facts and sources are read one by one later, so that an agent can say which it does not know. */
const requestSchema = z.strictObject({
  subject: subjectSchema,
  evidence: z.array(
    z.strictObject({
      fact: z.unknown(),
      origin: z.unknown(),
      phrase: word.optional(),
      trusted: z.boolean(),
      firstSeen: z.number(),
      lastSeen: z.number(),
    }),
  ),
  secretSources: z.array(z.unknown()).optional(),
  kinds: ownKindsSchema.optional(),
  rejectedRights: rights,
  rejectedElsewhere: z.array(z.strictObject({ incident: word, by: word, rights: z.array(rightSchema) })).optional(),
  leftOut: rights,
  shown: z
    .strictObject({
      rights: z.array(rightSchema),
      isApproved: z.boolean(),
      hasFailed: z.boolean().optional(),
      restarts: z
        .array(z.strictObject({ workload: workloadSchema, evenIfServing: z.boolean() }))
        .max(100)
        .optional(),
    })
    .optional(),
  granted: rights,
  handledIn: namespaceName.optional(),
  avoidsRejected: z.boolean().optional(),
  rehearse: z.boolean().optional(),
});

/** What a run touched, by name alone. It is for an agent that has no journal of it, and can only take the run back. */
const outlineSchema = z.strictObject({
  ...progressSchema.shape,
  steps: z.array(oneOfSteps(Object.values(KINDS).map((kind) => (kind.outline ?? kind).schema))).max(100),
});

const runRefSchema = z.strictObject({
  id: recordId,
  incident: recordId,
  subject: subjectSchema,
  /** The last entry of its journal that the back end has. */
  mirrored: z.int().min(0),
  outline: outlineSchema.optional(),
});

export const questionSchema = z.discriminatedUnion('op', [
  z.strictObject({ op: z.literal('inspect'), request: requestSchema }),
  // Also carries on a run that was cut off. `steps` is a digest, which unlike the plan's hash covers UIDs.
  z.strictObject({
    op: z.literal('start'),
    run: runRefSchema,
    planHash: word,
    steps: word,
    request: requestSchema,
    giveUp: z.boolean(),
    /** Why no more pods may be replaced. */
    stopBecause: text.optional(),
  }),
  z.strictObject({ op: z.literal('revert'), run: runRefSchema, isUndo: z.boolean() }),
  z.strictObject({ op: z.literal('hasWritten'), run: runRefSchema }),
  z.strictObject({ op: z.literal('restore'), run: runRefSchema }),
  z.strictObject({ op: z.literal('expireBackups'), run: runRefSchema }),
  z.strictObject({
    op: z.literal('review'),
    runs: z.array(runRefSchema).max(200),
    secretSources: z.array(z.unknown()),
  }),
  z.strictObject({ op: z.literal('retire'), run: runRefSchema }),
  z.strictObject({ op: z.literal('renew'), run: runRefSchema, secretSources: z.array(z.unknown()) }),
  z.strictObject({ op: z.literal('check'), namespace: namespaceName.optional() }),
  z.strictObject({
    op: z.literal('workloads'),
    workloads: z
      .array(z.strictObject({ kind: word, namespace: namespaceName, name: z.string().regex(FIELD_FORMS.objectName) }))
      .max(MAX_WORKLOADS),
  }),
  z.strictObject({
    op: z.literal('leaveEvents'),
    incident: recordId,
    namespace: namespaceName,
    workloads: z
      .array(z.strictObject({ kind: word, name: z.string().regex(FIELD_FORMS.objectName) }))
      .max(MAX_WORKLOADS),
    message: word,
    at: time,
  }),
  z.strictObject({ op: z.literal('listOwn') }),
  // With no severity, it looks only for patches that the back end has no record of.
  z.strictObject({
    op: z.literal('scan'),
    severity: z.enum(SEVERITIES).optional(),
    knownRuns: z.array(word),
    kinds: ownKindsSchema.optional(),
  }),
]);

const taskSchema = z.object({
  id: word,
  clusterUid: uid.optional(),
  question: z.unknown(),
  /**
   * For a scan: the versions of the credentials that the back end has. It is beside the question, and not in it,
   * because an agent that passes over it still gives a useful answer.
   */
  knownCredentials: z.array(word).optional(),
});

/** The back end's reply to any message. */
export const replySchema = z.object({
  version: z.int(),
  tasks: z.array(taskSchema).default([]),
  pollAfterMs: z.number().min(0).default(0),
  /** For a report of progress: whether the run may go on. */
  proceed: z.boolean().default(false),
});

export type Question = z.infer<typeof questionSchema>;
export type Op = Question['op'];
export type QuestionOf<O extends Op> = Extract<Question, { op: O }>;
export type RunRef = z.infer<typeof runRefSchema>;
export type Outline = z.infer<typeof outlineSchema>;
export type Reply = z.infer<typeof replySchema>;
export type Task = Reply['tasks'][number];
