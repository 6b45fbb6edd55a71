import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { TROUBLES } from '../../findings/pods';
import { factSchema, originSchema } from '../../findings/schema';
import { canonical } from '../../util/text';
import { MAX_WORKLOADS } from '../clues/workloads';
import { editSchema, MAX_EDITS } from '../edits/edit';
import type { Inspected } from '../inspect/inspect';
import { rulePlacesSchema } from '../repairs/rbac/rule-edits';
import { rulesByScope } from '../repairs/rbac/rules';
import { checkSchema, KINDS, kindOf, lastingStepsOf, makePlan, type Plan, rightsOf } from '../steps/plan';
import { markedText, namespaceName, oneOfSteps, rightSchema, ruleSchema, text, word } from './parts';

/** Clusters with one hash are approved together, from any one's description, so that must be the plan that is hashed. */
function isAsHashed(plan: Plan): boolean {
  const roles = plan.steps.flatMap((step) => kindOf(step).grants?.(step) ?? []);
  return (
    makePlan(plan.steps, [], plan.premises).hash === plan.hash &&
    lastingStepsOf(plan).every((step, at) => step === plan.steps[at]) &&
    canonical(roles) === canonical(rulesByScope(rightsOf(plan)))
  );
}

const planSchema = z
  .object({
    hash: word,
    steps: z
      .array(oneOfSteps(Object.values(KINDS).map(({ schema }) => schema)))
      .min(1)
      .max(100),
    checks: z.array(checkSchema),
    premises: z.array(text).optional(),
  })
  .refine(isAsHashed, 'its hash or its rights are not those of its steps');

const fix = {
  note: markedText,
  manifests: z.array(z.looseObject({})),
  edits: z.array(editSchema).max(MAX_EDITS).optional(),
  places: rulePlacesSchema.optional(),
};
const handOvers = z
  .array(
    z.object({
      namespace: namespaceName.optional(),
      evidence: z.object({
        fact: factSchema,
        origin: originSchema,
        phrase: word.optional(),
        trusted: z.boolean(),
        firstSeen: z.number(),
        lastSeen: z.number(),
      }),
    }),
  )
  .max(200);
/** An agent that marks no sentences lists the other namespaces that it names. */
const mentions = z.array(namespaceName).max(100).optional();
export const workloadsSchema = z
  .array(
    z.object({
      kind: z.string().regex(FIELD_FORMS.kind),
      namespace: namespaceName,
      name: z.string().regex(FIELD_FORMS.objectName),
      pods: z.int().min(0),
      working: z.int().min(0).describe('Pods that are ready, or have run to their end'),
      trouble: z.enum(TROUBLES).optional().describe('Of the newest pod that is not working'),
    }),
  )
  .max(MAX_WORKLOADS);
const fault = {
  handOvers,
  mentions,
  namespaceLabels: z
    .array(z.object({ name: namespaceName, labels: z.record(z.string().max(317), z.string().max(63)) }))
    .max(2)
    .optional(),
  code: word,
  summary: markedText,
  owner: markedText.optional(),
  risks: z.array(markedText).optional(),
  fix: z.object(fix).optional(),
  cause: z
    .object({
      ...fix,
      summary: markedText,
      gives: z.array(z.object({ namespace: word.optional(), rules: z.array(ruleSchema) })),
    })
    .optional(),
  workloads: workloadsSchema.optional(),
  mayClear: z.boolean().optional(),
  trusted: z.boolean(),
  fromDeployer: z.boolean(),
  namespaceGuessed: z.boolean(),
};

/** An agent's inspection. It is checked whole, because it is stored and shown beside those of other clusters. */
export const outcomeSchema: z.ZodType<Inspected> = z.discriminatedUnion('verdict', [
  z.object({
    verdict: z.literal('healthy'),
    reason: markedText,
    lasting: z.array(rightSchema).optional(),
    isOnlyQuiet: z.literal(true).optional(),
    handOvers,
    mentions,
  }),
  z.object({ verdict: z.literal('diagnosis'), ...fault, advice: markedText }),
  z.object({
    verdict: z.literal('plan'),
    ...fault,
    plan: planSchema,
    instance: word,
    askBecause: text.optional(),
    autoBecause: text.optional(),
    mustAskBecause: text.optional(),
    restartWords: z.object({ risks: z.array(markedText).max(200), byHand: z.array(markedText).max(100) }).optional(),
  }),
]);
