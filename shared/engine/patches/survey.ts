import { cut } from '../../util/text';
import { changesSince, type Versions } from '../credentials/changes';
import { withOwnKinds } from '../graph/served';
import { hasStatus, type KubeReader } from '../kube';
import { MAX_GAPS, type ResultOf } from '../protocol/messages';
import type { QuestionOf } from '../protocol/questions';
import { MAX_FINDINGS } from '../scan/world';
import { findUnrecorded } from './unrecorded';

/** A little less than an agent's answer may hold. */
const MAX_BYTES = 195 * 1024;
/** Findings come first, but they leave this much for credentials that have changed. */
const KEPT_FOR_CREDENTIALS = 64 * 1024;

/** As many of the first findings as there is room for. */
function firstThatFit<T>(findings: T[], bytes: number): T[] {
  let left = bytes;
  return findings.slice(0, MAX_FINDINGS).filter((finding) => {
    left -= JSON.stringify(finding).length + 1;
    return left >= 0;
  });
}

/**
 * A cluster's scheduled look: for patches that the back end has no record of and, given a severity, for faults.
 * With `knownCredentials`, the same read of the cluster also gives the changes to its credentials.
 */
export async function survey(
  kube: KubeReader,
  { severity, knownRuns, kinds }: QuestionOf<'scan'>,
  now: number,
  knownCredentials?: Versions,
): Promise<ResultOf<'scan'>> {
  const tooLarge: string[] = [];
  const unrecorded = await findUnrecorded(kube, knownRuns).catch((error) => {
    if (!hasStatus(error, 413)) throw error;
    tooLarge.push(error.message);
    return [];
  });
  if (!severity) return { findings: [], unrecorded };
  const { scanForFindings } = await import('../scan/scan');
  const scanned = await scanForFindings(withOwnKinds(kube, kinds), severity, now, knownCredentials !== undefined);
  const [unread = [], outOfScope = []] = [[...tooLarge, ...scanned.unread], scanned.outOfScope].map((sentences) =>
    sentences.slice(0, MAX_GAPS).map((sentence) => cut(sentence, 1000)),
  );
  const room = MAX_BYTES - JSON.stringify([unrecorded, unread, outOfScope]).length;
  const besideFindings = room - JSON.stringify(firstThatFit(scanned.findings, room - KEPT_FOR_CREDENTIALS)).length;
  const credentials = scanned.credentials && changesSince(knownCredentials ?? [], scanned.credentials, besideFindings);
  const findings = firstThatFit(scanned.findings, room - (JSON.stringify(credentials)?.length ?? 0));
  const leftOut = scanned.findings.length - findings.length;
  return {
    findings,
    unrecorded,
    credentials,
    gaps: { unread, outOfScope, leftOut, withoutRepair: scanned.withoutRepair },
  };
}
