import * as z from 'zod';
import { workloadsSchema } from '../../engine/protocol/outcome';
import { STANDINGS } from '../../engine/steps/step';
import { originSchema } from '../../findings/schema';
import { PULL_REQUEST_STATES } from '../incident/incident';
import { VERBS } from '../incident/refusals';
import { STATES } from '../timeline/timeline';
import { linkSchema } from './chain';
import { headlineSchema } from './headline';
import { nextSchema } from './next';
import { rightViewSchema } from './view-rights';

const time = z.iso.datetime();
const state = z.enum(STATES);
const text = z.string();

const approvalViewSchema = z.object({ by: text, expiresAt: time });

const pullRequestViewSchema = z.object({
  state: z
    .enum(PULL_REQUEST_STATES)
    .describe('It is pending until the forge has the fix, and refused if none could be opened'),
  url: text.optional(),
  problem: text.optional(),
  files: z.array(text).optional().describe('The files that it edits'),
  diff: text.optional().describe("Those edits, as a unified diff that shows no Secret's value"),
});

export const incidentViewSchema = z.object({
  id: text,
  fingerprint: text,
  cluster: text,
  repair: text,
  state,
  headline: headlineSchema,
  chain: z.array(linkSchema).describe('The objects between its workload and what is broken, in order'),
  next: nextSchema.describe('What it is waiting for, and what can be done next'),
  reason: text.describe('Why it is in this state'),
  since: time,
  revision: z.int().describe('Rises with each change of state. A decision may name the one that was shown'),
  target: z.object({
    kind: text,
    apiVersion: text.optional(),
    namespace: text.optional(),
    name: text,
    clusterScoped: z.literal(true).optional(),
  }),
  namespaceGuessed: z.boolean().describe("Whether the target's namespace was worked out, and not stated"),
  scope: text.optional().describe('The namespace that a grant goes in'),
  count: z.int(),
  firstSeen: time,
  lastSeen: time,
  code: text.optional().describe('What is wrong, as a reason code'),
  summary: text,
  owner: text.optional(),
  advice: text.optional(),
  risks: z.array(text),
  workloads: z
    .array(workloadsSchema.element.extend({ description: text }))
    .describe('The workloads that it affects, and how they were doing when it was last looked at'),
  recovery: z
    .enum(['awaited', 'overdue', 'complete'])
    .optional()
    .describe('After a repair, whether its workloads work again. Absent if it has none'),
  fix: z
    .object({
      note: text,
      yaml: text,
      diff: text.optional().describe('What changes in each object, if the fix is an edit'),
      edits: z.array(z.looseObject({})).optional().describe('The same, for "fleetmend incident fix --write"'),
    })
    .optional(),
  plan: z
    .object({
      hash: text,
      rights: z.array(rightViewSchema),
      steps: z.array(
        z.looseObject({
          op: text,
          description: text,
          difference: z.object({ object: text, before: text, after: text }),
        }),
      ),
      checks: z.array(z.looseObject({ test: text, description: text })),
    })
    .optional(),
  rule: z
    .object({ number: z.int(), name: text.optional(), action: text, approvals: z.int().optional() })
    .optional()
    .describe("The policy's rule that decided it, when it was last confirmed. Absent if a default did"),
  recheckAt: time.optional().describe('When it is looked at next, unless something reports or decides first'),
  recheckProblem: text.optional().describe('Set while it cannot be looked at, so that its state may be out of date'),
  actions: z.array(z.enum(VERBS)).describe('What a person may do now'),
  mayDecide: z.boolean().optional().describe('Whether this caller may do those, and ask for a recheck'),
  mayOpenPullRequest: z.boolean().optional().describe('Only when one incident is shown'),
  approval: approvalViewSchema.optional().describe('An approval that has not been acted on yet'),
  partialApprovals: z.array(approvalViewSchema).describe('Approvals that wait for the others that its rule asks for'),
  rollout: text.optional().describe('The rollout in which it waits for its wave'),
  paused: z.boolean().describe('Whether only a pause keeps its repair from starting'),
  snoozedUntil: time.optional().describe('Set while it is snoozed, so that it sends no messages or pages'),
  snooze: z.object({ by: text, at: time, until: time, reason: text.optional() }).optional(),
  maySnooze: z.boolean().describe('Whether it can be snoozed now'),
  rejections: z.array(
    z.object({
      summary: text,
      by: text,
      at: time,
      rights: z.array(text).describe('Empty if it stands against every plan'),
      againstFix: z.boolean().describe('Whether it stands against a pull request for the lasting fix'),
      againstPlan: z.boolean().describe('Whether approving the plan lifts it, which a group approval never does'),
    }),
  ),
  inPlace: z.array(text).describe('All that an undo would take back, earlier repairs included'),
  noLongerInPlace: z.array(text).describe('What a repair did, and someone else has since deleted or changed'),
  patchObjects: z
    .array(z.object({ object: text, standing: z.enum([...STANDINGS, 'taken-back']), afterUndo: text }))
    .describe('What has become of each object that its repairs wrote'),
  patchCheckedAt: time.optional().describe('When its cluster was last asked about those'),
  pullRequest: pullRequestViewSchema.optional(),
  patchNote: text.optional().describe('While it has a patch: why that has not been retired or renewed'),
  busy: z.boolean().describe('Whether a run is under way, or an approval or a recheck is being acted on'),
  ignored: z.boolean(),
  abandoned: z
    .boolean()
    .optional()
    .describe('Set if its cluster was removed or replaced, so that it is no longer checked'),
  evidence: z.array(
    z.object({
      fact: z.looseObject({ kind: text }),
      origin: originSchema.extend({ source: text }),
      phrase: text.optional(),
      trusted: z.boolean(),
      lastSeen: time,
    }),
  ),
  backups: z.array(z.object({ name: text, expiresAt: time.optional() })),
  history: z.array(
    z.object({
      at: time,
      state,
      reason: text,
      sentence: text.describe('Its reason, without the commands that it names'),
      by: text.optional(),
      planHash: text.optional(),
    }),
  ),
});

export type IncidentView = z.infer<typeof incidentViewSchema>;
