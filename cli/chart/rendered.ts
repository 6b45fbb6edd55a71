import { parseAllDocuments } from 'yaml';
import * as z from 'zod';

const releaseSchema = z.object({ manifest: z.string() });
const limitsSchema = z.object({ data: z.object({ 'limits.yaml': z.string() }) });
const settingsSchema = z.object({ mode: z.string(), repairs: z.array(z.string()) });
const roleSchema = z.object({ rules: z.array(z.object({ verbs: z.array(z.string()) })) });
const deploymentSchema = z.object({
  spec: z.object({
    template: z.object({ spec: z.object({ containers: z.array(z.object({ name: z.string(), image: z.string() })) }) }),
  }),
});

/** The manifests in the JSON that Helm prints for a dry run. */
export const manifestIn = (dryRun: string): string => releaseSchema.parse(JSON.parse(dryRun)).manifest;

export interface RenderedAgent {
  image: string;
  mode: string;
  repairs: string[];
  mayEscalate: boolean;
}

/** The agent as Helm would install it, with all of the user's values. Nothing if there would be none. */
export function agentIn(dryRun: string): RenderedAgent | undefined {
  const objects = parseAllDocuments(manifestIn(dryRun)).map((document) => document.toJS());
  const all = <T>(schema: z.ZodType<T>): T[] => objects.flatMap((object) => schema.safeParse(object).data ?? []);
  const [limits] = all(limitsSchema);
  const container = all(deploymentSchema)
    .flatMap(({ spec }) => spec.template.spec.containers)
    .find(({ name }) => name === 'agent');
  if (!limits || !container) return undefined;
  return {
    ...settingsSchema.parse(JSON.parse(limits.data['limits.yaml'])),
    image: container.image,
    mayEscalate: all(roleSchema).some(({ rules }) => rules.some(({ verbs }) => verbs.includes('escalate'))),
  };
}
