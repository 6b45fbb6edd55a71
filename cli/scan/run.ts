import { keepHeapSmall } from '../../forwarder/heap';
import { linesOfError } from '../../shared/util/errors';
import { Failure } from '../failure';
import { type FixReport, printFixReport } from '../fix/report';
import { scanAndFix } from '../fix/scan-fix';
import { print, printJson, warn } from '../output';
import { markdownOf, markdownOfFailure } from './markdown';
import { progressLine } from './progress';
import { describeReport, MAX_NOTICES } from './report';
import { sarifOf } from './sarif';
import { type ScanOutcome, scanPaths } from './scan-paths';
import type { ScanSettings } from './settings';

export interface ScanFlags extends ScanSettings {
  format: 'text' | 'json' | 'sarif' | 'markdown';
  fix?: boolean;
  dryRun?: boolean;
  everywhere?: boolean;
}

/** Returns the exit code. */
async function scanAndPrint(paths: string[], { format, ...settings }: ScanFlags): Promise<number> {
  if (settings.everywhere && !settings.fix) throw new Failure('usage', '--everywhere is for --fix.');
  if (settings.dryRun && !settings.fix)
    throw new Failure('usage', '--dry-run is for --fix. Without that, a scan only reads.');
  if (settings.fix && !['text', 'json'].includes(format)) throw new Failure('usage', '--fix reports as text or JSON.');
  if (paths.length === 0) keepHeapSmall();
  const progress = progressLine();
  const run = settings.fix ? scanAndFix : scanPaths;
  const scanning: Promise<ScanOutcome & { fix?: FixReport }> = run(paths, { ...settings, onProgress: progress.show });
  const { report, refusals, exitCode, fix } = await scanning.finally(progress.clear);
  if (format === 'text' && fix) printFixReport(fix);
  if (format === 'text') print([fix && '', describeReport(report)]);
  else if (format === 'markdown') print(markdownOf(report));
  else printJson(format === 'json' ? { ...report, fix } : sarifOf(report));
  // The report says these too, so a person who sees it need not read them twice.
  if (process.stdout.isTTY) return exitCode;
  for (const sentence of (format === 'text' ? refusals : report.unread).slice(0, MAX_NOTICES)) warn(sentence);
  return exitCode;
}

/** Unlike other commands it fails with 2, because 1 means that it found something. */
export async function runScan(paths: string[], flags: ScanFlags): Promise<void> {
  process.exitCode = await scanAndPrint(paths, flags).catch((error) => {
    if (flags.format === 'markdown') print(markdownOfFailure(linesOfError(error)));
    throw Object.assign(error, { exitCode: 2 });
  });
}
