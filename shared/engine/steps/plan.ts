import type * as z from 'zod';
import { digest } from '../../util/text';
import { describeRef, type Ref, type Right } from '../kube';
import * as kinds from './kinds';
import type { StepKind } from './step';

export { describeRight, describeRule } from '../kube/describe-rights';

export type Step = z.infer<(typeof kinds)[keyof typeof kinds]['schema']>;

export const KINDS: Record<Step['op'], StepKind<Step>> = kinds;

export const kindOf = (step: Step): StepKind<Step> => KINDS[step.op];

/** One right in a plan. */
export interface Grant {
  right: Right;
  /** Set if it was not itself denied. */
  isCompanion?: true;
  /** Why it is in the plan, or is wider than what was denied: a key of the table of reasons. */
  reason?: string;
}

/** The test that the failing client would make. */
export type Check =
  | ({ test: 'allowed'; account: string } & Grant)
  | { test: 'acceptsType'; ref: Ref<'Secret'>; type: string }
  | { test: 'firstSecretIsToken'; account: Ref<'ServiceAccount'> }
  | { test: 'listsPullSecret'; account: Ref<'ServiceAccount'>; secret: string }
  | { test: 'hasKeys'; ref: Ref<'Secret'>; keys: string[] }
  | { test: 'authenticates'; ref: Ref<'Secret'>; key: string; account: string; audience?: string }
  | { test: 'exists'; ref: Ref };

export interface Plan {
  hash: string;
  steps: Step[];
  checks: Check[];
  /** Facts beyond the steps that an approver relies on. The hash covers them. */
  premises?: string[];
}

/** The hash leaves out UIDs, so one fault has one hash in every cluster, and after an undo has recreated its object. */
export function makePlan(steps: Step[], checks: Check[], premises: string[] = []): Plan {
  const lasting = steps.map((step) =>
    Object.fromEntries(Object.entries(step).filter(([field]) => !kindOf(step).unhashed?.includes(field))),
  );
  return { hash: digest({ steps: lasting, premises }, 16), steps, checks, ...(premises.length > 0 && { premises }) };
}

export const describeStep = (step: Step): string => kindOf(step).describe(step);

export const differenceOf = (step: Step): { object: string; before: string; after: string } => ({
  object: describeRef(refOfStep(step)),
  ...(kindOf(step).difference?.(step) ?? { before: 'As it is', after: describeStep(step) }),
});

export const grantsOf = (plan: Plan | undefined): Grant[] =>
  plan?.checks.filter((check) => check.test === 'allowed') ?? [];

export const rightsOf = (plan: Plan | undefined): Right[] => grantsOf(plan).map(({ right }) => right);

/** The object that a step writes. */
export const refOfStep = (step: Step): Ref => kindOf(step).ref(step);

/** The namespaces that a plan reads or writes in. Cluster scope is `undefined`. */
export const namespacesOfPlan = ({ steps }: Plan): (string | undefined)[] =>
  steps.flatMap((step) => [refOfStep(step), ...(kindOf(step).reads?.(step) ?? [])]).map(({ namespace }) => namespace);

export const deletes = ({ steps }: Plan): boolean => steps.some((step) => kindOf(step).deletes);
