import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { MAX_FINDINGS } from '../scan/world';
import { STANDINGS } from '../steps/step';
import { outcomeSchema, workloadsSchema } from './outcome';
import {
  markedText,
  progressSchema,
  recordId,
  refTo,
  rightSchema,
  text,
  time,
  uid,
  word,
  writtenRefSchema,
} from './parts';
import type { Op } from './questions';

// What comes up from an agent. It holds names, never values.

export const MAX_GAPS = 20;

/** Set if the agent's limits, or what it can see in the cluster, do not let it do that. */
const refusable = z.object({ refusal: text.optional() });
/** Set if a patch could not be looked at, retired or renewed, and says why. */
const upkeep = z.object({ refusal: markedText.optional() });

const lifetime = z.object({ from: time, until: time }).optional();

/** A Secret whose values fleetmend supplied. */
const suppliedSecretSchema = z.object({
  run: recordId,
  lifetime,
  /** `renew` gives it a new token or certificate in time, and `sync` keeps it like its original. */
  upkeep: z.enum(['renew', 'sync']).optional(),
  /** Set for a copy that is not like its original, and for a token that has been revoked. */
  isBehind: z.boolean().optional(),
});

const unrecordedSchema = z.object({
  id: recordId,
  /** The incident that it was made for. */
  incident: recordId,
  startedAt: time,
  /** For an RBAC grant or a token, the account. */
  account: refTo('ServiceAccount').optional(),
  /** In the order that they were made. */
  objects: z.array(writtenRefSchema).min(1).max(100),
  rights: z.array(rightSchema),
  /** Set for a token that its account lists. */
  isLinked: z.boolean().optional(),
});

/** What a scheduled scan did not cover. */
const scanGapsSchema = z.object({
  /** Sentences about what it should have been able to read, and could not. */
  unread: z.array(text).max(MAX_GAPS),
  /** Sentences about kinds that its account may list only in chosen namespaces. */
  outOfScope: z.array(text).max(MAX_GAPS),
  /** How many problems did not fit among the findings. */
  leftOut: z.int().min(0),
  /** How many problems are of a kind that cannot become an incident. */
  withoutRepair: z.int().min(0),
});

export type ScanGaps = z.infer<typeof scanGapsSchema>;

/** How a cluster's credentials differ from those that the back end has. */
const credentialChangesSchema = z.object({
  /** The parts that differ, compressed. Absent if none does. */
  changes: z.base64().optional(),
  /** Of all the parts, including any that there was no room to send. */
  version: word,
  unreadKinds: z.array(z.string().regex(FIELD_FORMS.kind)).max(100),
  /** How many credentials are beyond the limit for one cluster. */
  leftOut: z.int().min(0),
});

export const RESULTS = {
  inspect: outcomeSchema,
  start: refusable,
  revert: refusable,
  restore: refusable,
  expireBackups: refusable,
  /** For `settlesInMs` more, a write may still land that was sent by an agent which has died. */
  hasWritten: z.object({ hasWritten: z.boolean(), settlesInMs: z.number().max(120_000) }),
  review: upkeep.extend({
    /** By run, one for each step. */
    standings: z.record(word, z.array(z.enum(STANDINGS)).max(100)),
    /** For a grant: why it must stay. */
    neededBecause: markedText.optional(),
    /** Set for a grant that can be retired. */
    isCovered: z.boolean().optional(),
    secret: suppliedSecretSchema.optional(),
  }),
  /** `hasFailed` is set if trying again would not help, or would cut the client off again. */
  retire: upkeep.extend({ hasFailed: z.boolean().optional() }),
  renew: upkeep.extend({ isRenewed: z.boolean().optional(), lifetime }),
  workloads: z.object({ workloads: workloadsSchema.optional() }),
  leaveEvents: z.object({ written: z.int().min(0) }),
  /** `off` is a right that may be withheld on purpose. */
  check: z.array(z.object({ name: word, status: z.enum(['ok', 'off', 'failed']), detail: text })).max(100),
  scan: z.object({
    // Each is checked as a forwarder's is.
    findings: z.array(z.object({ fact: z.unknown(), origin: z.looseObject({}) })).max(MAX_FINDINGS),
    unrecorded: z.array(unrecordedSchema).max(50),
    // Absent if it looked only for patches, or if the agent is too old to say.
    gaps: scanGapsSchema.optional(),
    // Absent if they were not asked for, or if the agent is too old to list them.
    credentials: credentialChangesSchema.optional(),
  }),
  /** `problems` says why the list may be incomplete. */
  listOwn: z.object({ left: z.array(word), problems: z.array(text) }),
} satisfies Record<Op, z.ZodType>;

export type ResultOf<O extends Op> = z.infer<(typeof RESULTS)[O]>;

/** One write to a run's journal. A field that is null has been unset. */
const entrySchema = z.object({
  serial: z.int().min(1),
  changes: progressSchema
    .extend({
      failure: text.nullable(),
      leftovers: z.array(text).max(100),
      backupsExpireAt: z
        .int()
        .min(0)
        .max(2 ** 45)
        .nullable(),
    })
    .partial(),
  wrote: z.string().optional(),
});

const failureSchema = z.object({
  kind: z.enum(['interrupted', 'secret-absent', 'error']),
  message: text,
  waitMs: z.number().min(0).optional(),
});

/** What an agent says of itself with each poll. */
const helloSchema = z.object({
  version: z.string().regex(/^[\w.+-]{1,60}$/),
  repairs: z.array(z.string().regex(/^[a-z-]{1,60}$/)).max(100),
  clusterUid: uid.optional(),
  /** Why it cannot work with its API server, if it cannot. */
  problem: word.optional(),
  /** Set if it knows the question `leaveEvents`, and its limits let it write. */
  leavesEvents: z.boolean().optional(),
  limits: z.object({ summary: word, digest: z.string().max(60), onlyObserves: z.boolean().optional() }),
});

const entries = z.array(entrySchema).max(1000).default([]);

export const messageSchema = z.discriminatedUnion('type', [
  /** `busy` names the tasks that it is working on already. It takes at most `room` more. */
  z.object({ type: z.literal('poll'), agent: helloSchema, busy: z.array(word).max(100), room: z.int().min(0).max(20) }),
  /** Sent before each write that takes a run forward, and before a run is taken back. */
  z.object({ type: z.literal('progress'), task: word, entries }),
  z.object({
    type: z.literal('answer'),
    task: word,
    entries,
    result: z.unknown().optional(),
    /** Set if the result's sentences say which namespaces they name. */
    isMarked: z.boolean().optional(),
    failure: failureSchema.optional(),
  }),
]);

export type Message = z.infer<typeof messageSchema>;
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>;
export type Hello = z.infer<typeof helloSchema>;
export type JournalEntry = z.infer<typeof entrySchema>;
export type TaskFailure = z.infer<typeof failureSchema>;
