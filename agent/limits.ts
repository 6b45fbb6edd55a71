import * as z from 'zod';
import { namespaceGlob, secretSourceSchema } from '../shared/engine/clues/secret-sources';
import { namespacesOf } from '../shared/engine/inspect/inspect';
import { REPAIR_NAMES, REPAIRS, repairNamed } from '../shared/engine/repairs/registry';
import type { Subject } from '../shared/engine/repairs/repair';
import { kindOf, lastingStepsOf, refOfStep, type Step } from '../shared/engine/steps/plan';
import { PROTECTED_NAMESPACES } from '../shared/findings/names';
import { counted, matchesGlob, some } from '../shared/util/text';

const namespaces = z.array(namespaceGlob);

/** What the agent may do, whatever its back end says. */
export const limitsSchema = z.strictObject({
  version: z.literal(1).default(1),
  mode: z.enum(['observe', 'enforce']).default('observe'),
  repairs: z.array(z.enum(REPAIR_NAMES)).default(REPAIRS.flatMap(({ name, needs }) => (needs.length > 0 ? name : []))),
  namespaces: namespaces.default(['*']),
  protectedNamespaces: namespaces.default([]),
  secretSources: z.array(secretSourceSchema).max(200).default([]),
  /** Whether to take the back end's word for a repair that was made before the agent, and has left no mark. */
  trustEarlierRuns: z.boolean().default(false),
});

export type Limits = z.infer<typeof limitsSchema>;

/** Says what to change, both for the chart and for a file of limits. */
export const toChange = (chartValue: string, key: keyof Limits): string =>
  `To allow it, change the chart value ${chartValue}, which is "${key}" in the agent's limits.`;

/** Why the agent may not make these repairs in these namespaces, in any mode. Cluster scope is `undefined`. */
export function whyNotAllowed(
  limits: Limits,
  needed: string[],
  namespaces: (string | undefined)[],
): string | undefined {
  const repair = needed.find((each) => !limits.repairs.includes(each));
  if (repair) {
    const value = repairNamed(repair)?.needs[0]?.chartValue ?? 'repairer.repairs';
    return `The cluster's agent may not make the repair ${repair}. ${toChange(value, 'repairs')}`;
  }
  for (const namespace of namespaces) {
    const isIn = (patterns: string[]): boolean =>
      patterns.some((pattern) => (namespace ? matchesGlob(pattern, namespace) : pattern === '*'));
    if (namespace && isIn([...PROTECTED_NAMESPACES, ...limits.protectedNamespaces]))
      return `The cluster's agent never writes in ${namespace}, which is built in or under the chart value protectedNamespaces. Make the change by hand.`;
    if (!isIn(limits.namespaces))
      return `The cluster's agent may not write ${namespace ? `in ${namespace}` : 'cluster-wide, which needs "*"'}. ${toChange('agent.namespaces', 'namespaces')}`;
  }
  return undefined;
}

/** Why the agent may not take these steps, or take them back, if it may not. */
export function whyBeyond(limits: Limits, subject: Subject, steps: Step[]): string | undefined {
  if (limits.mode !== 'enforce') return `The cluster's agent may only observe. ${toChange('agent.mode', 'mode')}`;
  const needed = steps.flatMap((step) => kindOf(step).alsoNeedsRepairs?.(step) ?? []);
  const written = steps.map((step) => refOfStep(step).namespace);
  // Restarts alone change nothing of the subject, whichever repair found them.
  if (lastingStepsOf({ steps }).length === 0) return whyNotAllowed(limits, needed, written);
  const concerned = [subject.target.namespace, ...namespacesOf(subject)];
  return whyNotAllowed(limits, [subject.repair, ...needed], [...concerned, ...written]);
}

export const writesAnything = ({ mode, repairs }: Limits): boolean => mode === 'enforce' && repairs.length > 0;

export function describeLimits({ mode, repairs, namespaces, secretSources }: Limits): string {
  if (mode === 'observe') return 'it only observes';
  return `repairs: ${repairs.join(', ') || 'none'}; namespaces: ${some(namespaces) || 'none'}; ${counted(secretSources.length, 'Secret source')}`;
}
