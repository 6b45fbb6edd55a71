import type { KubeReader } from '../kube';
import type { ResultOf } from '../protocol/messages';
import type { QuestionOf } from '../protocol/questions';
import { findUnrecorded } from './unrecorded';
/** A cluster's scheduled look: for patches that the back end has no record of and, given a severity, for faults. */
export async function survey(
  kube: KubeReader,
  { severity, knownRuns }: QuestionOf<'scan'>,
  now: number,
): Promise<ResultOf<'scan'>> {
  const unrecorded = await findUnrecorded(kube, knownRuns);
  const findings = severity ? await (await import('../scan/scan')).scanForFindings(kube, severity, now) : [];
  return { findings, unrecorded };
}
