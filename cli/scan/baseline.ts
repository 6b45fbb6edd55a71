import * as z from 'zod';
import { documentsIn } from '../../shared/adapters/files/manifests/documents';
import { readTextFile } from '../../shared/adapters/files/text-file';
import { Index, keyOf } from '../../shared/engine/scan/inventory';
import { isAtLeast, SEVERITIES, type Severity } from '../../shared/engine/scan/world';

const MAX_BYTES = 64 * 2 ** 20;

const knownSchema = z.object({
  code: z.string(),
  target: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  detail: z.string().optional(),
  severity: z.enum(SEVERITIES).optional(),
  clusters: z.array(z.string()).optional(),
});
const baselineSchema = z.object({ version: z.literal(1).optional(), problems: z.array(knownSchema) });

export type Known = z.infer<typeof knownSchema>;

/** Files and lines are no part of it, so a problem stays known when its manifest moves. */
export const identityOf = ({ code, target, detail }: Known): string => [code, keyOf(target), detail].join(' ').trim();

export function readBaseline(file: string): Known[] {
  const text = readTextFile(file, 'baseline', MAX_BYTES);
  const advice = 'A baseline is what "fleetmend scan --format json" prints.';
  const known: Known[][] = [];
  // A long report comes as one document for each problem.
  for (const document of documentsIn(text, file, { key: 'problems', isOne: () => true })) {
    const { data, error } = baselineSchema.safeParse(document.value);
    const path = error?.issues[0]?.path.map(String) ?? [];
    if (data) known.push(data.problems);
    else if (document.value !== null)
      throw new Error(
        `${file}:${document.lines.lineOf(path)}: ${path.join('.') || 'it'} is not as expected. ${advice}`,
      );
  }
  if (known.length === 0) throw new Error(`${file}:1: it is empty. ${advice}`);
  return known.flat();
}

/** A known problem counts as new if it has become more severe, or has come to another cluster. */
export function isKnownTo(baseline: Known[]): (problem: Known & { severity: Severity }, cluster?: string) => boolean {
  const known = new Index<Known>();
  for (const each of baseline) known.add(identityOf(each), each);
  return (problem, cluster) =>
    [problem, { ...problem, detail: undefined }]
      .flatMap((each) => known.get(identityOf(each)))
      .some(
        ({ severity = 'error', clusters }) =>
          isAtLeast(severity, problem.severity) && (!cluster || (clusters?.includes(cluster) ?? true)),
      );
}
